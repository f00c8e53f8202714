import io
import struct

import av
import numpy as np
import pytest
import soundfile

from scenetree.audio.files import inspect_file
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import Clip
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

CHIRP = make_chirp(4)
MP3, ADTS, FLAC = ("mp3", "libmp3lame"), ("adts", "aac"), ("FLAC", "PCM_16")
VORBIS, OPUS, WAV = ("OGG", "VORBIS"), ("OGG", "OPUS"), ("WAV", "PCM_16")
# The bytes before the field that states the audio's size, its distance from them, and its struct format.
SIZE_FIELDS = {
    "WAV": (b"data", 4, "<I"),
    "RF64": (b"ds64", 16, "<Q"),
    "W64": (b"data", 16, "<Q"),
    "AIFF": (b"SSND", 4, ">I"),
    "CAF": (b"data", 4, ">Q"),
    "AU": (b".snd", 8, ">I"),
}


def make_id3v2(body):
    return b"ID3\3\0\0" + bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0)) + body


def make_ape(body):
    header, footer = (
        b"APETAGEX" + struct.pack("<4I8x", 2000, len(body) + 32, 1, flags) for flags in (0xA000_0000, 1 << 31)
    )
    return header + body + footer


def make_chunk(chunk_id, body):
    return chunk_id + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


ID3V1 = b"TAG" + b"title".ljust(124, b"\0") + b"\xff"
COVER_ART = np.random.default_rng(0).bytes(30_001)
WAV_TRAILERS = {
    "none": b"",
    "LIST": make_chunk(b"LIST", b"INFO" + make_chunk(b"ICMT", b"dawn chorus" * 9)),
    "GUANO": make_chunk(b"guan", b"GUANO|Version: 1.0\n"),
    "several": make_chunk(b"bext", COVER_ART[:602]) + make_chunk(b"id3 ", make_id3v2(COVER_ART)),
    "unpadded": make_chunk(b"iXML", b"<a/> ")[:-1] + make_chunk(b"cue ", bytes(28)),
    "cut": make_chunk(b"id3 ", make_id3v2(COVER_ART))[:5000],
    "ID3v2": make_id3v2(COVER_ART),
    "APE": make_ape(COVER_ART) + ID3V1,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording.wav"  # the suffix is wrong for most tests, and must not matter


def change_size(content, container, change):
    marker, distance, field = SIZE_FIELDS[container]
    content, offset = bytearray(content), content.index(marker) + distance
    size = change(*struct.unpack_from(field, content, offset))
    struct.pack_into(field, content, offset, size % 256 ** struct.calcsize(field))
    return bytes(content)


def get_format_id(spec):
    return f"{spec.container}-{spec.codec}"


SIZE_CHANGES = pytest.mark.parametrize(
    "change",
    [lambda size: size, lambda _: 0, lambda size: size // 4, lambda size: size + 44, lambda _: -1],
    ids=["correct", "zero", "stale", "44_over", "placeholder"],
)


@SIZE_CHANGES
@pytest.mark.parametrize("container", SIZE_FIELDS)
def test_wrong_size_is_ignored(path, container, change):
    info, samples = decode(path, change_size(encode_chirp(container, "PCM_16"), container, change))
    assert not info.loss
    assert_same_signal(samples, CHIRP)


@SIZE_CHANGES
@pytest.mark.parametrize("trailer", WAV_TRAILERS)
def test_metadata_after_wav_audio_is_not_decoded(path, trailer, change):
    info, samples = decode(path, change_size(encode_chirp(*WAV), "WAV", change) + WAV_TRAILERS[trailer])
    assert not info.loss
    assert_same_signal(samples, CHIRP)


@SIZE_CHANGES
@pytest.mark.parametrize(
    ("container", "trailer"),
    [
        ("RF64", WAV_TRAILERS["LIST"]),
        ("W64", b"list" + COVER_ART[:12] + struct.pack("<Q", 24 + 800) + COVER_ART[:800]),
        ("AIFF", b"ID3 " + struct.pack(">I", 810) + make_id3v2(COVER_ART[:800])),
        ("CAF", b"info" + struct.pack(">QI", 14, 1) + b"title\0abc\0"),
        ("AU", ID3V1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_metadata_in_other_containers_is_not_decoded(path, container, trailer, change):
    info, samples = decode(path, change_size(encode_chirp(container, "PCM_16"), container, change) + trailer)
    assert not info.loss
    assert_same_signal(samples, CHIRP)


@pytest.mark.parametrize(
    "trailer",
    [bytes(5001), b"\xff" * 4096, b"<log>end</log>\n", make_chunk(b"Xyz1", COVER_ART) + bytes(600)],
    ids=["zeros", "erased", "text", "unknown_chunk"],
)
def test_padding_after_correct_size_is_not_decoded(path, trailer):
    assert_same_signal(decode(path, encode_chirp(*WAV) + trailer)[1], CHIRP)


def test_stale_size_before_digital_silence_is_ignored(path):
    expected = np.concatenate([CHIRP, np.zeros(RATE), CHIRP])
    content = change_size(encode(expected, *WAV), "WAV", lambda _: 2 * len(CHIRP))
    assert_same_signal(decode(path, content)[1], expected, 1e-3)


def test_stale_size_of_compressed_wav_is_ignored(path):
    _, expected = decode(path, content := encode_chirp("WAV", "IMA_ADPCM"))
    assert_same_signal(decode(path, change_size(content, "WAV", lambda _: 4096))[1], expected)


@pytest.mark.parametrize("stated_length", [0, 1000, 63_999, 128_000])
@pytest.mark.parametrize("trailer", [b"", ID3V1], ids=["untagged", "ID3v1"])
def test_wrong_flac_length_is_ignored(path, stated_length, trailer):
    content = encode_chirp(*FLAC)
    info, samples = decode(path, content[:22] + stated_length.to_bytes(4) + content[26:] + trailer)
    assert_same_signal(samples, CHIRP)
    assert info.loss == ("file is truncated after 4.0 s" if stated_length > len(CHIRP) else "")


@pytest.mark.parametrize("spec", [MP3, ADTS, FLAC, VORBIS, OPUS, WAV, ("AIFF", "PCM_16")], ids=str)
@pytest.mark.parametrize("has_tags", [False, True])
def test_concatenated_files_are_decoded_completely(path, spec, has_tags):
    _, expected = decode(path, content := encode_chirp(*spec))
    if has_tags:  # the cover art contains valid frames
        content = make_id3v2(COVER_ART + encode_chirp(*MP3)[:3000]) + content + make_ape(COVER_ART) + ID3V1
    info, samples = decode(path, content * 3)
    assert not info.loss
    assert_same_signal(samples, np.tile(expected, 3), 0.01)  # AAC substitutes random noise


@pytest.mark.parametrize("spec", [MP3, ADTS, FLAC, VORBIS, OPUS, WAV], ids=str)
@pytest.mark.parametrize(("rate", "channels"), [(48000, 1), (RATE, 2), (8000, 2)])
def test_format_change_is_converted_to_first_format(path, spec, rate, channels):
    content = encode_chirp(*spec) + encode_chirp(*spec, rate=rate, channels=channels)
    info, samples = decode(path, content)
    assert (info.rate, info.loss) == (RATE, "")
    assert info.length == pytest.approx(8 * RATE, abs=0.4 * RATE)
    frequency = np.abs(np.fft.rfft(samples[6 * RATE :][: RATE // 10])).argmax() * 10
    assert frequency == pytest.approx(600, abs=50)


@pytest.mark.parametrize("rate", [8000, RATE, 44100])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("spec", [MP3, ("MP3", "MPEG_LAYER_III")], ids=str)
def test_mp3_matches_libsndfile(path, spec, rate, channels):
    _, samples = decode(path, encode_chirp(*spec, 1, rate, channels))
    assert_same_signal(samples, soundfile.read(path, always_2d=True)[0].mean(axis=1), 1e-5)


def test_vbr_mp3_without_xing_header_is_decoded_completely(path, rng):
    signal = np.append(rng.normal(0, 0.2, RATE), CHIRP / 100)
    content = encode(signal, "MP3", "MPEG_LAYER_III", bitrate_mode="VARIABLE", compression_level=0.5)
    info, _ = decode(path, content[content.index(content[:2], 150) :])
    assert not info.loss
    assert 0 <= info.length - len(signal) < 0.2 * RATE


@pytest.mark.parametrize("spec", [MP3, ADTS], ids=str)
@pytest.mark.parametrize("prefix", [bytes(20_000), COVER_ART[:300]], ids=["zeros", "partial_frame"])
def test_bytes_before_first_frame_are_skipped(path, spec, prefix):
    _, expected = decode(path, content := encode_chirp(*spec))
    info, samples = decode(path, prefix + content)
    assert not info.loss
    assert_same_signal(samples, expected)


@pytest.mark.parametrize("spec", [("ipod", "aac"), ("webm", "libopus"), ("matroska", "flac")], ids=str)
def test_timestamp_gap_changes_no_sample(path, spec):
    _, expected = decode(path, encode_chirp(*spec, rate=48000))
    info, samples = decode(path, encode_chirp(*spec, rate=48000, gap_seconds=2))
    assert not info.loss
    assert_same_signal(samples, expected)


# FFmpeg writes the packet table of ALAC in CAF after the audio, so nothing of a truncated file is readable.
@pytest.mark.parametrize("spec", [spec for spec in FORMATS if spec[:2] != ("caf", "alac")], ids=get_format_id)
def test_truncation_is_reported_and_readable_part_is_kept(path, spec):
    options = {"movflags": "faststart"} if spec.container in ("ipod", "mp4", "mov", "3gp") else {}
    if options:  # moving the index to the front needs a named file
        content = remux_with_faststart(path, encode_chirp(*spec[:2], 8, spec.rate), spec.container)
    else:
        content = encode_chirp(*spec[:2], 20 if spec.codec == "VORBIS" else 8, spec.rate)
    _, expected = decode(path, content)
    info, samples = decode(path, content[: len(content) * 2 // 3 + 101])
    assert "truncated" in info.loss
    assert len(expected) / 3 < len(samples) < len(expected)
    length = len(samples) - spec.rate // 4  # the last block of a codec may be incomplete
    assert_same_signal(samples[:length], expected[:length], 1e-4)


def remux_with_faststart(path, content, container):
    with (
        av.open(io.BytesIO(content)) as source,
        av.open(path, "w", container, {"movflags": "faststart"}) as output,
    ):
        stream = output.add_stream_from_template(source.streams[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return path.read_bytes()


@pytest.mark.parametrize(
    "spec",
    [MP3, ADTS, FLAC, VORBIS, OPUS, ("oga", "flac"), ("ipod", "aac"), ("matroska", "aac"), ("wv", "wavpack")],
    ids=str,
)
@pytest.mark.parametrize("filler", [bytes(1500), COVER_ART[:1500]], ids=["zeros", "noise"])
def test_corruption_is_reported_and_later_audio_is_kept(path, spec, filler):
    _, expected = decode(path, content := encode_chirp(*spec, 20))
    middle = len(content) // 2
    info, samples = decode(path, content[:middle] + filler + content[middle + len(filler) :])
    assert "damaged" in info.loss and "truncated" not in info.loss
    assert 0.7 * len(expected) < len(samples) < len(expected)
    assert_same_signal(samples[: 5 * RATE], expected[: 5 * RATE])
    assert samples[-2 * RATE : -RATE].std() == pytest.approx(expected.std(), rel=0.1)


@pytest.mark.parametrize("spec", FORMATS, ids=get_format_id)
def test_random_corruption_raises_only_data_error(path, rng, spec):
    for _ in range(8):
        content = np.frombuffer(encode_chirp(*spec[:2], 1, spec.rate), np.uint8).copy()
        content[rng.integers(0, rng.choice([64, 600, len(content)]), 4)] = rng.integers(0, 256, 4)
        path.write_bytes(content[: rng.choice([rng.integers(1, 100), len(content), len(content)])])
        try:
            info = inspect_file(path, None)
        except DataError:
            continue
        clip = Clip("", info.length // 2, info.length, info.rate, is_seekable=info.is_seekable)
        with ClipReader() as reader:
            assert len(reader.read(path, clip)) == clip.stop - clip.start


def test_corruption_of_first_mp3_frames_is_reported(path):
    content = encode_chirp(*MP3, write_xing="0", id3v2_version="0")
    info, _ = decode(path, content[:300] + bytes(2000) + content[2300:])
    assert "damaged" in info.loss
    assert info.length > 3 * RATE


@pytest.mark.parametrize("container", ["mov", "matroska"])
def test_first_audio_track_is_used_with_a_warning(path, container, caplog):
    info, samples = decode(path, encode_chirp(container, "pcm_s16le", track_count=2))
    assert not info.loss
    assert_same_signal(samples, CHIRP)
    assert "2 audio tracks" in caplog.text


@pytest.mark.parametrize("container", ["mov", "matroska"])
@pytest.mark.parametrize("has_audio", [True, False])
def test_video_longer_than_its_audio_is_not_truncated(path, container, has_audio):
    with av.open(path, "w", container) as output:
        video = output.add_stream("mpeg4", 2, width=32, height=32)
        if has_audio:
            audio = output.add_stream("pcm_s16le", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(CHIRP[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux(audio.encode(frame) + audio.encode())
        for _ in range(12):
            output.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        output.mux(video.encode())
    if has_audio:
        assert inspect_file(path, None)[:2] == (len(CHIRP), RATE) and not inspect_file(path, None).loss
    else:
        with pytest.raises(DataError, match="no audio track"):
            inspect_file(path, None)


@pytest.mark.parametrize("codec", ["pcm_s16le", "libmp3lame", "libopus"])
def test_live_matroska_without_duration_is_not_truncated(path, codec):
    assert not decode(path, encode_chirp("matroska", codec, 60 if codec == "libmp3lame" else 4, live="1"))[
        0
    ].loss


def test_chained_ogg_keeps_first_link_if_second_is_cut_in_its_header(path):
    info, samples = decode(path, encode_chirp(*VORBIS) + encode_chirp(*VORBIS)[:300])
    assert "truncated" in info.loss
    assert len(samples) == len(CHIRP)


def test_metadata_that_is_not_utf8_is_ignored(path):
    content = encode_chirp("matroska", "flac")
    assert_same_signal(decode(path, content.replace(b"Lavf", b"\xe9\xff\xe9\xff"))[1], CHIRP, 1e-4)


def test_eight_planar_channels(path):
    assert_same_signal(decode(path, encode_chirp("wv", "wavpack", channels=8))[1], CHIRP, 1e-4)


def test_big_endian_wav(path):
    assert_same_signal(decode(path, encode_chirp(*WAV, endian="BIG"))[1], CHIRP)


def test_samples_above_full_scale_are_kept(path):
    assert_same_signal(decode(path, encode(6 * CHIRP, "WAV", "FLOAT"))[1], 6 * CHIRP)


@pytest.mark.parametrize(("gain", "defect"), [(0, "silent"), (0.004, ""), (3.6, ""), (12, "clipped")])
def test_silence_and_clipping_are_detected(path, gain, defect):
    assert decode(path, encode((gain * CHIRP + 0.01).clip(-1, 1), *WAV))[0].defect == defect


@pytest.mark.parametrize(
    ("make_content", "message"),
    [
        (lambda: b"", "empty"),
        (lambda: b"not audio\n" * 50, "unsupported"),
        (lambda: encode_chirp("flv", "aac"), "unsupported"),
        (lambda: encode_chirp(*WAV)[:20] + b"\x77\x77" + encode_chirp(*WAV)[22:], "unsupported"),
        (lambda: encode_chirp(*WAV)[:44], "truncated"),
        (lambda: encode_chirp("ipod", "aac")[:5000], "truncated"),
        (lambda: encode(np.empty(0), *WAV) + WAV_TRAILERS["LIST"], "no audio"),
        (lambda: encode(np.array([0.1, np.nan]), "WAV", "FLOAT"), "NaN"),
    ],
)
def test_unusable_file_is_refused_with_its_cause(path, make_content, message):
    path.write_bytes(make_content())
    with pytest.raises(DataError, match=message):
        inspect_file(path, None)


def test_playlist_is_not_followed(path):
    path.with_name("b.aac").write_bytes(encode_chirp(*ADTS))
    path.write_text("ffconcat version 1.0\nfile b.aac\n")
    with pytest.raises(DataError, match="unsupported"):
        inspect_file(path, None)
