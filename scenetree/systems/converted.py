"""CNN-LTE and the DenseNet in their packaged form, which runs on ONNX Runtime and not on Keras."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from scenetree.errors import ScenetreeError
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, NetworkInput, Predictor
from scenetree.systems.cnn_lte import CnnPredictor, classify_images
from scenetree.systems.densenet import DenseNetPredictor, PatchSet
from scenetree.systems.ensemble import PROBABILITY_FLOOR
from scenetree.systems.graphs.session import OnnxGraph
from scenetree.systems.lte_images import ImageEncoder
from scenetree.systems.onnx_predictor import list_patch_starts

BATCH_SIZE = 4  # small batches stay in the CPU cache, and divide one clip's patches among the threads
MAX_LOG_PROBABILITY_ERROR = 0.05  # allows for a GPU, where Keras multiplies with a 10-bit mantissa


@dataclass(frozen=True)
class OnnxCnnPredictor(Predictor):
    """A converted `CnnPredictor`."""

    kind = "cnn_lte_onnx"
    graph: OnnxGraph
    segment_count: int
    encoder: ImageEncoder

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        images = self.encoder.encode_clips(features)
        return classify_images(images, self.segment_count, BATCH_SIZE, self.graph.run_batches)

    @override
    def describe_network(self, row_count: int) -> NetworkInput:
        return NetworkInput(self.graph, (1, max(row_count, self.segment_count)))

    @override
    def to_state(self) -> State:
        return {"graph": self.graph.to_array(), "segments": self.segment_count, **self.encoder.to_state()}

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        return cls(OnnxGraph.from_array(state["graph"]), state["segments"], ImageEncoder.from_state(state))


@dataclass(frozen=True)
class OnnxDenseNetPredictor(Predictor):
    """A converted `DenseNetPredictor`."""

    kind = "densenet_onnx"
    graph: OnnxGraph
    mean: np.ndarray
    std: np.ndarray
    patch_frames: int
    is_vote: bool

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        patches = PatchSet.select(features, self.patch_frames)
        batches = patches.read_batches(self.mean, self.std, BATCH_SIZE)
        return patches.aggregate_logits(self.graph.run_batches(batches), is_vote=self.is_vote)

    @override
    def describe_network(self, row_count: int) -> NetworkInput:
        return NetworkInput(self.graph, (len(list_patch_starts(row_count, self.patch_frames)),))

    @override
    def to_state(self) -> State:
        graph = self.graph.to_array()
        return {
            "graph": graph,
            "centre": self.mean,
            "spread": self.std,
            "patch_frames": self.patch_frames,
            "vote": self.is_vote,
        }

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        graph = OnnxGraph.from_array(state["graph"])
        return cls(graph, state["centre"], state["spread"], state["patch_frames"], state["vote"])


def convert_to_onnx(predictor: Predictor) -> Predictor:
    """Return the ONNX form of a predictor that runs on Keras, or else `predictor`. Keras is not imported."""
    if isinstance(predictor, CnnPredictor):
        from scenetree.systems.graphs.cnn_lte import build_cnn_lte_graph

        return OnnxCnnPredictor(build_cnn_lte_graph(predictor), predictor.segment_count, predictor.encoder)
    if isinstance(predictor, DenseNetPredictor):
        from scenetree.systems.graphs.densenet import build_densenet_graph

        graph, architecture = build_densenet_graph(predictor), predictor.architecture
        return OnnxDenseNetPredictor(
            graph, predictor.mean, predictor.std, architecture.patch_frames, not architecture.texture
        )
    return predictor


def verify_conversion(name: str, original: Predictor, converted: Predictor, features: Features) -> float:
    """Return the largest difference between two predictors' log probabilities on the clips in `features`.

    Unlike probabilities, these still differ on training clips, where a network's output is close to 0 or 1.

    Raises:
        ScenetreeError: It exceeds MAX_LOG_PROBABILITY_ERROR. The message calls the network `name`.
    """
    expected, actual = (
        np.log(predictor.predict_batch(features).probabilities + PROBABILITY_FLOOR)
        for predictor in (original, converted)
    )
    if not (error := float(np.abs(actual - expected).max())) <= MAX_LOG_PROBABILITY_ERROR:
        raise ScenetreeError(
            f"the ONNX graph of {name} does not match its Keras network: their log probabilities differ by "
            f"{error:.3g}; expected at most {MAX_LOG_PROBABILITY_ERROR}. Report this error, and omit the "
            "system from package.systems"
        )
    return error


PREDICTOR_TYPES = (OnnxCnnPredictor, OnnxDenseNetPredictor)
