"""Conversion of other libraries' sample arrays to the layout of a decoded file."""

from collections.abc import Iterable, Iterator

import numpy as np

from scenetree.audio.inspection import AudioInfo, SampleStatistics, measure_peak
from scenetree.audio.report import BLOCK_FRAMES
from scenetree.config.limits import MAX_CHANNELS, SAMPLE_RATE_RANGE
from scenetree.errors import DataError, ParameterError


def validate_sample_rate(rate: float | None) -> float:
    """Return `rate`; raise ParameterError if it is missing or out of range."""
    min_rate, max_rate = SAMPLE_RATE_RANGE
    if rate is None or not min_rate <= rate <= max_rate:
        raise ParameterError(f"an array needs its sample_rate, from {min_rate} to {max_rate}; got {rate}")
    return float(rate)


def inspect_array(samples: np.ndarray, rate: float | None) -> tuple[np.ndarray, AudioInfo]:
    """Return `samples` as float32 of shape (samples, channels), and their properties.

    Args:
        samples: Floats, int16 or int32 of shape (samples,), (samples, channels) or (channels, samples).
        rate: The sample rate in Hz.

    Raises:
        ParameterError: If `rate` is missing or out of range.
        DataError: If the shape or type is unsupported, or a sample is not finite.
    """
    rate, samples = validate_sample_rate(rate), _convert_samples(samples)
    # The longer axis is time, which accepts both soundfile's and librosa's axis order.
    samples = samples if len(samples) >= samples.shape[1] else samples.T
    statistics = SampleStatistics(rate, samples.shape[1])
    for start in range(0, len(samples), BLOCK_FRAMES):
        statistics.add_block(samples[start : start + BLOCK_FRAMES])
    return samples, statistics.summarize("array")


def convert_blocks(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield a float32 copy of each nonempty block, shape (samples, channels).

    Blocks are as in `inspect_array`. They have the shape (channels, samples) only if the first one has more
    than MAX_CHANNELS columns, because a block can hold fewer samples than channels.

    Raises:
        DataError: If a block is invalid, or the channel count changes.
    """
    channels, is_transposed = 0, False
    for block in blocks:
        if not isinstance(block, np.ndarray):
            raise DataError(f"blocks must be NumPy arrays; got {type(block).__name__}")
        if not block.size:
            continue
        samples = _convert_samples(block)
        if not channels:
            is_transposed = samples.shape[1] > MAX_CHANNELS
        samples = samples.T if is_transposed else samples
        channels = channels or samples.shape[1]
        if samples.shape[1] != channels:
            raise DataError(
                f"all blocks must have {channels} channels, as the first; got shape {block.shape}"
            )
        measure_peak(samples)
        yield samples.copy()  # audio drivers reuse their buffers


def _convert_samples(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as a float32 matrix, with the axes in their given order."""
    if (
        samples.ndim not in (1, 2)
        or not samples.size
        or (samples.ndim == 2 and min(samples.shape) > MAX_CHANNELS)
    ):
        raise DataError(
            f"array must hold samples in up to {MAX_CHANNELS} channels; got shape {samples.shape}"
        )
    if samples.dtype in (np.int16, np.int32):
        samples = samples / np.float32(-np.iinfo(samples.dtype).min)
    elif samples.dtype.kind != "f":
        raise DataError(f"array must hold floats, int16 or int32; got {samples.dtype}")
    return samples.reshape(len(samples), -1).astype(np.float32, copy=False)
