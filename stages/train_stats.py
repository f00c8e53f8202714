"""Compute each clip's statistics, and train a linear discriminant on them, on each split."""

from scenetree.config.schema import Params
from scenetree.features.graph import FeatureExtractor
from scenetree.features.statistics import create_statistics_extractor
from scenetree.pipeline.extraction import write_clip_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.training import train_systems
from scenetree.systems.stats import SYSTEMS


def main(params: Params) -> None:
    """Run the stage."""
    write_clip_features("train_stats", create_extractors)
    train_systems("stats", SYSTEMS, params)


def create_extractors() -> list[FeatureExtractor]:
    """Return this stage's part of the feature graph."""
    return [create_statistics_extractor()]


if __name__ == "__main__":
    run_stage(main)
