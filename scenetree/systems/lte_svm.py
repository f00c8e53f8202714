"""The baselines of Phan et al. 2017: chi-square SVMs on mean LTE images, alone and fused (equation 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise
from typing import Annotated, Self, override

import numpy as np
from pydantic import Field

from scenetree.config.schema import OptionalConfig
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, Predictor, SystemSpec, TrainingSet
from scenetree.systems.calibration import apply_temperature, fit_inverse_temperature

INNER_FOLDS = 3
ALL_CHANNELS = tuple(range(len(LTE_FEATURE_SETS)))


class SvmConfig(OptionalConfig):
    """The `svm` section."""

    costs: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1)]
    most_clips: Annotated[int, Field(ge=100)]


@dataclass(frozen=True)
class SvmPredictor(Predictor):
    """One-versus-one SVMs, with their arrays in libsvm's layout."""

    kind = "lte_svm"
    channels: tuple[int, ...]  # indices into LTE_FEATURE_SETS
    support_vectors: np.ndarray  # (vectors, channels * 2 * (classes - 1)), sorted by class
    support_counts: np.ndarray  # (classes,)
    coefficients: np.ndarray  # (classes - 1, vectors)
    intercepts: np.ndarray  # (class pairs,)
    scales: list[float]  # each channel's mean chi-square distance
    cost: float
    inverse_temperature: float

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        channel_means = compute_channel_means(features["lte"].row_means, self.channels)
        supports = np.split(self.support_vectors, len(self.channels), axis=1)
        exponents = (
            -compute_chi2_distances(means, support) / scale
            for means, support, scale in zip(channel_means, supports, self.scales, strict=True)
        )
        scores = self._count_votes(np.exp(sum(exponents)))
        return BatchPrediction.from_probabilities(apply_temperature(scores, self.inverse_temperature))

    def _count_votes(self, kernel: np.ndarray) -> np.ndarray:
        """Return scikit-learn's decision function: each class's votes, with the margins to break ties."""
        edges = np.cumsum([0, *self.support_counts])
        # For each class, the contribution of its support vectors to its margin against each other class.
        terms = [
            kernel[:, start:stop] @ self.coefficients[:, start:stop].T for start, stop in pairwise(edges)
        ]
        votes, margins = np.zeros((2, len(kernel), len(terms)))
        for (i, j), intercept in zip(combinations(range(len(terms)), 2), self.intercepts, strict=True):
            margin = terms[i][:, j - 1] + terms[j][:, i] + intercept
            votes[:, i], votes[:, j] = votes[:, i] + (margin >= 0), votes[:, j] + (margin < 0)
            margins[:, i], margins[:, j] = margins[:, i] + margin, margins[:, j] - margin
        # With two classes, scikit-learn stores the margin with the opposite sign.
        return -margins if len(terms) == 2 else votes + margins / (3 * (np.abs(margins) + 1))

    @override
    def to_state(self) -> State:
        return {
            "channels": list(self.channels),
            "support": self.support_vectors,
            "support_counts": self.support_counts,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "scales": self.scales,
            "cost": self.cost,
            "sharpness": self.inverse_temperature,
        }

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        keys = ("support", "support_counts", "coefficients", "intercepts", "scales", "cost", "sharpness")
        return cls(tuple(state["channels"]), *(state[key] for key in keys))


def train_svm(
    channels: tuple[int, ...], config: SvmConfig, training: TrainingSet, rng: np.random.Generator
) -> SvmPredictor:
    """Fit on `channels`. The cost and the temperature are chosen by cross-validation over the groups."""
    from sklearn.svm import SVC

    indices = training.sample_indices(config.most_clips, rng)  # the kernel is quadratic in the clip count
    channel_means = compute_channel_means(training.features["lte"].row_means[indices], channels)
    training = training.select(indices)
    (kernel, scales), labels = compute_training_kernel(channel_means), training.labels
    holdout_masks = training.make_holdout_masks(INNER_FOLDS, rng)
    scores = {cost: _cross_validate(kernel, labels, holdout_masks, cost) for cost in config.costs}
    cost = max(scores, key=lambda cost: np.mean(scores[cost].argmax(axis=1) == labels))
    estimator = SVC(C=cost, kernel="precomputed").fit(kernel, labels)
    return SvmPredictor(
        channels,
        np.hstack(channel_means)[estimator.support_],
        estimator.n_support_,
        estimator.dual_coef_,
        estimator.intercept_,
        scales,
        cost,
        fit_inverse_temperature(scores[cost], labels),
    )


def compute_channel_means(image_means: np.ndarray, channels: Sequence[int]) -> list[np.ndarray]:
    """Return the mean left and right probabilities of each of `channels`, shape (clips, 2 * nodes)."""
    left = np.split(image_means, len(LTE_FEATURE_SETS), axis=1)
    return [np.hstack([left[channel], 1 - left[channel]]) for channel in channels]


def compute_chi2_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the chi-square distances between non-negative rows, shape (len(first), len(second)).

    This is the negative of `additive_chi2_kernel`. scenetree-runtime does not install scikit-learn.
    """
    distances = np.zeros((len(first), len(second)))
    for first_column, second_column in zip(first.T, second.T.copy(), strict=True):
        sums = first_column[:, None] + second_column
        distances += (first_column[:, None] - second_column) ** 2 / np.where(sums, sums, 1)
    return distances


def compute_training_kernel(channel_means: Sequence[np.ndarray]) -> tuple[np.ndarray, list[float]]:
    """Return equation 5 between the clips, shape (clips, clips), and each channel's mean distance."""
    from sklearn.metrics.pairwise import additive_chi2_kernel

    count = len(channel_means[0])
    exponent, scales = np.zeros((count, count)), []
    for means in channel_means:
        negative_distances = additive_chi2_kernel(means)
        scales.append(max(-negative_distances.sum() / (count * (count - 1)), 1e-12))
        exponent += np.divide(negative_distances, scales[-1], out=negative_distances)
    return np.exp(exponent, out=exponent), scales


def _cross_validate(kernel: np.ndarray, labels: np.ndarray, masks: np.ndarray, cost: float) -> np.ndarray:
    """Return each clip's held-out decision function, shape (clips, classes)."""
    from sklearn.svm import SVC

    scores = np.zeros((len(labels), labels.max() + 1))
    for held_out in masks:
        if len(np.unique(labels[~held_out])) > 1:
            estimator = SVC(C=cost, kernel="precomputed")
            estimator.fit(kernel[np.ix_(~held_out, ~held_out)], labels[~held_out])
            decisions = estimator.decision_function(kernel[np.ix_(held_out, ~held_out)])
            if decisions.ndim == 1:
                decisions = np.column_stack([-decisions, decisions])
            scores[np.ix_(held_out, estimator.classes_)] = decisions
    return scores


def _create_spec(name: str, channels: tuple[int, ...]) -> SystemSpec:
    return SystemSpec(name, SvmConfig, ("lte",), partial(train_svm, channels), SvmPredictor, section="svm")


SYSTEMS = (
    *(_create_spec(f"lte{name[-1]}_{name[:-1]}", (index,)) for index, name in enumerate(LTE_FEATURE_SETS)),
    _create_spec("lte_fusion", ALL_CHANNELS),
)
