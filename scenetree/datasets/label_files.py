"""Label files in a directory tree: which recording each belongs to, and its format."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scenetree.audio.files import RECORDING_SUFFIXES
from scenetree.datasets import audacity, raven
from scenetree.datasets.entries import Entry
from scenetree.datasets.manifest import is_region_header, read_manifest
from scenetree.datasets.table import MAX_HEADER_LINE, SEPARATORS
from scenetree.datasets.text import decode_file_name, format_examples
from scenetree.datasets.validation import normalize_name, raise_errors

PREVIEW_BYTES = 4096
LABEL_FILE_ENDINGS = ("_labels", "-labels", ".labels", " labels")


@dataclass
class Annotations:
    """The contents of a directory's label files."""

    regions: dict[Path, list[Entry]] = field(default_factory=dict)  # recording -> its labeled regions
    partly_labeled: set[Path] = field(default_factory=set)  # recordings with an unlabeled region
    label_files: set[Path] = field(default_factory=set)  # including those that `notes` reports as skipped
    column_roles: dict[str, str] = field(default_factory=dict)
    unlabeled_count: int = 0  # regions without a label
    notes: list[str] = field(default_factory=list)


def read_annotations(root: Path, recordings: Sequence[Path], text_files: Sequence[Path]) -> Annotations:
    """Read those of `text_files` that label `recordings`. All are paths under `root`.

    Raises:
        DataError: If a label file is invalid, or two label files of one recording disagree.
    """
    if not text_files:
        return Annotations()
    recordings_by_name = defaultdict(list)
    for recording in recordings:
        for name in (recording.name, recording.stem):
            recordings_by_name[recording.parent, _normalize_file_name(name)].append(recording)
    annotations, timelines, orphans = Annotations(), list[str](), list[str]()
    regions_by_source = defaultdict[Path, dict[str, list[Entry]]](lambda: defaultdict(list))
    for path in text_files:
        relative_path = decode_file_name(path.relative_to(root).as_posix())
        matches = _match_recordings(path, recordings_by_name)
        if Path(path.stem).suffix.lower() in RECORDING_SUFFIXES and audacity.is_predicted_timeline(path):
            annotations.label_files.add(path)
            timelines.append(relative_path)
            continue
        lines = _read_preview(path)
        has_header = _has_region_header(lines)
        if not has_header and not (separator := audacity.detect_separator(lines)):
            continue
        annotations.label_files.add(path)
        names_recordings = raven.TABLE_NAME.fullmatch(path.name) and has_header
        if not matches and not names_recordings:
            orphans.append(relative_path)
            continue
        listings = [
            read_manifest(path, recording)
            if has_header
            else audacity.read_regions(path, separator, recording)
            for recording in matches
        ] or [read_manifest(path)]
        annotations.column_roles |= listings[0].column_roles
        annotations.unlabeled_count += listings[0].unlabeled_count
        annotations.partly_labeled.update(matches if listings[0].unlabeled_count else ())
        annotations.notes += listings[0].notes
        entries = {
            (entry.location, entry.source_location): entry
            for listing in listings
            for entry in listing.entries
        }
        for entry in entries.values():
            source_location = f"{relative_path}, {entry.source_location}"
            regions_by_source[entry.location][relative_path].append(
                replace(entry, source_location=source_location)
            )
    annotations.regions = _merge_sources(root, recordings, regions_by_source)
    if timelines:
        annotations.notes.append(
            f"skipped {len(timelines)} label files written by predict --timeline: "
            f"{format_examples(timelines)}. To use a corrected one, rename it from NAME.wav.txt to NAME.txt"
        )
    if orphans:
        annotations.notes.append(
            f"skipped {len(orphans)} label files that are not named after a recording beside them: "
            f"{format_examples(orphans)}"
        )
    annotations.notes = list(dict.fromkeys(annotations.notes))
    return annotations


def _normalize_file_name(name: str) -> str:
    return normalize_name(decode_file_name(name))


def _match_recordings(path: Path, recordings_by_name: dict[tuple[Path, str], list[Path]]) -> list[Path]:
    name = raven.get_recording_name(path)
    for ending in ("", *LABEL_FILE_ENDINGS):
        if matches := recordings_by_name.get((path.parent, _normalize_file_name(name).removesuffix(ending))):
            return [match for match in matches if name in (match.name, match.stem)] or matches
    return []


def _read_preview(path: Path) -> list[str]:
    """Return the ASCII characters of the first lines, which identify the format in any encoding."""
    with path.open("rb") as file:
        return file.read(PREVIEW_BYTES).replace(b"\0", b"").decode("ascii", "ignore").splitlines()


def _has_region_header(lines: Sequence[str]) -> bool:
    return any(
        is_region_header(line.lower().split(separator))
        for line in lines[:MAX_HEADER_LINE]
        if not line[:1].isdecimal()
        for separator in SEPARATORS
        if separator in line
    )


def _merge_sources(
    root: Path, recordings: Sequence[Path], regions_by_source: dict[Path, dict[str, list[Entry]]]
) -> dict[Path, list[Entry]]:
    """Return each recording's regions. Raven tables add up; any other two label files must be equal."""
    regions, errors = {}, []
    for recording, sources in regions_by_source.items():
        by_span = [
            {(entry.start, entry.end, entry.label): entry for entry in entries}
            for entries in sources.values()
        ]
        if not all(map(raven.TABLE_NAME.fullmatch, sources)) and any(
            spans.keys() != by_span[0].keys() for spans in by_span
        ):
            errors.append(f"{' and '.join(sources)} give different labels for {recording.name}; delete one")
        regions[recording] = list(
            {span: entry for spans in by_span for span, entry in spans.items()}.values()
        )
    if unmatched := regions.keys() - set(recordings):  # a table can give an absolute path, or one with ".."
        by_real_path = {recording.resolve(): recording for recording in recordings}
        for location in sorted(unmatched):
            entries = regions.pop(location)
            if location.resolve() in by_real_path:
                regions.setdefault(by_real_path[location.resolve()], []).extend(entries)
            else:
                errors.append(f"{entries[0].source_location}: {entries[0].path} is not a recording in {root}")
    raise_errors(f"{root} has conflicting label files", errors)
    return regions
