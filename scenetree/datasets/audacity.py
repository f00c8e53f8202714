"""Audacity label files: one region per line, as start, end and label."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from scenetree.datasets.entries import Entry, Listing
from scenetree.datasets.text import clean_text, read_lines
from scenetree.datasets.times import detect_decimal_comma, parse_time, validate_span
from scenetree.datasets.validation import raise_errors, validate_label
from scenetree.storage.spreadsheets import unescape_formula

TIME = r"-?[.,]?\d[\d.,:]*+(?:[eE][-+]?\d+)?(?: ?s\b)?"
SPACED_REGION = re.compile(rf"({TIME})(?:\s*[-\u2013]\s*|\s+)({TIME})(?:\s+(.*))?")
# Audacity writes six decimals and `predict --timeline` pads to seven, which every reader parses alike.
PREDICTED_REGION = re.compile(rb"\d+\.\d{6}0\t\d+\.\d{6}0\t")


def is_predicted_timeline(path: Path) -> bool:
    """Return whether `path`, named like walk.wav.txt, has the plot or the format of `predict --timeline`."""
    with path.open("rb") as file:
        return path.with_suffix(".png").exists() or bool(PREDICTED_REGION.match(file.read(64)))


def detect_separator(lines: Sequence[str]) -> str:
    """Return the separator of a label file with these `lines`, or "" for other text, such as field notes."""
    for separator in "\t;|,":
        if any(_has_time_pair(line, separator) for line in lines):
            return separator
    content = [line.strip() for line in lines if not _is_ignored(line)]
    region_count = sum(bool(match and match[3]) for match in map(SPACED_REGION.fullmatch, content))
    return " " if region_count and 2 * region_count >= len(content) else ""


def read_regions(path: Path, separator: str, recording: Path) -> Listing:
    """Return the regions of `recording` in the label file `path`; raise DataError for invalid lines."""
    records, errors = {}, {}
    for line, text in enumerate(map(clean_text, read_lines(path)), 1):
        try:
            if not _is_ignored(text):
                records[line] = _split_line(text, separator)
        except (ValueError, csv.Error) as error:
            errors[line] = error
    decimal_comma = detect_decimal_comma(cell for record in records.values() for cell in record[:2])
    entries = []
    for line, (start_text, end_text, label) in records.items():
        try:
            start = parse_time(start_text, decimal_comma=decimal_comma) or 0.0
            end = parse_time(end_text, decimal_comma=decimal_comma)
            if start == end:
                raise ValueError(f"start and end are both {start:g}; extend this point label or delete it")
            validate_span(start, end)
            validate_label(label)
        except ValueError as error:
            errors[line] = error
        else:
            entries.append(
                Entry(recording.name, recording, label, start=start, end=end, source_location=f"line {line}")
            )
    raise_errors(f"{path} has invalid labels", [f"line {line}: {errors[line]}" for line in sorted(errors)])
    labeled = [entry for entry in entries if entry.label]
    unlabeled_count = len(entries) - len(labeled)
    notes = [f"{path.name}: skipped {unlabeled_count} regions without a label"] if unlabeled_count else []
    return Listing(labeled, unlabeled_count=unlabeled_count, notes=notes)


def _has_time_pair(line: str, separator: str) -> bool:
    """Return whether `line` starts with two times, or has them after a label, as a reordered export does."""
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    if len(cells) < 3:
        return False
    is_time = [bool(re.fullmatch(TIME, cell.strip())) for cell in cells]
    return is_time[:2] == [True, True] or (separator == "\t" and is_time == [False, True, True])


def _is_ignored(line: str) -> bool:
    """Return whether `line` is empty, a comment, or the frequency range of the previous region."""
    return not line.strip(',;|" \t') or line.lstrip('" ').startswith(("\\", "# ", "sep="))


def _split_line(line: str, separator: str) -> tuple[str, str, str]:
    if separator != " ":
        line = "\t".join(
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        )
    if not (match := SPACED_REGION.fullmatch(line.strip())) or "\t" in (match[3] or ""):
        raise ValueError(f"expected start, end and label, separated by tabs; got {line[:80]!r}")
    return match[1], match[2], unescape_formula(match[3] or "")
