"""Additive synthetic noise."""

from dataclasses import dataclass

import numpy as np
import scipy

from scenetree.audio.bands import BandGrid
from scenetree.augmentation.long_fft import compute_irfft
from scenetree.augmentation.microphone import Tilt


@dataclass(frozen=True)
class Noise:
    """Stationary Gaussian noise.

    Attributes:
        snr_db: The ratio of the clip's mean power to the noise power.
        tilt_db_per_octave: The slope of the noise spectrum: 0 is white, and -3 is pink.
        seed: Determines the noise samples.
    """

    snr_db: float
    tilt_db_per_octave: float
    seed: int

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the waveform plus noise."""
        fft_size = scipy.fft.next_fast_len(len(samples), real=True)
        gains = Tilt(self.tilt_db_per_octave).compute_bin_gains(fft_size, sample_rate)
        # Each sample sums many bins, so it is Gaussian even if they are uniform, which is faster to draw.
        white = np.random.default_rng(self.seed).random(2 * len(gains), np.float32) - 0.5
        noise = compute_irfft(white.view(np.complex64) * gains, fft_size)[: len(samples)]
        return samples + noise * (10 ** (-self.snr_db / 20) * samples.std() / noise.std())

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return the band powers plus gamma-distributed noise power, which varies less in wide bands."""
        bin_counts = np.maximum(np.gradient(grid.frequencies) * grid.hop_seconds * 2, 1)
        white = np.random.default_rng(self.seed).gamma(bin_counts, 1 / bin_counts, power.shape)
        noise = Tilt(self.tilt_db_per_octave).apply_to_power(white, grid)
        return power + noise * (10 ** (-self.snr_db / 10) * power.mean() / noise.mean())
