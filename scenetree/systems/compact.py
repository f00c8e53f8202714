"""The system `compact`: a small Keras network on the log-mel spectrogram, stored as an ONNX graph."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import batched, groupby
from typing import Any, Self, override

import numpy as np

from scenetree.config.schema import OptionalConfig
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import (
    BatchPrediction,
    Features,
    Holdout,
    NetworkInput,
    Predictor,
    SystemSpec,
    TrainingSet,
)
from scenetree.systems.compact_fit import CLEAN, CROP, RECORDER, Examples, fit_compact_head
from scenetree.systems.graphs.session import OnnxGraph
from scenetree.systems.linear import INNER_FOLDS, MAX_CLIPS

BATCH_FRAMES = 320  # halves the time for clips of 1 s


@dataclass(frozen=True)
class CompactPredictor(Predictor):
    """Runs the graph of `build_backbone` followed by `build_head`."""

    kind = "compact"
    detects_novelty = True
    graph: OnnxGraph
    holdout: Holdout | None = None

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        outputs = run_clips(self.graph, features["log_mel"], 1)  # a batch could change the order of sums
        prediction = BatchPrediction.from_probabilities(outputs[:, :-2])
        return prediction._replace(known_probability=outputs[:, -2], shift=outputs[:, -1])

    @override
    def describe_network(self, row_count: int) -> NetworkInput:
        return NetworkInput(self.graph, (1, row_count))

    @override
    def to_state(self) -> State:
        return {"graph": self.graph.to_array()}

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        return cls(OnnxGraph.from_array(state["graph"]))


def train_compact(
    config: OptionalConfig, training: TrainingSet, rng: np.random.Generator
) -> CompactPredictor:
    """Solve for the head on the backbone's embeddings, and convert the whole network.

    Raises:
        ScenetreeError: Keras's backend is not TensorFlow, or the graph's output differs from the network's.
    """
    from scenetree.systems.conversion import chain_graphs, convert_keras_model, require_agreement
    from scenetree.systems.networks.compact_head import build_head

    indices = training.sample_indices(MAX_CLIPS, rng)
    indices = np.union1d(indices, training.copies.sources) if training.copies else indices
    training = training.select(indices)
    clips = training.features["log_mel"]
    backbone, backbone_graph = _load_backbone(clips.column_count)
    examples = _embed_examples(backbone_graph, training)
    holdout_masks = training.make_holdout_masks(INNER_FOLDS, rng)
    fitted = fit_compact_head(examples, training.labels, clips.lengths, holdout_masks)
    head = build_head(fitted)
    graph = chain_graphs(backbone_graph, convert_keras_model(head, head.input_shape[1:]))
    batch = clips[0][None].astype(np.float32)
    require_agreement(graph.run(batch), head(backbone(batch)).numpy())
    return CompactPredictor(graph, fitted.holdout.map_clips(indices))


def run_clips(graph: OnnxGraph, clips: RaggedArray, batch_frames: int = BATCH_FRAMES) -> np.ndarray:
    """Return the outputs of `graph`, shape (clips, columns).

    Consecutive `clips` of equal length share a batch of about `batch_frames` frames.
    """
    batches = (
        np.array(batch, np.float32)
        for frame_count, run in groupby(clips, len)
        for batch in batched(run, math.ceil(batch_frames / frame_count), strict=False)
    )
    return np.concatenate(graph.run_batches(batches))


def _embed_examples(backbone_graph: OnnxGraph, training: TrainingSet) -> Examples:
    clip_count = len(training.labels)
    outputs = run_clips(backbone_graph, training.features["log_mel"])
    examples = Examples(outputs[:, :-1], np.arange(clip_count), np.full(clip_count, CLEAN))
    if not (copies := training.copies):
        return examples
    outputs = run_clips(backbone_graph, copies.features["log_mel"])
    copy_examples = Examples(outputs[:, :-1], copies.sources, np.where(copies.is_crop, CROP, RECORDER))
    return Examples(*map(np.concatenate, zip(examples, copy_examples, strict=True)))


@cache
def _load_backbone(band_count: int) -> tuple[Any, OnnxGraph]:
    """Return the Keras model and its graph. All splits share them, because the conversion takes seconds."""
    from scenetree.systems.conversion import convert_keras_model
    from scenetree.systems.networks.compact_backbone import build_backbone

    backbone = build_backbone(band_count)
    return backbone, convert_keras_model(backbone, (None, band_count))


SYSTEMS = (
    SystemSpec("compact", OptionalConfig, ("log_mel",), train_compact, CompactPredictor, uses_copies=True),
)
