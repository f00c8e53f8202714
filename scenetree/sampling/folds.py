"""Stratified assignment of groups to folds."""

import numpy as np


def count_group_sizes(labels: np.ndarray, groups: np.ndarray, class_count: int) -> np.ndarray:
    """Return the number of rows in each class and group, shape (class_count, groups.max() + 1)."""
    sizes = np.zeros((class_count, groups.max() + 1), np.int32)
    np.add.at(sizes, (labels, groups), 1)
    return sizes


def assign_groups_to_folds(group_sizes: np.ndarray, fold_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a fold index for each group, so that each class's groups are spread evenly over the folds.

    `group_sizes` has shape (classes, groups). An empty group gets -1.
    """
    class_masks = group_sizes > 0
    folds = np.full(group_sizes.shape[1], -1)
    for in_class in class_masks[np.argsort(class_masks.sum(axis=1), kind="stable")]:
        # The rarest class comes first, so a group that also contains a rarer class is already assigned.
        class_counts = np.bincount(folds[in_class & (folds >= 0)], minlength=fold_count)
        total_counts = np.bincount(folds[folds >= 0], minlength=fold_count)
        unassigned = rng.permutation(np.flatnonzero(in_class & (folds < 0)))
        tie_breakers = (total_counts + rng.random(fold_count)) / (total_counts.max() + 1)
        priorities = class_counts + np.arange(len(unassigned))[:, None] + tie_breakers
        folds[unassigned] = np.argsort(priorities, axis=None)[: len(unassigned)] % fold_count
    return folds
