"""Synthetic signals, and writers for each supported container and codec."""

import io
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import av
import numpy as np
import soundfile

from scenetree.audio.files import inspect_file
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import cut_clips

RATE = 16000


class Format(NamedTuple):
    container: str  # libsndfile's name in upper case, FFmpeg's in lower case
    codec: str
    is_lossless: bool = False
    rate: int = RATE
    max_channels: int = 2


FORMATS = [
    *(Format("WAV", codec, True) for codec in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *(Format("WAV", codec) for codec in ("PCM_U8", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM")),
    *(Format("WAV", codec, rate=8000, max_channels=1) for codec in ("GSM610", "G721_32")),
    *(Format(name, "PCM_16", True) for name in ("WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC")),
    *(Format("CAF", "ALAC_16", True), Format("OGG", "VORBIS"), Format("OGG", "OPUS")),
    Format("MP3", "MPEG_LAYER_III"),
    *(Format(name, "aac") for name in ("adts", "ipod", "mp4", "mov", "3gp", "matroska", "mpegts", "avi")),
    *(Format(name, "libmp3lame", rate=48000) for name in ("mp3", "wav", "matroska")),
    *(Format(name, "libopus", rate=48000) for name in ("webm", "opus")),
    *(Format(name, "alac", True) for name in ("ipod", "caf")),
    *(Format(name, "flac", True) for name in ("flac", "oga", "matroska")),
    *(Format("mp2", "mp2", rate=48000), Format("mpegts", "ac3", rate=48000)),
    *(Format("wv", "wavpack", True), Format("tta", "tta", True), Format("mov", "pcm_s24le", True)),
    *(Format("caf", "adpcm_ima_qt"), Format("asf", "wmav2")),
]


def make_chirp(seconds, rate=RATE):
    """Return a sweep from 200 to 1,000 Hz, exact in 16 bits, in which no two windows are equal."""
    times = np.arange(round(seconds * rate)) / rate
    return np.round(8192 * np.sin(2 * np.pi * (200 * times + 400 * times**2 / seconds))) / 32768


@cache
def encode_chirp(container, codec, seconds=4, rate=RATE, channels=1, **options):
    return encode(np.tile(make_chirp(seconds, rate)[:, None], channels), container, codec, rate, **options)


def encode(samples, container, codec, rate=RATE, gap_seconds=0, track_count=1, **options):
    """Return the file's bytes. `gap_seconds` delays the timestamps of the second half."""
    file = io.BytesIO()
    if container.isupper():
        soundfile.write(file, samples, rate, codec, format=container, **options)
        return file.getvalue()
    samples = samples.reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 8: "7.1"}[samples.shape[1]]
    with av.open(file, "w", container, options) as output:
        streams = [output.add_stream(codec, rate, layout=layout) for _ in range(track_count)]
        for index, stream in enumerate(streams):
            stream.codec_context.bit_rate = (64000 if rate > RATE else 32000) * samples.shape[1]
            if codec in ("wavpack", "tta"):  # their default is 8 bits
                stream.codec_context.format = "s16" if codec == "tta" else "s16p"
            track = np.ascontiguousarray(samples.T / (index + 1), np.float64)
            frame = av.AudioFrame.from_ndarray(track, "dblp", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            packets = stream.encode(frame) + stream.encode()
            for packet in packets[len(packets) // 2 :] if gap_seconds else []:
                packet.pts = packet.dts = packet.pts + round(gap_seconds / packet.time_base)
            output.mux(packets)
    return file.getvalue()


def decode(path, content=None):
    """Write `content` to `path` if given; return the file's properties and all of its mono samples."""
    if content is not None:
        path.write_bytes(content)
    info = inspect_file(path, None)
    with ClipReader() as reader:
        return info, reader.read(path, cut_clips(info, 0, None, 1e9)[0])


def assert_same_signal(actual, expected, tolerance=1e-6):
    assert len(actual) == len(expected)
    np.testing.assert_allclose(actual - actual.mean(), expected - expected.mean(), atol=tolerance)
