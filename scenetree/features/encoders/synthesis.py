"""An encoder's input for band levels: noise with their spectrum.

The supported encoders read a mel spectrogram, so they ignore the missing phase. They do respond to the
fluctuation within a band, which noise has and an interpolated spectrogram lacks.
"""

import numpy as np

from scenetree.audio.bands import MIN_LEVEL_DB, BandGrid
from scenetree.errors import ParameterError

FRAMES_PER_SECOND = 100
REFERENCE_RANGE_HZ = (250, 4000)  # above wind noise, and within the range of most sensors
REFERENCE_DENSITY_DB = -72  # relative to a mean square of 1 per Hz; that of pink noise at about -34 dBFS
MAX_DENSITY_DB = 0  # prevents a float32 overflow if the reference range is silent


def validate_grid(grid: BandGrid) -> None:
    """Raise ParameterError if no band of `grid` lies in REFERENCE_RANGE_HZ."""
    low, high = REFERENCE_RANGE_HZ
    if not any(low <= center <= high for center in grid.centres_hz):
        raise ParameterError(
            f"a pretrained encoder requires a band between {low} and {high} Hz; got centres_hz from "
            f"{grid.centres_hz[0]:g} to {grid.centres_hz[-1]:g} without one. Set transfer.enabled to false"
        )


def synthesize_noise(levels: np.ndarray, grid: BandGrid, rate: int) -> np.ndarray:
    """Return float32 samples at `rate`, from the center of the first frame to that of the last.

    Args:
        levels: The power in each band, in dB with any reference, shape (frames, bands).
        grid: The bands and the hop of `levels`.
        rate: The sample rate in Hz.
    """
    hop_samples = rate // FRAMES_PER_SECOND
    frame_samples, times = 2 * hop_samples, np.arange(len(levels)) * grid.hop_seconds * rate / hop_samples
    frame_indices = np.arange(max(round(times[-1]), 1) + 1)
    density = np.column_stack(
        [np.interp(frame_indices, times, band) for band in _compute_normalized_density(levels, grid).T]
    )
    density = _interpolate_bands(density, grid, np.fft.rfftfreq(frame_samples, 1 / rate)).astype(np.float32)
    # All clips get the same phases, so that the result depends on `levels` only.
    phases = 2 * np.pi * np.random.default_rng(0).random(density.shape, np.float32)
    frames = np.fft.irfft(10 ** (density / 20) * np.exp(1j * phases), norm="ortho") * (rate / 2) ** 0.5
    frames *= np.sin(np.pi * (np.arange(frame_samples) + 0.5) / frame_samples)  # its squares overlap to 1
    return (frames[:-1, hop_samples:] + frames[1:, :hop_samples]).ravel()


def _compute_normalized_density(levels: np.ndarray, grid: BandGrid) -> np.ndarray:
    """Return the power per Hz in dB, with the long-term spectrum's mean at REFERENCE_DENSITY_DB."""
    density = np.maximum(levels.astype(float), MIN_LEVEL_DB) - 10 * np.log10(np.gradient(grid.frequencies))
    long_term = 10 * np.log10(np.mean(10 ** (density / 10), axis=0))
    reference = _interpolate_bands(long_term, grid, np.geomspace(*REFERENCE_RANGE_HZ, 17)).mean()
    return np.minimum(density - reference + REFERENCE_DENSITY_DB, MAX_DENSITY_DB)


def _interpolate_bands(density: np.ndarray, grid: BandGrid, frequencies: np.ndarray) -> np.ndarray:
    """Return `density`, shape (..., bands), at `frequencies`. It is constant beyond the outer bands."""
    targets, centers = np.log(frequencies.clip(grid.frequencies[0])), np.log(grid.frequencies)
    return density @ np.array([np.interp(targets, centers, row) for row in np.eye(len(centers))])
