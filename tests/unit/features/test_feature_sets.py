import librosa
import numpy as np
import pytest
from gammatone.fftweight import fft_weights
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dct

from scenetree.audio.bands import BandGrid
from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.errors import ParameterError
from scenetree.features.feature_sets import FeatureSets, compute_mfcc
from scenetree.features.filter_banks import compute_gammatone_weights, get_filter_banks
from scenetree.features.graph import FeatureGraph
from scenetree.features.mel import build_mel_filters
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.features.noise import create_noise_floor_extractor
from scenetree.features.stft import Stft
from tests.support.helpers import make_params

STFT = Stft.from_params(make_params().audio)
LIBROSA = {
    "sr": 44100,
    "n_fft": 2250,
    "win_length": 2205,
    "hop_length": 1102,
    "window": "hamming",
    "pad_mode": "reflect",
}
WINDOW_ENERGY = np.sum(librosa.filters.get_window("hamming", 2205) ** 2)


@pytest.fixture
def scene(rng):
    return synthesize_scene(SCENES["cafe"], 3, rng).astype(np.float32)


def average_segments(frames):
    return librosa.util.frame(frames, frame_length=20, hop_length=10, axis=0).mean(axis=1)


def extract_features(power, analysis=STFT):
    feature_sets = FeatureSets(analysis, get_filter_banks(analysis, 128), 0.5, 0.25)
    graph = FeatureGraph(
        [create_noise_floor_extractor(analysis.hop_seconds, 1.536), *feature_sets.create_extractors()]
    )
    return graph.extract_features([*LTE_FEATURE_SETS, "log_mel", "frame_mfcc"], {"power": power})


@pytest.mark.parametrize(("rate", "size"), [(44100, 2250), (16000, 800)])
def test_gammatone_weights_match_reference(rate, size):
    expected = fft_weights(size, rate, 64, 1, 20, rate / 2, size // 2 + 1)[0]
    np.testing.assert_allclose(
        compute_gammatone_weights(np.fft.rfftfreq(size, 1 / rate), 64), expected, atol=1e-8
    )


def test_mfccs_match_librosa(scene):
    mel = librosa.feature.melspectrogram(y=scene, n_mels=40, **LIBROSA) / WINDOW_ENERGY
    cepstrum = librosa.feature.mfcc(S=librosa.power_to_db(mel, amin=1e-30, top_db=None), n_mfcc=20)
    expected = np.vstack([cepstrum, *(librosa.feature.delta(cepstrum, width=9, order=n) for n in (1, 2))])
    np.testing.assert_allclose(
        compute_mfcc(STFT.compute_power(scene), get_filter_banks(STFT, 128).mfcc), expected.T, atol=0.01
    )


def test_cepstral_sets_are_frame_means(scene):
    power = STFT.compute_power(scene)
    bands = 20 * np.log10(np.sqrt(power) @ fft_weights(2250, 44100, 64, 1, 20, 22050, 1126)[0].T)
    np.testing.assert_allclose(
        extract_features(power)["gam0"], average_segments(dct(bands, norm="ortho")), atol=1e-3
    )
    np.testing.assert_allclose(
        extract_features(power)["mfcc0"],
        average_segments(compute_mfcc(power, get_filter_banks(STFT, 128).mfcc)),
        atol=1e-3,
    )


def test_log_mel_matches_librosa(scene):
    mel = librosa.feature.melspectrogram(y=scene, n_mels=128, norm=None, **LIBROSA) / WINDOW_ENERGY
    np.testing.assert_allclose(
        extract_features(STFT.compute_power(scene))["log_mel"], 10 * np.log10(mel.T), atol=0.05
    )


def test_log_set_descriptors_of_pure_tone():
    tone = 0.5 * np.sin(2 * np.pi * 3000 * np.arange(44100) / 44100, dtype=np.float64).astype(np.float32)
    frame = extract_features(STFT.compute_power(tone))["log0"][1]
    crossings, energy, *sub_bands, centroid, bandwidth = frame[57:]
    assert (crossings, energy) == pytest.approx((6, 0.125), rel=0.01)
    assert np.argmax(sub_bands) == 1
    expected = librosa.feature.spectral_centroid(y=tone, **LIBROSA)[0, 10:30].mean()
    assert centroid == pytest.approx(expected / 1000, rel=1e-3)
    assert bandwidth == pytest.approx(centroid - 3, abs=0.05)  # all power is at the tone's frequency


def test_log_set_band_deltas(scene):
    power = STFT.compute_power(scene)
    filters = librosa.filters.mel(sr=44100, n_fft=2250, n_mels=20, htk=True, norm=1)
    levels = np.pad(average_segments(np.log(power) @ filters.T), ((0, 0), (1, 1)))
    slopes = levels[:, 2:] - levels[:, :-2]
    actual = extract_features(power)["log0"]
    np.testing.assert_allclose(
        actual[:, :57], np.hstack([slopes, np.diff(slopes), np.diff(slopes, 2)]), atol=1e-3
    )


def test_30_seconds_give_119_segments(rng):
    features = extract_features(STFT.compute_power(rng.standard_normal(30 * 44100, np.float32)))
    assert [features[name].shape for name in LTE_FEATURE_SETS] == [(119, 64), (119, 60), (119, 65)] * 2


def test_features_are_independent_of_later_peak(scene):
    quiet = scene / 30
    expected = extract_features(STFT.compute_power(quiet))
    actual = extract_features(
        STFT.compute_power(np.concatenate([quiet, np.sin(np.arange(44100), dtype=np.float32)]))
    )
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name][:8], values[:8], rtol=1e-4, atol=1e-3)


@given(st.floats(0.1, 1.5), st.sampled_from([0, 1e-20, 1e-5, 1, 1e9]), st.booleans())
def test_features_are_finite_for_any_length_and_level(seconds, level, constant):
    samples = np.random.default_rng(0).standard_normal(round(seconds * 44100), np.float32)
    for values in extract_features(
        STFT.compute_power((samples * (not constant) + constant) * np.float32(level))
    ).values():
        assert len(values) and np.isfinite(values).all()


@given(st.integers(4, 80), st.sampled_from([0.02, 0.125, 1.0]), st.integers(1, 60))
def test_log_mel_of_band_levels_is_identity(bands, hop, frames):
    grid = BandGrid(hop_seconds=hop, centres_hz=tuple(np.geomspace(30, 16000, bands)))
    levels = np.random.default_rng(0).uniform(-150, 130, (frames, bands))
    features = extract_features((10 ** (levels / 10)).astype(np.float32), grid)
    np.testing.assert_allclose(features["log_mel"], levels, atol=0.1)
    assert all(len(values) and np.isfinite(values).all() for values in features.values())


def test_empty_mel_bands_are_rejected():
    with pytest.raises(ParameterError, match=r"features\.mel_bands.*got 128"):
        build_mel_filters(Stft(44100, 256, 128), 128)


@pytest.mark.parametrize("segment_frames", [9, 64, 700])
def test_log_set_matches_float64_logarithms_over_the_whole_range(segment_frames, rng):
    grid = BandGrid(hop_seconds=1, centres_hz=tuple(np.geomspace(50, 7000, 30)))
    banks = get_filter_banks(grid, 128)
    power = (10 ** rng.uniform(-22, 22, (segment_frames, 30))).astype(np.float32)
    graph = FeatureGraph(FeatureSets(grid, banks, segment_frames, segment_frames).create_extractors())
    actual = graph.extract_features(["log0"], {"power": power})["log0"]
    levels = banks.log_set.weights @ np.log(power, dtype=float).mean(axis=0)
    np.testing.assert_allclose(actual[0, 1:19], levels[2:] - levels[:-2], atol=1e-5)
