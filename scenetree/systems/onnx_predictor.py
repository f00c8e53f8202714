"""The predictor of users' systems: an ONNX graph, on clip summaries or on patches of one feature."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from scenetree.features.names import VECTOR_FEATURES
from scenetree.features.patches import select_patch_starts
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import BatchPrediction, Features, NetworkInput, Predictor
from scenetree.systems.graphs.session import OnnxGraph


def summarize_clips(features: Features) -> np.ndarray:
    """Return one float32 vector for each clip, shape (clips, values), with the features concatenated.

    A feature in VECTOR_FEATURES gives its row. Any other gives its columns' means and standard deviations.
    """

    def summarize_rows(name: str, rows: np.ndarray) -> np.ndarray:
        if name in VECTOR_FEATURES:
            return rows[0]
        return np.hstack([rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)])

    parts = [[summarize_rows(name, rows) for rows in arrays] for name, arrays in features.items()]
    return np.hstack(parts, dtype=np.float32)


def list_patch_starts(row_count: int, length: int) -> np.ndarray:
    """Return the first rows of the half-overlapping patches of `length` rows that cover `row_count` rows."""
    return select_patch_starts(np.ones(max(row_count - length + 1, 1), bool), length)


def extract_patches(arrays: RaggedArray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut each clip into half-overlapping patches of `length` rows. A shorter clip is padded circularly.

    Returns:
        The float32 patches, shape (patches, length, columns), and the clip index of each, shape (patches,).
    """
    positions = [
        (index, start)
        for index, row_count in enumerate(arrays.lengths)
        for start in list_patch_starts(row_count, length)
    ]
    patches = np.stack([arrays.read_window(*position, length) for position in positions], dtype=np.float32)
    return patches, np.array([index for index, _ in positions])


@dataclass(frozen=True)
class OnnxPredictor(Predictor):
    """Runs an ONNX graph whose last output holds class probabilities.

    Attributes:
        graph: The converted classifier.
        patch_length: If 0, the input is `summarize_clips`. Otherwise it is `extract_patches` of the first
            feature, and a clip's probabilities are the mean over its patches.
    """

    kind = "onnx"
    graph: OnnxGraph
    patch_length: int = 0

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        if not self.patch_length:
            return BatchPrediction.from_probabilities(self.graph.run(summarize_clips(features)))
        arrays = next(iter(features.values()))
        clips = (arrays.select(np.array([index])) for index in range(len(arrays)))
        means = [self.graph.run(extract_patches(clip, self.patch_length)[0]).mean(axis=0) for clip in clips]
        return BatchPrediction.from_probabilities(np.array(means))

    @override
    def describe_network(self, row_count: int) -> NetworkInput:
        batch_size = len(list_patch_starts(row_count, self.patch_length)) if self.patch_length else 1
        return NetworkInput(self.graph, (batch_size,))

    @override
    def to_state(self) -> State:
        return {"graph": self.graph.to_array(), "patch_length": self.patch_length}

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        return cls(OnnxGraph.from_array(state["graph"]), state["patch_length"])


PREDICTOR_TYPES = (OnnxPredictor,)
