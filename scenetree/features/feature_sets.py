"""CNN-LTE's six segment feature sets, the log-mel spectrogram and the frame MFCCs."""

from dataclasses import dataclass

import numpy as np
import scipy
from numba import float32, njit

from scenetree.config.jit import compile_kernel
from scenetree.features.filter_banks import FilterBank, FilterBanks
from scenetree.features.graph import FeatureExtractor
from scenetree.features.noise import subtract_noise
from scenetree.features.packing import unpack_floor
from scenetree.features.padding import pad_circular
from scenetree.features.stft import Analysis

CEPSTRAL_COEFFICIENTS = 20
DELTA_FRAMES = 9
MANTISSA_BITS, EXPONENT_BIAS = 23, 127  # of a float32
MAX_MANTISSA_FACTORS = 64  # each is below 2, so their product cannot overflow


@dataclass(frozen=True)
class FeatureSets:
    """Computes the feature sets from the graph's `power` and `noise_floor`.

    A segment's features are means over its frames. Linear steps follow that mean, where there are fewer rows.
    """

    analysis: Analysis
    banks: FilterBanks
    segment_seconds: float
    segment_hop_seconds: float

    def create_extractors(self) -> list[FeatureExtractor]:
        """Return the extractors of LTE_FEATURE_SETS, `log_mel`, `frame_mfcc` and their intermediates."""
        extractors = [
            FeatureExtractor("log_mel", ("power",), self._compute_log_mel),
            FeatureExtractor("frame_mfcc", ("cepstra0", "power"), _trim_cepstra),
            FeatureExtractor("spectrum0", ("power",), self._pad_frames),
            FeatureExtractor("spectrum1", ("power", "noise_floor"), self._denoise_frames),
        ]
        for suffix in "01":
            spectrum, cepstra, measures = f"spectrum{suffix}", f"cepstra{suffix}", f"measures{suffix}"
            extractors += [
                FeatureExtractor(cepstra, (spectrum,), lambda power: compute_mfcc(power, self.banks.mfcc)),
                FeatureExtractor(measures, (spectrum,), self._measure_frames),
                FeatureExtractor(f"gam{suffix}", (measures,), self._compute_gammatone_set),
                FeatureExtractor(f"mfcc{suffix}", (cepstra,), self._average_segments),
                FeatureExtractor(f"log{suffix}", (spectrum, measures), self._compute_log_set),
            ]
        return extractors

    @property
    def _segment_frames(self) -> int:
        return max(round(self.segment_seconds / self.analysis.hop_seconds), 1)

    def _pad_frames(self, frames: np.ndarray) -> np.ndarray:
        return pad_circular(frames, max(self._segment_frames, DELTA_FRAMES))

    def _denoise_frames(self, power: np.ndarray, packed_floor: np.ndarray) -> np.ndarray:
        floor = unpack_floor(packed_floor, *power.shape)
        return subtract_noise(self._pad_frames(power), self._pad_frames(floor))

    def _list_segment_starts(self, frame_count: int) -> np.ndarray:
        hop = max(self.segment_hop_seconds / self.analysis.hop_seconds, 1)
        return np.round(np.arange((frame_count - self._segment_frames) // hop + 1) * hop).astype(int)

    def _average_segments(self, frames: np.ndarray) -> np.ndarray:
        return _compute_segment_means(frames, self._list_segment_starts(len(frames)), self._segment_frames)

    def _average_log_segments(self, spectrum: np.ndarray) -> np.ndarray:
        """Return `_average_segments(np.log(spectrum))`, with one logarithm for each segment and bin."""
        starts, length = self._list_segment_starts(len(spectrum)), self._segment_frames
        mantissas, exponents = _multiply_segments(spectrum, starts, length)
        return (np.log(mantissas) + exponents * np.float32(np.log(2))) / length

    def _measure_frames(self, spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gammatone bands and the spectral descriptors, which both need the magnitudes."""
        khz = (self.analysis.frequencies / 1000).astype(np.float32)
        magnitudes, descriptors = _compute_descriptors(spectrum, khz, self.banks.sub_bands)
        return self.banks.gammatone.apply(magnitudes), descriptors

    def _compute_log_mel(self, power: np.ndarray) -> np.ndarray:
        return power_to_db(self.banks.log_mel.apply(power)).astype(np.float16)

    def _compute_gammatone_set(self, measures: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return scipy.fft.dct(2 * self._average_segments(power_to_db(measures[0])), norm="ortho")

    def _compute_log_set(self, spectrum: np.ndarray, measures: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        levels = self.banks.log_set.apply(self._average_log_segments(spectrum))
        return np.hstack([compute_band_deltas(levels), self._average_segments(measures[1])])


def compute_mfcc(power: np.ndarray, bank: FilterBank) -> np.ndarray:
    """Return cepstral coefficients, deltas and accelerations of `power`, shape (frames, 60)."""
    cepstrum = scipy.fft.dct(power_to_db(bank.apply(power)), norm="ortho")[:, :CEPSTRAL_COEFFICIENTS]
    # The slope and curvature of a least-squares parabola through each window of DELTA_FRAMES frames.
    offsets = np.arange(DELTA_FRAMES) - DELTA_FRAMES // 2
    quadratic = offsets**2 - np.mean(offsets**2)
    weights = np.array([offsets / (offsets @ offsets), 2 * quadratic / (quadratic @ quadratic)], np.float32)
    windows = np.stack([cepstrum[i : len(cepstrum) - DELTA_FRAMES + 1 + i] for i in range(DELTA_FRAMES)])
    derivatives = np.tensordot(weights, windows, 1)
    centered = derivatives.take(np.arange(len(cepstrum)) - DELTA_FRAMES // 2, axis=1, mode="clip")
    return np.hstack([cepstrum, *centered])


def compute_band_deltas(levels: np.ndarray) -> np.ndarray:
    """Return frequency-filtered `levels` and their first two differences, shape (rows, 3 * bands - 3)."""
    padded = np.pad(levels, ((0, 0), (1, 1)))
    slopes = padded[:, 2:] - padded[:, :-2]
    return np.hstack([slopes, np.diff(slopes), np.diff(slopes, 2)])


def power_to_db(power: np.ndarray) -> np.ndarray:
    """Convert strictly positive `power` to decibels, with a reference of 1."""
    return np.log(power) * np.float32(10 / np.log(10))


def _trim_cepstra(cepstra: np.ndarray, power: np.ndarray) -> np.ndarray:
    return cepstra[: len(power)].astype(np.float16)


@compile_kernel(error_model="numpy", fastmath=True)
def _compute_descriptors(
    power: np.ndarray, khz: np.ndarray, sub_bands: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return magnitudes, and per frame: zero-crossing rate, energy, 4 sub-bands, centroid, bandwidth."""
    magnitudes, descriptors = np.empty_like(power), np.empty((len(power), 8), np.float32)
    for t in range(len(power)):
        energy = first_moment = second_moment = magnitude_sum = magnitude_moment = float32(0)
        band0 = band1 = band2 = band3 = float32(0)
        for k in range(len(khz)):
            value = power[t, k]
            magnitude = magnitudes[t, k] = np.sqrt(value)
            energy += value
            first_moment += value * khz[k]
            second_moment += value * khz[k] * khz[k]
            magnitude_sum += magnitude
            magnitude_moment += magnitude * khz[k]
            band0 += value * sub_bands[0, k]
            band1 += value * sub_bands[1, k]
            band2 += value * sub_bands[2, k]
            band3 += value * sub_bands[3, k]
        centroid = magnitude_moment / magnitude_sum
        descriptors[t, 0] = 2 * np.sqrt(second_moment / energy)  # Rice's formula, per millisecond
        descriptors[t, 1] = energy / len(khz)
        descriptors[t, 2], descriptors[t, 3] = band0, band1
        descriptors[t, 4], descriptors[t, 5] = band2, band3
        descriptors[t, 6] = centroid
        variance = (second_moment - 2 * centroid * first_moment) / energy + centroid**2
        descriptors[t, 7] = np.sqrt(max(variance, 0))
    return magnitudes, descriptors


@compile_kernel()
def _compute_segment_means(frames: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    means = np.zeros((len(starts), frames.shape[1]), np.float32)
    for segment, start in enumerate(starts):
        for t in range(start, start + length):
            for k in range(frames.shape[1]):
                means[segment, k] += frames[t, k] * float32(1 / length)
    return means


@compile_kernel()
def _multiply_segments(frames: np.ndarray, starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the product of each segment's positive float32 `frames`, as `mantissas * 2**exponents`."""
    mantissas = np.ones((len(starts), frames.shape[1]), np.float32)
    exponents = np.zeros(mantissas.shape, np.int32)
    for segment, start in enumerate(starts):
        for offset in range(length):
            for k in range(frames.shape[1]):
                mantissa, exponent = _split_float(frames[start + offset, k])
                mantissas[segment, k] *= mantissa
                exponents[segment, k] += exponent
            if (offset + 1) % MAX_MANTISSA_FACTORS == 0:
                for k in range(frames.shape[1]):
                    mantissas[segment, k], exponent = _split_float(mantissas[segment, k])
                    exponents[segment, k] += exponent
    return mantissas, exponents.astype(np.float32)


@njit(inline="always")
def _split_float(value: float) -> tuple[np.float32, np.int32]:
    """Return the mantissa, in [1, 2), and the exponent of a positive float32. frexp does not vectorize."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32((bits >> MANTISSA_BITS) - EXPONENT_BIAS)
    return np.int32(bits - (exponent << MANTISSA_BITS)).view(np.float32), exponent
