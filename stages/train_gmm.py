"""Train the GMM baseline on each split."""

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
    train_systems("gmm", fit, params, enabled=params.gmm.enabled)


def fit(params: Params, split: Split, run_number: int) -> dict[str, Result]:
    from scenetree.systems.gmm import fit_and_predict  # only workers pay for importing scikit-learn

    rng = seeds.make_rng(params.seed, "gmm", split.name, run_number)
    with hdf5.open_file(paths.MFCC) as file, hdf5.open_file(paths.CULL) as cull:
        kept = RaggedArray(cull[split.name])
        return {"gmm": fit_and_predict(RaggedArray(file), kept, split, params.gmm, rng)}


if __name__ == "__main__":
    run_stage(main)
