"""Learn a label tree and its node forests, for each split and feature set."""

from scenetree.config.schema import LabelTreeConfig, Params
from scenetree.datasets.splits import Split
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.lte.embedding import collect_training_rows, fit_embedding
from scenetree.pipeline import paths
from scenetree.pipeline.checkpoints import checkpoint_tasks
from scenetree.pipeline.feature_store import open_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.sampling.seeds import make_rng
from scenetree.storage import hdf5


def main(params: Params) -> None:
    """Run the stage."""
    splits = load_splits() if params.label_tree.enabled else []
    tasks = [(params.label_tree, params.seed, split, name) for split in splits for name in LTE_FEATURE_SETS]
    with (
        checkpoint_tasks("fit_label_tree", [paths.SEGMENTS], fit_label_tree, tasks) as results,
        hdf5.create_file(paths.LABEL_TREES) as file,
    ):
        for result in results:
            hdf5.write_group(file, result)


def fit_label_tree(config: LabelTreeConfig, seed: int, split: Split, feature_set: str) -> hdf5.State:
    """Return the state of one embedding, nested under the names of `split` and `feature_set`."""
    with open_features([feature_set]) as features:
        rows = collect_training_rows(features[feature_set], split.train, split.labels, split.groups, config)
    embedding = fit_embedding(*rows, config, make_rng(seed, "label_tree", split.name, feature_set))
    return {split.name: {feature_set: embedding.to_state()}}


if __name__ == "__main__":
    run_stage(main)
