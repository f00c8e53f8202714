"""High-pass and low-pass filters with a Butterworth magnitude response."""

from dataclasses import dataclass

import numpy as np

from scenetree.augmentation.response import ZeroPhaseFilter


@dataclass(frozen=True)
class BandLimit(ZeroPhaseFilter):
    """A Butterworth filter that is 3 dB down at `cutoff_hz` and falls by 6 dB per octave per `order`."""

    cutoff_hz: float
    order: int
    high_pass: bool = False

    def compute_gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the gain in dB at each of the positive `frequencies`, in Hz."""
        exponent = -2 * self.order if self.high_pass else 2 * self.order
        return -10 / np.log(10) * np.logaddexp(0, exponent * np.log(frequencies / self.cutoff_hz))
