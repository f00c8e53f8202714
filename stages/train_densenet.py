"""Train the DenseNet on each split."""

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
    train_systems("densenet", fit, params, enabled=params.densenet.enabled, runs=params.densenet.runs)


def fit(params: Params, split: Split, run_number: int) -> dict[str, Result]:
    from scenetree.systems.densenet import fit_and_predict  # only workers pay for importing Keras

    rng = seeds.make_rng(params.seed, "densenet", split.name, run_number)
    with hdf5.open_file(paths.LOG_MEL) as file, hdf5.open_file(paths.CULL) as cull:
        kept = RaggedArray(cull[split.name])
        return {"densenet": fit_and_predict(RaggedArray(file), kept, split, params.densenet, rng)}


if __name__ == "__main__":
    run_stage(main)
