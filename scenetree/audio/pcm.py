"""Kernels for channel mixing and DC offset removal."""

import math

import numpy as np
from numba import float32, float64, int32, njit, uint64

from scenetree.config.jit import compile_kernel

OFFSET_BLOCK = 256


@compile_kernel()
def decode_pcm_bytes(data: np.ndarray, samples: np.ndarray, width: int) -> None:
    """Fill the flat array `samples` from `data`: little-endian integers of `width` bytes, 2 or 3."""
    # With a constant width, the compiler can vectorize the loop.
    if width == 2:
        _decode_samples(data, samples, 2)
    else:
        _decode_samples(data, samples, 3)


@njit(inline="always")
def _decode_samples(data: np.ndarray, samples: np.ndarray, width: int) -> None:
    for index in range(len(samples)):
        samples[index] = _decode_sample(data, index, width)


@njit(inline="always")
def _decode_sample(data: np.ndarray, index: int, width: int) -> float:
    sample = int32(0)
    for byte in range(width):
        sample = int32(sample | data[uint64(index * width + byte)] << 8 * (4 - width + byte))
    return float32(sample) * float32(2.0**-31)


@compile_kernel(fastmath=True)
def mix_stereo_bytes(data: np.ndarray, mono: np.ndarray, width: int) -> np.ndarray:
    """Fill `mono` with the channel mean of `data`, as in `decode_pcm_bytes`; return the channels' moments."""
    return _mix_stereo(data, mono, 2) if width == 2 else _mix_stereo(data, mono, 3)


@njit(inline="always")
def _mix_stereo(data: np.ndarray, mono: np.ndarray, width: int) -> np.ndarray:
    totals = (0.0, 0.0, 0.0, 0.0, 0.0)
    for frame in range(len(mono)):
        left, right = _decode_sample(data, 2 * frame, width), _decode_sample(data, 2 * frame + 1, width)
        mono[frame] = (left + right) * float32(0.5)
        totals = _add_frame(totals, float64(left), float64(right))
    return _arrange_moments(totals)


@compile_kernel(fastmath=True)
def compute_mono_moments(samples: np.ndarray) -> np.ndarray:
    """Return the sum of `samples` and of their squares, shape (2, 1)."""
    total = square_total = 0.0
    for index in range(len(samples)):
        sample = float64(samples[index])
        total, square_total = total + sample, square_total + sample * sample
    return np.array([[total], [square_total]])


@compile_kernel(fastmath=True)
def compute_stereo_moments(interleaved: np.ndarray) -> np.ndarray:
    """Return the two channels' sums (first row) and sums of products, shape (3, 2)."""
    totals = (0.0, 0.0, 0.0, 0.0, 0.0)
    for frame in range(len(interleaved) // 2):
        left, right = interleaved[uint64(2 * frame)], interleaved[uint64(2 * frame + 1)]
        totals = _add_frame(totals, float64(left), float64(right))
    return _arrange_moments(totals)


@njit(inline="always")
def _add_frame(totals: tuple[float, ...], left: float, right: float) -> tuple[float, ...]:
    sums = totals[0] + left, totals[1] + right
    return sums[0], sums[1], totals[2] + left * left, totals[3] + left * right, totals[4] + right * right


@njit(inline="always")
def _arrange_moments(totals: tuple[float, ...]) -> np.ndarray:
    moments = np.empty((3, 2))
    moments[0, 0], moments[0, 1], moments[1, 0], moments[1, 1], moments[2, 1] = totals
    moments[2, 0] = moments[1, 1]
    return moments


@compile_kernel(fastmath=True)
def remove_offset(mono: np.ndarray) -> None:
    """Subtract the DC offset from `mono` in place. Blocks of digital silence have none, and stay zero."""
    is_nonzero = np.zeros(math.ceil(len(mono) / OFFSET_BLOCK), np.bool_)
    total, count = 0.0, 0
    for index in range(len(is_nonzero)):
        block = mono[index * OFFSET_BLOCK : (index + 1) * OFFSET_BLOCK]
        block_sum, magnitude = float32(0), float32(0)
        for n in range(len(block)):
            block_sum += block[n]
            magnitude += abs(block[n])
        is_nonzero[index] = magnitude > 0
        total, count = total + block_sum, count + len(block) * is_nonzero[index]
    offset = float32(total / max(count, 1))
    for index in range(len(is_nonzero)):
        block = mono[index * OFFSET_BLOCK : (index + 1) * OFFSET_BLOCK]
        for n in range(len(block)):
            block[n] -= offset * is_nonzero[index]
