"""Accuracy with our forests and with scikit-learn's full ones, on one channel of a data set such as ESC-10.

The full forests take the label tree of our first seed. Both kinds hold training clips out by recording, and
feed the same chi-square SVM.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import configure_workspace, print_header, print_row, run_stages
from benchmarks.reference_forests import TREES, embed_with_full_forests
from scenetree.config.schema import load_params
from scenetree.datasets.splits import Split
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.lte.embedding import UNSEEN, fit_embedding
from scenetree.pipeline import paths
from scenetree.pipeline.splits import load_splits
from scenetree.sampling import seeds
from scenetree.sampling.folds import assign_groups_to_folds, count_group_sizes
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import TrainingSet, select_clips
from scenetree.systems.lte_svm import SvmConfig, train_svm

CHANNEL, FOLDS, SEEDS = "gam0", 5, 3


def evaluate_forests(split: Split, segments: RaggedArray, all_labels: np.ndarray) -> tuple[float, float]:
    """Return the accuracy on `split` with scenetree's forests, and with scikit-learn's."""
    params = load_params(paths.PARAMS)
    train = np.repeat(np.isin(np.arange(len(segments)), split.train), segments.lengths)
    labels, groups = (
        np.repeat(values, segments.lengths[split.train]) for values in (split.labels, split.groups)
    )
    features, all_groups = segments.values[train], np.full(len(train), UNSEEN)
    all_groups[train] = groups

    def compute_accuracy(images: np.ndarray, seed: int) -> float:
        channels = np.tile(images, len(LTE_FEATURE_SETS))  # the SVM reads the first
        lte = {"lte": RaggedArray({"values": channels, "lengths": segments.lengths})}
        training = TrainingSet(
            split.name, select_clips(lte, split.train), split.labels, split.groups, split.class_count
        )
        predictor = train_svm((0,), params.get_section("svm", SvmConfig), training, seeds.make_rng(seed))
        return float(
            np.mean(predictor.predict_batch(select_clips(lte, split.test)).labels == all_labels[split.test])
        )

    embeddings = [
        fit_embedding(features, labels, groups, params.label_tree, seeds.make_rng(seed))
        for seed in range(SEEDS)
    ]
    sides = embeddings[0].sides
    images = np.empty((len(train), len(sides)))
    images[~train] = embed_with_full_forests(features, labels, sides, segments.values[~train], TREES)
    folds = assign_groups_to_folds(
        count_group_sizes(labels, groups, split.class_count), FOLDS, seeds.make_rng(0)
    )[groups]
    for held_out in folds == np.arange(FOLDS)[:, None]:
        images[np.flatnonzero(train)[held_out]] = embed_with_full_forests(
            features[~held_out], labels[~held_out], sides, features[held_out], TREES
        )
    fast = [
        compute_accuracy(embedding.transform(segments.values, all_groups), seed)
        for seed, embedding in enumerate(embeddings)
    ]
    return float(np.mean(fast)), float(np.mean([compute_accuracy(images, seed) for seed in range(SEEDS)]))


def main(manifest: Path) -> None:
    """Print the table for the data set `manifest`."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        run_stages(
            "download", "denoise", "featurize", directory=configure_workspace(Path(name), manifest), cores=2
        )
        segments, manifest_state = (
            RaggedArray(hdf5.read_file(paths.SEGMENTS, CHANNEL)),
            hdf5.read_file(paths.MANIFEST),
        )
        all_labels = np.array(
            [manifest_state["classes"].index(row["label"]) for row in manifest_state["rows"]]
        )
        fast, full = np.mean(
            [evaluate_forests(split, segments, all_labels) for split in load_splits() if len(split.test)],
            axis=0,
        )
    print_header("forests", f"accuracy on {CHANNEL}")
    print_row(f"scenetree, mean of {SEEDS} seeds", f"{fast:.1%}")
    print_row(f"full, {FOLDS}-fold embedding", f"{full:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
