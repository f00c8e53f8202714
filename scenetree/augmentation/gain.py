"""A change of recording level."""

from dataclasses import dataclass

import numpy as np

from scenetree.audio.bands import BandGrid


@dataclass(frozen=True)
class Gain:
    """A constant gain of `gain_db`. The output is not clipped."""

    gain_db: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the scaled waveform."""
        return samples * 10 ** (self.gain_db / 20)

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return the scaled band powers."""
        return power * 10 ** (self.gain_db / 10)
