"""Estimate each clip's noise floor."""

from importlib import import_module

from scenetree.config.schema import Params
from scenetree.features.graph import FeatureExtractor
from scenetree.features.noise import create_noise_floor_extractor
from scenetree.features.stft import Analysis, create_power_extractor
from scenetree.pipeline.extraction import write_clip_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.sources import load_analysis, load_clip_sources


def main(params: Params) -> None:
    """Run the stage."""
    arguments = (load_analysis(params.audio), params.denoise.window_seconds)
    # featurize cannot change this stage's output. The dynamic import keeps it out of the fingerprint.
    prefetch = import_module("stages.featurize").create_clip_extractor(params)
    write_clip_features("denoise", create_extractors, arguments, load_clip_sources(), prefetch=prefetch)


def create_extractors(analysis: Analysis, window_seconds: float) -> list[FeatureExtractor]:
    """Return this stage's part of the feature graph."""
    return [
        create_power_extractor(analysis),
        create_noise_floor_extractor(analysis.hop_seconds, window_seconds),
    ]


if __name__ == "__main__":
    run_stage(main)
