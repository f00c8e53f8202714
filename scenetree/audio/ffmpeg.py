"""Decoding with FFmpeg. Import this module lazily, because importing PyAV is slow."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import av
import numpy as np

from scenetree.audio.bytestream import ByteStream
from scenetree.audio.fileview import FileView
from scenetree.audio.mpeg import FrameFormat, iterate_frames, split_frame_runs, split_stream_runs
from scenetree.audio.report import BLOCK_FRAMES, STREAM_BLOCK_FRAMES, Block, DecodeReport
from scenetree.config.limits import validate_header
from scenetree.errors import DataError

# Without a whitelist, a playlist named like a recording could make FFmpeg open other files and URLs.
CONTAINERS = "mov,matroska,asf,avi,mpegts,ogg,caf,wav,w64,aiff,au,flac,wv,ape,tta,amr,aac,mp3"
SAMPLE_COUNT_CONTAINERS = ("flac", "wv", "ape", "tta")  # their headers state the exact length
FRAME_DECODERS = {
    "MPEG_LAYER_I": "mp1float",
    "MPEG_LAYER_II": "mp2float",
    "MPEG_LAYER_III": "mp3float",
    "AAC": "aac",
}
CHECKSUM_CODECS = ("flac", "wavpack", "tta", "ape", "ac3", "eac3")
TIME_TOLERANCE_SECONDS = 0.15  # for codec delay, and for the unknown duration of the last packet
MAX_MATROSKA_OVERHEAD_BYTES = 64  # between two packets
MAX_ANALYSIS_MICROSECONDS = 100_000  # of a live stream, before its first packet is returned
MPEGTS_PACKET_BYTES = (188, 192, 204)
MATROSKA_SIGNATURE = b"\x1aE\xdf\xa3"
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def decode_container(view: FileView, report: DecodeReport) -> Iterator[Block]:
    """Yield the first decodable audio track of `view` in packet order, and record any loss in `report`.

    Raises:
        DataError: If the container or codec is unsupported, the header is unreadable or exceeds a limit,
            or there is no audio track.
    """
    report.is_seekable = False
    with _open_container(view) as container:
        name = container.format.name
        if name in ("mp3", "aac"):
            yield from decode_frame_runs(view, report)
            return
        yield from _decode_track(container, report, BLOCK_FRAMES)
        size = view.stop - view.start
        report.is_truncated |= name == "asf" and _read_asf_size(view) > size
        report.is_truncated |= name == "mpegts" and all(size % packet for packet in MPEGTS_PACKET_BYTES)


def decode_frame_runs(view: FileView, report: DecodeReport) -> Iterator[Block]:
    """Yield the audio of an MP3 or ADTS file without encoder delay, and record any loss in `report`."""
    report.is_seekable = False
    for run in split_frame_runs(view, report):
        report.codec = report.codec or run.format.codec
        frames = (frame for _, frame in iterate_frames(run.view))
        yield from _decode_run(run.format, frames, run.delay, run.length, report, BLOCK_FRAMES)


def decode_frame_stream(stream: ByteStream, report: DecodeReport) -> Iterator[Block]:
    """Yield audio like `decode_frame_runs`, as it arrives."""
    for run in split_stream_runs(stream):
        yield from _decode_run(*run, report, STREAM_BLOCK_FRAMES)


def decode_container_stream(stream: ByteStream, report: DecodeReport) -> Iterator[Block]:
    """Yield audio like `decode_container`, as it arrives."""
    options = {"format_whitelist": CONTAINERS, "analyzeduration": str(MAX_ANALYSIS_MICROSECONDS)}
    # Probing would wait for 2 KiB, which is several seconds of silence in Opus.
    demuxer = "matroska" if stream.peek().startswith(MATROSKA_SIGNATURE) else None
    try:
        container = av.open(stream, "r", demuxer, options)
    except av.FFmpegError, ValueError:
        raise DataError("cannot be decoded: the format is unsupported, or the header is missing") from None
    with container:
        yield from _decode_track(container, report, STREAM_BLOCK_FRAMES)


def _decode_run(
    frame_format: FrameFormat,
    frames: Iterable[bytes],
    delay: int,
    length: int | None,
    report: DecodeReport,
    block_frames: int,
) -> Iterator[Block]:
    codec, run_report = av.CodecContext.create(FRAME_DECODERS[frame_format.codec], "r"), DecodeReport()
    start, stop = delay, None if length is None else delay + length
    for samples, rate in _decode_packets(codec, map(av.Packet, frames), run_report, block_frames):
        yield samples[start:stop], rate
        start, stop = max(start - len(samples), 0), stop and max(stop - len(samples), 0)
    report.is_damaged |= run_report.is_damaged or run_report.is_truncated  # all frames were complete


def _decode_track(container: Any, report: DecodeReport, block_frames: int) -> Iterator[Block]:
    name = container.format.name
    if not (tracks := container.streams.audio):
        raise DataError("file has no audio track")
    if (stream := next((track for track in tracks if track.codec_context), None)) is None:
        raise DataError("cannot be decoded: the audio codec is unsupported")
    codec = stream.codec_context
    report.codec, report.track_count = report.codec or codec.name.upper(), len(tracks)
    is_stated = name in SAMPLE_COUNT_CONTAINERS or name.startswith("mov")
    stated_seconds = float(stream.duration * stream.time_base) if is_stated and stream.duration else 0.0
    if codec.name in CHECKSUM_CODECS:
        codec.options = {"err_detect": "crccheck+explode"}
    elif (name, codec.name) == ("caf", "alac"):
        # The last packet already omits the padding, which FFmpeg would remove a second time.
        codec.options = {"flags2": "+skip_manual"}
    seconds = 0.0
    for samples, rate in _decode_packets(codec, _demux(container, stream, report), report, block_frames):
        validate_header(samples.shape[1], rate, stated_seconds)
        seconds += len(samples) / rate
        yield samples, rate
    if name in SAMPLE_COUNT_CONTAINERS and seconds < stated_seconds - 0.001:
        report.is_truncated |= not report.is_damaged


def _open_container(view: FileView) -> Any:
    try:
        return av.open(view.open(), "r", options={"format_whitelist": CONTAINERS})
    except av.FFmpegError, ValueError:
        header = view.read(view.start, 8)
        if (
            header.startswith((b"RIFF", b"FORM", b"caff", b"OggS", b"fLaC", MATROSKA_SIGNATURE))
            or b"ftyp" in header
        ):
            raise DataError("cannot be decoded: the header or index is damaged or truncated") from None
        raise DataError("cannot be decoded: the format is unsupported, or the file is not audio") from None


def _read_asf_size(view: FileView) -> int:
    header = view.read(view.start, 1 << 16)
    return int.from_bytes(header.partition(ASF_FILE_PROPERTIES)[2][24:32], "little")


def _demux(container: Any, stream: Any, report: DecodeReport) -> Iterator[av.Packet]:
    """Yield the packets of `stream`. Timestamps serve only to detect loss, because they may have gaps."""
    is_matroska = container.format.name.startswith("matroska")
    end_seconds, end_offset, stated_end = 0.0, 0, 0.0
    if is_matroska and not stream.duration:
        # Matroska states only the duration of its longest track. One for `stream` is FFmpeg's estimate.
        stated_end = (container.duration or 0) / av.time_base
    elif container.format.name.startswith(("mov", "caf")) and stream.duration:
        stated_end = float(stream.duration * stream.time_base)
    time_bases = [float(track.time_base or 0) for track in container.streams]
    try:
        for packet in container.demux() if is_matroska else container.demux(stream):
            if not packet.size:
                continue
            if packet.pts is not None:
                time_base = time_bases[packet.stream_index]
                if is_matroska:
                    # The demuxer skips a corrupt cluster silently, which leaves a gap in bytes and in time.
                    has_byte_gap = end_offset and packet.pos > end_offset + MAX_MATROSKA_OVERHEAD_BYTES
                    if has_byte_gap and packet.pts * time_base > end_seconds + 0.01:
                        report.is_damaged = True
                    end_offset = max(end_offset, packet.pos) + packet.size
                end_seconds = max(end_seconds, (packet.pts + (packet.duration or 0)) * time_base)
            if packet.stream_index == stream.index:
                yield packet
    except av.FFmpegError:
        report.is_truncated = True
    report.is_truncated |= end_seconds < stated_end - TIME_TOLERANCE_SECONDS


def _decode_packets(
    codec: Any, packets: Iterable[av.Packet], report: DecodeReport, block_frames: int
) -> Iterator[Block]:
    frames = _decode_frames(codec, packets, report)
    for _, group in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        fifo = av.AudioFifo()
        for frame in group:
            frame.pts = None
            fifo.write(frame)
            while fifo.samples >= block_frames:
                yield _convert_frame(fifo.read(block_frames))
        if fifo.samples:
            yield _convert_frame(fifo.read())


def _decode_frames(codec: Any, packets: Iterable[av.Packet], report: DecodeReport) -> Iterator[av.AudioFrame]:
    """Skip undecodable packets. One that ends the stream means truncation, and any other one damage."""
    has_failed = False
    for packet in chain(packets, [None]):
        if has_failed and packet is None:
            report.is_truncated = True
        elif has_failed:
            report.is_damaged = True
        try:
            has_failed = packet is not None and packet.is_corrupt
            yield from codec.decode(packet)
        except av.FFmpegError:
            has_failed = True


def _convert_frame(frame: Any) -> Block:
    array = frame.to_ndarray()
    samples = array.T if frame.format.is_planar else array.reshape(frame.samples, -1)
    if samples.dtype == np.uint8:
        samples = (samples ^ 0x80).view(np.int8)
    if samples.dtype.kind == "i":
        samples = samples.astype(np.float32) / np.float32(-np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False), frame.sample_rate
