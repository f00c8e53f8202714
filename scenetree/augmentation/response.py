"""The base classes of transforms that are defined by a frequency response."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy

from scenetree.audio.bands import BandGrid
from scenetree.augmentation.long_fft import compute_irfft, compute_rfft

PADDING_SECONDS = 0.1  # keeps the filter's ringing from wrapping around
RESPONSE_STEP_HZ = 2.0  # the response is evaluated at this resolution, not at every FFT bin


class LinearFilter(ABC):
    """A time-invariant filter that applies to waveforms."""

    @property
    def decay_seconds(self) -> float:
        """The duration of the impulse response, apart from ringing."""
        return 0

    @abstractmethod
    def compute_bin_gains(self, fft_size: int, sample_rate: int) -> np.ndarray:
        """Return the single-precision response at each bin of a real FFT, shape (fft_size // 2 + 1,)."""

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the filtered waveform, of the same shape as `samples`, whose edges are reflected."""
        padding, decay = round(PADDING_SECONDS * sample_rate), round(self.decay_seconds * sample_rate)
        fft_size = scipy.fft.next_fast_len(len(samples) + 2 * padding + decay, real=True)
        spectrum = compute_rfft(np.pad(samples, padding, mode="reflect"), fft_size)
        spectrum *= self.compute_bin_gains(fft_size, sample_rate)
        return compute_irfft(spectrum, fft_size)[padding : padding + len(samples)]


class ZeroPhaseFilter(LinearFilter):
    """A filter that is defined by its magnitude response, so it also applies to band levels."""

    @abstractmethod
    def compute_gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the gain in dB at each of the positive `frequencies`, in Hz."""

    def compute_bin_gains(self, fft_size: int, sample_rate: int) -> np.ndarray:
        """Return the amplitude gain of each bin."""
        bin_count, stride = fft_size // 2 + 1, max(int(RESPONSE_STEP_HZ * fft_size / sample_rate), 1)
        frequencies = (np.arange(0, bin_count, stride) + stride / 2) * sample_rate / fft_size
        gains = np.exp(self.compute_gain_db(frequencies) * (np.log(10) / 20)).astype(np.float32)
        return gains.repeat(stride)[:bin_count]

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return `power` times the power gain at each band's center frequency."""
        return power * 10 ** (self.compute_gain_db(grid.frequencies) / 10)


@dataclass(frozen=True)
class FilterCascade(LinearFilter):
    """`filters` in series, applied with one pair of FFTs."""

    filters: tuple[LinearFilter, ...]

    @property
    def decay_seconds(self) -> float:
        """The sum over `filters`."""
        return sum(item.decay_seconds for item in self.filters)

    def compute_bin_gains(self, fft_size: int, sample_rate: int) -> np.ndarray:
        """Return the product of the responses of `filters`."""
        return reduce(np.multiply, (item.compute_bin_gains(fft_size, sample_rate) for item in self.filters))
