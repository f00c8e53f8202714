"""Directory layouts: [partition/]class/[site/]file, and [partition/][site/]file with label files."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from scenetree.audio.files import RECORDING_SUFFIXES
from scenetree.datasets.entries import Entry, Listing
from scenetree.datasets.label_files import read_annotations
from scenetree.datasets.partitions import TRAINING, get_partition, parse_partition
from scenetree.datasets.text import clean_text, decode_file_name, format_examples
from scenetree.datasets.validation import normalize_name, raise_errors
from scenetree.errors import DataError
from scenetree.storage.directories import list_visible_files

UNLABELED_DIRECTORIES = ("unlabeled", "unlabelled")
type DirectoryNames = dict[Path, tuple[str, ...]]  # recording -> the directories between the root and it


def read_directory(root: Path) -> Listing:
    """Read the recordings under `root`. An entry's `fold` may still be a name from `partitions`.

    Raises:
        DataError: If there are no recordings, a label file is invalid, or two label sources disagree.
    """
    relative_paths = {
        file: decode_file_name(file.relative_to(root).as_posix()) for file in list_visible_files(root)
    }
    recordings = [file for file in relative_paths if file.suffix.lower() in RECORDING_SUFFIXES]
    if not recordings:
        raise DataError(f"{root} contains no recordings")
    text_files = [file for file in relative_paths if file.suffix.lower() == ".txt" and file.is_file()]
    annotations = read_annotations(root, recordings, text_files)
    directories = {file: tuple(map(clean_text, relative_paths[file].split("/")[:-1])) for file in recordings}
    folds, directories = _extract_partitions(root, directories)
    classes = _find_class_directories(directories, annotations.regions)
    sites = _find_sites(directories, classes, annotations.regions)

    entries, unlabeled, errors = [], [], []
    for file in recordings:
        path, label, site = relative_paths[file], _get_top_directory(directories[file]), sites.get(file, "")
        is_whole_file = label in classes and file not in annotations.partly_labeled
        whole_file = [Entry(path, file, label, source_location=path)] if is_whole_file else []
        file_entries = annotations.regions.get(file, whole_file)
        if not file_entries and file not in annotations.partly_labeled:
            unlabeled.append(path)
        for entry in file_entries:
            if label in classes and normalize_name(entry.label) != normalize_name(label):
                errors.append(
                    f"{entry.source_location}: label {entry.label!r} in the class directory {label!r}"
                )
            columns = {"site": site} | entry.columns if site else entry.columns
            fold = folds.get(file) or entry.fold
            entries.append(
                replace(entry, path=path, location=file, fold=fold, site=entry.site or site, columns=columns)
            )
    raise_errors(
        f"label files in {root} contradict their directories; delete these files, or move their recordings "
        "to the top level, or rename the directories if they are sites",
        errors,
    )

    notes = list(annotations.notes)
    if unlabeled:
        notes.append(
            f"skipped {len(unlabeled)} recordings with neither a class directory nor labeled regions: "
            f"{format_examples(unlabeled)}"
        )
    used_files = {*recordings, *annotations.label_files, root / "bands.json"}
    if skipped := [path for file, path in relative_paths.items() if file not in used_files]:
        notes.append(
            f"skipped {len(skipped)} files that are not recordings or labels: {format_examples(skipped)}"
        )
    unlabeled_count = len(unlabeled) + annotations.unlabeled_count
    return Listing(
        entries, column_roles=annotations.column_roles, unlabeled_count=unlabeled_count, notes=notes
    )


def _get_top_directory(names: tuple[str, ...]) -> str:
    """Return the first of `names`, or "" for a recording in the root or in an unlabeled directory."""
    return names[0] if names and names[0].lower() not in UNLABELED_DIRECTORIES else ""


def _parse_partition_directory(name: str) -> str:
    is_partition = get_partition(name) or re.fullmatch(r"fold[ _-]?\d+", name.lower())
    return parse_partition(name) if is_partition else ""


def _extract_partitions(root: Path, directories: DirectoryNames) -> tuple[dict[Path, str], DirectoryNames]:
    """Return each recording's partition, and `directories` without the level that names it.

    That is the first or second level, if it has only partition names. "train" alone is a scene class.
    """
    distinct = {names for names in directories.values() if _get_top_directory(names)}
    for level in (0, 1):
        partitions = {
            names: _parse_partition_directory(names[level]) if level < len(names) else ""
            for names in distinct
        }
        if all(partitions.values()) and set(partitions.values()) - {TRAINING}:
            # One directory above the partitions is a wrapper, as in audio/train/class/file.
            has_wrapper = len({names[0] for names in distinct}) == 1 and all(
                len(names) > 2 for names in distinct
            )
            kept_count = 0 if has_wrapper else level
            return {file: partitions.get(names, "") for file, names in directories.items()}, {
                file: names[:kept_count] + names[level + 1 :] if names in partitions else names
                for file, names in directories.items()
            }
    top_names = {names[0] for names in distinct}
    held_out = {name for name in top_names if get_partition(name) not in ("", TRAINING)}
    has_training = TRAINING in map(get_partition, top_names)
    if conflicts := sorted(
        names[0] for names in distinct if names[0] in held_out and (names[1:] or has_training)
    ):
        others = sorted(name for name in top_names if not get_partition(name))
        raise DataError(
            f"{root} has the partition directory {conflicts[0]!r} beside {format_examples(others)}; "
            f"move those into a partition such as train/, or rename {conflicts[0]!r} if it is a class"
        )
    return {}, directories


def _find_class_directories(directories: DirectoryNames, regions: Mapping[Path, list[Entry]]) -> set[str]:
    """Return the top-level directory names that are class labels.

    Without label files, all are. With them, all but the fully annotated directories are, provided that
    directories named after a region's label exist and are not outnumbered by those.
    """
    names = set(map(_get_top_directory, directories.values())) - {""}
    if not regions:
        return names
    labels = {normalize_name(entry.label) for entries in regions.values() for entry in entries}
    label_names = {name for name in names if normalize_name(name) in labels}
    incomplete_names = {_get_top_directory(directories[file]) for file in directories if file not in regions}
    site_names = names - label_names - incomplete_names
    if label_names and len(label_names) >= len(site_names):
        return names - site_names
    return label_names - {_get_top_directory(directories[file]) for file in regions}


def _find_sites(
    directories: DirectoryNames, classes: set[str], regions: Mapping[Path, list[Entry]]
) -> dict[Path, str]:
    """Return each recording's site: the directory below its class, or the first that tells sites apart."""
    annotated = {
        file: directories[file] for file in regions if _get_top_directory(directories[file]) not in classes
    }
    shared_count = len(
        list(takewhile(lambda level: len(set(level)) == 1, zip(*annotated.values(), strict=False)))
    )
    levels = {file: shared_count if file in annotated else 1 for file in directories}
    return {file: names[levels[file]] for file, names in directories.items() if levels[file] < len(names)}
