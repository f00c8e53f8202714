"""The system `cnn_lte`: the 1-X pooling CNN on LTE images (Phan et al. 2017, section 3)."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self, override

import numpy as np
from pydantic import Field

from scenetree.config.schema import Count, Fraction, NetworkConfig, NonNegative
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, Predictor, SystemSpec, TrainingSet
from scenetree.systems.calibration import apply_temperature
from scenetree.systems.lte_images import ImageEncoder, ImageSet, fit_image_encoder
from scenetree.systems.networks.access import lock_keras


class CnnConfig(NetworkConfig):
    """The `cnn` section."""

    dynamics_frames: Annotated[list[Annotated[int, Field(ge=16, le=4096)]], Field(max_length=8)]
    logit: bool
    crop_segments: Count | Literal["all"]
    pooling: Literal["1-max", "1-mean", "1-mix"]
    widths: Annotated[list[Annotated[int, Field(ge=1, le=64)]], Field(min_length=1)]
    filters: Count
    dropout: Fraction
    node_dropout: Fraction
    l2: NonNegative


@dataclass(frozen=True)
class CnnPredictor(Predictor):
    """A trained CNN, on Keras. `segment_count` is the length of its training images."""

    kind = "cnn_lte"
    weights: Mapping[str, np.ndarray]
    segment_count: int
    pooling: str
    widths: list[int]
    filters: int
    batch_size: int
    encoder: ImageEncoder
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _network(self) -> Any:
        from scenetree.systems.networks.cnn_lte import build_cnn_lte
        from scenetree.systems.networks.weights import load_weights

        row_count, class_count = self.weights["conv0.left"].shape[1], len(self.weights["output.bias"])
        network = build_cnn_lte(row_count, class_count, self.pooling, self.widths, self.filters)
        return load_weights(network, self.weights)

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        images = self.encoder.encode_clips(features)
        with lock_keras():
            from scenetree.systems.networks.weights import call_network

            run_batches = partial(map, partial(call_network, self._network))
            return classify_images(images, self.segment_count, self.batch_size, run_batches)

    @override
    def get_curves(self) -> Mapping[str, np.ndarray]:
        return self.curves

    @override
    def to_state(self) -> State:
        settings = {
            "pooling": self.pooling,
            "widths": self.widths,
            "filters": self.filters,
            "batch_size": self.batch_size,
        }
        network = {"layers": self.weights, "segments": self.segment_count, "settings": settings}
        return {**network, **self.encoder.to_state()}

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        pooling, widths, filters, batch_size = (
            state["settings"][key] for key in ("pooling", "widths", "filters", "batch_size")
        )
        encoder = ImageEncoder.from_state(state)
        return cls(state["layers"], state["segments"], pooling, widths, filters, batch_size, encoder)


def classify_images(
    images: ImageSet,
    min_length: int,
    batch_size: int,
    run_batches: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]],
) -> BatchPrediction:
    """Classify whole `images`, padded circularly to at least `min_length` rows.

    `run_batches` maps batches of up to `batch_size` images of equal length to their logits.
    """
    lengths, batches = np.maximum(images.lengths, min_length), list[np.ndarray]()
    for length in np.unique(lengths):
        indices = np.flatnonzero(lengths == length)
        batches += np.array_split(indices, math.ceil(len(indices) / batch_size))
    inputs = (
        np.stack([images.read_window(index, 0, lengths[index]) for index in batch]) for batch in batches
    )
    logits = np.concatenate(list(run_batches(inputs)))[np.argsort(np.concatenate(batches))]
    return BatchPrediction.from_probabilities(apply_temperature(logits, 1))


def train_cnn_lte(config: CnnConfig, training: TrainingSet, rng: np.random.Generator) -> CnnPredictor:
    """Train on random crops of one length: `crop_segments`, or the 90th percentile if that is less."""
    from scenetree.systems.networks import training as loop
    from scenetree.systems.networks.cnn_lte import build_cnn_lte
    from scenetree.systems.networks.weights import get_weights

    encoder, images = fit_image_encoder(training, config.dynamics_frames, rng, is_logit=config.logit)
    architecture = (config.pooling, config.widths, config.filters)
    loop.reset_keras_session(rng)
    with loop.use_precision(config.precision):
        network = build_cnn_lte(
            images.column_count, training.class_count, *architecture, dropout=config.dropout, l2=config.l2
        )
    length = int(np.quantile(images.lengths, 0.9))
    length = max(
        length if config.crop_segments == "all" else min(length, config.crop_segments), *config.widths
    )

    def sample_crop(index: int) -> np.ndarray:
        start = int(rng.integers(max(images.lengths[index] - length, 0) + 1))
        return drop_nodes(images.read_window(index, start, length), config.node_dropout, rng)

    epochs = loop.resolve_epochs(config, len(training.labels), example_budget=16_000, max_epochs=50)
    title = f"CNN-LTE, split {training.split_name}"
    curves = loop.train_network(network, sample_crop, training.labels, config, epochs, rng, title)
    return CnnPredictor(get_weights(network), length, *architecture, config.batch_size, encoder, curves)


def drop_nodes(image: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Set each column of `image` to 0.5 with probability `rate`, and preserve the expected values."""
    if not rate:
        return image
    return 0.5 + (image - 0.5) * ((rng.random(image.shape[1]) >= rate) / np.float32(1 - rate))


SYSTEMS = (SystemSpec("cnn_lte", CnnConfig, ("lte", "log_mel"), train_cnn_lte, CnnPredictor, section="cnn"),)
