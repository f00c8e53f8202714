"""The label tree and node forests of one feature set, and the embedding that they compute."""

import math
from dataclasses import dataclass

import numpy as np

from scenetree.config.schema import LabelTreeConfig
from scenetree.lte.binning import assign_bins, compute_bin_edges
from scenetree.lte.forest import Forest, fit_forest, predict_probabilities
from scenetree.lte.tree import LEFT, RIGHT, learn_tree
from scenetree.sampling.folds import assign_groups_to_folds, count_group_sizes
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray

UNSEEN = -1  # the group index of a segment that is not in the training set
MAX_TRAINING_ROWS = 500_000  # 35 hours of the default segments
CONFUSION_TREE_COUNT = 32
CONFUSION_ROWS_PER_CLASS = 1000


@dataclass(frozen=True)
class Embedding:
    """A fitted label tree embedding.

    Attributes:
        edges: The bin edges of each feature, shape (features, BIN_COUNT - 1).
        sides: The label tree, shape (classes - 1, classes); see `learn_tree`.
        held_out: Whether a tree, in every forest, was trained without a group; shape (trees, groups).
        forests: One binary forest for each row of `sides`.
    """

    edges: np.ndarray
    sides: np.ndarray
    held_out: np.ndarray
    forests: list[Forest]

    def transform(self, features: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the probability of the left branch at each node, as float32 (segments, classes - 1).

        Args:
            features: Shape (segments, features).
            groups: Each segment's training group, or UNSEEN. A training segment is evaluated only by the
                trees that held its group out, and an UNSEEN segment by all trees.
        """
        columns = np.ascontiguousarray(assign_bins(features, self.edges).T)
        tree_mask = np.pad(self.held_out, ((0, 0), (0, 1)), constant_values=True)
        groups = np.where(groups == UNSEEN, tree_mask.shape[1] - 1, groups)
        return np.hstack(
            [predict_probabilities(forest, columns, groups, tree_mask) for forest in self.forests]
        )

    def compute_image(self, features: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return `transform(features, groups)` as float16, the precision in which systems receive it."""
        return self.transform(features, groups).astype(np.float16)

    def to_state(self) -> State:
        """Return the arrays under the keys of the model file format."""
        forests = {str(node): forest.to_state() for node, forest in enumerate(self.forests)}
        return {"edges": self.edges, "sides": self.sides, "left_out": self.held_out, "forests": forests}

    @classmethod
    def from_state(cls, state: State) -> Embedding:
        """Restore an embedding from the result of `to_state`."""
        forests = [Forest.from_state(state["forests"][str(node)]) for node in range(len(state["sides"]))]
        return cls(state["edges"], state["sides"], state["left_out"], forests)


def collect_training_rows(
    segments: RaggedArray,
    clip_indices: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    config: LabelTreeConfig,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features, labels and groups of the segments of the clips in `clip_indices`.

    `labels` and `groups` have one entry for each of `clip_indices`. Beyond MAX_TRAINING_ROWS, the largest
    classes are subsampled, unless `config.rows_per_tree` is "all".
    """
    class_sizes = np.bincount(labels, segments.lengths[clip_indices])
    strides = np.ones(len(class_sizes), int)
    if class_sizes.sum() > MAX_TRAINING_ROWS and config.rows_per_tree != "all":
        strides = np.ceil(class_sizes * len(class_sizes) / MAX_TRAINING_ROWS).astype(int)
    clips = [
        segments[clip][:: strides[label]].copy() for clip, label in zip(clip_indices, labels, strict=True)
    ]
    row_counts = [len(rows) for rows in clips]
    return np.concatenate(clips), np.repeat(labels, row_counts), np.repeat(groups, row_counts)


def fit_embedding(
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    config: LabelTreeConfig,
    rng: np.random.Generator,
) -> Embedding:
    """Fit the label tree and its forests to `features` (segments, features).

    `labels` and `groups` have shape (segments,) and are numbered from 0.
    """
    class_count = labels.max() + 1
    edges = compute_bin_edges(features)
    bins = assign_bins(features, edges)
    group_sizes = count_group_sizes(labels, groups, class_count)
    class_rows = [np.flatnonzero(labels == label) for label in range(class_count)]
    rows_per_tree = len(bins) if config.rows_per_tree == "all" else config.rows_per_tree
    held_out_halves = assign_held_out_groups(group_sizes, min(CONFUSION_TREE_COUNT, config.trees), 2, rng)

    def estimate_confusion(classes: np.ndarray) -> np.ndarray:
        node_rows = [class_rows[label] for label in classes]
        forest = fit_forest(bins, node_rows, groups, held_out_halves, rows_per_tree, rng)
        sample = np.concatenate(
            [rows[:: math.ceil(len(rows) / CONFUSION_ROWS_PER_CLASS)] for rows in node_rows]
        )
        columns = np.ascontiguousarray(bins[sample].T)
        probabilities = predict_probabilities(forest, columns, groups[sample], held_out_halves)
        means = np.array([probabilities[labels[sample] == label].mean(axis=0) for label in classes], float)
        return np.column_stack([means, np.maximum(1 - means.sum(axis=1), 0)])

    sides = learn_tree(class_count, estimate_confusion)
    held_out = assign_held_out_groups(group_sizes, config.trees, config.parts, rng)
    forests = []
    for node in sides:
        side_rows = [np.flatnonzero(node[labels] == side) for side in (LEFT, RIGHT)]
        forests.append(fit_forest(bins, side_rows, groups, held_out, rows_per_tree, rng))
    return Embedding(edges, sides, held_out, forests)


def assign_held_out_groups(
    group_sizes: np.ndarray, tree_count: int, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the groups that each tree holds out, shape (tree_count, groups), by repeated stratified folds.

    `group_sizes` has shape (classes, groups). `fold_count` is limited to the smallest number of groups in a
    class. With more folds, holding out a group would weaken only that group's class, and a training clip's
    embedding would be biased against its label.
    """
    fold_count = max(min(fold_count, tree_count, int((group_sizes > 0).sum(axis=1).min())), 2)
    repeats = [
        assign_groups_to_folds(group_sizes, fold_count, rng) == np.arange(fold_count)[:, None]
        for _ in range(math.ceil(tree_count / fold_count))
    ]
    return np.concatenate(repeats)[:tree_count]
