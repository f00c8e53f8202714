import numpy as np
import pytest
from scipy import signal, stats

from scenetree.audio.bands import BandGrid
from scenetree.augmentation.band_limit import BandLimit
from scenetree.augmentation.chain import TransformChain
from scenetree.augmentation.compression import Compressor
from scenetree.augmentation.conditions import Echo, build_test_conditions
from scenetree.augmentation.copies import CODECS, draw_crop_chain, draw_recorder_chain
from scenetree.augmentation.crop import Crop
from scenetree.augmentation.edges import SilentEdges
from scenetree.augmentation.gain import Gain
from scenetree.augmentation.microphone import Microphone
from scenetree.augmentation.noise import Noise
from scenetree.augmentation.room import Room

RATE = 16000
GRID = BandGrid(hop_seconds=0.02, centres_hz=tuple(np.geomspace(50, 7000, 20)))
CHAINS = [draw_recorder_chain(np.random.default_rng(seed)) for seed in range(12)]
CHAINS += build_test_conditions(0).values()


def make_tone(frequency):
    return (0.1 * np.sin(2 * np.pi * frequency * np.arange(RATE) / RATE)).astype(np.float32)


def measure_db(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


@pytest.mark.parametrize("high_pass", [False, True])
def test_band_limit_matches_scipy_butterworth(high_pass):
    frequencies = np.geomspace(20, 8000, 30)
    design = signal.butter(3, 500, "high" if high_pass else "low", analog=True)
    expected = 20 * np.log10(np.abs(signal.freqs(*design, frequencies)[1]))
    actual = BandLimit(500, 3, high_pass).compute_gain_db(frequencies)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("transform", [Microphone(2, 5, seed=1), BandLimit(900, 2), Gain(-7)])
def test_waveform_and_band_gains_agree(transform):
    band_gains = 10 * np.log10(transform.apply_to_power(np.ones((1, 20)), GRID)[0])
    for band in (8, 13, 18):
        tone = make_tone(GRID.centres_hz[band])
        actual = measure_db(transform.apply_to_samples(tone, RATE)) - measure_db(tone)
        assert actual == pytest.approx(band_gains[band], abs=0.2)


def test_noise_has_requested_snr():
    noise, tone, power = Noise(20, -3, seed=0), make_tone(440), np.ones((50, 20))
    added = noise.apply_to_samples(tone, RATE) - tone
    assert measure_db(tone) - measure_db(added) == pytest.approx(20, abs=0.3)
    assert noise.apply_to_power(power, GRID).mean() == pytest.approx(1.01)


def test_noise_is_gaussian_with_requested_tilt():
    tone = np.tile(make_tone(440), 10)
    added = Noise(0, -3, seed=0).apply_to_samples(tone, RATE) - tone
    frequencies, density = signal.welch(added, RATE)
    assert np.polyfit(np.log2(frequencies[4:-1]), 10 * np.log10(density[4:-1]), 1)[0] == pytest.approx(
        -3, abs=0.1
    )
    assert stats.kurtosis(np.diff(added)) == pytest.approx(0, abs=0.05)


def test_chain_of_filters_equals_sequential_application(rng):
    filters = (Microphone(2, 5, seed=1), BandLimit(200, 2, high_pass=True), Gain(3), BandLimit(3000, 4))
    expected = samples = np.pad(rng.standard_normal(RATE, np.float32), RATE // 4)
    for transform in filters:
        expected = transform.apply_to_samples(expected, RATE)
    np.testing.assert_allclose(TransformChain(filters).apply_to_samples(samples, RATE), expected, atol=1e-2)


def test_room_has_requested_decay_and_direct_ratio():
    energy = np.square(Room(0.5, 6, seed=0).build_impulse_response(RATE))
    assert 10 * np.log10(energy[0] / energy[1:].sum()) == pytest.approx(6, abs=0.01)
    assert 10 * np.log10(energy[1:].sum() / energy[RATE // 4 :].sum()) == pytest.approx(30, abs=1)


def test_room_matches_direct_convolution(rng):
    room, samples = Room(0.5, 6, seed=0), np.pad(rng.standard_normal(RATE, np.float32), (RATE // 4, 0))
    expected = 2 * signal.convolve(samples, room.build_impulse_response(RATE))[: len(samples)]
    chain = TransformChain((room, Microphone(0, 0, seed=0), Gain(20 * np.log10(2))))
    np.testing.assert_allclose(chain.apply_to_samples(samples, RATE), expected, atol=1e-4)


def test_compressor_divides_level_step_by_ratio():
    samples = np.concatenate([0.1 * make_tone(1000), make_tone(1000)])
    quiet, loud = np.split(Compressor(-40, 4, 0.01).apply_to_samples(samples, RATE), 2)
    assert measure_db(loud[4000:-4000]) - measure_db(quiet[4000:-4000]) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("sample_rate", [400, 1500, 16000])
def test_compressor_interpolates_gains_between_block_centers(sample_rate, monkeypatch, rng):
    block_size, samples = round(0.002 * sample_rate), np.ones(200, np.float32)
    centers = np.arange(0, len(samples), block_size) + block_size / 2
    gains = rng.uniform(0.5, 2, len(centers))
    monkeypatch.setattr(Compressor, "_compute_power_gains", lambda *_: np.square(gains))
    actual = Compressor(0, 2, 0.1).apply_to_samples(samples, sample_rate)
    np.testing.assert_allclose(actual, np.interp(np.arange(len(samples)), centers, gains), rtol=1e-5)


def test_echo_repeats_impulse():
    actual = Echo(0.2, 0.5).apply_to_samples(signal.unit_impulse(5), sample_rate=10)
    np.testing.assert_allclose(actual, [1, 0, 0.5, 0, 0.25])


@pytest.mark.parametrize("codec", CODECS, ids=repr)
def test_codec_preserves_level_above_full_scale(codec, rng):
    samples = signal.lfilter([1], [1, -0.95], rng.normal(size=RATE)).astype(np.float32)
    decoded = codec.apply_to_samples(samples, RATE)
    assert decoded.shape == samples.shape
    assert not np.allclose(decoded, samples, atol=1e-2)
    # Low bit rates lose up to 2 dB. Clipping at full scale would lose more than 10 dB.
    assert measure_db(decoded) == pytest.approx(measure_db(samples), abs=3)


def test_crop_stays_inside_clip(rng):
    np.testing.assert_array_equal(Crop(0.3, 1).apply_to_samples(np.arange(10), 10), [7, 8, 9])
    assert len(Crop(5, 0.5).apply_to_samples(np.arange(10), 10)) == 10
    lengths = [len(draw_crop_chain(10, rng).apply_to_power(np.ones((500, 20)), GRID)) for _ in range(100)]
    assert 10 <= min(lengths) < 20 and 200 < max(lengths) <= 300


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("amplitude", [0, 0.1])
def test_chain_is_finite_and_deterministic(chain, amplitude, rng):
    samples = amplitude * rng.standard_normal(RATE // 10, np.float32)
    samples.flags.writeable = False
    actual = chain.apply_to_samples(samples, RATE)
    assert actual.dtype == np.float32 and actual.shape == samples.shape and np.isfinite(actual).all()
    np.testing.assert_array_equal(actual, chain.apply_to_samples(samples, RATE))
    power = chain.apply_to_power(np.full((5, 20), amplitude + 1e-20, np.float32), GRID)
    assert power.dtype == np.float32 and np.isfinite(np.log(power)).all()


def test_chain_description_depends_on_seed_and_types():
    assert repr(draw_recorder_chain(np.random.default_rng(0))) == repr(CHAINS[0]) != repr(CHAINS[1])
    assert TransformChain((Gain(6),)).supports_power
    assert not TransformChain((Gain(6), CODECS[0])).supports_power


def test_conditions_lie_outside_training_ranges(rng):
    training = [transform for _ in range(500) for transform in draw_recorder_chain(rng).transforms]
    test = {type(chain.transforms[0]): chain.transforms[0] for chain in build_test_conditions(0).values()}
    assert test.keys() & set(map(type, training)) == {Gain, Noise, type(CODECS[0])}
    assert test[Gain].gain_db < min(item.gain_db for item in training if isinstance(item, Gain))
    assert test[Noise].snr_db < min(item.snr_db for item in training if isinstance(item, Noise))
    assert test[type(CODECS[0])].encoder not in {codec.encoder for codec in CODECS}


def test_silent_edges_attenuate_only_the_edges():
    actual = SilentEdges(0.25, 0.125, gain_db=-40).apply_to_samples(np.ones(RATE), RATE)
    np.testing.assert_allclose(actual, np.repeat([0.01, 1, 0.01], [4000, 10_000, 2000]))
