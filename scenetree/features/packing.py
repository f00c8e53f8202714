"""The storage format of the noise floor: quantized to a float's high bits, and stored only where it changes.

A clip is one uint16 array: a bit mask over frames and bins that marks the changes, then the new values.
"""

import math

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from scenetree.config.jit import compile_kernel

DROPPED_BITS = 20  # of a float32's 23: the remaining three give steps of 0.3 to 0.5 dB
WORD_BITS = 64


def pack_floor(floor: np.ndarray) -> np.ndarray:
    """Encode a float32 `floor`, shape (frames, bins), as a one-dimensional uint16 array."""
    codes, changed = _quantize_floor(floor.view(np.uint32))
    change_mask = np.packbits(changed, bitorder="little")
    return np.concatenate(
        [
            change_mask.view(np.uint16),
            _gather_changes(codes, change_mask.view(np.uint64), np.count_nonzero(changed)),
        ]
    )


def unpack_floor(packed: np.ndarray, frame_count: int, bin_count: int) -> np.ndarray:
    """Decode the result of `pack_floor` to float32, shape (frame_count, bin_count)."""
    word_count = math.ceil(bin_count / WORD_BITS)
    change_mask, values = np.split(packed, [frame_count * word_count * WORD_BITS // 16])
    return _apply_changes(
        change_mask.view(np.uint64).reshape(frame_count, word_count), values, bin_count
    ).view(np.float32)


@compile_kernel()
def _quantize_floor(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened codes and change flags, with rows padded to a multiple of WORD_BITS."""
    frame_count, bin_count = bits.shape
    codes = np.empty((frame_count, math.ceil(bin_count / WORD_BITS) * WORD_BITS), np.uint16)
    changed, previous = np.zeros(codes.shape, np.bool_), np.zeros(bin_count, np.uint16)
    for t in range(frame_count):
        for k in range(bin_count):
            code = np.uint16((bits[t, k] + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS)
            codes[t, k], changed[t, k], previous[k] = code, code != previous[k], code
    return codes.ravel(), changed.ravel()


@compile_kernel()
def _gather_changes(codes: np.ndarray, change_mask: np.ndarray, count: int) -> np.ndarray:
    values, value_index = np.empty(count, np.uint16), uint64(0)
    for word, remaining_bits in enumerate(change_mask):
        while remaining_bits:
            values[value_index] = codes[uint64(word * WORD_BITS) + trailing_zeros(remaining_bits)]
            value_index, remaining_bits = (
                value_index + uint64(1),
                remaining_bits & (remaining_bits - uint64(1)),
            )
    return values


@compile_kernel()
def _apply_changes(change_mask: np.ndarray, values: np.ndarray, bin_count: int) -> np.ndarray:
    bits, current_bits, value_index = (
        np.empty((len(change_mask), bin_count), np.uint32),
        np.zeros(bin_count, np.uint32),
        uint64(0),
    )
    for t in range(len(change_mask)):
        for word in range(change_mask.shape[1]):
            remaining_bits = change_mask[t, word]
            while remaining_bits:
                current_bits[uint64(word * WORD_BITS) + trailing_zeros(remaining_bits)] = (
                    values[value_index] << DROPPED_BITS
                )
                value_index, remaining_bits = (
                    value_index + uint64(1),
                    remaining_bits & (remaining_bits - uint64(1)),
                )
        for k in range(bin_count):
            bits[t, k] = current_bits[k]
    return bits
