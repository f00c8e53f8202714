"""The part of the feature graph that is not fitted: all features of the power spectrogram."""

from scenetree.features.activity import create_activity_extractor
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.graph import FeatureExtractor
from scenetree.features.noise import create_noise_floor_extractor
from scenetree.features.statistics import create_statistics_extractor
from scenetree.features.stft import create_power_extractor


def create_spectral_extractors(
    feature_sets: FeatureSets, noise_window_seconds: float
) -> list[FeatureExtractor]:
    """Return the extractors from `signal` to the feature sets, `statistics` and `activity`."""
    analysis = feature_sets.analysis
    return [
        create_power_extractor(analysis),
        create_noise_floor_extractor(analysis.hop_seconds, noise_window_seconds),
        *feature_sets.create_extractors(),
        create_activity_extractor(analysis.hop_seconds),
        create_statistics_extractor(),
    ]
