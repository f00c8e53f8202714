"""Clip statistics: one fixed vector of spectral and temporal statistics for each clip. Nothing is learned.

Model files rely on these exact values: a change needs a new format version.
"""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

from scenetree.features.graph import FeatureExtractor
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.features.padding import pad_circular

MIN_FRAMES = 128
MAX_BANDS = 64
PERCENTILES = (1, 10, 25, 50, 75, 90, 99, 100)
LAGS = (1, 2, 4, 8, 16, 32)
ENERGIES = slice(-7, -2)  # the log set's columns that are linear powers
FILTER_SHAPE, FILTERS = (7, 5), 48  # frames by bands
FILTER_SCALES = ((1, 4), (4, 1), (16, 1))  # frames that are averaged into one, and the filters' hop


def create_statistics_extractor() -> FeatureExtractor:
    """Return the extractor of `statistics`, shape (1, statistics)."""
    inputs = (*LTE_FEATURE_SETS, "log_mel")

    def compute_row(*arrays: np.ndarray) -> np.ndarray:
        return compute_clip_statistics(dict(zip(inputs, arrays, strict=True)))[None]

    return FeatureExtractor("statistics", inputs, compute_row)


def compute_clip_statistics(features: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the float32 vector of one clip. `features` holds its LTE_FEATURE_SETS and its `log_mel`."""
    return np.concatenate(
        [part.ravel() for part in compute_statistic_groups(features).values()], dtype=np.float32
    )


def compute_statistic_groups(features: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the parts of `compute_clip_statistics`, by name."""
    log_mel = pad_circular(features["log_mel"].astype(np.float32), MIN_FRAMES)
    levels = pool_bands(log_mel, MAX_BANDS)
    return {
        "moments": np.concatenate(
            [compute_segment_moments(name, features[name]).ravel() for name in LTE_FEATURE_SETS]
        ),
        "percentiles": compute_percentiles(pool_bands(log_mel, 32)),
        "covariance": compute_log_covariance(pool_bands(log_mel, 32)),
        "weighted moments": compute_weighted_moments(log_mel),
        "Haar statistics": compute_haar_statistics(log_mel),
        "modulation": compute_modulation_spectrum(pool_bands(log_mel, 16)),
        "delta moments": compute_delta_moments(pool_bands(log_mel, 16)),
        "onset autocorrelation": compute_onset_autocorrelation(pool_bands(log_mel, 4)),
        "filter responses": np.concatenate(
            [compute_filter_responses(levels, *scale).ravel() for scale in FILTER_SCALES]
        ),
    }


def pool_bands(rows: np.ndarray, max_bands: int) -> np.ndarray:
    """Average adjacent columns of `rows` into at most `max_bands` columns."""
    return rows @ _get_pooling_matrix(rows.shape[1], max_bands, rows.dtype)


@cache
def _get_pooling_matrix(column_count: int, max_bands: int, dtype: np.dtype) -> np.ndarray:
    edges = np.linspace(0, column_count, min(max_bands, column_count) + 1).round().astype(int)
    means = np.zeros((column_count, len(edges) - 1), dtype)
    for band, (start, stop) in enumerate(pairwise(edges)):
        means[start:stop, band] = 1 / (stop - start)
    return means


def compute_segment_moments(feature_set: str, segments: np.ndarray) -> np.ndarray:
    """Return the mean and log standard deviation of `segments`, shape (2, features)."""
    values = segments.astype(float)
    if feature_set.startswith("log"):
        values[:, ENERGIES] = np.log(values[:, ENERGIES] + 1e-12)
    return np.array([values.mean(axis=0), np.log(values.std(axis=0) + 1e-3)])


def compute_percentiles(levels: np.ndarray) -> np.ndarray:
    """Return each band's median and the logs of its percentile differences, shape (8, bands)."""
    ranks = np.round(np.array(PERCENTILES) / 100 * (len(levels) - 1)).astype(int)
    values = np.sort(levels.T, axis=1).T[ranks]
    return np.vstack([values[PERCENTILES.index(50)], np.log(np.diff(values, axis=0) + 0.1)])


def compute_log_covariance(levels: np.ndarray) -> np.ndarray:
    """Return the upper triangle of the matrix logarithm of the covariance of `levels`, (frames, bands)."""
    variances, eigenvectors = np.linalg.eigh(np.cov(levels.T))
    return ((eigenvectors * np.log(np.maximum(variances, 0) + 0.05)) @ eigenvectors.T)[
        np.triu_indices(len(eigenvectors))
    ]


def compute_haar_statistics(levels: np.ndarray) -> np.ndarray:
    """Return log moments of the temporal Haar details of spectral peaks, at four frequency resolutions."""
    resolutions = [levels]
    while len(resolutions) < 4 and resolutions[-1].shape[1] >= 16:
        resolutions.append(pool_bands(resolutions[-1], resolutions[-1].shape[1] // 2))
    # All resolutions share each NumPy call, whose overhead dominates on short clips.
    peaks = np.hstack([rows[:, 1:-1] - (rows[:, 2:] + rows[:, :-2]) / 2 for rows in resolutions])
    blocks = [_get_pooling_matrix(rows.shape[1] - 2, 8, peaks.dtype) for rows in resolutions]
    pooling, moments = linalg.block_diag(*blocks), []
    for _ in range(5):
        even, odd = peaks[: len(peaks) - 1 : 2], peaks[1::2]
        magnitudes, peaks = np.abs(even - odd) @ pooling, (even + odd) / 2
        moments += [magnitudes.mean(axis=0), magnitudes.std(axis=0)]
    by_resolution = np.hsplit(
        np.array(moments), np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
    )
    return np.log(np.concatenate(by_resolution, axis=None) + 0.01)


def compute_weighted_moments(log_mel: np.ndarray) -> np.ndarray:
    """Return amplitude-weighted moments of each band, which emphasize short events in silence."""
    amplitudes = np.sqrt(np.exp((log_mel - log_mel.max()) * np.float32(np.log(10) / 10)).sum(axis=1))
    weights, levels = amplitudes / amplitudes.sum(), pool_bands(log_mel, MAX_BANDS)
    mean = weights @ levels
    deviations = [np.sqrt(weights @ np.square(levels - mean)), weights[1:] @ np.abs(np.diff(levels, axis=0))]
    band_deltas = pool_bands((weights @ np.abs(np.diff(log_mel, axis=1)))[None], 32)[0]
    return np.hstack(
        [mean - mean.mean(), mean.mean(), *np.log(np.array(deviations) + 0.1), np.log(band_deltas + 0.01)]
    )


def compute_modulation_spectrum(levels: np.ndarray) -> np.ndarray:
    """Return the log power of each band's level in half-octave modulation bands, shape (13, bands)."""
    power = np.abs(fft.rfft(levels - levels.mean(axis=0), max(len(levels), 512), axis=0)) ** 2 / len(levels)
    starts = np.append(0, np.ceil(2.0 ** np.arange(-6, 0, 0.5) * (len(power) - 1))).astype(int)
    return np.log(np.add.reduceat(power, starts) / np.diff(starts, append=len(power))[:, None] + 1e-3)


def compute_delta_moments(levels: np.ndarray) -> np.ndarray:
    """Return the deviation, skewness and kurtosis of each band's differences at LAGS, shape (18, bands)."""
    moments, bands = [], np.ascontiguousarray(levels.T)
    for lag in LAGS:
        changes = bands[:, lag:] - bands[:, :-lag]
        std = changes.std(axis=1) + 0.01
        standardized = changes / std[:, None]
        squares = standardized * standardized
        skew, kurtosis = (np.vecdot(squares, factor) / squares.shape[1] for factor in (standardized, squares))
        moments += [np.log(std), np.cbrt(skew), np.log(kurtosis + 1e-3)]
    return np.array(moments)


def compute_onset_autocorrelation(levels: np.ndarray) -> np.ndarray:
    """Return the maxima of each band's onset autocorrelation, in logarithmic lag ranges up to 100 frames."""
    onsets = np.maximum(np.diff(levels, axis=0), 0)
    power = np.abs(fft.rfft(onsets - onsets.mean(axis=0), fft.next_fast_len(2 * len(levels)), axis=0)) ** 2
    correlation = fft.irfft(power, fft.next_fast_len(2 * len(levels)), axis=0)[:101]
    starts = np.unique(np.geomspace(1, 100, 24).round().astype(int))
    return np.maximum.reduceat(correlation / (correlation[0] + 1e-3), starts)


def compute_filter_responses(levels: np.ndarray, frames: int, hop: int) -> np.ndarray:
    """Return the log mean rectified response of RANDOM_FILTERS in 8 frequency regions, shape (FILTERS, 8)."""
    pooled = levels[: len(levels) // frames * frames].reshape(-1, frames, levels.shape[1]).mean(axis=1)
    pooled = np.pad(pooled - pooled.mean(), ((0, 0), (0, max(FILTER_SHAPE[1] - pooled.shape[1], 0))), "edge")
    patches = sliding_window_view(pooled, FILTER_SHAPE)[::hop, ::2]
    # With the patches' positions on the last axes, the copy and the mean have long inner loops.
    responses = RANDOM_FILTERS.T @ patches.transpose(2, 3, 0, 1).reshape(len(RANDOM_FILTERS), -1)
    np.sqrt(np.maximum(responses, 0, out=responses), out=responses)
    magnitudes = (
        np.ones(len(patches), np.float32) @ responses.reshape(FILTERS, len(patches), -1) / len(patches)
    )
    return np.log(pool_bands(magnitudes, 8) + 0.01)


def _create_random_filters() -> np.ndarray:
    # Unlike the newer generators, RandomState guarantees the same stream in all NumPy versions.
    filters = np.random.RandomState(0).normal(size=(np.prod(FILTER_SHAPE), FILTERS))
    filters -= filters.mean(axis=0)
    return (filters / np.linalg.norm(filters, axis=0)).astype(np.float32)


RANDOM_FILTERS = _create_random_filters()
