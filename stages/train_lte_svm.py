"""Train an SVM for each LTE channel, and one that fuses them, on each split."""

from scenetree.config.schema import Params
from scenetree.datasets.splits import Split
from scenetree.features.feature_sets import LTE_FEATURE_SETS
from scenetree.pipeline import paths
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.sampling import seeds
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.result import Result


def main(params: Params) -> None:
    train_systems("lte_svm", fit, params, enabled=params.svm.enabled and bool(hdf5.list_keys(paths.LTE)))


def fit(params: Params, split: Split, run_number: int) -> dict[str, Result]:
    from scenetree.systems.lte_svm import (
        classify,
        mean_images,  # only workers pay for importing scikit-learn
    )

    with hdf5.open_file(paths.LTE) as file:
        means = mean_images(RaggedArray(file[split.name]), len(LTE_FEATURE_SETS))
    systems = {f"lte{name[-1]}_{name[:-1]}": [own] for name, own in zip(LTE_FEATURE_SETS, means, strict=True)}
    return {
        system: classify(
            channels, split, params.svm, seeds.make_rng(params.seed, system, split.name, run_number)
        )
        for system, channels in (systems | {"lte_fusion": means}).items()
    }


if __name__ == "__main__":
    run_stage(main)
