"""The mix of a recording's channels to mono."""

import numpy as np

from scenetree.audio.pcm import compute_mono_moments, compute_stereo_moments
from scenetree.audio.report import BLOCK_FRAMES

DEAD_CHANNEL_POWER = 1e-3  # relative to the loudest channel
INVERTED_CORRELATION = -0.8

type ChannelWeights = tuple[float, ...]  # empty for the unweighted mean


def mix_channels(samples: np.ndarray, channel_weights: ChannelWeights | None) -> np.ndarray:
    """Return the weighted sum of `samples`, shape (samples, channels).

    If `channel_weights` is None, they are computed from `samples`.
    """
    channels = samples.shape[1]
    if channel_weights is None and channels > 1:
        channel_weights = compute_channel_weights(compute_covariance(compute_moments(samples), len(samples)))
    return samples @ np.array(channel_weights or [1 / channels] * channels, np.float32)


def compute_moments(samples: np.ndarray) -> np.ndarray:
    """Return the channels' sums (first row) and sums of products, shape (channels + 1, channels)."""
    channels = samples.shape[1]
    if channels <= 2:
        compute = compute_mono_moments if channels == 1 else compute_stereo_moments
        return compute(np.ascontiguousarray(samples).ravel())
    moments = np.zeros((channels + 1, channels))
    for start in range(0, len(samples), BLOCK_FRAMES):
        rows = np.ascontiguousarray(samples[start : start + BLOCK_FRAMES].T, float)
        moments += np.vstack([rows.sum(axis=1), rows @ rows.T])
    return moments


def compute_covariance(moments: np.ndarray, length: int) -> np.ndarray:
    """Return the channels' covariance, given the result of `compute_moments` for `length` samples."""
    return (moments[1:] - np.outer(moments[0], moments[0]) / length) / length


def compute_channel_weights(covariance: np.ndarray) -> ChannelWeights:
    """Return weights that omit dead channels and negate inverted ones, or () if there are none.

    In the unweighted mean, a dead channel would lower the level, and an inverted one cancel the signal.

    Args:
        covariance: The covariance of the channels, shape (channels, channels).
    """
    powers = np.maximum(covariance.diagonal(), 0)
    is_live = powers >= DEAD_CHANNEL_POWER * powers.max()
    reference = is_live.argmax()
    is_inverted = covariance[reference] < INVERTED_CORRELATION * np.sqrt(powers[reference] * powers) - 1e-30
    if is_live.all() and not is_inverted.any():
        return ()
    return tuple((np.where(is_inverted, -1, 1) * is_live / is_live.sum()).tolist())
