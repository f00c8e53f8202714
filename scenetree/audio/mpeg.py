"""The frames of MPEG audio (MP3) and ADTS (raw AAC) files, which have no reliable length or index."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from scenetree.audio.bytestream import ByteStream
from scenetree.audio.fileview import (
    APE_HEADER_BYTES,
    ID3V1_BYTES,
    ID3V2_HEADER,
    FileView,
    skip_id3v2_tags,
    strip_trailing_tags,
)
from scenetree.audio.report import DecodeReport

HEADER_BYTES = 6
READ_BYTES = 1 << 16
ADTS_SIZE_MASK = 0x1FFF
MAX_PARTIAL_BYTES = 1536  # the largest frame of MP3 or stereo AAC
SYNC_FRAME_COUNT = 4  # consecutive frames that tell audio from bytes that resemble a header
DECODER_DELAY = 529  # samples
MPEG1_RATES = (44100, 48000, 32000)
MPEG1_KBPS = {
    1: (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    3: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
MPEG2_KBPS = {
    1: (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    **dict.fromkeys((2, 3), (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)),
}
RESYNC_PATTERN = rb"\xff[\xe2-\xfe]|\xff\xff[^\xf0-\xff]|APETAGEX|" + ID3V2_HEADER
XING_FIELD_BYTES = (4, 4, 100, 4)  # frame count, byte count, seek table, quality; a flag announces each


class FrameFormat(NamedTuple):
    """The properties that all frames of one stream share."""

    codec: str  # a key of `ffmpeg.FRAME_DECODERS`
    configuration: int  # the header bits of the sample rate, and of AAC's profile and channels
    sample_count: int = 0  # for MPEG audio only
    xing_offset: int = 0  # for layer III only


class FrameRun(NamedTuple):
    """Consecutive audio frames of one format."""

    view: FileView
    format: FrameFormat
    frame_count: int
    delay: int = 0  # the samples to drop at the start
    length: int | None = None  # the samples to keep after those, if a Xing header states it correctly


def is_frame_sequence(view: FileView, offset: int) -> bool:
    """Return whether `SYNC_FRAME_COUNT` frames of one format start at `offset`, or fewer that end `view`."""
    formats = set()
    for index in range(SYNC_FRAME_COUNT):
        if not (header := _parse_header(view.read(offset, HEADER_BYTES))):
            return False
        formats.add(header[0])
        if (offset := offset + header[1]) >= view.stop:
            return len(formats) == 1 and (offset == view.stop or index > 1)
    return len(formats) == 1


def is_free_format(view: FileView) -> bool:
    """Return whether the first MPEG frame of `view` states no bit rate, as only libsndfile allows."""
    return view.read(view.start + 2, 1) < b"\x10"


def iterate_frames(view: FileView) -> Iterator[tuple[FrameFormat, bytes]]:
    """Yield the format and bytes of each complete frame at the start of `view`, up to a change of format."""
    offset, first_format = view.start, None
    while data := view.read(offset, READ_BYTES):
        start = 0
        while header := _parse_header(data[start : start + HEADER_BYTES]):
            frame_format, size = header
            first_format = first_format or frame_format
            if frame_format != first_format or start + size > len(data):
                break
            yield frame_format, data[start : start + size]
            start += size
        if not start:
            return
        offset += start


def split_frame_runs(view: FileView, report: DecodeReport) -> Iterator[FrameRun]:
    """Yield the runs of frames between tags, Xing headers and corrupt bytes; record losses in `report`."""
    view = strip_trailing_tags(view)
    offset, is_complete = view.start, False
    while True:
        start, skipped = _find_next_run(view, offset)
        if start == view.stop:
            if not is_complete and skipped.stop > skipped.start and not skipped.is_padding():
                report.is_truncated = True
            return
        run, stated_count = _measure_run(view.select(start))
        if offset == view.start or is_complete or stated_count is not None:
            # A stream may start with padding, or within a frame if it was captured from a broadcast.
            report.is_damaged |= skipped.stop - skipped.start > MAX_PARTIAL_BYTES and not skipped.is_padding()
        else:
            report.is_damaged |= skipped.stop > skipped.start
        # Encoders differ in whether the count includes the frame of the Xing header.
        is_complete = stated_count is not None and stated_count - run.frame_count in (0, 1)
        is_short = stated_count is not None and stated_count > run.frame_count + 1
        offset = run.view.stop
        if is_short:
            next_start, skipped = _find_next_run(view, offset)
            report.is_truncated |= next_start == view.stop or skipped.start == skipped.stop
            report.is_damaged |= next_start < view.stop and skipped.start < skipped.stop
        yield run


def split_stream_runs(stream: ByteStream) -> Iterator[tuple[FrameFormat, Iterator[bytes], int, int | None]]:
    """Yield the format, the frames, the delay and the length of each run in `stream`, as in `FrameRun`.

    The frames of a run must be consumed before the next run. A Xing header's frame count is trusted.
    """
    while header := _synchronize_stream(stream):
        frame_format, size = header
        stated_count, delay, length = 0, 0, None
        if xing := _parse_xing_header(stream.peek(size)[:size], frame_format):
            stream.skip_bytes(size)
            stated_count, delay = xing[0], xing[1] + DECODER_DELAY
            length = _compute_run_length(frame_format, *xing) if stated_count else None
        yield frame_format, islice(_read_frames(stream, frame_format), stated_count or None), delay, length


def _synchronize_stream(stream: ByteStream) -> tuple[FrameFormat, int] | None:
    """Skip to a frame that another of its format follows, and return its parsed header."""
    while stream.skip_until(RESYNC_PATTERN):
        stream.skip_id3v2_tags()
        if header := _parse_header(stream.peek(HEADER_BYTES)):
            frame_format, size = header
            next_header = _parse_header(stream.peek(size + HEADER_BYTES)[size:])
            if next_header and next_header[0] == frame_format:
                return header
        stream.skip_bytes(1)
    return None


def _read_frames(stream: ByteStream, frame_format: FrameFormat) -> Iterator[bytes]:
    """Yield the complete frames of `frame_format` at the start of `stream`, up to a Xing header."""
    while (header := _parse_header(stream.peek(HEADER_BYTES))) and header[0] == frame_format:
        frame = stream.peek(size := header[1])[:size]
        if len(frame) < size or _parse_xing_header(frame, frame_format):
            return
        yield stream.read(size)


def _compute_run_length(frame_format: FrameFormat, frame_count: int, delay: int, padding: int) -> int:
    return max(frame_count * frame_format.sample_count - delay - max(padding, DECODER_DELAY), 0)


def _find_next_run(view: FileView, offset: int) -> tuple[int, FileView]:
    """Return the offset of the next frame sequence, and the first bytes before it that are in no tag."""
    offset = start = _skip_tags(view, offset)
    first_tag = view.stop
    while offset < view.stop and not is_frame_sequence(view, offset):
        candidate = view.find(RESYNC_PATTERN, offset + 1)
        if (offset := _skip_tags(view, candidate)) > candidate:
            first_tag = min(first_tag, candidate)
    return offset, view.select(start, min(offset, first_tag))


def _skip_tags(view: FileView, offset: int) -> int:
    while True:
        header = view.read(offset := skip_id3v2_tags(view, offset), APE_HEADER_BYTES)
        if header.startswith(b"TAG"):
            offset += ID3V1_BYTES
        elif header.startswith(b"APETAGEX") and len(header) == APE_HEADER_BYTES:
            is_footer = not header[23] & 0x20
            offset += APE_HEADER_BYTES + (0 if is_footer else int.from_bytes(header[12:16], "little"))
        else:
            return min(offset, view.stop)


def _measure_run(view: FileView) -> tuple[FrameRun, int | None]:
    """Return the run at the start of `view`, and the frame count that its Xing header states, if any."""
    frames = iterate_frames(view)
    frame_format, first_frame = next(frames)
    xing = _parse_xing_header(first_frame, frame_format)
    start = view.start + len(first_frame) if xing else view.start
    stop, frame_count = view.start + len(first_frame), 0 if xing else 1
    for _, frame in frames:
        if _parse_xing_header(frame, frame_format):
            break
        stop, frame_count = stop + len(frame), frame_count + 1
    run = FrameRun(view.select(start, stop), frame_format, frame_count)
    if not xing:
        return run, None
    stated_count, delay, _ = xing
    length = _compute_run_length(frame_format, *xing) if stated_count == frame_count else None
    return run._replace(delay=delay + DECODER_DELAY, length=length), stated_count


def _parse_xing_header(frame: bytes, frame_format: FrameFormat) -> tuple[int, int, int] | None:
    """Return the stated frame count (0 if absent), and the encoder's delay and padding in samples."""
    offset = frame_format.xing_offset
    if not offset or not frame.startswith((b"Xing\0\0\0", b"Info\0\0\0"), offset):
        return None
    flags = int.from_bytes(frame[offset + 4 : offset + 8])
    frame_count = int.from_bytes(frame[offset + 8 : offset + 12]) if flags & 1 else 0
    offset += 8 + sum(size for bit, size in enumerate(XING_FIELD_BYTES) if flags >> bit & 1)
    has_lame_tag = any(frame[offset : offset + 1])
    delay, padding = divmod(int.from_bytes(frame[offset + 21 : offset + 24]) if has_lame_tag else 0, 1 << 12)
    return frame_count, delay, padding


def _parse_header(header: bytes) -> tuple[FrameFormat, int] | None:
    """Return the format and the size in bytes of the frame that starts with `header`, if it is valid."""
    if len(header) < HEADER_BYTES or header[0] != 0xFF:
        return None
    if header[1] & 0xF6 != 0xF0:
        return _parse_mpeg_header(header[1], header[2], header[3] >> 6 == 3)
    size = int.from_bytes(header[3:6]) >> 5 & ADTS_SIZE_MASK
    return (_get_adts_format(header[2] & 0xFD, header[3] >> 6), size) if size > 7 else None


@cache
def _get_adts_format(byte2: int, channel_bits: int) -> FrameFormat:
    return FrameFormat("AAC", byte2 << 2 | channel_bits)


@cache
def _parse_mpeg_header(byte1: int, byte2: int, is_mono: bool) -> tuple[FrameFormat, int] | None:
    version, layer = byte1 >> 3 & 3, 4 - (byte1 >> 1 & 3)
    bit_rate_index, rate_index, padding = byte2 >> 4, byte2 >> 2 & 3, byte2 >> 1 & 1
    if byte1 < 0xE0 or version == 1 or layer == 4 or bit_rate_index in (0, 15) or rate_index == 3:
        return None
    is_mpeg1 = version == 3
    rate = MPEG1_RATES[rate_index] // {3: 1, 2: 2, 0: 4}[version]
    kbps = (MPEG1_KBPS if is_mpeg1 else MPEG2_KBPS)[layer][bit_rate_index - 1]
    sample_count = {1: 384, 2: 1152, 3: 1152 if is_mpeg1 else 576}[layer]
    slot_bytes = 4 if layer == 1 else 1
    size = (sample_count * kbps * 125 // rate // slot_bytes + padding) * slot_bytes
    side_info_bytes = (17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17)
    codec = ("MPEG_LAYER_I", "MPEG_LAYER_II", "MPEG_LAYER_III")[layer - 1]
    return FrameFormat(codec, rate, sample_count, 4 + side_info_bytes if layer == 3 else 0), size
