"""The filter banks of the feature sets. Weights have the shape (filters, bins)."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from scenetree.features.mel import LOG_SET_BANDS, MelFilters, build_mel_filters
from scenetree.features.stft import Analysis, Stft

GAMMATONE_BANDS = 64
FILTERS_PER_BLOCK = 8


class FilterBank:
    """Applies `weights` in blocks of adjacent filters, each restricted to the bins that it covers."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights
        self._blocks = []
        block_size = len(weights) if weights.all() else FILTERS_PER_BLOCK
        for start in range(0, len(weights), block_size):
            filters = slice(start, start + block_size)
            covered = np.flatnonzero(weights[filters].any(axis=0))
            bins = slice(covered[0], covered[-1] + 1)
            self._blocks.append((filters, bins, weights[filters, bins].T.astype(np.float32, order="C")))

    def apply(self, spectrum: np.ndarray) -> np.ndarray:
        """Filter `spectrum`, shape (frames, bins), to shape (frames, filters)."""
        bands = np.empty((len(spectrum), len(self.weights)), np.float32)
        for filters, bins, block in self._blocks:
            np.matmul(spectrum[:, bins], block, out=bands[:, filters])
        return bands


@dataclass(frozen=True)
class FilterBanks:
    """The filter bank of each feature set, and of the log-mel spectrogram."""

    gammatone: FilterBank
    mfcc: FilterBank
    log_set: FilterBank
    log_mel: FilterBank

    @cached_property
    def sub_bands(self) -> np.ndarray:
        """The log set's filters, summed over four equal ranges, shape (4, bins)."""
        return np.array([part.sum(axis=0) for part in np.array_split(self.log_set.weights, 4)], np.float32)


def select_mel_filters(analysis: Analysis, mel_bands: int) -> MelFilters | None:
    """Return the mel filters of an STFT, or None for band levels, which are filtered already."""
    return build_mel_filters(analysis, mel_bands) if isinstance(analysis, Stft) else None


@cache
def get_filter_banks(analysis: Analysis, mel_bands: int) -> FilterBanks:
    """Return the banks for `analysis` and `features.mel_bands`, built once in each process."""
    return build_filter_banks(analysis, select_mel_filters(analysis, mel_bands))


def build_filter_banks(analysis: Analysis, mel_filters: MelFilters | None) -> FilterBanks:
    """Build the banks. Without `mel_filters`, the input's bands are kept, and pooled for the log set."""
    if mel_filters:
        gammatone = compute_gammatone_weights(analysis.frequencies, GAMMATONE_BANDS)
        weights = (gammatone, mel_filters.mfcc, mel_filters.log_set, mel_filters.log_mel)
        return FilterBanks(*map(FilterBank, weights))
    indices = np.arange(len(analysis.frequencies))
    edges = np.linspace(-1, len(indices), min(LOG_SET_BANDS, len(indices)) + 2)
    triangles = np.array([np.interp(indices, edges[i : i + 3], [0, 1, 0]) for i in range(len(edges) - 2)])
    identity = FilterBank(np.eye(len(indices)))
    pooling = FilterBank(triangles / triangles.sum(axis=1, keepdims=True))
    return FilterBanks(identity, identity, pooling, identity)


def compute_gammatone_weights(frequencies: np.ndarray, band_count: int, min_hz: float = 20) -> np.ndarray:
    """Return the magnitude responses of fourth-order gammatone filters (Ellis's FFT method).

    The shape is (band_count, frequencies), and each response is 1 at its center frequency.
    """
    ear_q, min_bandwidth, nyquist = 9.26449, 24.7, frequencies[-1]
    shift = ear_q * min_bandwidth
    centers = np.geomspace(min_hz + shift, nyquist + shift, band_count, endpoint=False)[:, None] - shift
    radius = np.exp(-np.pi * 1.019 * (centers / ear_q + min_bandwidth) / nyquist)
    angle = np.pi * centers / nyquist
    pole = radius * np.exp(1j * angle)

    def compute_response(z: np.ndarray) -> np.ndarray:
        magnitude = np.abs((z - pole) * (z - pole.conj())) ** -4
        for slope in (np.sqrt(2) + 1, np.sqrt(2) - 1, 1 - np.sqrt(2), -1 - np.sqrt(2)):
            magnitude *= np.abs(z - radius * (np.cos(angle) + slope * np.sin(angle)))
        return magnitude

    return compute_response(np.exp(1j * np.pi * frequencies / nyquist)) / compute_response(np.exp(1j * angle))
