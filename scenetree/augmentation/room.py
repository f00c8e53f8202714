"""Reverberation by a synthetic room impulse response."""

from dataclasses import dataclass

import numpy as np

from scenetree.augmentation.long_fft import compute_rfft
from scenetree.augmentation.response import LinearFilter


@dataclass(frozen=True)
class Room(LinearFilter):
    """The direct sound plus exponentially decaying Gaussian noise (Polack's model), with unit energy.

    Attributes:
        rt60_seconds: The time in which the reverberation decays by 60 dB.
        direct_ratio_db: The ratio of direct to reverberant energy.
        seed: Determines the reflections.
    """

    rt60_seconds: float
    direct_ratio_db: float
    seed: int

    @property
    def decay_seconds(self) -> float:
        """The duration of the impulse response."""
        return self.rt60_seconds

    def build_impulse_response(self, sample_rate: int) -> np.ndarray:
        """Return the float32 impulse response, which is `rt60_seconds` long."""
        decay = np.logspace(0, -3, max(round(self.rt60_seconds * sample_rate), 2))
        response = np.random.default_rng(self.seed).normal(size=len(decay)) * decay
        response[0] = np.linalg.norm(response[1:]) * 10 ** (self.direct_ratio_db / 20)
        return (response / np.linalg.norm(response)).astype(np.float32)

    def compute_bin_gains(self, fft_size: int, sample_rate: int) -> np.ndarray:
        """Return the spectrum of the impulse response."""
        return compute_rfft(self.build_impulse_response(sample_rate), fft_size)
