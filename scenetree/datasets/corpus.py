"""Build the classes, groups and audited splits of a set of recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scenetree.config.schema import DatasetConfig
from scenetree.datasets import leakage
from scenetree.datasets.diagnostics import collect_diagnostics
from scenetree.datasets.entries import EVALUATION, Entry
from scenetree.datasets.grouping import RULES, Grouper, Rule, describe_copies
from scenetree.datasets.recordings import Recordings
from scenetree.datasets.splits import (
    FULL,
    MIN_TRAINING_GROUPS,
    Masks,
    Split,
    count_training_groups,
    make_fold_masks,
    make_folds,
    require_training_groups,
)
from scenetree.errors import DataError, ParameterError, format_bullet_list
from scenetree.sampling import seeds


@dataclass(frozen=True)
class Corpus:
    """The classes, groups and splits of a `Recordings`."""

    classes: list[str]
    groups: np.ndarray  # each clip's group, shape (clip_count,)
    rules: np.ndarray  # the `Rule` that made each clip's group, shape (clip_count,)
    grouping: str  # a phrase that says how the scores are held out
    splits: list[Split]
    excluded_counts: dict[str, int]  # split name -> training clips left out because their group is tested
    notes: list[str]


def make_corpus(recordings: Recordings, settings: DatasetConfig, *, packaged: bool) -> Corpus:
    """Group the clips of `recordings` and split them.

    Args:
        recordings: The clips and their annotations.
        settings: The `dataset` parameters.
        packaged: Add the `full` split even if there are no evaluation clips.

    Raises:
        DataError: If a file is bad, a given split divides an explicit group, or a class is too small.
        ParameterError: If `settings.split_by` names neither a rule nor a column.
    """
    return complete_corpus(recordings, split_recordings(recordings, settings, packaged=packaged))


def complete_corpus(recordings: Recordings, corpus: Corpus) -> Corpus:
    """Return `corpus` with the diagnostics of `recordings`. Raise DataError if a class is too small."""
    labels, indices = encode_labels(recordings.entries)[1], np.arange(len(recordings.clips))
    masks = {
        split.name: (np.isin(indices, split.train), np.isin(indices, split.test)) for split in corpus.splits
    }
    require_training_groups(masks, labels, corpus.groups, corpus.classes)
    diagnostics = collect_diagnostics(recordings, corpus.splits, labels, corpus.groups)
    return replace(corpus, notes=corpus.notes + diagnostics)


def encode_labels(entries: Sequence[Entry]) -> tuple[list[str], np.ndarray]:
    """Return the sorted classes, and each entry's class index or -1. Raise DataError below two classes."""
    classes = sorted({entry.label for entry in entries} - {""})
    if len(classes) < 2:
        raise DataError(f"the data must have at least two classes; got {classes}")
    class_indices = {name: index for index, name in enumerate(classes)}
    return classes, np.array([class_indices.get(entry.label, -1) for entry in entries])


def split_recordings(recordings: Recordings, settings: DatasetConfig, *, packaged: bool) -> Corpus:
    """Return the result of `make_corpus` before `complete_corpus`, so that a class may be too small."""
    entries, notes = recordings.entries, _check_file_errors(recordings, settings)
    classes, labels = encode_labels(entries)
    first_rule, column = parse_split_by(recordings, settings.split_by)
    grouper = Grouper(recordings, first_rule)

    folds = np.array([entry.fold for entry in entries], object)
    is_evaluation = folds == EVALUATION
    if column:
        folds[~is_evaluation] = _make_column_folds(recordings, labels, ~is_evaluation, column, settings)
    official_masks = {} if column else _get_official_masks(recordings)
    full_masks = {FULL: (~is_evaluation, is_evaluation)} if packaged or is_evaluation.any() else {}
    is_known_leak = np.array([entry.group in recordings.listing.known_leaks for entry in entries])
    # With two folds, half of the blocks must be enough to train on.
    block_count = 2 * MIN_TRAINING_GROUPS if settings.folds == 2 else settings.folds

    def make_masks(groups: np.ndarray) -> Masks:
        masks = official_masks or make_fold_masks(_complete_folds(folds, labels, groups, settings))
        return {name: (train, test) for name, (train, test) in masks.items() if test.any()}

    def compute_groups(rules: np.ndarray) -> np.ndarray:
        return grouper.compute_groups(rules, grouper.cut_blocks(rules, folds, block_count))

    def count_groups(masks: Masks, tested_groups: np.ndarray, groups: np.ndarray) -> np.ndarray:
        masks = leakage.exclude_tested_groups(masks, tested_groups, is_known_leak)
        return count_training_groups(masks, labels, groups, len(classes))

    rules, groups = select_rules(
        first_rule, labels, compute_groups, lambda groups: count_groups(make_masks(groups), groups, groups)
    )
    # The evaluation part falls back separately: if it shares all sites, the folds are still held out by site.
    _, full_groups = select_rules(
        first_rule, labels, compute_groups, lambda candidates: count_groups(full_masks, candidates, groups)
    )
    fold_masks = make_masks(groups)
    if first_rule <= Rule.SITE:
        audited_masks = full_masks if column else fold_masks | full_masks
        notes += leakage.audit_explicit_groups(audited_masks, grouper.keys[Rule.GROUP], recordings)
    masks = leakage.exclude_tested_groups(fold_masks, groups, is_known_leak)
    masks |= leakage.exclude_tested_groups(full_masks, full_groups, is_known_leak)

    excluded = {
        name: int((train & ~masks[name][0]).sum()) for name, (train, _) in (fold_masks | full_masks).items()
    }
    notes += [
        f"split {name} leaves out {count} training clips, because it tests their groups"
        for name, count in excluded.items()
        if count
    ]
    splits = [Split.from_masks(name, *sides, labels, groups, len(classes)) for name, sides in masks.items()]
    rules = grouper.get_effective_rules(rules, grouper.cut_blocks(rules, folds, block_count))
    grouping, holdout_notes = leakage.describe_holdout(
        splits, labels, classes, rules[~is_evaluation], grouper
    )
    grouping += f", in folds by {column}" if column else ""
    return Corpus(classes, groups, rules, grouping, splits, excluded, notes + holdout_notes)


def select_rules(
    first_rule: Rule,
    labels: np.ndarray,
    compute_groups: Callable[[np.ndarray], np.ndarray],
    count_groups: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each clip's rule and group, under the coarsest rule that leaves its class enough groups.

    Args:
        first_rule: The rule that each class starts from.
        labels: Each clip's class index, shape (clip_count,).
        compute_groups: Maps the clips' rules to their groups.
        count_groups: Maps the clips' groups to the training group counts, shape (split_count, class_count).
    """
    rules = np.full(len(labels), first_rule)
    while True:
        groups = compute_groups(rules)
        small_classes = np.flatnonzero((count_groups(groups) < MIN_TRAINING_GROUPS).any(axis=0))
        is_refined = np.isin(labels, small_classes) & (rules < Rule.BLOCK)
        if not is_refined.any():
            return rules, groups
        rules[is_refined] += 1


def _check_file_errors(recordings: Recordings, settings: DatasetConfig) -> list[str]:
    """Return the notes on the files, or raise DataError if any is bad and `settings.skip_bad` is false."""
    if recordings.file_errors and not settings.skip_bad:
        heading = "bad files (repair them, or set dataset.skip_bad to true)"
        raise DataError(format_bullet_list(heading, recordings.file_errors))
    skipped = (
        [format_bullet_list("skipped bad files", recordings.file_errors)] if recordings.file_errors else []
    )
    return recordings.notes + skipped + describe_copies(recordings)


def parse_split_by(recordings: Recordings, split_by: str) -> tuple[Rule, str]:
    """Return the first rule, and the column to split by or "". A column hides a rule of its name."""
    name = split_by.lower()
    columns = set[str]().union(*(entry.columns for entry in recordings.entries)) - {"group"}
    if name in columns:
        return Rule.GROUP, name
    if name not in RULES:
        raise ParameterError(
            f"dataset.split_by must be one of the rules {list(RULES)} or of the columns {sorted(columns)}; "
            f"got {split_by!r}"
        )
    if name == "site" and not any(entry.site for entry in recordings.entries):
        raise ParameterError(
            "dataset.split_by is 'site', but the data has no site column or site directories"
        )
    return RULES[name], ""


def _get_official_masks(recordings: Recordings) -> Masks:
    def make_mask(paths: set[str]) -> np.ndarray:
        return np.array([entry.path in paths for entry in recordings.entries])

    folds = recordings.listing.folds
    return {name: (make_mask(train), make_mask(test)) for name, (train, test) in folds.items()}


def _complete_folds(
    folds: np.ndarray, labels: np.ndarray, groups: np.ndarray, settings: DatasetConfig
) -> np.ndarray:
    """Return a copy of `folds` in which the clips that had none are assigned one, by group."""
    folds, is_unassigned = folds.copy(), folds == ""
    if is_unassigned.any():
        rng = seeds.make_rng(settings.seed, "folds")
        folds[is_unassigned] = make_folds(labels[is_unassigned], groups[is_unassigned], settings.folds, rng)
    return folds


def _make_column_folds(
    recordings: Recordings, labels: np.ndarray, mask: np.ndarray, column: str, settings: DatasetConfig
) -> np.ndarray:
    """Return the fold of each clip in `mask`, such that each value of `column` lies in one fold."""
    entries = [recordings.entries[index] for index in np.flatnonzero(mask)]
    if blank := {entry.source_location or entry.path for entry in entries if not entry.columns.get(column)}:
        heading = f"dataset.split_by is {column!r}, but these rows have no value in that column"
        raise DataError(format_bullet_list(heading, sorted(blank)))
    values, codes = np.unique([entry.columns[column] for entry in entries], return_inverse=True)
    if len(values) < 2:
        raise DataError(f"to split by {column}, that column needs two values; got {values.tolist()}")
    rng = seeds.make_rng(settings.seed, "folds")
    return make_folds(labels[mask], codes, min(settings.folds, len(values)), rng)
