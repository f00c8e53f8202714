import os
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from scenetree.audio import reader as reader_module
from scenetree.audio.channels import compute_covariance, compute_moments
from scenetree.audio.files import inspect_file
from scenetree.audio.reader import ClipReader, resample
from scenetree.audio.segmentation import Clip, cut_clips
from scenetree.errors import DataError
from tests.unit.audio.synthesis import (
    FORMATS,
    RATE,
    assert_same_signal,
    decode,
    encode,
    encode_chirp,
    make_chirp,
)


@pytest.mark.parametrize("spec", FORMATS, ids=lambda spec: f"{spec.container}-{spec.codec}")
@settings(max_examples=5, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(data=st.data())
def test_random_windows_return_each_sample_once(tmp_path_factory, spec, data):
    length = data.draw(st.integers(spec.rate, 140_000), label="length")
    channels = data.draw(st.integers(1, spec.max_channels), label="channels")
    signal = make_chirp(length / spec.rate, spec.rate)
    path = tmp_path_factory.mktemp("windows") / "recording"
    path.write_bytes(encode(np.tile(signal[:, None], channels), spec.container, spec.codec, spec.rate))
    blocks = []
    info = inspect_file(path, None, lambda block, rate: blocks.append(block))
    decoded = np.concatenate(blocks).mean(axis=1)

    assert (info.length, info.rate, info.loss) == (len(decoded), spec.rate, "")
    if spec.is_lossless:
        assert_same_signal(decoded, signal, 1e-4)
    else:  # codecs add delay and padding; FFmpeg's WMA encoder drops its first frame
        assert -1024 * (spec.codec == "wmav2") <= len(decoded) - length < 0.2 * spec.rate
        assert correlate(decoded, signal).max() > 0.8 * np.linalg.norm(decoded) * np.linalg.norm(signal)

    edges = sorted(
        {0, info.length, *data.draw(st.lists(st.integers(0, info.length), max_size=6), label="edges")}
    )
    windows = list(pairwise(edges))
    with ClipReader() as reader:
        for start, stop in windows + data.draw(st.permutations(windows), label="order"):
            actual = reader.read(path, Clip("", start, stop, info.rate, is_seekable=info.is_seekable))
            assert actual.dtype == np.float32
            assert_same_signal(actual, decoded[start:stop], 2e-3 if not spec.is_lossless else 1e-5)


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_pcm_fast_path_matches_libsndfile(tmp_path, rng, container, subtype, channels):
    with soundfile.SoundFile(
        path := tmp_path / "a.wav", "w", 8000, channels, subtype, format=container
    ) as file:
        file.comment = "a chunk before the samples"
        file.write(rng.uniform(-1, 1, (70_000, channels)))
    expected = soundfile.read(path, always_2d=True)[0].mean(axis=1)
    assert inspect_file(path, None).is_seekable
    with ClipReader() as reader:
        for start, stop in [(0, 77), (77, 70_000), (77, 70_000), (0, 70_000)]:
            actual = reader.read(path, Clip("", start, stop, 8000, is_seekable=True))
            assert_same_signal(actual, expected[start:stop], 2e-7)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("adts", "aac")])
def test_ascending_clips_take_one_pass_and_bounded_memory(tmp_path, monkeypatch, container, codec):
    (path := tmp_path / "long").write_bytes(encode_chirp(container, codec) * 40)
    clips = cut_clips(inspect_file(path, None), 0, None, 2)
    decode_file, passes = reader_module.decode_file, []
    monkeypatch.setattr(reader_module, "decode_file", lambda *args: passes.append(1) or decode_file(*args))
    with ClipReader() as reader:
        reader.read(path, clips[0])
        tracemalloc.start()
        for clip in clips[:10] + clips[60:]:
            for start in (clip.start, clip.start, clip.start + 100):
                assert len(reader.read(path, clip._replace(start=start))) == clip.stop - start
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(passes) == 1
    assert peak_bytes < 2e6  # the decoded file takes 10 MB


@pytest.mark.parametrize(("container", "codec"), [("WAV", "PCM_16"), ("wv", "wavpack")])
def test_replaced_shortened_and_deleted_files_are_detected(tmp_path, container, codec):
    (path := tmp_path / "a").write_bytes(encode_chirp(container, codec))
    [clip] = cut_clips(inspect_file(path, None), 0, None, 30)
    with ClipReader() as reader:
        assert_same_signal(reader.read(path, clip), make_chirp(4), 1e-4)
        (tmp_path / "b").write_bytes(encode(-make_chirp(4), container, codec))
        (tmp_path / "b").replace(path)
        assert_same_signal(reader.read(path, clip), -make_chirp(4), 1e-4)
        os.truncate(path, path.stat().st_size // 2)
        with pytest.raises(DataError, match="has changed"):
            reader.read(path, clip)
        path.unlink()
        with pytest.raises(DataError, match="cannot be read"):
            reader.read(path, clip)


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_resample_preserves_signal(rate):
    actual = resample(make_chirp(1, rate).astype(np.float32), rate, RATE)
    np.testing.assert_allclose(actual[300:-300], make_chirp(1)[300:-300], atol=1e-3)


@pytest.mark.parametrize(
    ("gains", "offset"), [([1], 0.2), ([1, 0], 0), ([0, 1], 0.1), ([1, -1], 0), ([1, 0, -1, 1], -0.1)]
)
def test_dc_offset_and_dead_or_inverted_channels_are_removed(tmp_path, gains, offset):
    content = encode(np.outer(make_chirp(1), gains) + offset, "WAV", "PCM_16")
    expected = make_chirp(1) - make_chirp(1).mean()
    np.testing.assert_allclose(decode(tmp_path / "a", content)[1], expected, atol=1e-4)


@pytest.mark.parametrize(("container", "codec"), [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("FLAC", "PCM_16")])
def test_channel_mix_is_decided_for_each_clip_or_file(tmp_path, container, codec):
    chirp = make_chirp(1)
    stereo = np.concatenate([np.outer(chirp, gains) for gains in ([1, 0.5], [1, 0], [1, -1])])
    (path := tmp_path / "a").write_bytes(encode(stereo, container, codec))
    clips = cut_clips(inspect_file(path, None), 0, None, 1)
    for mixes_per_file, gains in ((False, [0.75, 1, 1]), (True, [0.75, 0.5, 0])):
        with ClipReader(mixes_per_file=mixes_per_file) as reader:
            for clip, gain in zip(clips, gains, strict=True):
                assert_same_signal(reader.read(path, clip), gain * chirp, 1e-4)


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_covariance_matches_numpy(rng, channels):
    samples = (rng.normal(0.3, 1, (70_001, channels)) @ rng.random((channels, channels))).astype(np.float32)
    actual = compute_covariance(compute_moments(samples), len(samples))
    np.testing.assert_allclose(actual, np.atleast_2d(np.cov(samples.T, bias=True)), rtol=1e-9)


def test_offset_removal_keeps_digital_silence(tmp_path):
    _, samples = decode(
        tmp_path / "a", encode(np.append(np.zeros(1024), make_chirp(1) + 0.2), "WAV", "PCM_16")
    )
    assert not samples[:1024].any()
    np.testing.assert_allclose(samples[1024:], make_chirp(1) - make_chirp(1).mean(), atol=1e-4)


def test_array_source_is_not_modified():
    source = np.full((100, 1), 0.5, np.float32)
    assert not ClipReader().read(source, Clip("", 10, 60, RATE)).any()
    assert (source == 0.5).all()


def test_remove_excluded_drops_intervals_but_never_all_rows():
    clip = Clip("", 100, 200, 100, excluded=((1.15, 1.45),))
    assert clip.remove_excluded(np.arange(10), 0.1).tolist() == [0, 1, 5, 6, 7, 8, 9]
    assert len(clip._replace(excluded=((0, 9),)).remove_excluded(np.arange(10), 0.1)) == 10
