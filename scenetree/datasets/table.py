"""Tables with a header row, from delimited text or a workbook."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.text import clean_text, read_lines
from scenetree.datasets.workbook import is_workbook, read_sheets
from scenetree.errors import DataError
from scenetree.storage.spreadsheets import unescape_formula

SEPARATORS = ",;\t|"
MAX_HEADER_LINE = 50
type Row = tuple[int, dict[str, str]]  # line number, and cells by lowercase column name
type HeaderTest = Callable[[list[str]], bool]


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """Return the rows of the table `path`, whose header must have the lowercase names in `required`."""
    required_names = {clean_text(name) for name in required}
    return read_rows(path, required_names.issubset, f"the columns {', '.join(required)}")


def read_rows(
    path: Path, is_header: HeaderTest, expected_header: str, max_bytes: int | None = None
) -> Iterator[Row]:
    """Yield the non-empty rows below the first line whose lowercase cells satisfy `is_header`.

    Args:
        path: Delimited text or a workbook.
        is_header: Recognizes the header, which may be below a title.
        expected_header: Describes the header in the error message.
        max_bytes: The size limit of delimited text, in place of MAX_TABLE_BYTES.

    Raises:
        DataError: If the file is malformed or has no such header.
    """
    try:
        find_table = _find_sheet if is_workbook(path) else partial(_find_delimited_table, max_bytes=max_bytes)
        names, records = find_table(path, is_header, expected_header)
        if duplicates := [name for name, count in Counter(names).items() if name and count > 1]:
            raise DataError(f"{path} has more than one column named {duplicates[0]!r}")
        for line, record in records:
            cells = [cell.strip().strip("\0\ufeff") for cell in record]
            if any(cells[len(names) :]):
                raise DataError(
                    f"{path}, line {line}: more cells than the header has; "
                    "quote a value that contains the separator"
                )
            is_repeated_header = cells and cells[0].lower() == names[0] and _parse_names(cells) == names
            if any(cells) and not is_repeated_header:
                cells += [""] * (len(names) - len(cells))
                yield (
                    line,
                    {name: unescape_formula(cell) for name, cell in zip(names, cells, strict=False) if name},
                )
    except csv.Error as error:
        raise DataError(f"{path} is not valid CSV; check for an unbalanced quote: {error}") from None


def parse_number(text: str) -> float:
    """Parse `text`, with a decimal point or a decimal comma; raise ValueError if invalid or ambiguous."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text!r} may have a decimal comma or a thousands separator; use a decimal point")
    if grouped := re.fullmatch(r"([1-9]\d{0,2}(?:([\s.,'])\d{3})+)(?!\2)[.,](\d+)", text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def parse_split(text: str) -> str:
    """Return the fold number in `text`, EVALUATION, or "" for an empty cell; otherwise raise ValueError."""
    if number := re.fullmatch(r"(?:fold[ _-]?)?(\d+)(?:[.,]0+)?", text.lower()):
        return str(int(number[1]))
    if text.lower() in ("", EVALUATION):
        return text.lower()
    raise ValueError(f"the fold must be a whole number or {EVALUATION!r}; got {text!r}")


def _parse_names(cells: Iterable[str]) -> list[str]:
    return [clean_text(cell).lower() for cell in cells]


def _find_delimited_table(
    path: Path, is_header: HeaderTest, expected_header: str, max_bytes: int | None
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    lines, first_line = read_lines(path, max_bytes), ""
    for header_line, text in enumerate(islice(lines, MAX_HEADER_LINE), 1):
        first_line = first_line or text.strip()[:120]
        for separator in SEPARATORS:
            names = _parse_names(next(csv.reader([text], delimiter=separator, skipinitialspace=True), []))
            if is_header(names):
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
                return names, ((header_line + reader.line_num, record) for record in reader)
    raise DataError(f"{path} has no header with {expected_header}; it starts {first_line!r}")


def _find_sheet(
    path: Path, is_header: HeaderTest, expected_header: str
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    tables = {}
    for sheet_name, rows in read_sheets(path).items():
        for header_line, row in enumerate(rows[:MAX_HEADER_LINE], 1):
            if is_header(names := _parse_names(row)):
                tables[sheet_name] = names, enumerate(rows[header_line:], header_line + 1)
                break
    if not tables:
        raise DataError(f"{path} has no visible sheet whose header has {expected_header}")
    if len(tables) > 1:
        raise DataError(
            f"{path} has a table in each of the sheets {list(tables)}; merge them or hide all but one"
        )
    return tables.popitem()[1]
