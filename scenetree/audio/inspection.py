"""The properties that one pass over a recording yields: length, defects and channel weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scenetree.audio.channels import compute_channel_weights, compute_covariance, compute_moments
from scenetree.errors import DataError

MAX_AMPLITUDE = 1e10  # above float files on a 32-bit integer scale, and far from overflow when squared
SILENT_POWER = 1e-9  # -90 dB: the last bit of 16-bit audio
FULL_SCALE = (0.999, 1.0)
MAX_CLIPPED_FRACTION = 0.001

type BlockCallback = Callable[[np.ndarray, float], None]


class AudioInfo(NamedTuple):
    """The properties of a recording."""

    length: int  # decoded samples, or frames of band levels
    rate: float  # samples or frames per second
    encoding: str = ""  # the codec and the channel count
    channel_weights: tuple[float, ...] = ()  # empty for the unweighted mean
    defect: str = ""  # "silent", "clipped" or empty
    loss: str = ""  # what could not be decoded, e.g. "file is truncated after 2.0 s"; empty if nothing
    is_seekable: bool = False  # whether clips can be read without decoding the audio before them


class SampleStatistics:
    """Running statistics of a recording with `channels` channels at `rate` Hz."""

    def __init__(self, rate: float, channels: int) -> None:
        self.rate, self.length, self._clipped_count = float(rate), 0, 0
        self._moments = np.zeros((channels + 1, channels))

    def add_block(self, block: np.ndarray) -> None:
        """Add a nonempty `block` of shape (samples, channels); raise DataError if it is not finite."""
        if measure_peak(block) >= FULL_SCALE[0]:
            amplitudes = np.abs(block)
            is_clipped = (FULL_SCALE[0] <= amplitudes) & (amplitudes <= FULL_SCALE[1])
            self._clipped_count += int(np.count_nonzero(is_clipped))
        self.length += len(block)
        self._moments += compute_moments(block)

    def summarize(self, codec: str) -> AudioInfo:
        """Return the properties of the blocks added so far, which `codec` decoded."""
        covariance = compute_covariance(self._moments, self.length)
        channels = len(covariance)
        defect = "clipped" if self._clipped_count > MAX_CLIPPED_FRACTION * self.length * channels else ""
        if covariance.max() < SILENT_POWER:
            defect = "silent"
        weights = compute_channel_weights(covariance)
        return AudioInfo(self.length, self.rate, f"{codec}, {channels} ch", weights, defect)


def measure_peak(samples: np.ndarray) -> float:
    """Return the largest amplitude of nonempty `samples`; raise DataError if one is not finite."""
    if not (peak := max(samples.max(), -samples.min())) <= MAX_AMPLITUDE:
        raise DataError(f"audio has samples that are NaN, infinite or above {MAX_AMPLITUDE:g}")
    return peak
