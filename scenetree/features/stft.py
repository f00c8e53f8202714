"""The power spectrogram, from which all features but the pretrained encoders' derive."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numba import float32

from scenetree.audio.bands import BandGrid
from scenetree.audio.reader import resample
from scenetree.config.jit import compile_kernel
from scenetree.config.schema import AudioConfig
from scenetree.features.graph import FeatureExtractor

if TYPE_CHECKING:
    from scenetree.audio.segmentation import Clip

# Keeps all logarithms finite. It is constant, so that a frame does not depend on the clip's maximum.
POWER_FLOOR = 1e-12
BLOCK_FRAMES = 48  # a block stays in the CPU cache from windowing to squaring


@dataclass(frozen=True)
class Stft:
    """Centered Hamming frames, scaled so that each bin's power equals the variance of white noise."""

    sample_rate: int
    frame_samples: int
    hop_samples: int

    @classmethod
    def from_params(cls, config: AudioConfig) -> Stft:
        """Round the `audio` section's durations to samples."""
        rate = config.sample_rate
        return cls(rate, round(config.frame_seconds * rate), round(config.hop_seconds * rate))

    @property
    def hop_seconds(self) -> float:
        """The interval between frames."""
        return self.hop_samples / self.sample_rate

    @property
    def fft_size(self) -> int:
        """The smallest even FFT size with small prime factors that holds a frame."""
        return 2 * scipy.fft.next_fast_len((self.frame_samples + 1) // 2, real=True)

    @property
    def frequencies(self) -> np.ndarray:
        """The frequency of each bin, in Hz."""
        return scipy.fft.rfftfreq(self.fft_size, 1 / self.sample_rate)

    @cached_property
    def window(self) -> np.ndarray:
        """The periodic Hamming window with unit norm, zero-padded to `fft_size`."""
        hamming = np.hamming(self.frame_samples + 1)[:-1]
        padding = self.fft_size - self.frame_samples
        padded = np.pad(hamming / np.linalg.norm(hamming), (padding // 2, padding - padding // 2))
        return padded.astype(np.float32)

    def compute_power(self, samples: np.ndarray) -> np.ndarray:
        """Return the power spectrogram of float32 `samples`, shape (1 + samples // hop_samples, bins)."""
        padded = np.pad(samples, self.fft_size // 2, mode="reflect")
        power = np.empty((1 + len(samples) // self.hop_samples, self.fft_size // 2 + 1), np.float32)
        buffer = np.empty((BLOCK_FRAMES, self.fft_size), np.float32)
        for start in range(0, len(power), BLOCK_FRAMES):
            block = power[start : start + BLOCK_FRAMES]
            frames = buffer[: len(block)]
            _apply_window(padded[start * self.hop_samples :], self.window, self.hop_samples, frames)
            _square_magnitudes(scipy.fft.rfft(frames), block)
        return power


type Analysis = Stft | BandGrid  # both provide `frequencies` and `hop_seconds`


def create_power_extractor(analysis: Analysis) -> FeatureExtractor:
    """Return the extractor of `power`, shape (frames, bins), without the clip's excluded frames."""

    def compute_power(signal: np.ndarray, clip: Clip) -> np.ndarray:
        if isinstance(analysis, Stft):
            power = analysis.compute_power(resample(signal, clip.rate, analysis.sample_rate))
        else:
            power = analysis.compute_power(signal)
        return clip.remove_excluded(power, analysis.hop_seconds)

    return FeatureExtractor("power", ("signal", "clip"), compute_power)


@compile_kernel()
def _apply_window(samples: np.ndarray, window: np.ndarray, hop: int, frames: np.ndarray) -> None:
    for t in range(len(frames)):
        frame_samples = samples[t * hop :]
        for n in range(len(window)):
            frames[t, n] = frame_samples[n] * window[n]


@compile_kernel()
def _square_magnitudes(spectrum: np.ndarray, power: np.ndarray) -> None:
    for t in range(len(power)):
        for k in range(power.shape[1]):
            value = spectrum[t, k]
            power[t, k] = max(value.real * value.real + value.imag * value.imag, float32(POWER_FLOOR))
