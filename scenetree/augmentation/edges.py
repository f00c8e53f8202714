"""Silence at the edges of a clip, from an encoder's delay and padding or from a recorder's start."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SilentEdges:
    """A gain of `gain_db` on the first `leading_seconds` and the last `trailing_seconds`."""

    leading_seconds: float
    trailing_seconds: float
    gain_db: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the waveform with attenuated edges, of the same shape as `samples`."""
        seconds = np.arange(len(samples)) / sample_rate
        is_edge = (seconds < self.leading_seconds) | (seconds[::-1] < self.trailing_seconds)
        return np.where(is_edge, samples * 10 ** (self.gain_db / 20), samples)
