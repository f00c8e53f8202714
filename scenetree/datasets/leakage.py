"""Audit what lies on both sides of a split, and describe how the scores are held out."""

from collections.abc import Sequence

import numpy as np

from scenetree.datasets.grouping import NO_KEY, Grouper, Rule
from scenetree.datasets.recordings import Recordings
from scenetree.datasets.splits import FULL, Masks, Split
from scenetree.errors import DataError, format_bullet_list

HELD_OUT_UNITS = {
    Rule.GROUP: "recording",
    Rule.SITE: "site",
    Rule.SESSION: "session",
    Rule.BLOCK: "contiguous block of time",
}

type SharedKeys = dict[Rule, set[int]]  # Rule.SITE or Rule.SESSION -> classes that have one on both sides


def audit_explicit_groups(masks: Masks, keys: np.ndarray, recordings: Recordings) -> list[str]:
    """Return a note on the explicit groups that a public data set's official folds are known to divide.

    Args:
        masks: The splits that the user or the data set gave.
        keys: Each clip's explicit group, shape (clip_count,), or `NO_KEY`.
        recordings: The clips.

    Raises:
        DataError: If a split divides any other explicit group.
    """
    entries, leaks = recordings.entries, dict[str, str]()
    for name, sides in masks.items():
        train, test = (np.flatnonzero(side & (keys != NO_KEY)) for side in sides)
        _, in_train, in_test = np.intersect1d(keys[train], keys[test], return_indices=True)
        for first, second in zip(train[in_train], test[in_test], strict=True):
            line = f"split {name} trains on {entries[first].path} and tests on {entries[second].path}"
            leaks.setdefault(entries[first].group, line)
    if unknown := [line for group, line in leaks.items() if group not in recordings.listing.known_leaks]:
        raise DataError(format_bullet_list("the folds leak: these files share a group", unknown))
    heading = "the official folds are known to divide these recordings"
    return [format_bullet_list(heading, list(leaks.values()))] if leaks else []


def exclude_tested_groups(masks: Masks, groups: np.ndarray, is_exempt: np.ndarray) -> Masks:
    """Return `masks` without the training clips whose group is tested in the same split.

    Args:
        masks: The splits.
        groups: Each clip's group, shape (clip_count,).
        is_exempt: Marks the clips of known leaks. A group that has only such clips stays in training.
    """
    is_checked = np.isin(groups, groups[~is_exempt])
    return {
        name: (train & ~(is_checked & np.isin(groups, groups[test])), test)
        for name, (train, test) in masks.items()
    }


def find_shared_keys(splits: Sequence[Split], labels: np.ndarray, grouper: Grouper) -> SharedKeys:
    """Return the classes that have a session (or file), or else a site, on both sides of any of `splits`."""

    def find_classes(rule: Rule) -> set[int]:
        keys, classes = grouper.keys[rule], set[int]()
        for split in splits:
            train, test = (
                set(zip(keys[side].tolist(), labels[side].tolist(), strict=True))
                for side in (split.train, split.test)
            )
            classes |= {label for key, label in train & test if key != NO_KEY}
        return classes

    within_session = find_classes(Rule.SESSION) | find_classes(Rule.FILE)
    within_ignored_group = find_classes(Rule.GROUP) if grouper.first_rule > Rule.SITE else set()
    within_site = (find_classes(Rule.SITE) | within_ignored_group) - within_session
    shared = {Rule.SITE: within_site, Rule.SESSION: within_session}
    return {rule: classes for rule, classes in shared.items() if classes}


def describe_holdout(
    splits: Sequence[Split], labels: np.ndarray, classes: Sequence[str], rules: np.ndarray, grouper: Grouper
) -> tuple[str, list[str]]:
    """Return a phrase that says how the scores are held out, and notes on within-site or -session scores.

    Args:
        splits: The final splits.
        labels: Each clip's class index, shape (clip_count,).
        classes: The class names.
        rules: The effective `Rule` of the development clips.
        grouper: Gives the clips' sites and sessions.
    """
    units = " or ".join(unit for rule, unit in HELD_OUT_UNITS.items() if rule in rules)
    phrases = [f"held out by {units}"] if units else []
    if Rule.FILE in rules:
        phrases = [] if units == HELD_OUT_UNITS[Rule.GROUP] else phrases
        phrases.append("files were taken as independent" + (" where they have no group" if units else ""))

    prefixes, notes = [], []
    for part, is_full in (("cross-validation", False), ("evaluation", True)):
        part_splits = [split for split in splits if (split.name == FULL) == is_full]
        for rule, indices in find_shared_keys(part_splits, labels, grouper).items():
            unit = HELD_OUT_UNITS[rule]
            scope = f" for {len(indices)} of {len(classes)} classes" if len(indices) < len(classes) else ""
            if is_full:
                phrases.append(f"the evaluation part is within-{unit}{scope}")
            else:
                prefixes.append(f"within-{unit}{scope}")
            notes.append(
                f"the {part} scores are within-{unit} for {', '.join(classes[i] for i in sorted(indices))}: "
                f"one {unit} is both trained and tested on, so expect lower scores on a new {unit}"
            )
    return "; ".join(prefixes + phrases), notes
