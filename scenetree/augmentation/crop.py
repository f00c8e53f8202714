"""A window that is shorter than the clip."""

from dataclasses import dataclass

import numpy as np

from scenetree.audio.bands import BandGrid


@dataclass(frozen=True)
class Crop:
    """A window of `seconds`, or the whole clip if that is shorter.

    Attributes:
        seconds: The duration of the window.
        position: 0 aligns the window with the clip's start, and 1 with its end.
    """

    seconds: float
    position: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the window's samples."""
        return self._slice_rows(samples, sample_rate)

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return the window's frames."""
        return self._slice_rows(power, 1 / grid.hop_seconds)

    def _slice_rows(self, rows: np.ndarray, rate: float) -> np.ndarray:
        row_count = min(max(round(self.seconds * rate), 1), len(rows))
        start = round(self.position * (len(rows) - row_count))
        return rows[start : start + row_count]
