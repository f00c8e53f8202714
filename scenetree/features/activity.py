"""The feature `activity`: a clip's peak level, the fluctuation of its level, and its duration."""

import numpy as np

from scenetree.features.graph import FeatureExtractor

LEVEL, FLUCTUATION, SECONDS = range(3)  # the columns of the feature
BLOCK_SECONDS = 0.2  # a whole number of periods of 50 Hz and of 60 Hz
MIN_BLOCK_COUNT = 4
FLUCTUATION_QUANTILES = (0.02, 0.98)


def create_activity_extractor(hop_seconds: float) -> FeatureExtractor:
    """Return the extractor of `activity`, shape (1, 3)."""
    return FeatureExtractor(
        "activity", ("log_mel",), lambda log_mel: measure_activity(log_mel, hop_seconds)[None]
    )


def measure_activity(log_mel: np.ndarray, hop_seconds: float) -> np.ndarray:
    """Return the peak level and the fluctuation of `log_mel`, (frames, bands), in dB, and its seconds.

    The fluctuation is the range from the 2nd to the 98th percentile of the levels of short blocks.
    """
    power = np.exp(log_mel.astype(np.float32) * np.float32(np.log(10) / 10)).mean(axis=1, dtype=float)
    block_size = max(min(round(BLOCK_SECONDS / hop_seconds), len(power) // MIN_BLOCK_COUNT), 1)
    blocks = power[: len(power) // block_size * block_size].reshape(-1, block_size).mean(axis=1)
    low, high = np.quantile(10 * np.log10(blocks), FLUCTUATION_QUANTILES)
    return np.array([10 * np.log10(power.max()), high - low, len(power) * hop_seconds], np.float32)
