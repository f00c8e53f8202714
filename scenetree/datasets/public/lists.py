"""Parsers for the list files of the public data sets: labels, groups and official folds.

An entry's path starts with its part's name, because parts reuse file names. `load_public` sets its location.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from scenetree.datasets.entries import EVALUATION, Entry, Listing
from scenetree.datasets.public.archives import FilesByName
from scenetree.errors import DataError

type FilesByPart = Mapping[str, FilesByName]
ESC_SOURCES_IN_TWO_FOLDS = frozenset({"131943", "134049", "209698", "234879"})


def parse_dcase2013(parts: FilesByPart) -> Listing:
    """Parse the file names of DCASE 2013.

    Fold k tests private clips k and k + 5 of each class. As in Phan 2017, every fold trains on the
    public clips.
    """
    entries, test_paths = [], defaultdict[str, set[str]](set)
    for part, files in parts.items():
        for name in files:
            if clip := re.fullmatch(r"([a-z]+)(\d\d)\.wav", name):
                entries.append(_make_entry(part, name, clip[1]))
                if part == "private":
                    test_paths[str((int(clip[2]) - 1) % 5 + 1)].add(entries[-1].path)
    paths = {entry.path for entry in entries}
    return Listing(entries, {fold: (paths - test_paths[fold], test_paths[fold]) for fold in "12345"})


def parse_tut(parts: FilesByPart) -> Listing:
    """Parse the lists of TUT 2016 or 2017, including the spans with recording errors."""
    files, error_spans = parts["development"], defaultdict[str, list[tuple[float, float]]](list)
    for name, onset, offset, *_ in _read_rows(files, "error.txt", 3):
        error_spans[PurePosixPath(name).name].append((float(onset), float(offset)))
    entries = [
        _make_entry(
            "development",
            name,
            label,
            group=_get_recording_id(name),
            excluded=tuple(error_spans[PurePosixPath(name).name]),
        )
        for name, label, *_ in _read_rows(files, "meta.txt", 2)
    ]
    if "evaluation" in parts:
        for name, label, *source_paths in _read_rows(parts["evaluation"], "evaluate.txt", 2):
            group = (
                _get_recording_id(source_paths[0])
                if source_paths and source_paths[0].endswith(".wav")
                else ""
            )
            entries.append(_make_entry("evaluation", name, label, group=group, fold=EVALUATION))
    return Listing(entries, _read_folds(files, "1234", "txt"))


def parse_tau(parts: FilesByPart) -> Listing:
    """Parse the lists of TAU 2019, 2020 or 2022, whose evaluation parts are unlabeled."""
    entries = [
        _make_entry(
            "development", name, label, group=site, columns={"device": device, "city": site.split("-")[0]}
        )
        for name, label, site, device, *_ in _read_rows(parts["development"], "meta.csv", 4)
    ]
    if files := parts.get("evaluation"):
        rows = _read_rows(files, "test.csv" if "test.csv" in files else "fold1_test.csv", 1)
        entries += [_make_entry("evaluation", name, "", fold=EVALUATION) for name, *_ in rows]
    return Listing(entries, _read_folds(parts["development"], "1", "csv"))


def parse_esc(parts: FilesByPart, *, only_esc10: bool) -> Listing:
    """Parse the list of ESC-50, or with `only_esc10` its ESC-10 subset."""
    rows = csv.DictReader(_get_file(parts["development"], "esc50.csv").read_text("utf-8").splitlines())
    entries = [
        _make_entry(
            "development",
            f"audio/{row['filename']}",
            row["category"],
            group=row["src_file"],
            fold=row["fold"],
        )
        for row in rows
        if row["esc10"] == "True" or not only_esc10
    ]
    return Listing(entries, known_leaks=ESC_SOURCES_IN_TWO_FOLDS)


def _make_entry(part: str, name: str, label: str, **fields: Any) -> Entry:
    return Entry(f"{part}/{name}", Path(name), label, **fields)


def _get_recording_id(name: str) -> str:
    return PurePosixPath(name).name.split("_")[0]


def _read_folds(files: FilesByName, folds: str, suffix: str) -> dict[str, tuple[set[str], set[str]]]:
    """Return each fold's training and test paths as rows, although they need not partition the clips."""

    def read_paths(fold: str, subset: str) -> set[str]:
        return {f"development/{row[0]}" for row in _read_rows(files, f"fold{fold}_{subset}.{suffix}", 1)}

    return {fold: (read_paths(fold, "train"), read_paths(fold, "evaluate")) for fold in folds}


def _read_rows(files: FilesByName, name: str, column_count: int) -> list[list[str]]:
    """Return the tab-separated rows that start with a WAV file, which excludes any header."""
    lines = _get_file(files, name).read_text(encoding="utf-8").splitlines()
    rows = [cells for line in lines if (cells := line.strip().split("\t"))[0].endswith(".wav")]
    if short_rows := [row for row in rows if len(row) < column_count]:
        raise DataError(f"{files[name]} must have {column_count} columns; got {short_rows[0]}")
    return rows


def _get_file(files: FilesByName, name: str) -> Path:
    if name not in files:
        raise DataError(f"the data set's archives lack {name}")
    return files[name]
