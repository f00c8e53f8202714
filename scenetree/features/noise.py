"""Minimum-statistics noise estimation (Martin 2001) and spectral subtraction."""

import numpy as np
from numba import float32, float64

from scenetree.config.jit import compile_kernel
from scenetree.features.graph import FeatureExtractor
from scenetree.features.packing import pack_floor

# Martin's M(d), the bias of the minimum of d frames, extended to 300 frames.
TABLE_FRAMES = np.array([1, 2, 5, 8, 10, 15, 20, 30, 40, 60, 80, 120, 140, 160, 180, 220, 260, 300])
TABLE_BIAS = np.array(
    [0, 260, 480, 580, 610, 668, 705, 762, 800, 841, 865, 890, 900, 910, 920, 930, 935, 940]
)
SUB_WINDOWS = 8
ONE = np.float32(1)  # a plain 1 would turn float32 arithmetic into float64

# These flags let the loops vectorize. `ninf` is omitted, because the minima start at infinity.
kernel = compile_kernel(error_model="numpy", fastmath={"reassoc", "contract", "nsz", "nnan"})


def create_noise_floor_extractor(hop_seconds: float, window_seconds: float) -> FeatureExtractor:
    """Return the extractor of `noise_floor`. It is always packed, so training and prediction round alike."""

    def compute_packed_floor(power: np.ndarray) -> np.ndarray:
        return pack_floor(estimate_noise_floor(power, hop_seconds=hop_seconds, window_seconds=window_seconds))

    return FeatureExtractor("noise_floor", ("power",), compute_packed_floor)


def estimate_noise_floor(power: np.ndarray, *, hop_seconds: float, window_seconds: float) -> np.ndarray:
    """Return the noise power in each frame and bin.

    Args:
        power: A strictly positive float32 spectrogram, shape (frames, bins).
        hop_seconds: The interval between frames.
        window_seconds: The duration over which minima are tracked.
    """
    window_count, length = SUB_WINDOWS, round(window_seconds / (hop_seconds * SUB_WINDOWS))
    if length < 4:
        window_count, length = max(round(window_seconds / (4 * hop_seconds)), 1), 4
    return _track_minima(
        power,
        hop_seconds,
        window_count,
        length,
        interpolate_minimum_bias(window_count * length),
        interpolate_minimum_bias(length),
    )


def interpolate_minimum_bias(frames: int) -> float:
    """Return Martin's M(d) for d = `frames`, interpolated linearly in 1 / sqrt(d)."""
    return float(np.interp(-(frames**-0.5), -(TABLE_FRAMES**-0.5), TABLE_BIAS / 1000))


@kernel
def _track_minima(
    power: np.ndarray, hop: float, window_count: int, length: int, bias_all: float, bias_sub: float
) -> np.ndarray:
    bins = power.shape[1]
    smoothed, noise, minimum = power[0].copy(), power[0].copy(), power[0].copy()
    # Squared powers underflow in float32 on quiet audio.
    mean, raw_variance = power[0].astype(np.float64), np.zeros(bins)
    window_minimum, sub_window_minimum = np.full(bins, np.inf, np.float32), np.full(bins, np.inf, np.float32)
    stored_minima = np.full((window_count, bins), np.inf, np.float32)
    alpha, variance = np.empty(bins, np.float32), np.empty(bins, np.float32)
    is_new, flagged = np.zeros(bins, np.bool_), np.zeros(bins, np.bool_)
    correction_decay, beta_max = np.exp(-hop / 0.0449), np.exp(-hop / 0.0717)
    alpha_max, alpha_min = np.exp(-hop / 0.392), np.exp(-hop / 0.0133)
    correction, position, oldest_index = 1.0, length, 0
    floor = np.empty_like(power)

    for t in range(len(power)):
        frame = power[t]
        smoothed_sum = _sum_values(smoothed)
        target = max(1 / (1 + (smoothed_sum / _sum_values(frame) - 1) ** 2), correction_decay)
        correction = correction_decay * correction + (1 - correction_decay) * target
        min_alpha = min(alpha_min, (smoothed_sum / _sum_values(noise)) ** (-hop / 0.064))
        _smooth_power(frame, noise, smoothed, alpha, float32(alpha_max * correction), float32(min_alpha))
        _update_relative_variance(
            smoothed, noise, alpha, mean, raw_variance, variance, beta_max, 1 / (14 * (t + 1))
        )
        mean_variance = _sum_values(variance) / bins
        overall_bias = float32(1 + 2.12 * np.sqrt(mean_variance))
        _update_minima(
            smoothed,
            variance,
            window_minimum,
            sub_window_minimum,
            is_new,
            overall_bias,
            window_count * length,
            bias_all,
            length,
            bias_sub,
        )

        if 1 < position < length:
            for k in range(bins):
                flagged[k] |= is_new[k]
            for k in range(bins):
                noise[k] = minimum[k] = min(sub_window_minimum[k], minimum[k])
        elif position >= length:
            max_rise = float32(10 ** (_get_max_rise_db_per_second(mean_variance) * length * hop / 10))
            _close_sub_window(
                stored_minima,
                oldest_index,
                window_minimum,
                sub_window_minimum,
                minimum,
                flagged & ~is_new,
                max_rise,
            )
            flagged[:] = False
            position, oldest_index = 0, (oldest_index + 1) % window_count
        position += 1
        for k in range(bins):
            floor[t, k] = noise[k]
    return floor


@kernel
def _sum_values(values: np.ndarray) -> float:
    total = float32(0)
    for k in range(len(values)):
        total += values[k]
    return float64(total)


@kernel
def _smooth_power(
    frame: np.ndarray,
    noise: np.ndarray,
    smoothed: np.ndarray,
    alpha: np.ndarray,
    max_alpha: float,
    min_alpha: float,
) -> None:
    """Apply optimal smoothing: alpha decreases with a bin's distance from the noise estimate."""
    for k in range(len(frame)):
        excess = min(smoothed[k] / noise[k], float32(1e15)) - ONE
        decay = max(max_alpha / (ONE + excess * excess), min_alpha)
        alpha[k], smoothed[k] = decay, decay * smoothed[k] + (ONE - decay) * frame[k]


@kernel
def _update_relative_variance(
    smoothed: np.ndarray,
    noise: np.ndarray,
    alpha: np.ndarray,
    mean: np.ndarray,
    raw_variance: np.ndarray,
    variance: np.ndarray,
    beta_max: float,
    min_variance: float,
) -> None:
    """Update Martin's 1 / Q_eq from a running variance of the smoothed power."""
    for k in range(len(smoothed)):
        beta, step, inverse = (
            min(float64(alpha[k] * alpha[k]), beta_max),
            smoothed[k] - mean[k],
            float64(ONE / noise[k]),
        )
        new_variance = beta * (raw_variance[k] + (1 - beta) * step * step)
        mean[k], raw_variance[k] = mean[k] + (1 - beta) * step, new_variance
        variance[k] = max(min(new_variance * inverse * inverse * 0.5, 0.5), min_variance)


@kernel
def _update_minima(
    smoothed: np.ndarray,
    variance: np.ndarray,
    window_minimum: np.ndarray,
    sub_window_minimum: np.ndarray,
    is_new: np.ndarray,
    overall_bias: float,
    frames_all: int,
    bias_all: float,
    frames_sub: int,
    bias_sub: float,
) -> None:
    """Update the running minima, bias-corrected for the whole window and for the sub-window."""
    numerator_all, numerator_sub = (
        float32(2 * (frames_all - 1) * (1 - bias_all)),
        float32(2 * (frames_sub - 1) * (1 - bias_sub)),
    )
    denominator_all, denominator_sub = float32(2 * bias_all), float32(2 * bias_sub)
    for k in range(len(smoothed)):
        level, q, old, old_sub = (
            overall_bias * smoothed[k],
            variance[k],
            window_minimum[k],
            sub_window_minimum[k],
        )
        new = level * (ONE + numerator_all * q / (ONE - denominator_all * q))
        new_sub = level * (ONE + numerator_sub * q / (ONE - denominator_sub * q))
        is_new[k], window_minimum[k], sub_window_minimum[k] = (
            new < old,
            min(new, old),
            new_sub if new < old else old_sub,
        )


@kernel
def _get_max_rise_db_per_second(variance: float) -> float:
    return 47.0 if variance < 0.03 else 31.4 if variance < 0.05 else 15.7 if variance < 0.06 else 4.1


@kernel
def _close_sub_window(
    stored_minima: np.ndarray,
    oldest_index: int,
    window_minimum: np.ndarray,
    sub_window_minimum: np.ndarray,
    minimum: np.ndarray,
    local_minimum: np.ndarray,
    max_rise: float,
) -> None:
    bins = len(window_minimum)
    for k in range(bins):
        stored_minima[oldest_index, k] = minimum[k] = window_minimum[k]
        window_minimum[k] = np.inf
    for window in range(len(stored_minima)):
        for k in range(bins):
            minimum[k] = min(minimum[k], stored_minima[window, k])
    # A local minimum within max_rise of the floor indicates that the noise level has increased.
    # The loops load both values and select one, since a conditional store does not vectorize.
    for k in range(bins):
        candidate = sub_window_minimum[k]
        local_minimum[k] &= (minimum[k] < candidate) & (candidate < max_rise * minimum[k])
    for k in range(bins):
        new, old = sub_window_minimum[k], minimum[k]
        minimum[k] = new if local_minimum[k] else old
    for window in range(len(stored_minima)):
        for k in range(bins):
            new, old = sub_window_minimum[k], stored_minima[window, k]
            stored_minima[window, k] = new if local_minimum[k] else old


@kernel
def subtract_noise(power: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return `power` minus `floor`, both (frames, bins), with an oversubtraction factor of 3 at low SNR."""
    denoised = np.empty_like(power)
    for t in range(len(power)):
        snr_db = 10 * np.log10(_sum_values(power[t]) / _sum_values(floor[t]))
        factor = float32(np.sqrt(3 - 2 * min(max((snr_db + 5) / 25, 0), 1)))
        for k in range(power.shape[1]):
            ratio = np.sqrt(floor[t, k] / power[t, k])
            gain = max(ONE - factor * ratio, min(ONE, float32(0.1) * ratio))
            denoised[t, k] = gain * (gain * power[t, k])
    return denoised
