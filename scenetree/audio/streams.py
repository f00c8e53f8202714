"""Decoding of a byte stream as it arrives, to the samples that `decode_file` gives for the same bytes."""

import io
import re
from collections.abc import Iterator

import numpy as np
import soundfile

from scenetree.audio.bytestream import MAX_SIGNATURE_BYTES, ByteStream, LinkReader
from scenetree.audio.chunks import CHUNK_FORMATS, METADATA_IDS, locate_audio_chunk
from scenetree.audio.decoding import import_ffmpeg, unify_format
from scenetree.audio.fileview import ID3V2_HEADER, FileView
from scenetree.audio.flac import STREAM_SIGNATURE
from scenetree.audio.ogg import PAGE_HEADER_BYTES, make_last_page
from scenetree.audio.report import STREAM_BLOCK_FRAMES, Block, DecodeReport
from scenetree.audio.sndfile import SAMPLE_BYTES, open_sound_file
from scenetree.errors import DataError

MAX_HEADER_BYTES = 32 << 20
HEADER_LOOKAHEAD_BYTES = 128  # libsndfile reads beyond the header when it opens a file
MAX_TRAILING_BYTES = 256  # for a tag after the last frame
NEXT_WAV = rb"RIFF....WAVEfmt "  # arecord starts a new file after 2 GiB
LINK_SIGNATURES = {b"OggS": rb"OggS\0\x02", b"fLaC": STREAM_SIGNATURE}
FRAME_SYNC = rb"\xff[\xe2-\xff]"  # of MP3 and ADTS


def decode_stream(stream: ByteStream, report: DecodeReport) -> Iterator[Block]:
    """Yield the audio of `stream` as it arrives, at the rate and channel count of its first block.

    Args:
        stream: The bytes of any format that can be decoded without seeking.
        report: Receives what could not be decoded.

    Raises:
        DataError: If the format is unsupported, the header is unreadable, or a limit is exceeded.
    """
    return unify_format(_decode_parts(stream, report))


def _decode_parts(stream: ByteStream, report: DecodeReport) -> Iterator[Block]:
    """Decode each of the files that are concatenated in `stream`."""
    has_next_part = bool(stream.peek())
    while has_next_part:
        stream.skip_id3v2_tags()
        header = stream.peek()
        if header[:4] in CHUNK_FORMATS and (blocks := _open_pcm(stream)):
            next_signature = NEXT_WAV
        elif header[:4] in LINK_SIGNATURES and (blocks := _open_link(stream)):
            next_signature = LINK_SIGNATURES[header[:4]]
        else:
            ffmpeg = import_ffmpeg()
            is_frame_stream = re.match(FRAME_SYNC, header)
            decode = ffmpeg.decode_frame_stream if is_frame_stream else ffmpeg.decode_container_stream
            yield from decode(stream, report)
            return
        yield from blocks
        has_next_part = stream.skip_until(next_signature)


def _open_link(stream: ByteStream) -> Iterator[Block] | None:
    """Return libsndfile's decoder of FLAC or Ogg, or None and leave `stream` unchanged.

    FFmpeg would delay FLAC by ten frames, and decode Opus at another rate than libsndfile does for files.
    """
    header = stream.peek(PAGE_HEADER_BYTES)
    trailer = make_last_page(header) if header.startswith(b"OggS") else b""
    reader = LinkReader(stream, LINK_SIGNATURES[header[:4]], trailer)
    file, header = open_sound_file(reader), reader.finish_header()
    if file is None:
        stream.unread(header)
        return None
    return _decode_link(file, reader)


def _decode_link(file: soundfile.SoundFile, reader: LinkReader) -> Iterator[Block]:
    """Yield the blocks of `file`. A failed read returns no count, so NaN marks the samples that it left."""
    with file:
        while True:
            buffer = np.full((STREAM_BLOCK_FRAMES, file.channels), np.nan, np.float32)
            try:
                samples = file.read(out=buffer)
            except soundfile.LibsndfileError:  # the stream ends within a frame, or one is corrupt
                yield buffer[~np.isnan(buffer[:, 0])], file.samplerate
                if all(reader.read(1) for _ in range(MAX_TRAILING_BYTES)):
                    raise DataError("cannot be decoded further: a frame is corrupt") from None
                return
            if not len(samples):
                return
            yield samples, file.samplerate


def _open_pcm(stream: ByteStream) -> Iterator[Block] | None:
    """Return the decoder of PCM in a chunked container, or None and leave `stream` unchanged."""
    min_size = HEADER_LOOKAHEAD_BYTES
    while True:
        header = stream.peek(min_size)[:min_size]
        chunk = locate_audio_chunk(FileView(io.BytesIO(header), 0, len(header)))
        if len(header) < min_size or (chunk and chunk.data.start + HEADER_LOOKAHEAD_BYTES <= len(header)):
            break
        if (min_size := 2 * min_size) > MAX_HEADER_BYTES:
            raise DataError(f"cannot be decoded: the header exceeds {MAX_HEADER_BYTES >> 20} MiB")
    if not chunk or (file := open_sound_file(chunk.container.open())) is None:
        return None
    file.close()
    if file.subtype.startswith("G72"):  # FFmpeg decodes it in another bit order
        raise DataError(f"cannot be decoded as a stream: the codec is {file.subtype}")
    if file.subtype not in SAMPLE_BYTES:
        return None
    magic, start = header[:4], chunk.data.start
    # CAF's audio chunk starts with an edit count, and AIFF's with an offset and a block size.
    prefix_size = {b"caff": 4, b"FORM": 8 + int.from_bytes(header[start : start + 4])}.get(magic, 0)
    stream.skip_bytes(start + prefix_size)
    endian = CHUNK_FORMATS[magic].byte_order if file.endian == "FILE" else file.endian
    layout = {"samplerate": file.samplerate, "channels": file.channels, "subtype": file.subtype}
    frame_bytes = SAMPLE_BYTES[file.subtype] * file.channels
    return (
        soundfile.read(
            io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", endian=endian, **layout
        )
        for data in _read_audio_chunk(stream, chunk.stated_size - prefix_size, frame_bytes)
    )


def _read_audio_chunk(stream: ByteStream, stated_size: int, frame_bytes: int) -> Iterator[bytes]:
    """Yield whole frames up to the next file. `stated_size` ends them only if metadata follows it."""
    min_size, remaining_bytes = frame_bytes + 2 * MAX_SIGNATURE_BYTES, stated_size
    while True:
        data = stream.peek(min_size)
        ends = [len(data)] if len(data) < min_size else []
        if match := re.search(NEXT_WAV, data, re.DOTALL):
            ends.append(match.start())
        if remaining_bytes >= 0 and re.match(
            rb"\0?(?:%b|%b|TAG)" % (METADATA_IDS, ID3V2_HEADER), data[remaining_bytes:]
        ):
            ends.append(remaining_bytes)
        size = min(ends, default=len(data) - MAX_SIGNATURE_BYTES) // frame_bytes * frame_bytes
        if size:
            yield stream.read(size)
        if ends:
            return
        remaining_bytes -= size
