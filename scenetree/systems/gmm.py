"""The system `gmm`, DCASE's baseline: a diagonal Gaussian mixture for each class, on frame MFCCs."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self, override

import numpy as np
from pydantic import Field

from scenetree.config.schema import Count, OptionalConfig
from scenetree.features.patches import compute_frame_mask
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, Predictor, SystemSpec, TrainingSet, select_clips
from scenetree.systems.calibration import apply_temperature

COVARIANCE_FLOOR = 1e-3
POOL_FACTOR = 10  # a class's sample is drawn from at most this multiple of gmm.frames_per_class


class GmmConfig(OptionalConfig):
    """The `gmm` section."""

    components: Count
    iterations: Count
    frames_per_class: Annotated[int, Field(ge=100)] | Literal["all"]


class Mixture(NamedTuple):
    """A Gaussian mixture with diagonal covariances."""

    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, features)
    variances: np.ndarray  # (components, features)

    def compute_log_likelihoods(self, frames: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row of `frames`, shape (frames,)."""
        means, precisions = self.means, 1 / self.variances
        normalizers = (means**2 * precisions - np.log(precisions / (2 * np.pi))).sum(axis=1) / 2
        constants = np.log(self.weights) - normalizers
        terms = constants[:, None] + (means * precisions) @ frames.T - (precisions / 2) @ (frames**2).T
        maxima = terms.max(axis=0)
        return maxima + np.log(np.exp(terms - maxima).sum(axis=0))


@dataclass(frozen=True)
class GmmPredictor(Predictor):
    """One mixture for each class, on MFCCs that are standardized by `mean` and `std`."""

    kind = "gmm"
    mean: np.ndarray
    std: np.ndarray
    mixtures: tuple[Mixture, ...]

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        # The mean over frames has the argmax of their sum, but does not saturate the softmax.
        scores = [
            [mixture.compute_log_likelihoods(frames).mean() for mixture in self.mixtures]
            for frames in ((frames - self.mean) / self.std for frames in _read_kept_frames(features))
        ]
        return BatchPrediction.from_probabilities(apply_temperature(np.array(scores), 1))

    @override
    def to_state(self) -> State:
        classes = {
            str(label): {"weights": mixture.weights, "means": mixture.means, "variances": mixture.variances}
            for label, mixture in enumerate(self.mixtures)
        }
        return {"centre": self.mean, "spread": self.std, "classes": classes}

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        classes = [state["classes"][str(label)] for label in range(len(state["classes"]))]
        mixtures = tuple(Mixture(item["weights"], item["means"], item["variances"]) for item in classes)
        return cls(state["centre"], state["spread"], mixtures)


def train_gmm(config: GmmConfig, training: TrainingSet, rng: np.random.Generator) -> GmmPredictor:
    """Fit each class's mixture on a sample of the frames that sample dropout keeps."""

    def sample_frames(label: int) -> np.ndarray:
        features = select_clips(training.features, np.flatnonzero(training.labels == label))
        if config.frames_per_class == "all":
            return np.concatenate(list(_read_kept_frames(features)))
        step = math.ceil(features["frame_mfcc"].lengths.sum() / (POOL_FACTOR * config.frames_per_class))
        pool = np.concatenate([frames[::step].copy() for frames in _read_kept_frames(features)])
        return pool[rng.permutation(len(pool))[: config.frames_per_class]]

    samples = [sample_frames(label) for label in range(training.class_count)]
    mean = np.mean([frames.mean(axis=0, dtype=float) for frames in samples], axis=0)
    std = np.sqrt(np.mean([np.square(frames - mean).mean(axis=0) for frames in samples], axis=0)) + 1e-6
    mixtures = tuple(_fit_mixture((frames - mean) / std, config, rng) for frames in samples)
    return GmmPredictor(mean, std, mixtures)


def _read_kept_frames(features: Features) -> Iterator[np.ndarray]:
    for frames, patch_mask in zip(features["frame_mfcc"], features["patch_mask"], strict=True):
        yield frames[compute_frame_mask(patch_mask, len(frames))]


def _fit_mixture(frames: np.ndarray, config: GmmConfig, rng: np.random.Generator) -> Mixture:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    estimator = GaussianMixture(
        min(config.components, len(frames)),
        covariance_type="diag",
        reg_covar=COVARIANCE_FLOOR,
        max_iter=config.iterations,
        random_state=int(rng.integers(1 << 31)),
    )
    # The official baseline also stops before convergence.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(frames if len(frames) > 1 else frames.repeat(2, axis=0))
    return Mixture(estimator.weights_, estimator.means_, estimator.covariances_)


SYSTEMS = (SystemSpec("gmm", GmmConfig, ("frame_mfcc", "patch_mask"), train_gmm, GmmPredictor),)
