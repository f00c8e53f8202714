"""The feature `lte`: the six-channel label tree embedding image."""

from collections.abc import Mapping

import numpy as np

from scenetree.features.graph import FeatureExtractor, MapFunction
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.lte.embedding import UNSEEN, Embedding


def create_lte_extractor(
    embeddings: Mapping[str, Embedding], groups: np.ndarray | None = None, map_function: MapFunction = map
) -> FeatureExtractor:
    """Return the extractor of `lte`, shape (segments, 6 * (classes - 1)).

    Only the left probability of each node is computed, since right = 1 - left.

    Args:
        embeddings: The fitted embedding of each of LTE_FEATURE_SETS.
        groups: The training group of each segment that will be passed. By default all are UNSEEN.
        map_function: Distributes the six feature sets, for example over threads.
    """

    def compute_image(*feature_sets: np.ndarray) -> np.ndarray:
        segment_groups = np.full(len(feature_sets[0]), UNSEEN) if groups is None else groups

        def compute_channel(index: int) -> np.ndarray:
            return embeddings[LTE_FEATURE_SETS[index]].compute_image(feature_sets[index], segment_groups)

        return np.hstack(list(map_function(compute_channel, range(len(feature_sets)))))

    return FeatureExtractor("lte", LTE_FEATURE_SETS, compute_image, is_row_wise=True)
