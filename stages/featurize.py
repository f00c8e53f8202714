"""Compute each clip's log-mel spectrogram and activity and, if required, its feature sets and frame MFCCs."""

from scenetree.config.schema import FeaturesConfig, Params
from scenetree.features.activity import create_activity_extractor
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import get_filter_banks
from scenetree.features.graph import FeatureExtractor
from scenetree.features.stft import Analysis, create_power_extractor
from scenetree.pipeline.extraction import ClipExtractor, write_clip_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.sources import load_analysis, load_clip_sources


def main(params: Params) -> None:
    """Run the stage."""
    write_clip_features("featurize", create_extractors, _load_arguments(params), load_clip_sources())


def create_clip_extractor(params: Params) -> ClipExtractor:
    """Return the extractor with which denoise fills this stage's cache."""
    return ClipExtractor.for_stage("featurize", create_extractors, _load_arguments(params))


def _load_arguments(params: Params) -> tuple[Analysis, FeaturesConfig]:
    return load_analysis(params.audio), params.features


def create_extractors(analysis: Analysis, config: FeaturesConfig) -> list[FeatureExtractor]:
    """Return this stage's part of the feature graph."""
    banks = get_filter_banks(analysis, config.mel_bands)
    feature_sets = FeatureSets(analysis, banks, config.segment_seconds, config.segment_hop_seconds)
    activity = create_activity_extractor(analysis.hop_seconds)
    return [create_power_extractor(analysis), *feature_sets.create_extractors(), activity]


if __name__ == "__main__":
    run_stage(main)
