"""Train a user's system on each split: `python -m stages.train_user_system NAME`."""

import sys

from scenetree.config.schema import Params
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.systems.registry import load_user_system


def main(params: Params) -> None:
    """Run the stage."""
    name = sys.argv[1]
    train_systems(name, [load_user_system(name, params)], params)


if __name__ == "__main__":
    run_stage(main)
