"""A byte stream must decode to the samples of the same bytes in a file, without reading far ahead."""

import io
from contextlib import suppress
from itertools import chain, repeat
from types import SimpleNamespace

import av
import numpy as np
import pytest

from scenetree.audio.bytestream import ByteStream
from scenetree.audio.decoding import decode_file
from scenetree.audio.report import DecodeReport
from scenetree.audio.streams import decode_stream
from scenetree.errors import DataError
from tests.unit.audio.synthesis import RATE, Format, encode, make_chirp

SECONDS = 4
ID3_TAG = b"ID3\x03\0\0\0\0\x10\0" + bytes(2048)
WAV, FLAC, MP3 = Format("WAV", "PCM_16"), Format("FLAC", "PCM_16"), Format("mp3", "libmp3lame")
VORBIS, OPUS, ADTS = Format("OGG", "VORBIS"), Format("opus", "libopus"), Format("adts", "aac")
WEBM = Format("webm", "libopus", rate=48000)
STREAMABLE_FORMATS = [
    *(WAV, FLAC, MP3, VORBIS, OPUS, ADTS, WEBM),
    *(Format("WAV", codec) for codec in ("PCM_U8", "PCM_24", "FLOAT", "ULAW", "IMA_ADPCM")),
    *(Format(name, "PCM_16") for name in ("WAVEX", "RF64", "W64", "AIFF", "AU", "CAF")),
    *(Format("flac", "flac"), Format("oga", "flac"), Format("mpegts", "aac"), Format("aiff", "pcm_s16le")),
]


def encode_noisy_chirp(spec):
    noise = np.random.default_rng(0).normal(0, 0.02, (SECONDS * spec.rate, 2))
    options = {"page_duration": "200000"} if spec.container in ("opus", "oga") else {}
    samples = make_chirp(SECONDS, spec.rate)[:, None] + noise
    return encode(samples, spec.container, spec.codec, spec.rate, **options)


def iterate_blocks(chunks):
    return decode_stream(ByteStream(lambda: next(chunks, b"")), DecodeReport())


def decode_bytes(content, chunk_size=1001):
    chunks = (content[start : start + chunk_size] for start in range(0, len(content), chunk_size))
    return np.concatenate([samples for samples, _ in iterate_blocks(chunks)])


def assert_stream_matches_file(path, content, chunk_size=1001):
    path.write_bytes(content)
    expected = np.concatenate([samples for samples, _ in decode_file(path, DecodeReport())])
    np.testing.assert_array_equal(decode_bytes(content, chunk_size), expected)


def get_format_name(spec):
    return f"{spec.container}-{spec.codec}"


@pytest.mark.parametrize("spec", STREAMABLE_FORMATS, ids=get_format_name)
def test_stream_matches_file_with_bounded_lookahead(tmp_path, spec):
    assert_stream_matches_file(tmp_path / "a", content := encode_noisy_chirp(spec))
    file, decoded_seconds = io.BytesIO(content), 0
    for samples, rate in iterate_blocks(iter(lambda: file.read(200), b"")):
        # A page of libsndfile's Vorbis encoder holds more than half a second.
        assert file.tell() / len(content) * SECONDS - decoded_seconds < (1.5 if spec == VORBIS else 0.6)
        decoded_seconds += len(samples) / rate


@pytest.mark.parametrize("spec", [WAV, FLAC, MP3, VORBIS, OPUS, ADTS, WEBM], ids=get_format_name)
def test_cut_stream_gives_its_readable_part(spec):
    content = encode_noisy_chirp(spec)
    actual, expected = decode_bytes(content[: len(content) * 3 // 4 + 1]), decode_bytes(content)
    assert 0.5 < len(actual) / len(expected) < 0.8
    np.testing.assert_array_equal(actual, expected[: len(actual)])


@pytest.mark.parametrize("chunk_size", [3, 1 << 16])
@pytest.mark.parametrize("spec", [WAV, FLAC, MP3, VORBIS, OPUS, ADTS], ids=get_format_name)
def test_concatenated_streams_match_file(tmp_path, spec, chunk_size):
    content = encode(make_chirp(0.5), spec.container, spec.codec)
    assert_stream_matches_file(tmp_path / "a", content * 3, chunk_size)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        *(("wav", "pcm_s24le"), ("w64", "pcm_s16le"), ("aiff", "pcm_s16be"), ("au", "pcm_s16be")),
        *(("caf", "pcm_s16le"), ("flac", "flac"), ("matroska", "flac"), ("ismv", "alac")),
    ],
)
def test_output_of_unseekable_muxer_is_complete(container, codec):
    chunks, expected = [], make_chirp(1)
    with av.open(SimpleNamespace(write=chunks.append), "w", container) as output:
        stream = output.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(expected[None], "dbl", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame) + stream.encode())
    np.testing.assert_array_equal(decode_bytes(b"".join(chunks))[:, 0], expected)


@pytest.mark.parametrize("spec", [WAV, FLAC, MP3, VORBIS, OPUS, ADTS, WEBM], ids=get_format_name)
def test_corrupt_header_gives_samples_or_data_error(rng, spec):
    content = encode(make_chirp(0.3, spec.rate), spec.container, spec.codec, spec.rate)
    for offset in rng.integers(120, size=25):
        for variant in (content[:offset], content[:offset] + rng.bytes(1) + content[offset + 1 :]):
            with suppress(DataError):
                assert all(samples.ndim == 2 for samples, _ in iterate_blocks(iter([variant])))


@pytest.mark.parametrize("spec", [FLAC, MP3], ids=get_format_name)
def test_tags_are_skipped(spec):
    content = encode_noisy_chirp(spec)
    np.testing.assert_array_equal(
        decode_bytes(ID3_TAG + content + b"TAG" + bytes(125)), decode_bytes(content)
    )


@pytest.mark.parametrize("stated_size", [0, 1000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF])
def test_wav_size_is_not_trusted(stated_size):
    content = encode_noisy_chirp(WAV)
    patched = content[:40] + stated_size.to_bytes(4, "little") + content[44:]
    np.testing.assert_array_equal(decode_bytes(patched * 2), np.tile(decode_bytes(content), (2, 1)))


def test_wav_metadata_is_not_audio():
    content = encode_noisy_chirp(WAV)
    assert len(decode_bytes(content + b"LIST\x68\0\0\0INFO" + b"x" * 100)) == SECONDS * RATE


@pytest.mark.exhaustive
@pytest.mark.parametrize("stated_size", [0x8000_0000, 0xFFFF_FFFF])
def test_wav_continues_past_4_gib(stated_size):
    header = encode_noisy_chirp(WAV)[:40] + stated_size.to_bytes(4, "little")
    blocks = iterate_blocks(chain([header], repeat(b"\0\x10\0\x20" * (1 << 18), 4100)))
    length = 0
    for samples, _ in blocks:
        length += len(samples)
    assert (length, samples[-1].tolist()) == (4100 << 18, [0.125, 0.25])


def test_mp3_resynchronizes_after_corrupt_bytes():
    content = encode_noisy_chirp(MP3)
    assert len(decode_bytes(content[:9000] + b"\xff\xfb" * 50 + content[9000:])) > (SECONDS - 0.2) * RATE


def test_corrupt_flac_frame_raises():
    content = encode_noisy_chirp(FLAC)
    with pytest.raises(DataError, match="corrupt"):
        decode_bytes(content[:50_000] + bytes(100) + content[50_100:])


@pytest.mark.parametrize("content", [b"text" * 999, b"RIFF", b"fLaC", b"OggS" + bytes(99)], ids=len)
def test_invalid_stream_raises(content):
    with pytest.raises(DataError, match="cannot be decoded"):
        decode_bytes(content)


def test_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encode_noisy_chirp(WAV))
    with pytest.raises(DataError, match="unsupported"):
        decode_bytes(b"ffconcat version 1.0\nfile a.wav\n")
