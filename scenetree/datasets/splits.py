"""Training and test sets, and the assignment of clips to folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenetree.datasets.entries import EVALUATION
from scenetree.errors import DataError, format_bullet_list
from scenetree.sampling.folds import assign_groups_to_folds, count_group_sizes

FULL = "full"  # the split that trains on all development clips and tests on the evaluation clips
MIN_TRAINING_GROUPS = 2  # per class: cross-fitting holds out one group and needs another to fit on
type Masks = dict[str, tuple[np.ndarray, np.ndarray]]  # split name -> boolean (train, test) masks over clips


@dataclass(frozen=True)
class Split:
    """A training set and a test set. It holds no label or group of a test clip."""

    name: str
    class_count: int
    train: np.ndarray  # clip indices
    labels: np.ndarray  # of the training clips
    groups: np.ndarray  # of the training clips, numbered from 0
    test: np.ndarray  # clip indices

    @classmethod
    def from_masks(
        cls,
        name: str,
        train: np.ndarray,
        test: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        class_count: int,
    ) -> Split:
        """Build a split from `train` and `test` masks, `labels` and `groups`, all of shape (clip_count,)."""
        train_groups = np.unique(groups[train], return_inverse=True)[1]
        return cls(
            name, class_count, np.flatnonzero(train), labels[train], train_groups, np.flatnonzero(test)
        )


def make_folds(
    labels: np.ndarray, groups: np.ndarray, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each clip's fold name, from "1", stratified by `labels`, keeping each of `groups` whole."""
    sizes = count_group_sizes(labels, groups, labels.max() + 1)
    return (assign_groups_to_folds(sizes, fold_count, rng)[groups] + 1).astype(str)


def make_fold_masks(folds: np.ndarray) -> Masks:
    """Return one split for each fold name in `folds`, which trains on all other development clips."""
    names = sorted(set(folds.tolist()) - {EVALUATION}, key=int)
    return {name: ((folds != name) & (folds != EVALUATION), folds == name) for name in names}


def count_training_groups(
    masks: Masks, labels: np.ndarray, groups: np.ndarray, class_count: int
) -> np.ndarray:
    """Return the number of training groups in each split and class, shape (split_count, class_count)."""
    pairs = groups.astype(np.int64) * class_count + labels
    counts = [
        np.bincount(np.unique(pairs[train]) % class_count, minlength=class_count)
        for train, _ in masks.values()
    ]
    return np.reshape(counts, (len(masks), class_count))


def require_training_groups(
    masks: Masks, labels: np.ndarray, groups: np.ndarray, classes: Sequence[str]
) -> None:
    """Raise DataError if any of `classes` has fewer than `MIN_TRAINING_GROUPS` training groups in a split."""
    errors = []
    for name, counts in zip(
        classes, count_training_groups(masks, labels, groups, len(classes)).T, strict=True
    ):
        small = [
            f"{n} in split {split}" for split, n in zip(masks, counts, strict=True) if n < MIN_TRAINING_GROUPS
        ]
        if not counts.any() and FULL in masks and not (labels[masks[FULL][0]] == classes.index(name)).any():
            errors.append(
                f"{name}: no training clips; it occurs only in the evaluation part, or in its groups"
            )
        elif small:
            errors.append(f"{name}: {', '.join(small)}")
    if errors:
        heading = (
            "each class needs two training groups in every split, so at least three in all (copies are one "
            "group). Add recordings, lower dataset.clip_seconds to cut a long file into more clips, or set "
            "dataset.split_by to session to ignore a group column. These classes have fewer"
        )
        raise DataError(format_bullet_list(heading, errors))
