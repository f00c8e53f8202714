"""Train the compact network on each split."""

from scenetree.config.schema import Params
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.systems.compact import SYSTEMS


def main(params: Params) -> None:
    """Run the stage."""
    train_systems("compact", SYSTEMS, params)


if __name__ == "__main__":
    run_stage(main)
