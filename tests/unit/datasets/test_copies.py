"""The copy audit, on synthetic audio."""

import io
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import soundfile
import soxr

from scenetree.datasets import copies
from scenetree.datasets.audio_fingerprint import (
    ANALYSIS_RATE,
    AudioFingerprint,
    FingerprintBuilder,
    Landmarks,
    _design_resampler,
)
from scenetree.datasets.copies import match_fingerprints
from scenetree.datasets.demo import SCENES, synthesize_scene

RATE = 8000
TIMES = np.arange(4 * RATE) / RATE


def compute_fingerprint(samples, rate=RATE, block_length=1 << 16):
    builder, channels = FingerprintBuilder(), samples.reshape(len(samples), -1).astype(np.float32)
    for start in range(0, len(channels), block_length):
        builder.add_block(channels[start : start + block_length], rate)
    return builder.build_fingerprint()


def match_signals(signals):
    return match_fingerprints([compute_fingerprint(signal) for signal in signals])


def make_noise(rng, seconds, level=0.05):
    return rng.normal(0, level, round(seconds * RATE))


def transcode(samples, rate, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, **options)
    buffer.seek(0)
    return soundfile.read(buffer)


TRANSFORMS = {
    "mp3": lambda samples: transcode(samples, 44100, format="MP3"),
    "vorbis": lambda samples: transcode(samples, 44100, format="OGG"),
    "gain": lambda samples: transcode(0.1 * samples, 44100, format="WAV"),
    "polarity": lambda samples: (-samples, 44100),
    "stereo": lambda samples: (np.column_stack([samples, 0.5 * samples]), 44100),
    "downsampled": lambda samples: (soxr.resample(samples, 44100, 8000), 8000),
    "upsampled": lambda samples: (soxr.resample(samples, 44100, 96000), 96000),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_finds_trimmed_copies(transform, rng):
    originals = [synthesize_scene(SCENES["cafe"], 2.5, rng), rng.normal(0, 0.05, 100_000)]
    fingerprints = [compute_fingerprint(samples, 44100) for samples in originals]
    for samples in originals:
        start, end_margin = rng.integers(1, 15000, 2)
        fingerprints.append(compute_fingerprint(*TRANSFORMS[transform](samples[start:-end_margin])))
    assert match_fingerprints(fingerprints) == [(0, 2), (1, 3)]


def test_finds_copy_of_short_file(rng):
    samples = make_noise(rng, 0.3)
    assert match_signals([samples, make_noise(rng, 0.3), 0.5 * samples[33:]]) == [(0, 2)]


def test_finds_excerpts_of_long_file(rng):
    samples = make_noise(rng, 300)
    excerpts = [samples[start : start + 2 * RATE] for start in range(1234, len(samples), 9 * RATE)]
    assert match_signals([samples, *excerpts]) == [(0, index + 1) for index in range(len(excerpts))]


def test_finds_overlapping_excerpts_but_not_consecutive_ones(rng):
    samples = make_noise(rng, 10)
    assert match_signals([samples[: 4 * RATE], samples[2 * RATE : 6 * RATE], samples[6 * RATE :]]) == [(0, 1)]


def test_finds_copy_with_cuts(rng):
    samples = make_noise(rng, 6)
    edited = np.concatenate([part[:-500] for part in np.split(samples, 4)])
    assert match_signals([samples, edited]) == [(0, 1)]


def test_chance_matches_do_not_merge_240_hour_files(rng):
    # Ten times the real density gives the chance matches of a 3-day overlap with a tenth of the landmarks.
    times = np.cumsum(rng.integers(10, 90, (2, 200_000)), axis=1, dtype=np.uint32)
    descriptors = rng.integers(0, 1 << 64, times.shape, np.uint64)
    descriptors[1, 1000] = descriptors[0, 1000]
    times[0] += 230 * 3600 * ANALYSIS_RATE
    times[1, -1] = 240 * 3600 * ANALYSIS_RATE
    fingerprints = [
        AudioFingerprint(0, Landmarks(*arrays)) for arrays in zip(times, descriptors, strict=True)
    ]
    assert match_fingerprints(fingerprints) == []


def test_equal_samples_match_without_landmarks():
    tone = np.sin(2 * np.pi * 440 * TIMES)
    assert not len(compute_fingerprint(tone).landmarks.times)
    assert match_signals([tone, 0.5 * tone, tone]) == [(0, 2)]


SIMILAR_SOUNDS = {
    "silence": lambda times: 0 * times,
    "tone": lambda times: np.sin(2 * np.pi * 997 * times),
    "hum": lambda times: sum(np.sin(2 * np.pi * 50 * number * times) / number for number in range(1, 25)),
    "beeps": lambda times: np.sin(2 * np.pi * 1000 * times) * (times % 1 < 0.3),
    "metronome": lambda times: times % 0.5 < 2 / RATE,
}


@pytest.mark.parametrize("noise_level", [1e-5, 1e-3, 1e-2, 1e-1])
@pytest.mark.parametrize("name", SIMILAR_SOUNDS)
def test_does_not_merge_similar_sounds(name, noise_level, rng):
    sound = 0.2 * SIMILAR_SOUNDS[name](TIMES)
    assert match_signals([sound + make_noise(rng, 4, noise_level) for _ in range(12)]) == []


def test_does_not_merge_scenes(rng):
    scenes = [synthesize_scene(scene, 4, rng, RATE) for scene in SCENES.values() for _ in range(10)]
    assert match_signals(scenes) == []


@pytest.mark.parametrize("position", ["start", "both ends", "random"])
def test_jingle_does_not_link_recordings(position, rng):
    jingle = make_noise(rng, 1, 0.2)

    def make_recording():
        index = rng.integers(4 * RATE) if position == "random" else 0
        samples = np.insert(make_noise(rng, 4), index, jingle)
        return np.concatenate([samples, jingle]) if position == "both ends" else samples

    recordings = [make_recording() for _ in range(20)]
    assert match_signals([*recordings, jingle, 0.5 * recordings[3][77:]]) == [(3, 21)]


def test_many_copies_are_not_mistaken_for_jingle(rng):
    samples = make_noise(rng, 4)
    signals = [(samples + make_noise(rng, 4, 0.005))[rng.integers(RATE) :] for _ in range(6)]
    assert match_signals(signals) == list(combinations(range(6), 2))


def test_alignment_count_is_linear_with_shared_jingle(rng):
    jingle = make_noise(rng, 0.5)
    signals = [np.concatenate([jingle, make_noise(rng, 1)]) + make_noise(rng, 1.5, 0.005) for _ in range(150)]
    candidates = copies._find_candidates([compute_fingerprint(signal).landmarks for signal in signals])
    assert len(signals) <= len(candidates) <= copies.MAX_CANDIDATES_PER_FILE * len(signals)


@pytest.mark.parametrize("rate", [4000, 8000, 11025, 44100, 22254, 48000, 250_000])
def test_resampler_matches_analytic_signal(rate):
    def sample_signal(times):
        return np.sin(2 * np.pi * 200 * times) + np.cos(2 * np.pi * 1100 * times)

    times = np.arange(rate // 4) / rate
    stopband_tone = np.sin(2 * np.pi * 3500 * times) if rate >= 8000 else 0
    actual = _design_resampler(rate).apply_filter((sample_signal(times) + stopband_tone).astype(np.float32))
    expected = sample_signal(np.arange(len(actual)) / ANALYSIS_RATE)
    assert actual[10:-10] == pytest.approx(expected[10:-10], abs=0.02)


def test_fingerprint_is_independent_of_block_length(rng):
    samples = make_noise(rng, 25)
    expected, actual = (compute_fingerprint(samples, block_length=length) for length in (1 << 20, 1000))
    assert actual.sample_hash == expected.sample_hash
    np.testing.assert_array_equal(actual.landmarks, expected.landmarks)


def test_builder_does_not_retain_audio(rng):
    builder, block = FingerprintBuilder(), make_noise(rng, 8)[:, None].astype(np.float32)
    tracemalloc.start()
    for _ in range(200):
        builder.add_block(block, RATE)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 0.2 * 200 * block.nbytes
