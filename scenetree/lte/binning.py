"""Quantization of features to small integers, computed once for all the forests of a feature set."""

import math

import numpy as np

from scenetree.config.jit import compile_kernel

BIN_COUNT = 64  # a node's occupied bins fit in one 64-bit mask
MAX_QUANTILE_ROWS = 20_000
MAX_FEATURES = 255  # a node stores its feature index in one byte


def compute_bin_edges(features: np.ndarray) -> np.ndarray:
    """Return the quantiles of `features` (rows, features), shape (features, BIN_COUNT - 1)."""
    ordered = np.sort(features[:: math.ceil(len(features) / MAX_QUANTILE_ROWS)].T, axis=1)
    return np.ascontiguousarray(ordered[:, np.arange(1, BIN_COUNT) * ordered.shape[1] // BIN_COUNT])


@compile_kernel()
def assign_bins(features: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the number of `edges` below each value of `features`, as uint8 of the same shape."""
    bins = np.empty(features.shape, np.uint8)
    for row in range(len(features)):
        for column in range(features.shape[1]):
            bin_index = np.uint8(0)
            for edge in range(BIN_COUNT - 1):
                bin_index = np.uint8(bin_index + (edges[column, edge] < features[row, column]))
            bins[row, column] = bin_index
    return bins
