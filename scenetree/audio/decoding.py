"""Sequential decoding of any file, by its content and without trust in the length that it states."""

import io
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from types import ModuleType

import numpy as np
import soxr

from scenetree.audio.chunks import AudioChunk, locate_audio_chunk
from scenetree.audio.fileview import FileView, skip_id3v2_tags, strip_trailing_tags
from scenetree.audio.flac import has_correct_length, split_flac_streams
from scenetree.audio.mpeg import is_frame_sequence, is_free_format
from scenetree.audio.ogg import split_ogg_links
from scenetree.audio.report import Block, DecodeReport
from scenetree.audio.sndfile import SAMPLE_BYTES, UNKNOWN_LENGTH, decode_sound_file, open_sound_file
from scenetree.config.limits import validate_header
from scenetree.errors import DataError


def decode_file(path: Path, report: DecodeReport) -> Generator[Block]:
    """Yield all audio of the file at `path` in order, at the rate and channel count of its first stream.

    Args:
        path: A file in any supported format, whatever its suffix.
        report: Receives the codec, and what could not be decoded.

    Raises:
        DataError: If the format is unsupported, the header is unreadable, or a limit is exceeded.
        OSError: If the file cannot be read.
    """
    with path.open("rb") as file:
        if not (size := file.seek(0, io.SEEK_END)):
            raise DataError("cannot be decoded: the file is empty")
        yield from unify_format(_decode_view(FileView(file, 0, size), report))


def _decode_view(view: FileView, report: DecodeReport) -> Iterator[Block]:
    for index, blocks in enumerate(_split_streams(view, report)):
        try:
            yield from blocks
        except DataError:
            if not index:
                raise
            report.is_damaged = True
        report.is_seekable &= not index and not report.is_damaged


def _split_streams(view: FileView, report: DecodeReport) -> Iterator[Iterator[Block]]:
    """Yield a lazy decoder for each of the streams that are concatenated in `view`."""
    view = view.select(skip_id3v2_tags(view, view.start))
    magic = view.read(view.start, 4)
    if magic == b"OggS":
        yield from (_decode_stream(link, report) for link in split_ogg_links(view, report))
    elif magic == b"fLaC":
        yield from (_decode_flac(stream, report) for stream in split_flac_streams(view))
    elif is_frame_sequence(view, view.find(rb"[^\0]", view.start)):
        yield import_ffmpeg().decode_frame_runs(view, report)
    else:
        while chunk := locate_audio_chunk(view):
            yield _decode_chunk(chunk, report)
            if (view := view.select(chunk.next_offset)).start == view.stop:
                return
        yield _decode_stream(view, report)


def _decode_stream(view: FileView, report: DecodeReport) -> Iterator[Block]:
    if (file := open_sound_file(view)) is None:
        yield from import_ffmpeg().decode_container(view, report)
    elif file.format == "MP3" and not is_free_format(view):  # the first frames are corrupt
        file.close()
        yield from import_ffmpeg().decode_frame_runs(view, report)
    else:
        yield from decode_sound_file(file, report)


def _decode_chunk(chunk: AudioChunk, report: DecodeReport) -> Iterator[Block]:
    report.is_truncated |= chunk.is_truncated
    if (file := open_sound_file(chunk.container)) is None:
        return import_ffmpeg().decode_container(chunk.container, report)
    if file.subtype.startswith("MPEG"):
        file.close()
        return import_ffmpeg().decode_frame_runs(chunk.data, report)
    # In some containers, libsndfile reads the chunks after the audio as samples.
    frame_bytes = SAMPLE_BYTES.get(file.subtype, 0) * file.channels
    max_length = (chunk.data.stop - chunk.data.start) // frame_bytes if frame_bytes else UNKNOWN_LENGTH
    return decode_sound_file(file, report, max_length)


def _decode_flac(view: FileView, report: DecodeReport) -> Iterator[Block]:
    """Use libsndfile while it can. It stops at the stated length and at the first corrupt frame."""
    decoded_length, untagged = 0, strip_trailing_tags(view)
    if has_correct_length(untagged) and (file := open_sound_file(view)) is not None:
        attempt = DecodeReport()
        for samples, rate in decode_sound_file(file, attempt):
            decoded_length += len(samples)
            yield samples, rate
        report.codec, report.is_seekable = report.codec or attempt.codec, True
        if not attempt.is_damaged:
            return
        report.is_damaged = True
    for samples, rate in import_ffmpeg().decode_container(untagged, report):
        yield samples[decoded_length:], rate
        decoded_length = max(decoded_length - len(samples), 0)


def unify_format(blocks: Iterable[Block]) -> Iterator[Block]:
    """Convert `blocks` to the rate and channel count of the first one, and drop the empty ones."""
    target_rate = target_channels = 0
    nonempty_blocks = (block for block in blocks if len(block[0]))
    for (rate, channels), group in groupby(nonempty_blocks, lambda block: (block[1], block[0].shape[1])):
        validate_header(channels, rate, 0)
        target_rate, target_channels = target_rate or rate, target_channels or channels
        arrays: Iterable[np.ndarray] = (samples for samples, _ in group)
        if rate != target_rate:
            arrays = _resample_stream(arrays, rate, target_rate, channels)
        for samples in filter(len, arrays):
            if channels != target_channels:
                samples = samples.mean(axis=1, keepdims=True).repeat(target_channels, axis=1)
            yield samples, target_rate


def _resample_stream(
    arrays: Iterable[np.ndarray], rate: int, target_rate: int, channels: int
) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(rate, target_rate, channels)
    for samples in arrays:
        yield resampler.resample_chunk(np.ascontiguousarray(samples))
    yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)


def import_ffmpeg() -> ModuleType:
    """Return the module `ffmpeg`, which is slow to import."""
    from scenetree.audio import ffmpeg

    return ffmpeg
