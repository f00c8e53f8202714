"""Single-precision real FFTs of whole clips, by the four-step algorithm (Bailey 1990).

SciPy vectorizes across the transforms of a batch, and not within one. Two batches of short transforms are
therefore faster than one long transform.
"""

import math
from functools import lru_cache

import numpy as np
import scipy


def compute_rfft(samples: np.ndarray, fft_size: int) -> np.ndarray:
    """Return `scipy.fft.rfft(samples, fft_size)` as complex64. `fft_size` must be at least `len(samples)`."""
    twiddles = _get_twiddles(fft_size)
    half_count, column_count = twiddles.shape
    padded = np.zeros((row_count := fft_size // column_count, column_count), np.float32)
    padded.ravel()[: len(samples)] = samples
    bins = scipy.fft.rfft(padded, axis=0)
    bins *= twiddles
    bins = scipy.fft.fft(bins, overwrite_x=True)  # bins[i, j] is bin i + j * row_count
    spectrum = np.empty((column_count // 2 + 1, row_count), np.complex64)
    spectrum[:, :half_count] = bins.T[: len(spectrum)]
    np.conjugate(bins.T[::-1, row_count - half_count : 0 : -1][: len(spectrum)], out=spectrum[:, half_count:])
    return spectrum.ravel()[: fft_size // 2 + 1]


def compute_irfft(spectrum: np.ndarray, fft_size: int) -> np.ndarray:
    """Return `scipy.fft.irfft(spectrum, fft_size)` of a complex64 `spectrum`, shape (fft_size // 2 + 1,)."""
    twiddles = _get_twiddles(fft_size)
    half_count, column_count = twiddles.shape
    # The conjugate spectrum lets the forward transform and its twiddles serve here too.
    all_bins = np.concatenate([spectrum.conj(), spectrum[(fft_size - 1) // 2 : 0 : -1]])
    bins = scipy.fft.fft(all_bins.reshape(column_count, -1).T[:half_count], norm="forward")
    bins *= twiddles
    return scipy.fft.irfft(np.conjugate(bins, out=bins), fft_size // column_count, axis=0).ravel()


@lru_cache(maxsize=4)  # each entry is as large as a clip
def _get_twiddles(fft_size: int) -> np.ndarray:
    """Return shape (row_count // 2 + 1, column_count), for the most nearly square factorization."""
    row_count = max(count for count in range(1, math.isqrt(fft_size) + 1) if fft_size % count == 0)
    roots = np.exp(np.arange(fft_size // row_count) * (-2j * np.pi / fft_size))
    return np.vander(roots, row_count // 2 + 1, increasing=True).T.astype(np.complex64, order="C")
