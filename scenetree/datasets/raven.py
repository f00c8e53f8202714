"""Raven selection tables: a row for each selection and view, timed across a sequence of files."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from scenetree.datasets.columns import Schema, find_columns, get_column_key, infer_schema
from scenetree.datasets.table import Row

TABLE_NAME = re.compile(r"(.+?)(?:\.table\.\d+)?\.selections\.txt", re.IGNORECASE)
REQUIRED_KEYS = {"selection", "begintimes", "endtimes"}
# Raven's measurements have a unit in parentheses, and its file and clock columns start with Begin or End.
BUILT_IN_COLUMN = re.compile(r"selection|view|channel|(begin|end) .*|.*\(.*\)")


def is_raven_header(names: Sequence[str]) -> bool:
    """Return whether the lowercase column `names` are those of a Raven selection table."""
    return REQUIRED_KEYS.issubset(map(get_column_key, names))


def get_recording_name(path: Path) -> str:
    """Return "walk" for the table `path` "walk.Table.1.selections.txt" or "walk.txt"."""
    match = TABLE_NAME.fullmatch(path.name)
    return match[1] if match else path.stem


def infer_raven_schema(names: Sequence[str], rows: Sequence[Row]) -> Schema:
    """Return the schema of a selection table. The role "file offset" gives a selection's start in its file.

    Raises:
        ValueError: If the label column is ambiguous, or the times cannot be related to a file.
    """
    keys = {get_column_key(name): name for name in names}
    paths = find_columns(names, "path")
    annotations = [name for name in names if not BUILT_IN_COLUMN.fullmatch(name)]
    schema = infer_schema(list(dict.fromkeys(paths + annotations)), [cells for _, cells in rows])
    schema.dropped = set(names) - set(annotations)
    if "label" not in schema.columns:
        candidates = [
            name for name in schema.get_metadata_names(names) if name not in schema.columns.values()
        ]
        if len(candidates) != 1:
            raise ValueError(f"expected one annotation column, or one named 'label'; got {candidates}")
        schema.columns["label"] = candidates[0]
    schema.columns.pop("duration", None)
    for role, key in (("start", "begintimes"), ("end", "endtimes"), ("file offset", "fileoffsets")):
        if key in keys:
            schema.columns[role], schema.units[keys[key]] = keys[key], ""
    for line, cells in rows:
        if not (schema.get_cell(cells, "start") and schema.get_cell(cells, "end")):
            raise ValueError(f"line {line}: the selection's begin or end time is empty")
    files = {schema.get_cell(cells, "path") for _, cells in rows}
    if len(files) > 1 and "file offset" not in schema.columns:
        raise ValueError("the selections span several files; add the measurement 'File Offset (s)' in Raven")
    if (
        "path" not in schema.columns
        and "file offset" in schema.columns
        and any(schema.get_cell(cells, "start") != schema.get_cell(cells, "file offset") for _, cells in rows)
    ):
        raise ValueError("the selections span several files; add the measurement 'Begin File' in Raven")
    return schema


def drop_repeated_rows(rows: Sequence[Row], schema: Schema) -> list[Row]:
    """Return one of `rows` for each selection, which Raven repeats for each view and channel."""
    unique_rows: dict[tuple[str, ...], Row] = {}
    for line, cells in rows:
        unique_rows.setdefault(tuple(cells[name] for name in schema.columns.values()), (line, cells))
    return list(unique_rows.values())


def relocate_paths(paths: set[str], directory: Path) -> dict[str, str]:
    """Map each of `paths` that does not exist to its file name, because Raven writes absolute paths.

    Raises:
        ValueError: If two paths would map to one file.
    """
    relocated = {
        path: path if (directory / path.replace("\\", "/")).exists() else PureWindowsPath(path).name
        for path in paths
    }
    if len(set(relocated.values())) < len(paths):
        raise ValueError("missing files in 'Begin Path' share a name; make the paths relative to the table")
    return relocated
