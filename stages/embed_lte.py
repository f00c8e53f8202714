"""Compute each clip's LTE image, for each split."""

import numpy as np

from scenetree.config.schema import Params
from scenetree.datasets.splits import Split
from scenetree.execution.executors import make_batches
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.lte.embedding import UNSEEN, Embedding
from scenetree.lte.extractor import create_lte_extractor
from scenetree.pipeline import paths
from scenetree.pipeline.checkpoints import checkpoint_tasks
from scenetree.pipeline.feature_store import open_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedWriter

SEGMENTS_PER_TASK = 24_000


def main(params: Params) -> None:
    """Run the stage."""
    if not hdf5.list_keys(paths.LABEL_TREES):
        hdf5.write_file(paths.LTE, {})
        return
    lengths = hdf5.read_file(paths.SEGMENTS, f"{LTE_FEATURE_SETS[0]}/lengths")
    tasks = [
        (split, indices) for split in load_splits() for indices in make_batches(lengths, SEGMENTS_PER_TASK)
    ]
    with (
        checkpoint_tasks("embed_lte", [paths.SEGMENTS, paths.LABEL_TREES], embed_clips, tasks) as results,
        hdf5.create_file(paths.LTE) as file,
    ):
        for rows, (split, indices) in zip(results, tasks, strict=True):
            RaggedWriter(file.require_group(split.name)).extend(
                np.split(rows, lengths[indices].cumsum()[:-1])
            )


def embed_clips(split: Split, indices: range) -> np.ndarray:
    """Return the concatenated images of the clips at `indices`."""
    states = hdf5.read_file(paths.LABEL_TREES, split.name)
    embeddings = {name: Embedding.from_state(state) for name, state in states.items()}
    with open_features(LTE_FEATURE_SETS) as features:
        inputs = {name: arrays.read_range(indices) for name, arrays in features.items()}
    lengths = features[LTE_FEATURE_SETS[0]].lengths
    groups = np.full(len(lengths), UNSEEN)
    groups[split.train] = split.groups
    return create_lte_extractor(embeddings, groups[indices].repeat(lengths[indices])).extract_features(inputs)


if __name__ == "__main__":
    run_stage(main)
