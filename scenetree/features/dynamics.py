"""Descriptors of how a log-mel spectrogram varies within sliding windows. Nothing is learned.

Model files rely on these exact values: a change needs a new format version.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scenetree.features.padding import pad_circular
from scenetree.features.statistics import (
    FILTER_SCALES,
    FILTER_SHAPE,
    MAX_BANDS,
    MIN_FRAMES,
    RANDOM_FILTERS,
    compute_log_covariance,
    compute_percentiles,
    pool_bands,
)

BLOCK_FRAMES = 16  # windows start and end at multiples of this
LAGS = (1, 2, 4, 8, 16)
FILTER_COUNT = 32
MAGNITUDE_FLOOR = 0.01


@dataclass(frozen=True)
class BlockMoments:
    """One clip's means over consecutive blocks of BLOCK_FRAMES frames.

    Attributes:
        frames: The levels in at most 32 bands, for the descriptors that are not means; shape (frames, bands).
        weights: The amplitude of each block, which emphasizes short events in silence.
        clip_levels: The clip's mean level in each band, shape (bands,).
        levels: The first and second moments of the levels about `clip_levels`, shape (blocks, 2 * bands).
        amplitudes: The first and second moments of each band's amplitude.
        magnitudes: Of level differences, Haar details and filter responses.
    """

    frames: np.ndarray
    weights: np.ndarray
    clip_levels: np.ndarray
    levels: np.ndarray
    amplitudes: np.ndarray
    magnitudes: np.ndarray

    @classmethod
    def measure(cls, log_mel: np.ndarray) -> Self:
        """Measure `log_mel`, shape (frames, bands), in dB. A short clip is padded circularly."""
        log_mel = pad_circular(log_mel.astype(np.float32), MIN_FRAMES)
        block_count = len(log_mel) // BLOCK_FRAMES
        log_mel = log_mel[: block_count * BLOCK_FRAMES]

        def average_blocks(*arrays: np.ndarray) -> np.ndarray:
            return np.hstack([_average_runs(rows, len(rows) // block_count) for rows in arrays])

        levels = pool_bands(log_mel, MAX_BANDS)
        centered = levels - (clip_levels := levels.mean(axis=0))
        amplitudes = np.exp((frames := pool_bands(log_mel, 32)) * np.float32(np.log(10) / 20))
        powers = np.exp((log_mel - log_mel.max()) * np.float32(np.log(10) / 10))
        return cls(
            frames,
            average_blocks(np.sqrt(powers.sum(axis=1, keepdims=True)))[:, 0],
            clip_levels,
            average_blocks(centered, centered * centered),
            average_blocks(amplitudes, amplitudes * amplitudes),
            average_blocks(
                *_list_level_changes(pool_bands(log_mel, 16)),
                *_list_haar_details(log_mel),
                *(_compute_filter_magnitudes(levels, *scale) for scale in FILTER_SCALES),
            ),
        )

    def describe_windows(self, window_frames: int, count: int) -> np.ndarray:
        """Return float32 descriptors of `count` windows with evenly spaced centers, shape (count, features).

        A window is rounded up to whole blocks, and is moved or shortened to lie within the clip.
        """
        block_count = len(self.weights)
        length = min(math.ceil(window_frames / BLOCK_FRAMES), block_count)
        centers = (2 * np.arange(count) + 1) * block_count // (2 * count)
        starts = np.clip(centers - length // 2, 0, block_count - length)
        weights = sliding_window_view(self.weights + 1e-20, length)[starts]
        weights = weights / weights.sum(axis=1, keepdims=True)

        def average_windows(rows: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(rows, length, axis=0)
            return np.array([windows[start] @ row for start, row in zip(starts, weights, strict=True)])

        mean, square = np.split(average_windows(self.levels), 2, axis=1)
        amplitude, power = np.split(np.log(average_windows(self.amplitudes)), 2, axis=1)
        magnitudes = np.hstack([np.maximum(square - mean * mean, 0), average_windows(self.magnitudes)])
        windows = [self.frames[start * BLOCK_FRAMES : (start + length) * BLOCK_FRAMES] for start in starts]
        parts = [
            mean + self.clip_levels,
            amplitude,
            power - 2 * amplitude,
            np.log(magnitudes + MAGNITUDE_FLOOR),
            np.array([compute_percentiles(window).ravel() for window in windows]),
            np.array([compute_log_covariance(window) for window in windows]),
        ]
        return np.hstack(parts, dtype=np.float32)


def _average_runs(rows: np.ndarray, run_length: int) -> np.ndarray:
    return np.full(run_length, 1 / run_length, rows.dtype) @ rows.reshape(-1, run_length, rows.shape[1])


def _list_level_changes(levels: np.ndarray) -> list[np.ndarray]:
    """Return the magnitudes, squared rises and squared falls of `levels` over each of LAGS, circularly."""
    changes = np.hstack([np.roll(levels, -lag, axis=0) - levels for lag in LAGS])
    return [np.abs(changes), np.square(np.maximum(changes, 0)), np.square(np.minimum(changes, 0))]


def _list_haar_details(levels: np.ndarray) -> list[np.ndarray]:
    """Return the magnitudes of the temporal Haar transform of spectral peaks, at up to four resolutions."""
    magnitudes = []
    for _ in range(4):
        peaks = levels[:, 1:-1] - (levels[:, 2:] + levels[:, :-2]) / 2
        for _ in range(BLOCK_FRAMES.bit_length() - 1):
            magnitudes.append(pool_bands(np.abs(peaks[::2] - peaks[1::2]), 8))
            peaks = (peaks[::2] + peaks[1::2]) / 2
        magnitudes.append(pool_bands(np.abs(peaks), 8))
        if levels.shape[1] < 16:
            break
        levels = pool_bands(levels, levels.shape[1] // 2)
    return magnitudes


def _compute_filter_magnitudes(levels: np.ndarray, frames: int, hop: int) -> np.ndarray:
    """Return each block's rectified responses to RANDOM_FILTERS in 8 regions, shape (blocks, features)."""
    padded = np.pad(_average_runs(levels, frames), ((FILTER_SHAPE[0] // 2,) * 2, (0, 0)), "wrap")
    padded = np.pad(padded, ((0, 0), (0, max(FILTER_SHAPE[1] - padded.shape[1], 0))), "edge")
    patches = sliding_window_view(padded, FILTER_SHAPE)[::hop, ::2]
    responses = patches.reshape(-1, len(RANDOM_FILTERS)) @ RANDOM_FILTERS[:, :FILTER_COUNT]
    rectified = np.sqrt(np.maximum(responses, 0)).reshape(len(patches), -1)
    blocks = _average_runs(rectified, BLOCK_FRAMES // (frames * hop)).reshape(
        -1, patches.shape[1], FILTER_COUNT
    )
    return pool_bands(blocks.swapaxes(1, 2).reshape(-1, patches.shape[1]), 8).reshape(len(blocks), -1)
