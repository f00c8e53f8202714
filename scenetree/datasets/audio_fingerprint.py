"""Landmark fingerprints of a waveform, computed while a file is decoded.

A landmark is a prominent peak of the band-passed waveform. Its descriptor holds the phase quadrants of 32
DFT bins in the window after that peak. Phase survives gain changes, resampling and waveform codecs, and is
independent between two recordings, however similar their spectra are. docs/leakage.md has the details.
"""

import hashlib
import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

ANALYSIS_RATE = 4200  # Hz; 44.1 and 48 kHz are small rational multiples of it
SEGMENT_SECONDS = 10  # the unit of buffering and of landmark selection
LANDMARKS_PER_SECOND = 8
MIN_LANDMARKS_PER_SEGMENT = 24
HASH_STEP = 4  # less than the resampling filter's width, so that every input sample affects the hash

RESAMPLING_CUTOFF_HZ, RESAMPLING_HALF_WIDTH_SECONDS, RESAMPLING_KAISER_BETA = 2100, 0.0013, 7.5
PEAK_BAND_HZ, PEAK_FILTER_HALF_WIDTH = (250, 850), 16
MIN_RESAMPLING_OUTPUT_STEP = 8  # samples; it exceeds the filter's half width

PEAK_RADIUS, LEVEL_RADIUS = 8, 48  # in extrema of the band-passed signal
SLOT_LENGTH = 2048  # landmarks are taken from slots of this many samples in turn, to spread them over time
MIN_RELATIVE_PEAK = 1e-4  # of the segment's highest peak; codecs discard weaker content
LEVEL_EXPONENT = 0.75  # a peak's score is its height divided by this power of the local level

WINDOW_DELAY, WINDOW_LENGTH = 8, 256
# In radians per sample: 131 to 1148 Hz.
BIN_FREQUENCIES = 2 * np.pi * np.arange(8, 72, 2, dtype=np.float32) / WINDOW_LENGTH
MIN_MEDIAN_TO_MAX_MAGNITUDE = 0.002  # a window below it holds only a tone and its spectral leakage
MAX_REPETITION_DISTANCE = 16  # bits


class Landmarks(NamedTuple):
    """The landmarks of one file, in time order."""

    times: np.ndarray  # uint32, in samples at ANALYSIS_RATE
    descriptors: np.ndarray  # uint64

    def select_subset(self, indices: np.ndarray | slice) -> Landmarks:
        """Return the landmarks at `indices`, which may be a mask."""
        return Landmarks(self.times[indices], self.descriptors[indices])


class AudioFingerprint(NamedTuple):
    """The identity of a file's decoded audio."""

    sample_hash: int  # 64 bits, equal for files that decode to equal samples; 0 if there is none
    landmarks: Landmarks


NO_LANDMARKS = Landmarks(np.empty(0, np.uint32), np.empty(0, np.uint64))
NO_FINGERPRINT = AudioFingerprint(0, NO_LANDMARKS)


def concatenate_landmarks(parts: list[Landmarks]) -> Landmarks:
    """Join the arrays of `parts`, without changing any time."""
    return Landmarks(*map(np.concatenate, zip(NO_LANDMARKS, *parts, strict=True)))


def split_landmarks(landmarks: Landmarks, counts: np.ndarray) -> list[Landmarks]:
    """Invert `concatenate_landmarks`, given the number of landmarks in each part."""
    return [
        landmarks.select_subset(slice(stop - count, stop))
        for count, stop in zip(counts.tolist(), np.cumsum(counts).tolist(), strict=True)
    ]


class FingerprintBuilder:
    """Fingerprints a stream of blocks in bounded memory. The block sizes do not affect the result."""

    def __init__(self) -> None:
        self._sample_rate = 0
        self._buffer = np.empty(0, np.float32)
        self._buffered_length = 0
        self._segments: list[Landmarks] = []
        self._digest = hashlib.sha256()

    def add_block(self, block: np.ndarray, sample_rate: float) -> None:
        """Append float32 samples of shape (sample_count, channel_count)."""
        if not self._sample_rate:
            self._sample_rate = round(sample_rate)
            self._buffer = np.empty(SEGMENT_SECONDS * self._sample_rate, np.float32)
        channel_count = block.shape[1]
        mono = (
            block @ np.full(channel_count, 1 / channel_count, np.float32)
            if channel_count > 1
            else block[:, 0]
        )
        while len(mono):
            length = min(len(mono), len(self._buffer) - self._buffered_length)
            self._buffer[self._buffered_length :][:length], mono = mono[:length], mono[length:]
            self._buffered_length += length
            if self._buffered_length == len(self._buffer):
                self._flush_segment()

    def build_fingerprint(self) -> AudioFingerprint:
        """Return the fingerprint of all blocks. Call it once, after the last block."""
        if self._buffered_length:
            self._flush_segment()
        if not self._segments:
            return NO_FINGERPRINT
        return AudioFingerprint(
            int.from_bytes(self._digest.digest()[:8]), concatenate_landmarks(self._segments)
        )

    def _flush_segment(self) -> None:
        signal = _design_resampler(self._sample_rate).apply_filter(self._buffer[: self._buffered_length])
        self._digest.update(signal[::HASH_STEP].tobytes())
        times, descriptors = extract_landmarks(signal)
        start = len(self._segments) * SEGMENT_SECONDS * ANALYSIS_RATE
        self._segments.append(Landmarks(times + np.uint32(start), descriptors))
        self._buffered_length = 0


def extract_landmarks(signal: np.ndarray) -> Landmarks:
    """Return the landmarks of one float32 mono segment at ANALYSIS_RATE."""
    band = _design_peak_filter().apply_filter(signal)
    peaks, shifts = _select_peaks(band[: max(len(band) - WINDOW_DELAY - WINDOW_LENGTH, 0)])
    if not len(peaks):
        return NO_LANDMARKS
    windows = _make_frames(signal, WINDOW_LENGTH)[peaks + WINDOW_DELAY] * np.sign(band[peaks])[:, None]
    angles = shifts[:, None] * BIN_FREQUENCIES
    spectra = (windows @ _design_dft()).view(np.complex64) * (np.cos(angles) + 1j * np.sin(angles))
    descriptors = np.packbits(spectra.view(np.float32) > 0, axis=1).view("<u8")[:, 0]

    # Tones, hum and other periodic signals have the same phases in unrelated recordings.
    magnitudes = np.sort(np.abs(spectra), axis=1)
    broadband = magnitudes[:, len(BIN_FREQUENCIES) // 2] > MIN_MEDIAN_TO_MAX_MAGNITUDE * magnitudes[:, -1]
    similar = np.bitwise_count(descriptors[:, None] ^ descriptors) <= MAX_REPETITION_DISTANCE
    keep = broadband & (similar.sum(axis=1) == 1)
    return Landmarks(peaks[keep].astype(np.uint32), descriptors[keep])


def _select_peaks(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted indices of the most prominent extrema of `band`, and their sub-sample shifts."""
    slopes = np.diff(band)
    rising = slopes > 0
    extrema = np.flatnonzero(rising[1:] != rising[:-1])
    if len(extrema) <= 2 * PEAK_RADIUS:
        return np.empty(0, int), np.empty(0)
    # Parabolic interpolation makes heights and phases independent of the sampling grid.
    before, after = slopes[extrema], slopes[1:][extrema]
    shifts = (before + after) / (2 * (before - after))
    heights = np.abs(band[1:][extrema] + shifts * (before + after) / 4)

    padding = np.zeros(PEAK_RADIUS, np.float32)
    frames = _make_frames(np.concatenate([padding, heights, padding]), len(heights))
    margins = heights - np.maximum(frames[:PEAK_RADIUS].max(axis=0), frames[-PEAK_RADIUS:].max(axis=0))
    peaks = np.flatnonzero((margins > 0) & (heights > MIN_RELATIVE_PEAK * heights.max()))
    sums = np.cumsum(heights, dtype=float)
    levels = sums.take(peaks + LEVEL_RADIUS, mode="clip") - sums.take(peaks - LEVEL_RADIUS, mode="clip")
    scores = np.sqrt(heights[peaks] * margins[peaks]) / (levels + heights[peaks]) ** LEVEL_EXPONENT

    slots = extrema[peaks] // SLOT_LENGTH
    order = np.lexsort((-scores, slots))
    ranks_in_slot = np.arange(len(peaks)) - np.searchsorted(slots, slots)
    count = max(MIN_LANDMARKS_PER_SEGMENT, round(LANDMARKS_PER_SECOND * len(band) / ANALYSIS_RATE))
    selected = np.sort(peaks[order[np.lexsort((-scores[order], ranks_in_slot))[:count]]])
    return extrema[selected] + 1, shifts[selected]


class _PolyphaseFilter(NamedTuple):
    """A zero-phase FIR filter as one matrix product, which is faster than the fastest mode of soxr."""

    matrix: np.ndarray  # (padding + step + padding, output samples per step), with padding <= step
    step: int

    def apply_filter(self, signal: np.ndarray) -> np.ndarray:
        """Filter `signal`, without its last incomplete step."""
        rows = signal[: len(signal) // self.step * self.step].reshape(-1, self.step)
        padding = (len(self.matrix) - self.step) // 2
        output = rows @ self.matrix[padding:-padding]
        output[1:] += rows[:-1, -padding:] @ self.matrix[:padding]
        output[:-1] += rows[1:, :padding] @ self.matrix[-padding:]
        return output.ravel()


def _make_frames(signal: np.ndarray, length: int) -> np.ndarray:
    """Return `sliding_window_view(signal, length)` of a contiguous `signal`, with less overhead."""
    return np.ndarray((len(signal) - length + 1, length), signal.dtype, signal, strides=signal.strides * 2)


@cache
def _design_resampler(sample_rate: int) -> _PolyphaseFilter:
    ratio = Fraction(sample_rate, ANALYSIS_RATE).limit_denominator(ANALYSIS_RATE // 10)
    repeats = math.ceil(MIN_RESAMPLING_OUTPUT_STEP / ratio.denominator)
    step, padding = repeats * ratio.numerator, math.ceil(RESAMPLING_HALF_WIDTH_SECONDS * sample_rate)
    output_times = np.arange(repeats * ratio.denominator) * float(ratio)
    lags = (np.arange(-padding, step + padding)[:, None] - output_times) / sample_rate
    taper = np.maximum(1 - (lags / RESAMPLING_HALF_WIDTH_SECONDS) ** 2, 0)
    window = np.i0(RESAMPLING_KAISER_BETA * np.sqrt(taper)) * (taper > 0)
    matrix = np.sinc(min(2 * RESAMPLING_CUTOFF_HZ, sample_rate) * lags) * window
    return _PolyphaseFilter((matrix / matrix.sum(axis=0)).astype(np.float32), step)


@cache
def _design_peak_filter() -> _PolyphaseFilter:
    padding = step = PEAK_FILTER_HALF_WIDTH
    lags = np.arange(-padding, step + padding)[:, None] - np.arange(step)
    window = np.cos(np.pi / 2 * lags / padding) ** 2 * (np.abs(lags) < padding)
    low, high = (np.sinc(2 * cutoff * lags / ANALYSIS_RATE) * window for cutoff in PEAK_BAND_HZ)
    return _PolyphaseFilter((high / high.sum(axis=0) - low / low.sum(axis=0)).astype(np.float32), step)


@cache
def _design_dft() -> np.ndarray:
    """Return the Hann-windowed DFT at BIN_FREQUENCIES, with real and imaginary parts in alternate columns."""
    lags = np.arange(WINDOW_LENGTH)[:, None]
    window = np.sin(np.pi * lags / WINDOW_LENGTH) ** 2
    return (window * np.exp(-1j * lags * BIN_FREQUENCIES)).astype(np.complex64).view(np.float32)
