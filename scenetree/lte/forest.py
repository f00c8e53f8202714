"""Random forests on binned features, whose trees each hold out some groups.

A tree is stored breadth first, so it needs no pointers: the children of its k-th split are nodes 2k + 1 and
2k + 2. Indices in the inner loops are unsigned, which avoids Numba's check for negative indices.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from scenetree.config.jit import compile_kernel
from scenetree.lte.binning import BIN_COUNT
from scenetree.storage.hdf5 import State

CANDIDATE_FEATURE_COUNT = 8
MIN_ROWS_TO_SPLIT = 10
LEAF = 255
PROBABILITY_SCALE = 255  # leaves store integers, whose sum does not depend on the order of the trees
BLOCK_ROWS = 8192  # a block's columns stay in the CPU cache for all trees


class Forest(NamedTuple):
    """The nodes of all trees, concatenated.

    Attributes:
        node_counts: The number of nodes in each tree, shape (trees,).
        features: The feature index of each node, or LEAF; shape (nodes,).
        thresholds: The highest bin that goes to the left child, shape (nodes,).
        leaf_values: A leaf's probabilities of all classes but the last, times PROBABILITY_SCALE; shape
            (nodes, classes - 1).
    """

    node_counts: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    leaf_values: np.ndarray

    def to_state(self) -> State:
        """Return the arrays under the keys of the model file format."""
        return {
            "sizes": self.node_counts,
            "features": self.features,
            "thresholds": self.thresholds,
            "shares": self.leaf_values,
        }

    @classmethod
    def from_state(cls, state: State) -> Forest:
        """Restore a forest from the result of `to_state`."""
        return cls(state["sizes"], state["features"], state["thresholds"], state["shares"])


def fit_forest(
    bins: np.ndarray,
    class_rows: list[np.ndarray],
    groups: np.ndarray,
    held_out: np.ndarray,
    rows_per_tree: int,
    rng: np.random.Generator,
) -> Forest:
    """Grow one tree for each row of `held_out`, on a class-balanced bootstrap sample.

    Args:
        bins: The binned features, shape (rows, features).
        class_rows: The row indices of each class.
        groups: The group index of each row, shape (rows,).
        held_out: The groups that each tree is trained without, shape (trees, groups).
        rows_per_tree: The maximum size of a tree's sample.
        rng: The source of the samples and of the candidate features.
    """
    group_sizes = np.array(
        [np.bincount(groups[rows], minlength=held_out.shape[1]) for rows in class_rows], float
    )
    trees = []
    for is_held_out, class_sizes in zip(held_out, ~held_out @ group_sizes.T, strict=True):
        rows_per_class = max(int(min(rows_per_tree, class_sizes.sum())) // len(class_rows), 1)
        classes = np.flatnonzero(class_sizes)
        rows = [
            _sample_rows(class_rows[label], groups, is_held_out, rows_per_class, rng.integers(1 << 32))
            for label in classes
        ]
        sample = bins[np.concatenate(rows)] if rows else bins[:0]
        labels = np.repeat(classes, rows_per_class)
        trees.append(_grow_tree(sample, labels, len(class_rows), rng.integers(1 << 32)))
    return Forest(np.array([len(tree[0]) for tree in trees]), *map(np.concatenate, zip(*trees, strict=True)))


def predict_probabilities(
    forest: Forest, columns: np.ndarray, groups: np.ndarray, tree_mask: np.ndarray
) -> np.ndarray:
    """Return the probabilities of all classes but the last, as float32 (rows, classes - 1).

    Args:
        forest: The result of `fit_forest`.
        columns: The binned features, shape (features, rows).
        groups: The group index of each row, shape (rows,).
        tree_mask: Whether a tree evaluates the rows of a group, shape (trees, groups).
    """
    totals = _sum_leaf_values(*forest, columns, groups.astype(np.uint32, copy=False), tree_mask)
    return (totals / (PROBABILITY_SCALE * tree_mask.sum(axis=0)[groups, None])).astype(np.float32)


@compile_kernel(error_model="numpy")
def _draw_integer(state: int, limit: int) -> tuple[int, int]:
    """Return the next state of Knuth's MMIX generator, and an integer below `limit` from its high bits."""
    state = uint64(state) * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, ((state >> uint64(32)) * uint64(limit)) >> uint64(32)


@compile_kernel(error_model="numpy")
def _sample_rows(
    candidates: np.ndarray, groups: np.ndarray, is_held_out: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Draw `count` of `candidates` with replacement, rejecting the rows of held-out groups."""
    rows, row_count, state = np.empty(count, candidates.dtype), 0, uint64(seed)
    while row_count < count:
        state, index = _draw_integer(state, len(candidates))
        rows[row_count] = candidates[index]
        row_count += not is_held_out[groups[candidates[index]]]
    return rows


@compile_kernel(error_model="numpy")
def _grow_tree(bins: np.ndarray, labels: np.ndarray, class_count: int, seed: int) -> tuple[np.ndarray, ...]:
    """Return one tree's features, thresholds and leaf values, as in `Forest`."""
    max_node_count = 2 * len(bins) + 1
    features, thresholds = np.full(max_node_count, LEAF, np.uint8), np.zeros(max_node_count, np.uint8)
    leaf_values = np.zeros((max_node_count, class_count - 1), np.uint8)
    spans = np.zeros((max_node_count, 3), np.uint64)
    spans[0, 1] = len(bins)
    order = np.empty((2, len(bins)), np.uint32)
    order[0] = np.arange(len(bins))
    columns, targets = np.ascontiguousarray(bins.T), labels.astype(np.uint16)
    feature_order, state = np.arange(len(columns)), uint64(seed)
    histogram = np.zeros((BIN_COUNT, class_count), np.int32)
    totals, left_totals = np.empty(class_count, np.int64), np.empty(class_count, np.int64)

    node, node_count = 0, 1
    while node < node_count:
        start, stop, buffer = spans[node]
        rows = order[buffer, start:stop]
        totals[:] = 0
        for row in rows:
            totals[targets[row]] += 1
        best_purity = 0.0
        if len(rows) >= MIN_ROWS_TO_SPLIT and totals.max() < len(rows):
            for position in range(min(CANDIDATE_FEATURE_COUNT, len(columns))):
                state, offset = _draw_integer(state, len(columns) - position)
                swap_index = position + int64(offset)  # a step of a Fisher-Yates shuffle
                feature = feature_order[swap_index]
                feature_order[swap_index], feature_order[position] = feature_order[position], feature
                purity, threshold = _find_best_split(
                    columns[feature], targets, rows, totals, histogram, left_totals
                )
                if purity > best_purity:
                    best_purity, features[node], thresholds[node] = purity, feature, threshold
        if best_purity:
            _partition_rows(columns[features[node]], thresholds[node], order, spans, node, node_count)
            node_count += 2
        else:
            for label in range(class_count - 1):
                leaf_values[node, label] = round(
                    PROBABILITY_SCALE * (totals[label] / len(rows) if len(rows) else 1 / class_count)
                )
        node += 1
    return features[:node_count].copy(), thresholds[:node_count].copy(), leaf_values[:node_count].copy()


@njit(inline="always", error_model="numpy")
def _find_best_split(
    column: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    totals: np.ndarray,
    histogram: np.ndarray,
    left_totals: np.ndarray,
) -> tuple[float, int]:
    """Return the purity and threshold of the best Gini split. `histogram` is zero on entry and on exit."""
    occupied = uint64(0)
    for row in rows:
        histogram[column[row], targets[row]] += 1
        occupied |= uint64(1) << uint64(column[row])
    left_totals[:] = 0
    best_purity, threshold, left_count = 0.0, 0, 0
    while occupied:
        bin_index = trailing_zeros(occupied)
        occupied &= occupied - uint64(1)
        left_squares = right_squares = 0
        for label in range(len(totals)):
            left_count += histogram[bin_index, label]
            left_totals[label] += histogram[bin_index, label]
            histogram[bin_index, label] = 0
            left_squares += left_totals[label] ** 2
            right_squares += (totals[label] - left_totals[label]) ** 2
        if occupied:
            purity = left_squares / left_count + right_squares / (len(rows) - left_count)
            if purity > best_purity:
                best_purity, threshold = purity, (int64(bin_index + trailing_zeros(occupied)) - 1) // 2
    return best_purity, threshold


@njit(inline="always")
def _partition_rows(
    column: np.ndarray, threshold: int, order: np.ndarray, spans: np.ndarray, node: int, child: int
) -> None:
    """Partition a node's rows between its children, without a branch that the CPU could mispredict.

    A node's span is a start, a stop and one of the two rows of `order`; its children's are in the other.
    """
    start, stop, buffer = spans[node, 0], spans[node, 1], spans[node, 2]
    one = uint64(1)
    child_buffer, low, high = one - buffer, start, stop
    for index in range(start, stop):
        row = order[buffer, index]
        goes_left = uint64(column[row] <= threshold)
        order[child_buffer, low] = row
        order[child_buffer, high - one] = row
        low += goes_left
        high -= one - goes_left
    spans[child, 0], spans[child, 1], spans[child, 2] = start, low, child_buffer
    spans[child + 1, 0], spans[child + 1, 1], spans[child + 1, 2] = low, stop, child_buffer


@compile_kernel(error_model="numpy")
def _sum_leaf_values(
    node_counts: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    leaf_values: np.ndarray,
    columns: np.ndarray,
    groups: np.ndarray,
    tree_mask: np.ndarray,
) -> np.ndarray:
    totals = np.zeros((leaf_values.shape[1], len(groups)), np.uint32)
    order, spans = np.empty((2, BLOCK_ROWS + 1), np.uint32), np.zeros((node_counts.max(), 3), np.uint64)
    for block_start in range(0, len(groups), BLOCK_ROWS):
        root = 0
        for tree, node_count in enumerate(node_counts):
            count = uint64(0)
            for row in range(uint64(block_start), uint64(min(block_start + BLOCK_ROWS, len(groups)))):
                order[0, count] = row
                count += uint64(tree_mask[tree, groups[row]])
            spans[0, 1], child = count, 1
            for node in range(node_count):
                if features[root + node] != LEAF:
                    _partition_rows(
                        columns[features[root + node]], thresholds[root + node], order, spans, node, child
                    )
                    child += 2
                    continue
                for label in range(leaf_values.shape[1]):
                    leaf_value = leaf_values[root + node, label]
                    if leaf_value:
                        for index in range(spans[node, 0], spans[node, 1]):
                            totals[label, order[spans[node, 2], index]] += leaf_value
            root += node_count
    return totals.T
