"""The system `densenet`: the multi-scale DenseNet on log-mel patches (Feng et al. 2018, section 4)."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import Annotated, Any, Self, override

import numpy as np
from pydantic import Field

from scenetree.config.schema import ConfigSection, Count, NetworkConfig
from scenetree.features.patches import select_patch_starts
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import BatchPrediction, Features, Predictor, SystemSpec, TrainingSet
from scenetree.systems.calibration import apply_temperature
from scenetree.systems.linear import fit_discriminant
from scenetree.systems.networks.access import lock_keras
from scenetree.systems.networks.constants import TEXTURE_INPUT_DB

MAX_EAGER_PATCHES = 32  # up to this count, tracing the network takes longer than running it eagerly
SCALING_CLIPS, SCALING_FRAMES, SCALING_STEP = 2000, 200_000, 16  # bound the sample for band standardization
DISCRIMINANT_CLIPS, DISCRIMINANT_PATCHES, DISCRIMINANT_BATCH_SIZE = 4000, 8, 32
ARCHITECTURE_KEYS = ("multi_scale", "band_bias", "blocks", "growth", "bottleneck", "patch_frames")


class DenseNetArchitecture(ConfigSection):
    """The parameters that determine the network's layers."""

    multi_scale: bool
    texture: bool
    band_bias: bool
    blocks: Annotated[list[Count], Field(min_length=1)]
    growth: Annotated[int, Field(ge=2)]
    bottleneck: Count
    patch_frames: Annotated[int, Field(ge=8, le=4096)]


class DenseNetConfig(DenseNetArchitecture, NetworkConfig):
    """The `densenet` section."""


@dataclass(frozen=True)
class PatchSet:
    """The half-overlapping patches of a batch of clips, without those that sample dropout drops."""

    log_mel: RaggedArray
    patch_frames: int
    positions: list[tuple[int, int]]  # the clip index and the start frame of each patch

    @classmethod
    def select(cls, features: Features, patch_frames: int, limit: int = sys.maxsize) -> Self:
        """Select the patches of `log_mel` that `patch_mask` keeps, at most `limit` for each clip."""
        positions = [
            (index, start)
            for index, patch_mask in enumerate(features["patch_mask"])
            for starts in [select_patch_starts(patch_mask, patch_frames)]
            for start in starts[:: math.ceil(len(starts) / limit)]
        ]
        return cls(features["log_mel"], patch_frames, positions)

    def read_batches(self, mean: np.ndarray, std: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """Yield the patches, standardized by each band's `mean` and `std`, shape (batch, frames, bands)."""
        for batch in batched(self.positions, batch_size, strict=False):
            patches = np.stack([self.log_mel.read_window(*position, self.patch_frames) for position in batch])
            yield (patches - mean) / std

    def aggregate_logits(self, logits: Sequence[np.ndarray], *, is_vote: bool) -> BatchPrediction:
        """Classify the clips by a vote or by the mean of `logits`, one array for each of `read_batches`."""
        patch_logits, clip_indices = np.concatenate(logits), np.array([index for index, _ in self.positions])
        if is_vote:
            return aggregate_votes(apply_temperature(patch_logits, 1), clip_indices)
        means = np.add.reduceat(patch_logits, np.unique(clip_indices, return_index=True)[1], dtype=float)
        return BatchPrediction.from_probabilities(
            apply_temperature(means / np.bincount(clip_indices)[:, None], 1)
        )


@dataclass(frozen=True)
class DenseNetPredictor(Predictor):
    """A trained DenseNet, on Keras."""

    kind = "densenet"
    weights: Mapping[str, np.ndarray]
    mean: np.ndarray  # of each band, in dB
    std: np.ndarray
    architecture: DenseNetArchitecture
    batch_size: int
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _network(self) -> Any:
        from scenetree.systems.networks.densenet import build_densenet
        from scenetree.systems.networks.weights import load_weights

        network = build_densenet(len(self.mean), len(self.weights["output.bias"]), self.architecture)
        return load_weights(network, self.weights)

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        patches = PatchSet.select(features, self.architecture.patch_frames)
        batches = patches.read_batches(self.mean, self.std, self.batch_size)
        with lock_keras():
            from scenetree.systems.networks.weights import call_network, generate_traced_outputs

            if len(patches.positions) > MAX_EAGER_PATCHES:
                logits = list(generate_traced_outputs(self._network, batches))
            else:
                logits = [call_network(self._network, batch) for batch in batches]
        return patches.aggregate_logits(logits, is_vote=not self.architecture.texture)

    @override
    def get_curves(self) -> Mapping[str, np.ndarray]:
        return self.curves

    @override
    def to_state(self) -> State:
        settings = {key: getattr(self.architecture, key) for key in ARCHITECTURE_KEYS}
        settings["batch_size"] = self.batch_size
        return {
            "layers": self.weights,
            "centre": self.mean,
            "spread": self.std,
            "settings": settings,
            "texture": self.architecture.texture,
        }

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        settings = state["settings"]
        architecture = DenseNetArchitecture(
            texture=state["texture"], **{key: settings[key] for key in ARCHITECTURE_KEYS}
        )
        return cls(state["layers"], state["centre"], state["spread"], architecture, settings["batch_size"])


def train_densenet(
    config: DenseNetConfig, training: TrainingSet, rng: np.random.Generator
) -> DenseNetPredictor:
    """Train on one random patch of each clip in each epoch, among those that sample dropout keeps."""
    from scenetree.systems.networks import training as loop
    from scenetree.systems.networks.densenet import build_densenet
    from scenetree.systems.networks.weights import get_weights

    epochs = loop.resolve_epochs(config, len(training.labels), example_budget=12_000, max_epochs=25)
    training = training.select(np.flatnonzero([mask.any() for mask in training.features["patch_mask"]]))
    log_mel, patch_masks = training.features["log_mel"], training.features["patch_mask"]
    loop.reset_keras_session(rng)
    with loop.use_precision(config.precision):
        network = build_densenet(log_mel.column_count, training.class_count, config)
    mean, std = compute_band_moments(log_mel)
    if config.texture:  # its filters compare the levels of adjacent bands, so all bands need one scale
        mean, std = np.full_like(mean, mean.mean()), np.full_like(std, TEXTURE_INPUT_DB)

    def sample_patch(index: int) -> np.ndarray:
        start = int(rng.choice(np.flatnonzero(patch_masks[index])))
        if config.texture and log_mel.lengths[index] < config.patch_frames:
            start = int(rng.integers(log_mel.lengths[index]))  # varies the phase of the circular padding
        return (log_mel.read_window(index, start, config.patch_frames) - mean) / std

    title = f"DenseNet, split {training.split_name}"
    curves = loop.train_network(network, sample_patch, training.labels, config, epochs, rng, title)
    if config.texture:
        add_discriminant(
            network, training.select(training.sample_indices(DISCRIMINANT_CLIPS, rng)), mean, std
        )
    return DenseNetPredictor(get_weights(network), mean, std, config, config.batch_size, curves)


def add_discriminant(network: Any, training: TrainingSet, mean: np.ndarray, std: np.ndarray) -> None:
    """Fit a shrinkage discriminant to each clip's mean pooled features, and add it to the output layer."""
    from scenetree.systems.networks.densenet import generate_pooled_features

    patches = PatchSet.select(training.features, network.input_shape[1], DISCRIMINANT_PATCHES)
    clip_indices, output = [index for index, _ in patches.positions], network.get_layer("output")
    rows = generate_pooled_features(network, patches.read_batches(mean, std, DISCRIMINANT_BATCH_SIZE))
    vectors = np.zeros((len(training.labels), output.kernel.shape[0]), np.float32)
    for index, row in zip(clip_indices, rows, strict=True):
        vectors[index] += row
    vectors /= np.bincount(clip_indices)[:, None]
    discriminant = fit_discriminant(vectors, training.labels)
    output.kernel.assign_add(discriminant.coefficients)
    output.bias.assign_add(discriminant.compute_scores(np.zeros_like(vectors[:1]))[0])


def compute_band_moments(log_mel: RaggedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return each band's mean and standard deviation (at least 1 dB) over a sample of the frames."""
    clips = log_mel.select(np.arange(0, len(log_mel), math.ceil(len(log_mel) / SCALING_CLIPS)))
    step = max(SCALING_STEP, math.ceil(clips.lengths.sum() / SCALING_FRAMES))
    sample = np.concatenate([frames[::step].copy() for frames in clips], dtype=np.float64)
    return sample.mean(axis=0).astype(np.float32), np.maximum(sample.std(axis=0), 1).astype(np.float32)


def aggregate_votes(patch_probabilities: np.ndarray, clip_indices: np.ndarray) -> BatchPrediction:
    """Return each clip's mean probabilities and majority label. A tie goes to the higher mean.

    Args:
        patch_probabilities: Shape (patches, classes).
        clip_indices: The clip of each patch, shape (patches,). Each clip has at least one patch.
    """
    sums, votes = np.zeros((2, clip_indices.max() + 1, patch_probabilities.shape[1]))
    np.add.at(sums, clip_indices, patch_probabilities)
    np.add.at(votes, (clip_indices, patch_probabilities.argmax(axis=1)), 1)
    means = sums / votes.sum(axis=1, keepdims=True)
    return BatchPrediction(means.astype(np.float32), (votes + means / 2).argmax(axis=1))


SYSTEMS = (
    SystemSpec("densenet", DenseNetConfig, ("log_mel", "patch_mask"), train_densenet, DenseNetPredictor),
)
