"""Discriminants whose covariance includes the differences between clips and their augmented copies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from scenetree.storage.hdf5 import State
from scenetree.systems.covariance import CleanMoments, DifferenceMoments, combine_moments, subsample_rows
from scenetree.systems.linear import MIN_VARIANCE, LinearPredictor, compute_class_means

NUISANCE_WEIGHT = 2.0  # of the differences' covariance, relative to the within-class covariance
NUISANCE_DIAGONAL_WEIGHT = 0.2
SHRINKAGE = 0.65
MAX_SUBCLASSES, CLIPS_PER_SUBCLASS = 3, 18
MAX_PROTOTYPES, CLIPS_PER_PROTOTYPE = 10, 3
MAX_CLUSTERED_ROWS = 300


@dataclass(frozen=True)
class SubclassDiscriminant:
    """A linear discriminant over subclasses. A class has the score of its best subclass."""

    linear: LinearPredictor
    class_starts: np.ndarray  # (classes,), the index of each class's first subclass

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the uncalibrated class scores of `vectors`, shape (clips, classes)."""
        return np.maximum.reduceat(self.linear.compute_scores(vectors), self.class_starts, axis=1)

    def to_state(self) -> State:
        """Return the stored form."""
        return {"linear": self.linear.to_state(), "class_starts": self.class_starts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a discriminant from the result of `to_state`."""
        return cls(LinearPredictor.from_state(state["linear"]), state["class_starts"])


@dataclass(frozen=True)
class RobustExpert:
    """The sum of two classifiers that suppress the differences between recorders."""

    discriminant: SubclassDiscriminant
    prototypes: SubclassDiscriminant

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the uncalibrated class scores of `vectors`, shape (clips, classes)."""
        return self.discriminant.compute_scores(vectors) + self.prototypes.compute_scores(vectors)

    def to_state(self) -> State:
        """Return the stored form."""
        return {"discriminant": self.discriminant.to_state(), "prototypes": self.prototypes.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore an expert from the result of `to_state`."""
        return cls(*(SubclassDiscriminant.from_state(state[key]) for key in ("discriminant", "prototypes")))


class NuisanceModel:
    """Class means, and a within-class covariance that includes that of `differences`.

    Args:
        vectors: The clean clips, shape (clips, features).
        labels: The class index of each clip. Every index up to the largest must occur.
        differences: The moments of copies minus their source clips.
    """

    def __init__(self, vectors: np.ndarray, labels: np.ndarray, differences: DifferenceMoments) -> None:
        self._statistics = combine_moments(
            CleanMoments.measure(vectors, labels),
            differences,
            weight=NUISANCE_WEIGHT,
            diagonal_weight=NUISANCE_DIAGONAL_WEIGHT,
        )
        self._mean, self._offset = self._statistics.means.mean(axis=0), differences.mean
        gram = self._statistics.factor @ self._statistics.factor.T
        gram[np.diag_indices(len(gram))] += SHRINKAGE / (1 - SHRINKAGE)
        # The transpose has Fortran order, so LAPACK needs no copy.
        self._cholesky = scipy.linalg.cho_factor(gram.T, overwrite_a=True)

    def fit_discriminant(self) -> LinearPredictor:
        """Return the linear discriminant of the classes."""
        coefficients, distances = self._apply_precision(self._statistics.means)
        scale = np.sqrt(distances.mean())  # as in `linear.fit_discriminant`
        return LinearPredictor(self._mean, coefficients / scale, -distances / (2 * scale))

    def fit_projections(self, centroids: np.ndarray) -> LinearPredictor:
        """Return the projections on the directions of clean `centroids`, shape (centroids, features).

        They have no intercepts, so a recorder that moves clips toward the mean favors no centroid near it.
        """
        coefficients, distances = self._apply_precision(centroids + self._offset)
        coefficients = (coefficients / np.sqrt(distances)).astype(np.float16)
        return LinearPredictor(self._mean, coefficients, np.zeros(len(centroids)))

    def _apply_precision(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inverse covariance times the centered `points`, and their squared Mahalanobis norms."""
        std, factor = self._statistics.std, self._statistics.factor
        centered = ((points - self._mean) / std).T
        weights = scipy.linalg.cho_solve(self._cholesky, factor @ centered, check_finite=False)
        directions = centered - factor.T @ weights  # Woodbury's identity
        return directions / std[:, None], np.abs((centered * directions).sum(axis=0)) + MIN_VARIANCE


def fit_robust_expert(
    vectors: np.ndarray, labels: np.ndarray, differences: DifferenceMoments, subclass_count: int
) -> RobustExpert:
    """Fit on the arguments of `NuisanceModel`, with up to `subclass_count` subclasses in each class.

    Once the nuisance directions are removed, one mean is a poor model of a class with several locations. So
    the discriminant averages that of the classes with that of the subclasses, and each prototype is the
    centroid of a few similar clips.
    """
    prototype_count = choose_cluster_count(labels, MAX_PROTOTYPES, CLIPS_PER_PROTOTYPE)
    clusters, cluster_parents = cluster_classes(vectors, labels, prototype_count, CLIPS_PER_PROTOTYPE)
    model, parents = NuisanceModel(vectors, labels, differences), np.arange(labels.max() + 1)
    linear, projections = (
        model.fit_discriminant(),
        model.fit_projections(compute_class_means(vectors, clusters)),
    )
    del model  # its matrices dominate the peak memory
    if subclass_count > 1:
        subclasses, parents = cluster_classes(vectors, labels, subclass_count, CLIPS_PER_SUBCLASS)
        by_subclass = NuisanceModel(vectors, subclasses, differences).fit_discriminant()
        coefficients = (linear.coefficients[:, parents] + by_subclass.coefficients) / 2
        intercepts = (linear.intercepts[parents] + by_subclass.compute_scores(linear.mean[None])[0]) / 2
        linear = LinearPredictor(linear.mean, coefficients, intercepts)
    return RobustExpert(
        SubclassDiscriminant(linear, np.unique(parents, return_index=True)[1]),
        SubclassDiscriminant(projections, np.unique(cluster_parents, return_index=True)[1]),
    )


def choose_cluster_count(labels: np.ndarray, max_count: int, clips_per_cluster: int) -> int:
    """Return the number of clusters that the median class has enough clips for, from 1 to `max_count`."""
    return int(np.clip(np.median(np.bincount(labels)) // clips_per_cluster, 1, max_count))


def cluster_classes(
    vectors: np.ndarray, labels: np.ndarray, count: int, min_clips: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split each class of at least `min_clips` clips into at most `count` clusters, by Ward's method.

    Returns:
        The cluster index of each clip, and the class index of each cluster in ascending order.
    """
    std = np.sqrt(vectors.var(axis=0) + MIN_VARIANCE)
    subclasses, parents = np.empty(len(labels), int), list[int]()
    for label in range(labels.max() + 1):
        rows = vectors[labels == label] / std
        clusters = np.zeros(len(rows), int)
        if len(rows) >= min_clips:
            sample = subsample_rows(rows, MAX_CLUSTERED_ROWS)
            hierarchy = scipy.cluster.hierarchy
            flat = hierarchy.fcluster(hierarchy.ward(scipy.spatial.distance.pdist(sample)), count, "maxclust")
            centroids = [sample[flat == cluster].mean(axis=0) for cluster in np.unique(flat)]
            nearest = scipy.spatial.distance.cdist(rows, centroids).argmin(axis=1)
            clusters = np.unique(nearest, return_inverse=True)[1]
        subclasses[labels == label] = len(parents) + clusters
        parents += [label] * (clusters.max() + 1)
    return subclasses, np.array(parents)
