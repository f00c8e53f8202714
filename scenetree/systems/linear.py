"""Shrinkage linear discriminant analysis, with equal priors, on one vector for each clip."""

from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np
import scipy

from scenetree.config.schema import OptionalConfig
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, Holdout, Predictor, TrainingSet
from scenetree.systems.calibration import apply_temperature, fit_inverse_temperature

SHRINKAGE = 0.5
PRIOR_CLIPS = 10  # the weight of the total variance as a prior on the within-class variance
MIN_VARIANCE = 1e-6
INNER_FOLDS = 4
MAX_CLIPS = 20_000


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    """A linear classifier on a feature that has one row for each clip."""

    kind = "linear"
    mean: np.ndarray  # (features,)
    coefficients: np.ndarray  # (features, classes)
    intercepts: np.ndarray  # (classes,)
    inverse_temperature: float = 1.0
    holdout: Holdout | None = None

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the uncalibrated class scores of `vectors`, shape (clips, classes)."""
        return (vectors - self.mean).astype(float) @ self.coefficients + self.intercepts

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        scores = self.compute_scores(stack_vectors(features))
        return BatchPrediction.from_probabilities(apply_temperature(scores, self.inverse_temperature))

    @override
    def to_state(self) -> State:
        return {
            "centre": self.mean,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "sharpness": self.inverse_temperature,
        }

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        return cls(state["centre"], state["coefficients"], state["intercepts"], state["sharpness"])


def train_linear(config: OptionalConfig, training: TrainingSet, rng: np.random.Generator) -> LinearPredictor:
    """Fit the discriminant, and its temperature by cross-validation over the training groups."""
    indices = training.sample_indices(MAX_CLIPS, rng)
    training = training.select(indices)
    vectors, labels = stack_vectors(training.features), training.labels
    scores, is_scored = np.zeros((len(labels), training.class_count)), np.zeros(len(labels), bool)
    for held_out in training.make_holdout_masks(INNER_FOLDS, rng):
        if len(np.unique(labels[~held_out])) == training.class_count:
            inner = fit_discriminant(vectors[~held_out], labels[~held_out])
            scores[held_out], is_scored[held_out] = inner.compute_scores(vectors[held_out]), True
    inverse_temperature = fit_inverse_temperature(scores[is_scored], labels[is_scored])
    holdout = Holdout(indices[is_scored], apply_temperature(scores[is_scored], inverse_temperature))
    return replace(
        fit_discriminant(vectors, labels), inverse_temperature=inverse_temperature, holdout=holdout
    )


def compute_class_moments(
    vectors: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the class means, each clip's residual from its class mean, and the within-class variance.

    Args:
        vectors: Shape (clips, features).
        labels: The class index of each clip. Every index up to the largest must occur.
    """
    means = compute_class_means(vectors, labels)
    residuals = vectors - means[labels]
    scatter = np.square(residuals).sum(axis=0) + PRIOR_CLIPS * vectors.var(axis=0)
    return means, residuals, scatter / (len(labels) - len(means) + PRIOR_CLIPS) + MIN_VARIANCE


def compute_class_means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of `vectors`, shape (clips, features), for each class index in `labels`."""
    return np.array([vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def fit_discriminant(
    vectors: np.ndarray, labels: np.ndarray, shrinkage: float = SHRINKAGE
) -> LinearPredictor:
    """Fit on `vectors`, shape (clips, features), shrinking the within-class covariance to its diagonal."""
    means, residuals, variance = compute_class_moments(vectors, labels)
    mean, std = means.mean(axis=0), np.sqrt(variance)
    means = ((means - mean) / std).T
    residuals /= std * float(np.sqrt(len(labels) * shrinkage / (1 - shrinkage)))

    def solve_regularized(gram: np.ndarray, right_side: np.ndarray) -> np.ndarray:
        return scipy.linalg.solve(gram + np.eye(len(gram), dtype=gram.dtype), right_side, assume_a="pos")

    if len(residuals) < len(means):  # fewer clips than features: Woodbury's identity
        directions = means - residuals.T @ solve_regularized(residuals @ residuals.T, residuals @ means)
    else:
        directions = solve_regularized(residuals.T @ residuals, means)
    distances = (means * directions).sum(axis=0)
    # Distances between estimated means grow as the clip count falls. This makes scores comparable.
    scale = np.sqrt(distances.mean() + MIN_VARIANCE)
    return LinearPredictor(mean, directions / (std[:, None] * scale), -distances / (2 * scale))


def stack_vectors(features: Features) -> np.ndarray:
    """Return the first feature in `features`, which has one row for each clip, shape (clips, features)."""
    return next(iter(features.values())).concatenate()
