"""Score the packaged mix, as trained on each fold, on held-out clips under simulated recording conditions."""

from scenetree.config.schema import Params
from scenetree.pipeline import paths
from scenetree.pipeline.runner import run_stage
from scenetree.storage import hdf5
from scenetree.storage.files import write_json


def main(params: Params) -> None:
    """Write metrics/robustness.json, which is empty if the stage is disabled or no model is packaged."""
    if not params.robustness.enabled or not hdf5.list_keys(paths.PACKAGE):
        write_json(paths.ROBUSTNESS, {})
        return
    from scenetree.pipeline.robustness import score_conditions  # slow to import

    write_json(paths.ROBUSTNESS, score_conditions(params.robustness, params.seed))


if __name__ == "__main__":
    run_stage(main)
