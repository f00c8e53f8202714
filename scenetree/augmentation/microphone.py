"""A spectral tilt, and a random microphone response."""

from dataclasses import dataclass

import numpy as np

from scenetree.augmentation.response import ZeroPhaseFilter

KNOT_OCTAVES = np.arange(-6, 6.1, 0.75)  # relative to 1 kHz
RESONANCE_OCTAVES = (-2, 4)  # 250 Hz to 16 kHz
LOG_RESONANCE_WIDTHS = (np.log(0.05), np.log(0.5))  # of the half width in octaves
RESONANCE_COUNT = 6


@dataclass(frozen=True)
class Tilt(ZeroPhaseFilter):
    """A response with a constant slope, which pivots at 1 kHz."""

    tilt_db_per_octave: float

    def compute_gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the gain in dB at each of the positive `frequencies`, in Hz."""
        return self.tilt_db_per_octave * _hz_to_octaves(frequencies)


@dataclass(frozen=True)
class Microphone(Tilt):
    """A spectral tilt, a smooth random equalizer, and narrow resonances and notches.

    Attributes:
        deviation_db: The standard deviation of the equalizer's gains and of the resonances' heights.
        seed: Determines the equalizer and the resonances.
    """

    deviation_db: float
    seed: int

    def compute_gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the gain in dB at each of the positive `frequencies`, in Hz."""
        octaves, rng = _hz_to_octaves(frequencies), np.random.default_rng(self.seed)
        equalizer = np.interp(octaves, KNOT_OCTAVES, rng.normal(size=len(KNOT_OCTAVES)))
        centers = rng.uniform(*RESONANCE_OCTAVES, RESONANCE_COUNT)
        widths = np.exp(rng.uniform(*LOG_RESONANCE_WIDTHS, RESONANCE_COUNT))
        resonances = 1 / (1 + np.square((octaves - centers[:, None]) / widths[:, None]))
        deviation = equalizer + rng.normal(size=RESONANCE_COUNT) @ resonances
        return super().compute_gain_db(frequencies) + self.deviation_db * deviation


def _hz_to_octaves(frequencies: np.ndarray) -> np.ndarray:
    return np.log2(frequencies / 1000).clip(KNOT_OCTAVES[0], KNOT_OCTAVES[-1])
