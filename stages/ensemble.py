"""Combine the enabled systems into `ensemble` and, if the packaged mix differs from it, `package`."""

from scenetree.config.schema import Params
from scenetree.pipeline import paths
from scenetree.pipeline.members import combine_members, load_member_files
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.storage import hdf5


def main(params: Params) -> None:
    """Run the stage."""
    enabled = load_member_files()
    weights = {
        system: weight for system, weight in params.ensemble.weights.items() if weight and system in enabled
    }
    mixes = {"ensemble": weights} if params.ensemble.enabled and weights else {}
    if params.package.systems != "all":
        weights = {system: weights.get(system, 1.0) for system in params.package.systems}
    if params.package.enabled and weights and weights != mixes.get("ensemble"):
        mixes["package"] = weights
    with hdf5.create_file(paths.ENSEMBLE) as file:
        for name, mix_weights in mixes.items():
            results = combine_members(mix_weights, load_splits(), is_fitted=params.ensemble.fit_weights)
            for split_name, result in results.items():
                hdf5.write_group(file, {name: {split_name: {"1": result}}})


if __name__ == "__main__":
    run_stage(main)
