"""Validate the parameters, hash each stage's code, and determine which features are required."""

from scenetree.config.schema import Params
from scenetree.pipeline import paths
from scenetree.pipeline.planning import plan_pipeline
from scenetree.pipeline.runner import run_stage
from scenetree.storage.files import write_atomically, write_json


def main(params: Params) -> None:
    """Run the stage."""
    plan = plan_pipeline(params)
    with write_atomically(paths.CODE) as directory:
        for name, content in plan.items():
            write_json(directory / name, content)


if __name__ == "__main__":
    run_stage(main)
