"""The table that `dataset.corrections` names: its format and its reader."""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scenetree.config.limits import MAX_CLIPS, require_at_most
from scenetree.datasets.table import read_table
from scenetree.datasets.text import clean_text
from scenetree.datasets.times import detect_decimal_comma, parse_time, validate_span
from scenetree.datasets.validation import raise_errors, validate_label
from scenetree.errors import DataError

COLUMNS = ("path", "start", "end", "action", "label", "checksum")
REQUIRED_COLUMNS = COLUMNS[:-1]
ADD, EXCLUDE = "add", "exclude"
ACTIONS = ("accept", "relabel", ADD, EXCLUDE)
CHECKSUM = re.compile(r"sha256:[0-9a-f]{16,64}")


class Correction(NamedTuple):
    """One row. Times are seconds from the start of the file."""

    path: str  # a clip's path in the data set, or a new window's file relative to the workspace
    start: float
    end: float | None  # None is the end of the file
    action: str  # one of ACTIONS
    label: str  # may be empty for EXCLUDE
    checksum: str  # empty if the file's content is not checked
    columns: dict[str, str]  # the cells outside COLUMNS, by lowercase column name
    line: int

    def matches_content(self, content_hash: str) -> bool:
        """Return whether `checksum` is empty, or a prefix of the SHA-256 hex digest `content_hash`."""
        return f"sha256:{content_hash}".startswith(self.checksum)


def format_checksum(content_hash: str) -> str:
    """Return the `checksum` cell for a SHA-256 hex digest. The prefix keeps it text in a spreadsheet."""
    return f"sha256:{content_hash[:16]}"


def read_corrections(path: Path) -> list[Correction]:
    """Return the rows of the delimited text or workbook `path`, in order, without opening the recordings.

    Raises:
        DataError: If the file or its header is missing, or rows are invalid.
    """
    if not path.is_file():
        raise DataError(f"dataset.corrections must be empty or name an existing file; got {path}")
    rows = list(islice(read_table(path, REQUIRED_COLUMNS), MAX_CLIPS + 1))
    require_at_most(len(rows), MAX_CLIPS, "rows or more", str(path))
    times = (cells[name] for _, cells in rows for name in ("start", "end"))
    decimal_comma, corrections, errors = detect_decimal_comma(times), [], []
    for line, cells in rows:
        try:
            corrections.append(_parse_row(line, cells, decimal_comma=decimal_comma))
        except ValueError as error:
            errors.append(f"line {line}: {error}")
    raise_errors(f"{path} has invalid rows", errors)
    return corrections


def _parse_row(line: int, cells: dict[str, str], *, decimal_comma: bool) -> Correction:
    action, label = clean_text(cells["action"]).lower(), clean_text(cells["label"])
    checksum = clean_text(cells.get("checksum", "")).lower()
    if not cells["path"]:
        raise ValueError("the path is empty")
    if action not in ACTIONS:
        raise ValueError(f"action must be one of {', '.join(ACTIONS)}; got {cells['action']!r}")
    if not label and action != EXCLUDE:
        raise ValueError(f"the action {action} requires a label")
    validate_label(label)
    if checksum and not CHECKSUM.fullmatch(checksum):
        raise ValueError(f"checksum must be empty, or 'sha256:' and 16 to 64 hex digits; got {checksum!r}")
    start, end = (parse_time(cells[name], decimal_comma=decimal_comma) for name in ("start", "end"))
    validate_span(start or 0, end)
    columns = {name: clean_text(cell) for name, cell in cells.items() if name not in COLUMNS}
    return Correction(cells["path"], start or 0.0, end, action, label, checksum, columns, line)
