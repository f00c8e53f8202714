"""The paper's forests in scikit-learn. As a script, it prints an estimate of the procedure's seconds.

It times a few trees at each node of one split and feature set, and extrapolates. The forests that choose
the tree's shape are left out, in scikit-learn's favor.
"""

import sys
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from scenetree.config.schema import load_params
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.lte.embedding import collect_training_rows
from scenetree.lte.tree import LEFT
from scenetree.pipeline import paths
from scenetree.pipeline.splits import load_splits
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray

TREES, FOLDS, TIMED_TREES = 200, 10, 2


def embed_with_full_forests(
    features: np.ndarray, labels: np.ndarray, sides: np.ndarray, test_features: np.ndarray, trees: int
) -> np.ndarray:
    """Fit a forest of full trees at each node, and embed `test_features`."""
    forest = RandomForestClassifier(
        trees, max_features=8, min_samples_split=10, class_weight="balanced", n_jobs=-1, random_state=0
    )
    node_sides = [node[labels] for node in sides]
    return np.column_stack(
        [
            forest.fit(features[sides_by_row != 0], sides_by_row[sides_by_row != 0] == LEFT).predict_proba(
                test_features
            )[:, 1]
            for sides_by_row in node_sides
        ]
    )


if __name__ == "__main__":
    splits, feature_set = load_splits(), sys.argv[1]
    segments = RaggedArray(hdf5.read_file(paths.SEGMENTS, feature_set))
    split, config = splits[0], load_params(paths.PARAMS).label_tree
    features, labels, _ = collect_training_rows(segments, split.train, split.labels, split.groups, config)
    sides = hdf5.read_file(paths.LABEL_TREES, f"{splits[0].name}/{feature_set}/sides")
    held_out = np.arange(len(labels)) % FOLDS == 0
    start_time = time.perf_counter()
    embed_with_full_forests(features[~held_out], labels[~held_out], sides, features[held_out], TIMED_TREES)
    print(
        (time.perf_counter() - start_time)
        * TREES
        / TIMED_TREES
        * (FOLDS + 1)
        * len(LTE_FEATURE_SETS)
        * len(splits)
    )
