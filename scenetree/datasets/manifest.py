"""Annotation tables: manifests, Raven selection tables and label files with a header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from scenetree.audio.files import RECORDING_SUFFIXES
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.config.limits import MAX_CLIPS, require_at_most
from scenetree.datasets import raven
from scenetree.datasets.columns import Schema, find_columns, infer_schema
from scenetree.datasets.entries import EVALUATION, Entry, Listing
from scenetree.datasets.locations import FileLocator
from scenetree.datasets.partitions import parse_partition
from scenetree.datasets.table import Row, read_rows
from scenetree.datasets.text import clean_text, format_examples
from scenetree.datasets.times import detect_decimal_comma, parse_time, validate_span
from scenetree.datasets.validation import raise_errors, validate_label
from scenetree.datasets.workbook import is_workbook
from scenetree.errors import DataError


def is_region_header(names: Sequence[str]) -> bool:
    """Return whether the lowercase column `names` describe labeled regions, with or without a path."""
    return raven.is_raven_header(names) or bool(find_columns(names, "label") and find_columns(names, "start"))


def read_manifest(path: Path, recording: Path | None = None) -> Listing:
    """Read the annotation table `path`. An entry's `fold` may still be a name from `partitions`.

    Args:
        path: Delimited text or a workbook.
        recording: The recording that the table is named after, for a table without a path column.

    Raises:
        DataError: If the header is missing or ambiguous, or rows are invalid.
    """

    def is_header(names: list[str]) -> bool:
        is_manifest = find_columns(names, "path") and find_columns(names, "label")
        return bool(is_manifest or raven.is_raven_header(names) or (recording and is_region_header(names)))

    rows = list(islice(read_rows(path, is_header, "the columns path, label"), MAX_CLIPS + 1))
    require_at_most(len(rows), MAX_CLIPS, "rows or more", str(path))
    if not rows:
        return Listing([])
    names = list(rows[0][1])
    is_raven = raven.is_raven_header(names)
    try:
        schema = (
            raven.infer_raven_schema(names, rows)
            if is_raven
            else infer_schema(names, [row for _, row in rows])
        )
        if is_workbook(path):
            _validate_workbook_times(rows, schema)
        entries, unlabeled_lines = _parse_rows(
            path, raven.drop_repeated_rows(rows, schema) if is_raven else rows, schema
        )
        entries, notes = _locate_entries(entries, path, recording, is_raven=is_raven)
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None
    if unlabeled_lines:
        lines = format_examples(unlabeled_lines)
        notes.append(f"{path.name}: skipped {len(unlabeled_lines)} rows without a label: {lines}")
    return Listing(
        entries,
        column_roles=schema.describe_columns(names),
        unlabeled_count=len(unlabeled_lines),
        notes=schema.find_unused_columns(names) + notes,
    )


def _validate_workbook_times(rows: Sequence[Row], schema: Schema) -> None:
    """Raise ValueError if all times are whole minutes: spreadsheets store 1:30 as 01:30:00."""
    cells = [row[name] for _, row in rows for name, unit in schema.units.items() if not unit.startswith("h")]
    clock_times = [cell for cell in cells if cell.count(":") == 2 and cell != "00:00:00"]
    if clock_times and all(re.fullmatch(r"\d\d+:\d\d:00", cell) for cell in clock_times):
        raise ValueError(
            f"the time {clock_times[0]} may have been typed as minutes:seconds, which a spreadsheet "
            "stores as hours:minutes; use seconds, or add '(hh:mm:ss)' to the column names if it is right"
        )


def _parse_rows(path: Path, rows: Sequence[Row], schema: Schema) -> tuple[list[Entry], list[str]]:
    """Return the labeled entries, whose `location` is not set yet, and the lines without a label."""
    metadata_names = schema.get_metadata_names(list(rows[0][1]))
    decimal_comma = detect_decimal_comma(cells[name] for _, cells in rows for name in schema.units)
    entries, unlabeled_lines, errors = [], [], []
    for line, cells in rows:
        try:
            file_path, label = schema.get_cell(cells, "path"), clean_text(schema.get_cell(cells, "label"))
            if "path" in schema.columns and not file_path:
                raise ValueError("the path is empty")
            start, end = _parse_span(cells, schema, decimal_comma=decimal_comma)
            if not label:
                if file_path and not PureWindowsPath(file_path).suffix:
                    raise ValueError(f"expected a file and its label; got {file_path!r}")
                unlabeled_lines.append(f"line {line}")
                continue
            validate_label(label)
            if label == UNKNOWN_LABEL and "confidence" in cells:
                raise ValueError(
                    f"{UNKNOWN_LABEL!r} marks a rejected prediction: correct the label, clear it or delete "
                    "the row. If it is one of your classes, delete the confidence column"
                )
            metadata = {name: clean_text(cells[name]) for name in metadata_names}
            if "device" in schema.columns:
                metadata["device"] = schema.get_cell(metadata, "device")
            entries.append(
                Entry(
                    path=file_path,
                    location=path,
                    label=label,
                    group=clean_text(schema.get_cell(cells, "group")),
                    fold=_parse_fold(cells, schema),
                    start=start,
                    end=end,
                    columns=metadata,
                    source_location=f"line {line}",
                    site=schema.get_cell(metadata, "site"),
                )
            )
        except ValueError as error:
            errors.append(f"line {line}: {error}")
    raise_errors(f"{path} has invalid rows", errors)
    return entries, unlabeled_lines


def _parse_span(cells: dict[str, str], schema: Schema, *, decimal_comma: bool) -> tuple[float, float | None]:
    times = {
        role: parse_time(cells[name], schema.units[name], decimal_comma=decimal_comma)
        for role, name in schema.columns.items()
        if name in schema.units
    }
    start, end = times.get("start") or 0.0, times.get("end")
    if (duration := times.get("duration")) is not None:
        end = round(start + duration, 9)
    if (file_offset := times.get("file offset")) is not None:
        start, end = file_offset, end and round(file_offset + end - start, 9)
    validate_span(start, end)
    return start, end


def _parse_fold(cells: dict[str, str], schema: Schema) -> str:
    """Combine the fold and split columns: a test row is held out, whatever its fold number."""
    fold_text, split_text = schema.get_cell(cells, "fold"), schema.get_cell(cells, "split")
    fold = parse_partition(fold_text)
    split = schema.split_values.get(split_text.lower()) or parse_partition(split_text)
    if fold and split and fold != split and (split.isdecimal() or not fold.isdecimal()):
        raise ValueError(f"the fold {fold_text!r} contradicts the split {split_text!r}")
    return split if split == EVALUATION else fold or split


def _locate_entries(
    entries: list[Entry], table: Path, recording: Path | None, *, is_raven: bool
) -> tuple[list[Entry], list[str]]:
    """Return `entries` with their `location` set, and notes."""
    locator, paths = FileLocator(), {entry.path for entry in entries}
    relocated = raven.relocate_paths(paths, table.parent) if is_raven else {path: path for path in paths}
    template = locator.find_audio_directory(
        table.parent, [(relocated[entry.path], entry.fold) for entry in entries]
    )

    directories = {fold: table.parent / template.format(fold) for fold in {entry.fold for entry in entries}}
    entries = [
        replace(entry, location=locator.locate_file(directories[entry.fold], relocated[entry.path]))
        for entry in entries
    ]
    if len(paths) == 1 and (recording or is_raven):
        location = entries[0].location
        if not location.is_file() or (recording and recording.name == location.name):
            recording = recording or _find_recording(table)
            return [replace(entry, path=recording.name, location=recording) for entry in entries], []
    errors = [
        f"{entry.source_location}: {entry.path} is not on this computer; make it relative to the manifest"
        for entry in entries
        if entry.path[1:2] in (":", "\\")
        and PureWindowsPath(entry.path).drive
        and not entry.location.exists()
    ]
    raise_errors(f"{table} has invalid rows", errors)
    return entries, [] if template == "." else [
        f"{table.name}: paths are relative to {template.format('N')}/"
    ]


def _find_recording(table: Path) -> Path:
    name = raven.get_recording_name(table)
    matches = sorted(
        path
        for path in table.parent.iterdir()
        if path.suffix.lower() in RECORDING_SUFFIXES and name in (path.name, path.stem)
    )
    if len(matches) != 1:
        raise ValueError(
            f"expected 'Begin File' to name an existing file, or one recording named {name!r} "
            f"beside the table; got {len(matches)}"
        )
    return matches[0]
