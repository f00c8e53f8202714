"""The fixed layers of `compact`, which pool a log-mel spectrogram of any length into one embedding.

Levels have the shape (batch, frames, bands), in dB. Each root and logarithm has an offset that bounds its
slope, so that runtimes that round differently agree. The layers resemble parts of `features.statistics`.
"""

import math
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, ops

from scenetree.features.statistics import FILTER_SCALES, FILTER_SHAPE, LAGS, MIN_FRAMES, RANDOM_FILTERS

FILTER_COUNT = 12
HAAR_RESOLUTIONS, HAAR_LEVELS = 4, 5


class CircularPadding(keras.layers.Layer):
    """Repeats the frames of a clip until there are MIN_FRAMES."""

    def call(self, levels: Any) -> Any:
        """Pad `levels`."""
        frame_count = ops.shape(levels)[1]
        return ops.take(levels, ops.arange(ops.maximum(frame_count, MIN_FRAMES)) % frame_count, axis=1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        """Return `input_shape`, whose frame count is unknown."""
        return input_shape


class FrameCount(keras.layers.Layer):
    """Maps levels, shape (batch, frames, bands), to the number of frames, shape (batch, 1)."""

    def call(self, levels: Any) -> Any:
        """Count the frames of `levels`."""
        return ops.sum(ops.ones_like(levels[:, :, 0]), axis=1, keepdims=True)


def build_backbone(band_count: int) -> keras.Model:
    """Build the network from levels with `band_count` bands to each clip's embedding and frame count."""
    log_mel = keras.Input((None, band_count))
    levels = CircularPadding()(log_mel)
    levels_64, levels_32, levels_16 = (_pool_bands(levels, max_bands) for max_bands in (64, 32, 16))
    parts = [
        *_pool_filter_responses(levels_64),
        *_pool_delta_moments(levels_16),
        *_pool_haar_details(levels),
        *_pool_weighted_moments(levels, levels_64),
        *_pool_band_ranges(levels_32),
        _pool_spectral_peaks(levels),
        FrameCount()(log_mel),
    ]
    return keras.Model(log_mel, ops.concatenate(parts, axis=1))


def _pool_filter_responses(levels: KerasTensor) -> list[KerasTensor]:
    """Return the log mean rectified response of fixed random filters, by time scale and frequency region."""
    if (band_count := levels.shape[2]) < FILTER_SHAPE[1]:
        levels = ops.take(levels, np.minimum(np.arange(FILTER_SHAPE[1]), band_count - 1), axis=2)
    image = ops.expand_dims(levels - ops.mean(levels, axis=(1, 2), keepdims=True), 3)
    kernel, parts = RANDOM_FILTERS[:, :FILTER_COUNT].reshape(*FILTER_SHAPE, 1, FILTER_COUNT), []
    for frames, hop in FILTER_SCALES:
        convolution = keras.layers.Conv2D(FILTER_COUNT, FILTER_SHAPE, (hop, 2), use_bias=False)
        responses = convolution(ops.average_pool(image, (frames, 1)) if frames > 1 else image)
        convolution.set_weights([kernel])
        magnitudes = ops.transpose(ops.mean(ops.sqrt(ops.relu(responses) + 0.01), axis=1), (0, 2, 1))
        parts.append(ops.log(keras.layers.Flatten()(_pool_bands(magnitudes, 8))))
    return parts


def _pool_delta_moments(levels: KerasTensor) -> list[KerasTensor]:
    """Return the compressed deviation, skewness and kurtosis of each band's differences at LAGS."""
    parts = []
    for lag in LAGS:
        deltas = levels[:, lag:] - levels[:, :-lag]
        squares = deltas * deltas
        variance = ops.mean(squares, axis=1) + 0.01
        skewness = ops.mean(squares * deltas, axis=1) / (variance * ops.sqrt(variance))
        kurtosis = ops.mean(squares * squares, axis=1) / (variance * variance)
        parts += [ops.log(variance), ops.arcsinh(4 * skewness), ops.log(kurtosis + 1)]
    return parts


def _pool_haar_details(levels: KerasTensor) -> list[KerasTensor]:
    """Return the log mean and deviation of the temporal Haar details of the spectral peaks."""
    parts = []
    for _ in range(HAAR_RESOLUTIONS):
        peaks = _compute_peaks(levels)
        for _ in range(HAAR_LEVELS):
            even, odd = peaks[:, :-1:2], peaks[:, 1::2]
            magnitudes, peaks = _pool_bands(ops.abs(even - odd), 8), (even + odd) / 2
            mean = ops.mean(magnitudes, axis=1, keepdims=True)
            parts += [ops.log(ops.squeeze(mean, 1) + 0.01), _compute_log_deviation(magnitudes - mean, 0.01)]
        if levels.shape[2] < 8:
            break
        levels = _pool_bands(levels, math.ceil(levels.shape[2] / 2))
    return parts


def _pool_weighted_moments(levels: KerasTensor, pooled: KerasTensor) -> list[KerasTensor]:
    """Return moments in which each frame is weighted by its amplitude, which emphasizes short events."""
    relative_power = ops.exp((levels - ops.max(levels, axis=(1, 2), keepdims=True)) * (math.log(10) / 10))
    amplitudes = ops.sqrt(ops.sum(relative_power, axis=2, keepdims=True))
    weights = amplitudes / ops.sum(amplitudes, axis=1, keepdims=True)
    mean = ops.sum(weights * pooled, axis=1, keepdims=True)
    level = ops.mean(mean, axis=2, keepdims=True)
    variance = ops.sum(weights * ops.square(pooled - mean), axis=1)
    frame_deltas = ops.sum(weights[:, 1:] * ops.abs(pooled[:, 1:] - pooled[:, :-1]), axis=1)
    band_deltas = ops.sum(weights * ops.abs(levels[:, :, 1:] - levels[:, :, :-1]), axis=1, keepdims=True)
    return [
        ops.squeeze(
            ops.concatenate([mean - level, level, ops.log(_pool_bands(band_deltas, 32) + 0.01)], 2), 1
        ),
        ops.log(variance + 0.01),
        ops.log(frame_deltas + 0.1),
    ]


def _pool_band_ranges(levels: KerasTensor) -> list[KerasTensor]:
    """Return each band's mean, and the logs of its deviation and of its extremes about that mean."""
    mean = ops.mean(levels, axis=1, keepdims=True)
    residuals = levels - mean
    extremes = (ops.max(residuals, axis=1), -ops.min(residuals, axis=1))
    return [
        ops.squeeze(mean, 1),
        _compute_log_deviation(residuals, 0.1),
        *(ops.log(x + 0.1) for x in extremes),
    ]


def _pool_spectral_peaks(levels: KerasTensor) -> KerasTensor:
    """Return the log magnitude of the peaks of the mean spectrum, which indicates steady tones."""
    peaks = _compute_peaks(ops.mean(levels, axis=1, keepdims=True))
    return ops.squeeze(ops.log(_pool_bands(ops.abs(peaks), 16) + 0.025), 1)


def _compute_peaks(levels: KerasTensor) -> KerasTensor:
    return levels[:, :, 1:-1] - (levels[:, :, 2:] + levels[:, :, :-2]) / 2


def _compute_log_deviation(residuals: KerasTensor, floor: float) -> KerasTensor:
    return ops.log(ops.mean(residuals * residuals, axis=1) + floor**2) / 2


def _pool_bands(levels: KerasTensor, max_bands: int) -> KerasTensor:
    """Average runs of adjacent bands, so that at most `max_bands` remain."""
    if (size := math.ceil(levels.shape[2] / max_bands)) == 1:
        return levels
    return ops.squeeze(ops.average_pool(ops.expand_dims(levels, 3), (1, size), padding="same"), 3)
