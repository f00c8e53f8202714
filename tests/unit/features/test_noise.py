import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyvoicebox import v_estnoisem

from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.features.noise import estimate_noise_floor, interpolate_minimum_bias, subtract_noise
from scenetree.features.packing import pack_floor, unpack_floor
from scenetree.features.stft import Stft

STFT = Stft(8000, 400, 200)


def estimate_floor(power, hop=STFT.hop_seconds):
    return estimate_noise_floor(power, hop_seconds=hop, window_seconds=1.536)


def generate_white_noise(rng, seconds=10):
    return rng.normal(0, 0.1, 8000 * seconds).astype(np.float32)


@pytest.mark.parametrize("hop", [0.01, 0.02, 0.025, 0.125])
def test_floor_matches_voicebox(rng, hop):
    samples = synthesize_scene(SCENES["station"], 12, rng, 8000) * np.linspace(0.3, 3, 96000)
    power = STFT.compute_power(samples.astype(np.float32))
    np.testing.assert_allclose(
        estimate_floor(power, hop), v_estnoisem(power.astype(float), hop)[0], rtol=1e-4
    )


def test_bias_interpolation():
    assert (interpolate_minimum_bias(96), interpolate_minimum_bias(12)) == pytest.approx(
        (0.876870, 0.637539), abs=1e-6
    )


@pytest.mark.parametrize("silence", [0, 16000])
def test_white_noise_is_attenuated_by_17_db(rng, silence):
    power = STFT.compute_power(np.pad(generate_white_noise(rng), (silence, 0)))
    denoised = subtract_noise(power, estimate_floor(power))
    assert np.isfinite(denoised).all()
    assert 10 * np.log10(power[-150:].sum() / denoised[-150:].sum()) == pytest.approx(17, abs=2)


def test_subtraction_matches_formula(rng):
    floor = rng.lognormal(size=(40, 30))
    power = floor * rng.lognormal(size=floor.shape) * np.geomspace(0.01, 1000, 40)[:, None]
    factor = np.interp(10 * np.log10(power.sum(1) / floor.sum(1)), [-5, 20], [3, 1])[:, None]
    gain = np.maximum(1 - np.sqrt(factor * floor / power), np.minimum(1, np.sqrt(0.01 * floor / power)))
    denoised = subtract_noise(power.astype(np.float32), floor.astype(np.float32))
    np.testing.assert_allclose(denoised, gain**2 * power, rtol=1e-4)


@given(st.integers(-70, 60))
def test_floor_is_scale_equivariant(exponent):
    power = STFT.compute_power(generate_white_noise(np.random.default_rng(1), 3))
    scale = np.float32(2.0**exponent)
    np.testing.assert_allclose(estimate_floor(power * scale) / scale, estimate_floor(power), rtol=1e-5)


@given(st.integers(1, 200))
def test_packing_error_is_below_0_27_db(bins):
    levels = np.random.default_rng(bins).uniform(-22, 22, (4, bins))
    floor = (10**levels).astype(np.float32)[[0, 0, 1, 2, 2, 2, 3]]
    assert np.abs(10 * np.log10(unpack_floor(pack_floor(floor), *floor.shape) / floor)).max() < 0.27
