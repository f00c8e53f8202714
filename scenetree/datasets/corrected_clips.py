"""Application of corrections to the clips of a data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Self

import numpy as np

from scenetree.audio.segmentation import Clip
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.config.limits import MAX_CLASSES, MAX_CLIPS, require_at_most
from scenetree.datasets.copies import find_copies
from scenetree.datasets.corrections import ADD, EXCLUDE, Correction, format_checksum, read_corrections
from scenetree.datasets.entries import Entry
from scenetree.datasets.locations import FileLocator
from scenetree.datasets.recordings import Recordings, cut_entry
from scenetree.datasets.scan import FileScan, scan_files
from scenetree.datasets.text import clean_text
from scenetree.datasets.validation import OVERLAP_TOLERANCE_SECONDS, normalize_name, raise_errors
from scenetree.errors import DataError
from scenetree.storage.files import resolve_user_path

TIME_TOLERANCE_SECONDS = 0.011  # a spreadsheet may round times to two decimals


@dataclass(frozen=True)
class CorrectedClips:
    """A data set's clips with their corrected labels, and the new windows, sorted by content.

    An excluded clip remains with an empty label, so that the stored features stay valid. The masks have shape
    (clip_count,).
    """

    recordings: Recordings
    is_added: np.ndarray
    is_excluded: np.ndarray

    def exclude_classes(self, classes: set[str]) -> Self:
        """Return a copy in which the clips of `classes` are excluded."""
        is_dropped = np.array([entry.label in classes for entry in self.recordings.entries])
        entries = [replace(e, label="") if e.label in classes else e for e in self.recordings.entries]
        recordings = replace(self.recordings, entries=entries)
        return replace(self, recordings=recordings, is_excluded=self.is_excluded | is_dropped)


def apply_corrections(original: Recordings, path: Path, clip_seconds: float) -> CorrectedClips:
    """Apply the table `path` to `original`. Of several rows for one clip or window, the last applies.

    Args:
        original: The uncorrected data set.
        path: The table of corrections.
        clip_seconds: The target duration of the clips that a new window is cut into.

    Raises:
        DataError: Lists each row that is invalid, or whose file is missing or has changed.
    """
    corrections, index = read_corrections(path), _ClipIndex(original)
    errors = _find_label_errors(corrections, {entry.label for entry in original.entries})
    labels, window_rows = dict[int, str](), []
    for row in corrections:
        try:
            if row.action != ADD and (indices := index.find_clips(row)):
                labels |= dict.fromkeys(indices, "" if row.action == EXCLUDE else row.label)
            else:
                window_rows.append((row, index.locate_window_file(row)))
        except DataError as error:
            errors.append((row, str(error)))
    entries = [replace(entry, label=labels.get(i, entry.label)) for i, entry in enumerate(original.entries)]
    pairs = list(zip(original.clips, entries, strict=True))

    # The cache entry belongs to the workspace, because each saved table may have another name.
    locations = [location for _, location in window_rows]
    scans = scan_files(locations, original.grid, resolve_user_path("dataset.corrections"))
    windows: dict[tuple[str, float, float], tuple[Correction, Entry, list[Clip]]] = {}
    for row, location in window_rows:
        try:
            entry, clips = index.make_window(row, location, scans[location], clip_seconds)
            start, end = clips[0].span[0], clips[-1].span[1]
            windows[clips[0].content_hash, round(start, 2), round(end, 2)] = row, entry, clips
        except DataError as error:
            errors.append((row, str(error)))
    errors += _find_overlap_errors(pairs, list(windows.values()))
    errors.sort(key=lambda error: error[0].line)
    messages = [f"line {row.line}: {row.path}: {message}" for row, message in errors]
    raise_errors(f"{path} has rows that cannot be applied (correct or delete them)", messages)

    added = [(clip, entry) for _, entry, clips in windows.values() if entry.label for clip in clips]
    pairs += added
    require_at_most(len(pairs), MAX_CLIPS, "clips or more", str(path))
    require_at_most(len({entry.label for _, entry in pairs} - {""}), MAX_CLASSES, "classes", str(path))
    order = np.array(sorted(range(len(pairs)), key=lambda i: (pairs[i][0], pairs[i][1].path)))
    locations = [entry.location for _, entry in added]
    files = original.files | {key: scan for key in locations if isinstance(scan := scans[key], FileScan)}
    recordings = replace(
        original,
        clips=[pairs[i][0] for i in order],
        entries=[pairs[i][1] for i in order],
        files=files,
        copies=find_copies(files.values()) if added else original.copies,
    )
    is_excluded = np.isin(order, [i for i, label in labels.items() if not label])
    return CorrectedClips(recordings, order >= len(original.clips), is_excluded)


class _ClipIndex:
    """Resolves corrections against the uncorrected `recordings`. Methods raise DataError for a bad row."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings, self._locator = recordings, FileLocator()
        self._indices_by_path = defaultdict[str, list[int]](list)
        self._entries_by_hash: dict[str, Entry] = {}
        for index, (clip, entry) in enumerate(zip(recordings.clips, recordings.entries, strict=True)):
            self._indices_by_path[_normalize_path(entry.path)].append(index)
            self._entries_by_hash.setdefault(clip.content_hash, entry)
        self._sites = {normalize_name(entry.site): entry.site for entry in recordings.entries if entry.site}
        self._groups = {normalize_name(entry.group): entry.group for entry in recordings.entries}
        self._column_names = set[str]().union(*(entry.columns for entry in recordings.entries))

    def find_clips(self, row: Correction) -> list[int]:
        """Return the indices of the clips with the span of `row`, or else of those mostly within it."""
        clips, indices = self._recordings.clips, self._indices_by_path.get(_normalize_path(row.path), [])
        spans = {i: clips[i].span for i in indices if row.matches_content(clips[i].content_hash)}
        if indices and not spans and not self._locate_in_workspace(row).is_file():
            raise DataError(_describe_change(row, clips[indices[0]].content_hash))
        row_end = row.end or inf
        return [
            index
            for index, (start, end) in spans.items()
            if max(abs(start - row.start), abs(end - row_end)) <= TIME_TOLERANCE_SECONDS
        ] or [
            index
            for index, (start, end) in spans.items()
            if min(end, row_end) - max(start, row.start) > (end - start) / 2
        ]

    def locate_window_file(self, row: Correction) -> Path:
        """Return the file of a `row` that names no clip: in the workspace, or else in the data set."""
        location, indices = (
            self._locate_in_workspace(row),
            self._indices_by_path.get(_normalize_path(row.path)),
        )
        if row.action not in (ADD, EXCLUDE):
            if not indices:
                raise DataError("the data set has no such file; for a new recording, use the action add")
            if not row.matches_content(content_hash := self._recordings.clips[indices[0]].content_hash):
                raise DataError(_describe_change(row, content_hash))
            raise DataError("no clip lies mostly between start and end; has dataset.clip_seconds changed?")
        if location.is_file():
            return location
        if not indices:
            raise DataError("the file exists neither in the data set nor relative to the workspace")
        return self._recordings.entries[indices[0]].location

    def make_window(
        self, row: Correction, location: Path, scan: FileScan | str, clip_seconds: float
    ) -> tuple[Entry, list[Clip]]:
        """Return the entry and the clips of a new window. The label is empty if `row` excludes it."""
        if (location.suffix.lower() == ".npy") != bool(self._recordings.grid):
            raise DataError("band levels and audio cannot be mixed")
        if isinstance(scan, str):
            raise DataError(scan)
        if not row.matches_content(scan.content_hash):
            raise DataError(_describe_change(row, scan.content_hash))
        # A window inherits the annotations of its file, or else the site that one of its directories names.
        directory_sites = (
            self._sites.get(normalize_name(name)) for name in Path(row.path).parent.parts[::-1]
        )
        default = Entry("", location, "", site=next(filter(None, directory_sites), ""))
        source = self._entries_by_hash.get(scan.content_hash, default)
        cells = {name: cell for name, cell in row.columns.items() if cell}
        site, group = cells.get("site", source.site), cells.get("group", source.group)
        columns = {"site": site} | source.columns | cells
        entry = Entry(
            path=row.path,
            location=location,
            label=row.label if row.action == ADD else "",
            group=self._groups.get(normalize_name(group), group),
            start=row.start,
            end=row.end,
            columns={name: cell for name, cell in columns.items() if name in self._column_names},
            site=self._sites.get(normalize_name(site), site),
        )
        return entry, cut_entry(entry, scan, clip_seconds)

    def _locate_in_workspace(self, row: Correction) -> Path:
        return self._locator.locate_file(resolve_user_path("."), row.path)


def _normalize_path(path: str) -> str:
    return clean_text(path).replace("\\", "/").removeprefix("./")


def _describe_change(row: Correction, content_hash: str) -> str:
    return f"the file has changed: expected the checksum {row.checksum}, got {format_checksum(content_hash)}"


def _find_label_errors(corrections: Sequence[Correction], classes: set[str]) -> list[tuple[Correction, str]]:
    spellings, errors = {normalize_name(name): name for name in classes}, []
    for row in corrections:
        if row.action == EXCLUDE or row.label in classes:
            continue
        if normalize_name(row.label) == UNKNOWN_LABEL:
            errors.append(
                (row, f"{UNKNOWN_LABEL!r} marks a rejected prediction: use a class name, or exclude")
            )
        elif (spelling := spellings.setdefault(normalize_name(row.label), row.label)) != row.label:
            message = f"{row.label!r} and {spelling!r} differ only in letter case, spacing or punctuation"
            errors.append((row, message))
    return errors


def _find_overlap_errors(
    pairs: Sequence[tuple[Clip, Entry]], windows: Sequence[tuple[Correction, Entry, list[Clip]]]
) -> list[tuple[Correction, str]]:
    """Return an error for each of the `windows` that contradicts a labeled clip or an earlier window."""
    regions, errors = defaultdict[str, list[tuple[float, float, str, str]]](list), []
    for clip, entry in pairs:
        regions[clip.content_hash].append((*clip.span, entry.label, "a clip of the data set"))
    for row, entry, clips in windows:
        start, end, file_regions = (
            clips[0].span[0],
            clips[-1].span[1],
            regions[clips[0].content_hash],
        )
        for other_start, other_end, label, name in file_regions:
            tolerance = min(OVERLAP_TOLERANCE_SECONDS, (end - start) / 2)
            if label not in ("", entry.label) and min(end, other_end) - max(start, other_start) > tolerance:
                errors.append(
                    (row, f"overlaps {name}, {other_start:g} to {other_end:g} s, labeled {label!r}")
                )
                break
        file_regions.append((start, end, entry.label, f"the window of line {row.line}"))
    return errors
