"""The splits of a corrected data set: those of the uncorrected one, with new windows on the training side."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from scenetree.config.schema import DatasetConfig
from scenetree.datasets.corpus import (
    Corpus,
    complete_corpus,
    encode_labels,
    parse_split_by,
    select_rules,
    split_recordings,
)
from scenetree.datasets.corrected_clips import CorrectedClips, apply_corrections
from scenetree.datasets.grouping import NO_KEY, Grouper, Rule, encode_keys
from scenetree.datasets.recordings import Recordings
from scenetree.datasets.sessions import RecordedFile, find_sessions
from scenetree.datasets.splits import FULL, MIN_TRAINING_GROUPS, Masks, Split, count_training_groups
from scenetree.errors import DataError
from scenetree.storage.files import resolve_user_path


def make_corrected_corpus(
    original: Recordings, settings: DatasetConfig, *, packaged: bool
) -> tuple[Recordings, Corpus, dict[str, int]]:
    """Apply `settings.corrections` to `original`, and split the result.

    The folds are those of `original`, unless other folds give more classes enough training groups. A new
    class that still has too few is left out, with a note.

    Args:
        original: The uncorrected data set.
        settings: The `dataset` parameters.
        packaged: Add the `full` split even if there are no evaluation clips.

    Returns:
        The corrected recordings, their corpus, and the counts `relabeled_test_clips`, `excluded_test_clips`
        and `added_clips`.

    Raises:
        DataError: If a correction cannot be applied, or as `make_corpus`.
    """
    path = resolve_user_path(settings.corrections or "")
    corrected = apply_corrections(original, path, settings.clip_seconds)
    base, notes = split_recordings(original, settings, packaged=packaged), []
    original_indices = np.flatnonzero(~corrected.is_added)
    while True:
        corpus, small_classes = _extend_corpus(base, original_indices, corrected, settings)
        if small_classes:
            indices = np.flatnonzero(~corrected.is_added & ~corrected.is_excluded)
            refolded = split_recordings(
                _select_clips(corrected.recordings, indices), settings, packaged=packaged
            )
            refolded.notes.append(
                "the folds differ from the uncorrected ones, in which a class was too small"
            )
            candidate, remaining_classes = _extend_corpus(refolded, indices, corrected, settings)
            if remaining_classes < small_classes:
                corpus, small_classes = candidate, remaining_classes
        if not (dropped_classes := small_classes - set(base.classes)):
            break
        corrected = corrected.exclude_classes(dropped_classes)
        notes += [
            f"the new class {name!r} is left out until it has {MIN_TRAINING_GROUPS} training groups in every "
            "split: label more clips of it, in other recordings"
            for name in sorted(dropped_classes)
        ]

    recordings = corrected.recordings
    test_indices = np.unique(np.concatenate([split.test for split in base.splits]))
    tested_classes = {recordings.entries[index].label for split in corpus.splits for index in split.test}
    notes += [
        f"the corrections add the class {name!r}"
        + ("" if name in tested_classes else ", which has no score because new windows are never tested")
        for name in corpus.classes
        if name not in base.classes
    ]
    labels = [
        (original.entries[i].label, recordings.entries[original_indices[i]].label) for i in test_indices
    ]
    counts = {
        "relabeled_test_clips": sum(new_label not in ("", old_label) for old_label, new_label in labels),
        "excluded_test_clips": int(corrected.is_excluded[original_indices[test_indices]].sum()),
        "added_clips": int((corrected.is_added & ~corrected.is_excluded).sum()),
    }
    return recordings, complete_corpus(recordings, replace(corpus, notes=corpus.notes + notes)), counts


def _select_clips(recordings: Recordings, indices: np.ndarray) -> Recordings:
    clips, entries = [recordings.clips[i] for i in indices], [recordings.entries[i] for i in indices]
    return replace(recordings, clips=clips, entries=entries)


def _extend_corpus(
    base: Corpus, indices: np.ndarray, corrected: CorrectedClips, settings: DatasetConfig
) -> tuple[Corpus, set[str]]:
    """Return `base` with the corrections applied, and its classes that have too few training groups.

    Args:
        base: The groups and splits of some clips of `corrected`, without the new windows.
        indices: The index in `corrected` of each clip of `base`.
        corrected: The corrected clips.
        settings: The `dataset` parameters.
    """
    recordings, is_used = corrected.recordings, ~corrected.is_excluded
    classes, labels = encode_labels(recordings.entries)
    first_rule, column = parse_split_by(recordings, settings.split_by)
    grouper, is_window = Grouper(recordings, first_rule), corrected.is_added & is_used
    base_groups, rules = np.full(len(labels), NO_KEY), np.full(len(labels), first_rule)
    base_groups[indices], rules[indices] = base.groups, base.rules
    base_masks = {}
    for split in base.splits:
        train, test = (np.isin(np.arange(len(labels)), indices[side]) for side in (split.train, split.test))
        if split.name == FULL or (test & is_used).any():
            base_masks[split.name] = train & is_used, test & is_used
    if not base_masks.keys() - {FULL}:
        raise DataError("dataset.corrections excludes all clips of the cross-validation folds")

    def compute_groups(candidate_rules: np.ndarray) -> np.ndarray:
        """Keep the groups of `base`. A window joins one that it is linked to, or else forms a new group."""
        blocks = grouper.cut_blocks(candidate_rules, np.full(len(labels), ""), settings.folds)
        components = grouper.compute_groups(candidate_rules, blocks)
        component_groups = len(labels) + np.arange(len(labels))
        np.minimum.at(component_groups, components[indices], base.groups)
        groups = np.where(base_groups == NO_KEY, component_groups[components], base_groups)
        return np.unique(groups, return_inverse=True)[1]

    def add_windows(is_leaky: dict[str, np.ndarray]) -> tuple[Masks, np.ndarray, np.ndarray]:
        """Return the masks, the groups and the indices of the classes with too few groups."""
        masks = {
            name: (train | is_window & ~is_leaky[name], test) for name, (train, test) in base_masks.items()
        }

        def count_groups(groups: np.ndarray) -> np.ndarray:
            return count_training_groups(masks, labels, groups, len(classes))

        groups = select_rules(first_rule, labels, compute_groups, count_groups)[1]
        return masks, groups, np.flatnonzero((count_groups(groups) < MIN_TRAINING_GROUPS).any(axis=0))

    shares_file, shares_group = _find_leaks(recordings, grouper, column, labels, base_masks)
    masks, groups, small_classes = add_windows(shares_group)
    # As for other files, a small class falls back to a finer rule. Without test clips, no score can gain.
    if (is_relaxed := np.isin(labels, np.setdiff1d(small_classes, labels[indices]))).any():
        is_leaky = {name: np.where(is_relaxed, shares_file[name], shares_group[name]) for name in masks}
        masks, groups, small_classes = add_windows(is_leaky)

    notes = base.notes + _describe_unannotated_windows(recordings, first_rule, column, is_window)
    notes += [
        f"split {name} leaves out {count} new clips, because it tests their groups"
        for name, (train, _) in masks.items()
        if (count := (is_window & ~train).sum())
    ]
    splits = [Split.from_masks(name, *sides, labels, groups, len(classes)) for name, sides in masks.items()]
    corpus = replace(base, classes=classes, groups=groups, rules=rules, splits=splits, notes=notes)
    return corpus, {classes[index] for index in small_classes}


def _find_leaks(
    recordings: Recordings, grouper: Grouper, column: str, labels: np.ndarray, masks: Masks
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return two masks of shape (clip_count,) for each split of `masks`.

    The first marks the clips that share a file, a copy or an explicit group with a test clip. The second adds
    those that share a session with one, or a site or a value of `column` that the split holds out.
    """
    file_keys = grouper.compute_groups(np.full(len(labels), Rule.FILE))
    session_keys = []
    if grouper.first_rule <= Rule.SESSION:
        session_keys = [
            grouper.compute_groups(np.full(len(labels), Rule.SESSION)),
            _find_sessions(recordings),
        ]
    held_out_keys = [encode_keys(entry.columns.get(column) or None for entry in recordings.entries)]
    if grouper.first_rule <= Rule.SITE:
        held_out_keys.append(grouper.keys[Rule.SITE])

    def is_tested(keys: np.ndarray, test: np.ndarray) -> np.ndarray:
        return np.isin(keys, keys[test & (keys != NO_KEY)])

    shares_file, shares_group = {}, {}
    for name, (train, test) in masks.items():
        shares_file[name] = is_tested(file_keys, test)
        leaks = [shares_file[name], *(is_tested(keys, test) for keys in session_keys)]
        # A site can be held out for some classes, while smaller ones have it on both sides.
        class_keys = [np.where(keys == NO_KEY, NO_KEY, keys * len(labels) + labels) for keys in held_out_keys]
        leaks += [is_tested(keys, test) & ~np.isin(keys, keys[train]) for keys in held_out_keys + class_keys]
        shares_group[name] = np.any(leaks, axis=0)
    return shares_file, shares_group


def _find_sessions(recordings: Recordings) -> np.ndarray:
    """Return each clip's session or `NO_KEY`, ignoring the site and device, which a window may lack."""
    resolve_directory = cache(Path.resolve)
    files = [
        RecordedFile(resolve_directory(entry.location.parent) / entry.location.name, info.length / info.rate)
        for entry in recordings.entries
        for info in [recordings.files[entry.location].audio_info]
    ]
    sessions = find_sessions(files)
    return np.array([sessions[file].session if file in sessions else NO_KEY for file in files])


def _describe_unannotated_windows(
    recordings: Recordings, first_rule: Rule, column: str, is_window: np.ndarray
) -> list[str]:
    """Return a note if the scores are held out by an annotation that some new windows lack."""
    values = np.array(
        [entry.columns.get(column, "") if column else entry.site for entry in recordings.entries]
    )
    count, name = (is_window & (values == "")).sum(), column or "site"
    if not count or first_rule > Rule.SITE or len(set(values[~is_window]) - {""}) < 2:
        return []
    return [
        f"{count} new clips have no {name}, so they are taken to be from another {name} than any test clip. "
        f"If they are not, add the column {name} to the corrections"
    ]
