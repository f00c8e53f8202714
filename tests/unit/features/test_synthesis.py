import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from scenetree.audio.bands import BandGrid
from scenetree.features.encoders.synthesis import REFERENCE_DENSITY_DB, synthesize_noise

THIRD_OCTAVES = BandGrid(hop_seconds=0.125, centres_hz=1000 * 2 ** (np.arange(-13, 12) / 3))


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("level", [-60, 75])
def test_equal_third_octave_levels_give_pink_noise_at_reference_density(rate, level):
    samples = synthesize_noise(np.full((161, 25), level), THIRD_OCTAVES, rate)
    assert (samples.shape, samples.dtype) == ((20 * rate,), np.float32)
    frequencies, density = signal.welch(samples, rate, nperseg=rate // 50)
    mask = (frequencies >= 200) & (frequencies <= 7000)
    expected = REFERENCE_DENSITY_DB - 10 * np.log10(frequencies[mask] / 1000)
    np.testing.assert_allclose(10 * np.log10(density[mask]), expected, atol=0.6)


def test_event_keeps_its_time_and_frequency():
    levels = np.zeros((41, 25))
    levels[24, 16] = 40  # at 3 s and 2 kHz
    frequencies, times, power = signal.spectrogram(synthesize_noise(levels, THIRD_OCTAVES, 16000), 16000)
    assert frequencies[power.sum(axis=1).argmax()] == pytest.approx(2000, abs=100)
    assert times[power.sum(axis=0).argmax()] == pytest.approx(3, abs=0.03)


@given(
    st.integers(1, 4),
    st.floats(0.001, 1),
    st.lists(st.sampled_from([-np.inf, -200, 0, 200]), min_size=4, max_size=4),
)
def test_extreme_levels_give_bounded_reproducible_samples(frame_count, hop_seconds, spectrum):
    grid = BandGrid(hop_seconds=hop_seconds, centres_hz=(20, 200, 1000, 30_000))
    first, second = (synthesize_noise(np.tile(spectrum, (frame_count, 1)), grid, 16000) for _ in range(2))
    assert 0 < np.abs(first).max() < 1e3
    np.testing.assert_array_equal(first, second)
