"""Train a linear discriminant on the pretrained encoder's states, on each split."""

from scenetree.config.schema import Params
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.systems.transfer import SYSTEMS


def main(params: Params) -> None:
    """Run the stage."""
    train_systems("transfer", SYSTEMS, params)


if __name__ == "__main__":
    run_stage(main)
