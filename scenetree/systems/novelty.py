"""The distance and the angle between a clip and the class means, under a low-rank covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scenetree.storage.hdf5 import State
from scenetree.systems.covariance import ClassStatistics

DISTANCE = 0  # the first column of `measure_clips`
RANK = 48
POWER_ITERATIONS = 4
EPSILON = 1e-9


@dataclass(frozen=True)
class ClassGeometry:
    """Class means under the inverse covariance `I - basis @ basis.T`, on standardized features."""

    mean: np.ndarray  # (features,)
    std: np.ndarray  # (features,)
    basis: np.ndarray  # float16, (features, rank)
    class_means: np.ndarray  # (classes, features), standardized
    class_variances: np.ndarray  # float16, (classes, features), standardized

    def measure_clips(self, vectors: np.ndarray) -> np.ndarray:
        """Compare `vectors`, shape (clips, features), with the class means.

        Returns:
            Shape (clips, 3). The log of the least squared Mahalanobis distance per feature detects another
            recorder. The largest cosine similarity detects another class, and so does the log of the squared
            distance per feature from that class under its own diagonal covariance.
        """
        rows = np.vstack([self.class_means, (vectors - self.mean) / self.std], dtype=float)
        projections, class_count = rows @ self.basis.astype(float), len(self.class_means)
        norms = np.maximum(np.vecdot(rows, rows) - np.square(projections).sum(axis=1), EPSILON)
        products = rows @ rows[:class_count].T - projections @ projections[:class_count].T
        distances = (norms[:, None] - 2 * products + norms[:class_count]).min(axis=1) / len(self.mean)
        cosines = products / np.sqrt(norms[:, None] * norms[:class_count])
        nearest = cosines.argmax(axis=1)
        diagonal = np.empty(len(rows))
        for label in np.unique(nearest):
            squares = np.square(rows[nearest == label] - rows[label])
            diagonal[nearest == label] = (
                squares @ (1 / self.class_variances[label].astype(float)) / len(self.mean)
            )
        distances, diagonal = np.log(np.maximum([distances, diagonal], EPSILON))
        return np.column_stack([distances, cosines.max(axis=1), diagonal])[class_count:]

    def to_state(self) -> State:
        """Return the stored form."""
        return {
            "mean": self.mean,
            "std": self.std,
            "basis": self.basis,
            "class_means": self.class_means,
            "class_variances": self.class_variances,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the geometry from the result of `to_state`."""
        return cls(**state)


def fit_class_geometry(statistics: ClassStatistics, rank: int = RANK) -> ClassGeometry:
    """Keep the `rank` leading principal components of the covariance in `statistics`."""
    from sklearn.utils.extmath import randomized_svd

    _, values, components = randomized_svd(statistics.factor, rank, n_iter=POWER_ITERATIONS, random_state=0)
    basis = components.T * values / np.sqrt(1 + np.square(values))
    mean = statistics.means.mean(axis=0)
    class_means = (statistics.means - mean) / statistics.std
    class_variances = statistics.class_variances.astype(np.float16)
    return ClassGeometry(mean, statistics.std, basis.astype(np.float16), class_means, class_variances)
