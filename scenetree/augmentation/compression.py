"""Dynamic range compression, as in a recorder's automatic gain control."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.augmentation.chain import MIN_POWER

BLOCK_SECONDS = 0.002


@dataclass(frozen=True)
class Compressor:
    """A feed-forward RMS compressor, whose make-up gain restores the clip's mean power.

    Attributes:
        threshold_db: The level above which the gain is reduced, relative to the clip's mean power.
        ratio: The input level change, in dB, for 1 dB of output level change above the threshold.
        time_constant_seconds: The time constant of the level detector.
    """

    threshold_db: float
    ratio: float
    time_constant_seconds: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the compressed waveform."""
        block_size = max(round(BLOCK_SECONDS * sample_rate), 1)
        starts = np.arange(0, len(samples), block_size)
        block_power = np.add.reduceat(np.square(samples), starts) / block_size
        gains = np.sqrt(self._compute_power_gains(block_power, block_size / sample_rate))
        # Linear interpolation between the blocks' centers. np.interp would use float64 for each sample.
        gains = np.pad(gains.astype(np.float32), 1, "edge")[:, None]
        fractions = (np.arange(block_size, dtype=np.float32) + block_size % 2 / 2) / block_size
        ramps = gains[:-1] + np.diff(gains, axis=0) * fractions
        return samples * ramps.ravel()[block_size // 2 :][: len(samples)]

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return the compressed band powers. All bands of a frame have the same gain."""
        return power * self._compute_power_gains(power.mean(axis=1), grid.hop_seconds)[:, None]

    def _compute_power_gains(self, power: np.ndarray, step_seconds: float) -> np.ndarray:
        power = power.astype(float) + MIN_POWER
        power /= power.mean()
        decay = float(np.exp(-step_seconds / self.time_constant_seconds))
        # Importing scipy.signal for lfilter would take longer than this loop does for a thousand clips.
        levels = accumulate(power.tolist(), lambda level, value: value + decay * (level - value), initial=1.0)
        envelope = np.fromiter(levels, float)[1:]
        gains = np.maximum(envelope / 10 ** (self.threshold_db / 10), 1) ** (1 / self.ratio - 1)
        return gains / (gains * power).mean()
