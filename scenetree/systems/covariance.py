"""The within-class covariance of clip vectors, plus that of their differences from augmented copies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from scenetree.systems.linear import compute_class_means, compute_class_moments

MAX_COVARIANCE_ROWS = 2000  # bounds the cost of a fit; means and variances use all rows
CLASS_VARIANCE_PRIOR_CLIPS = 3  # the weight of the pooled variance as a prior on each class's variance
ROWS_PER_BATCH = 64


@dataclass(frozen=True)
class CleanMoments:
    """The moments of the clean clips."""

    means: np.ndarray  # (classes, features)
    variance: np.ndarray  # (features,), within the classes
    class_variances: np.ndarray  # (classes, features)
    deviations: np.ndarray  # (rows, features), of a sample of the clips from their class means

    @classmethod
    def measure(cls, vectors: np.ndarray, labels: np.ndarray) -> Self:
        """Measure `vectors`, shape (clips, features). Every class index up to the largest must occur."""
        means, residuals, variance = compute_class_moments(vectors, labels)
        counts, prior = np.bincount(labels)[:, None], CLASS_VARIANCE_PRIOR_CLIPS
        class_scatter = counts * compute_class_means(np.square(residuals), labels)
        class_variances = (class_scatter + prior * variance) / (counts - 1 + prior)
        return cls(means, variance, class_variances, subsample_rows(residuals, MAX_COVARIANCE_ROWS))


@dataclass(frozen=True)
class DifferenceMoments:
    """The moments of copies minus their source clips."""

    mean: np.ndarray  # (features,)
    variance: np.ndarray  # (features,)
    deviations: np.ndarray  # (rows, features), of a sample of the differences from `mean`

    @classmethod
    def measure(cls, compute_differences: Callable[[np.ndarray], np.ndarray], indices: np.ndarray) -> Self:
        """Measure the copies at distinct `indices`, without holding all their differences in memory.

        `compute_differences` maps indices of copies to a new array, shape (indices, features).
        """
        sample = subsample_rows(indices, MAX_COVARIANCE_ROWS)
        deviations, others = compute_differences(sample), np.setdiff1d(indices, sample)
        # Sums about an estimate of the mean do not cancel.
        origin, sums = deviations.mean(axis=0), np.zeros((2, deviations.shape[1]))
        for batch in chain(_split_rows(deviations), map(compute_differences, _split_rows(others))):
            rows = batch - origin
            sums += rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)
        offset, square = (sums / len(indices)).astype(deviations.dtype)
        deviations -= origin + offset
        return cls(origin + offset, np.maximum(square - offset * offset, 0), deviations)


@dataclass(frozen=True)
class ClassStatistics:
    """Class means, and a covariance in the form `I + factor.T @ factor` after scaling by `std`."""

    means: np.ndarray  # (classes, features), moved by the mean difference
    std: np.ndarray  # (features,)
    factor: np.ndarray  # float32, (rows, features), in units of `std`
    class_variances: np.ndarray  # (classes, features), in units of `std**2`


def combine_moments(
    clean: CleanMoments,
    differences: DifferenceMoments | None = None,
    *,
    weight: float = 1.0,
    diagonal_weight: float = 1.0,
) -> ClassStatistics:
    """Add the covariance of `differences`, times `weight` in `factor` and `diagonal_weight` in `std`."""
    means, variance, class_variances = clean.means, clean.variance, clean.class_variances
    blocks = [(clean.deviations, 1.0)]
    if differences:
        added_variance = diagonal_weight * differences.variance
        means, variance = means + differences.mean, variance + added_variance
        class_variances = class_variances + added_variance
        blocks.append((differences.deviations, weight))
    std = np.sqrt(variance, dtype=np.float32)
    factor, start = np.empty((sum(len(rows) for rows, _ in blocks), len(std)), np.float32), 0
    for rows, block_weight in blocks:
        np.multiply(rows, math.sqrt(block_weight / len(rows)) / std, out=factor[start : start + len(rows)])
        start += len(rows)
    return ClassStatistics(means, std, factor, class_variances / variance)


def subsample_rows(rows: np.ndarray, limit: int) -> np.ndarray:
    """Return at most `limit` of `rows`, by a fixed permutation: a stride could alias with their order."""
    return rows if len(rows) <= limit else rows[np.random.default_rng(0).permutation(len(rows))[:limit]]


def _split_rows(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + ROWS_PER_BATCH] for start in range(0, len(rows), ROWS_PER_BATCH)]
