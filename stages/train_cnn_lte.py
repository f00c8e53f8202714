"""Train CNN-LTE on each split."""

from scenetree.config.schema import Params
from scenetree.datasets.splits import Split
from scenetree.pipeline import paths
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.sampling import seeds
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.result import Result


def main(params: Params) -> None:
    enabled = params.cnn.enabled and bool(hdf5.list_keys(paths.LTE))
    train_systems("cnn_lte", fit, params, enabled=enabled, runs=params.cnn.runs)


def fit(params: Params, split: Split, run_number: int) -> dict[str, Result]:
    from scenetree.systems.cnn_lte import fit_and_predict  # only workers pay for importing Keras

    rng = seeds.make_rng(params.seed, "cnn_lte", split.name, run_number)
    with hdf5.open_file(paths.LTE) as file:
        return {"cnn_lte": fit_and_predict(RaggedArray(file[split.name]), split, params.cnn, rng)}


if __name__ == "__main__":
    run_stage(main)
