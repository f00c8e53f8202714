"""The start times that recorders write into a file: GUANO, AudioMoth's comment and Broadcast WAV."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from scenetree.audio.chunks import CHUNK_FORMATS, MAX_CHUNKS, locate_audio_chunk
from scenetree.audio.fileview import FileView, skip_id3v2_tags

MAX_CHUNK_BYTES = 1 << 16
MAX_TIME_REFERENCE_ERROR = timedelta(seconds=2)
# Wildlife Acoustics writes a space for the T, and other writers omit the offset's colon or leading zero.
GUANO_TIMESTAMP = re.compile(
    rb"(?m)^[ \t]*Timestamp[ \t]*:[ \t]*([\d-]{10}[T ][\d:.]+) ?(?:(Z)|([+-])(\d\d?)(?::?(\d\d))?)?[\s\0]*$"
)
# Firmware 1.0 omits "(UTC)", but its clock is UTC too.
AUDIOMOTH_COMMENT = re.compile(
    rb"Recorded at ([\d:.]{8,}) (\d\d)/(\d\d)/(\d{4}) "
    rb"(?:\(UTC(?:([+-])(\d\d?)(?:: ?(\d\d?))?)?\)|by AudioMoth)"
)
# OriginationDate and OriginationTime, with any separators, follow 320 bytes of text fields.
BEXT_ORIGINATION = re.compile(rb"(?s).{320}(\d{4}).(\d\d).(\d\d)(?:(\d\d).(\d\d).(\d\d)|[\0 ]{8})(.{8})")


def read_metadata_times(path: Path) -> list[datetime]:
    """Return the valid start times in the metadata of `path`, the most reliable first.

    A time is naive unless its source states a UTC offset.

    Raises:
        OSError: If the file cannot be read.
    """
    with path.open("rb") as file:
        view = FileView(file, 0, path.stat().st_size)
        # Converters copy AudioMoth's comment into the tags at the start of other formats.
        chunks = _read_chunks(view.select(skip_id3v2_tags(view, 0))) or {
            b"LIST": view.read(0, MAX_CHUNK_BYTES)
        }
    times = []
    for parse_time in (_parse_guano, _parse_audiomoth_comment, _parse_bext):
        with suppress(ValueError, OverflowError):  # a placeholder, such as 0000-00-00
            if time := parse_time(chunks):
                times.append(time)
    return times


def _read_chunks(view: FileView) -> dict[bytes, bytes]:
    """Return the first bytes of each chunk around the audio, by ID. Chunks of one ID are concatenated."""
    chunks: dict[bytes, bytes] = {}
    if audio := locate_audio_chunk(view):
        layout, view = CHUNK_FORMATS[view.read(view.start, 4)], view.select(view.start, audio.next_offset)
        offset = view.start + layout.first_offset
        for _ in range(MAX_CHUNKS):
            if (body := offset + layout.header_bytes) > view.stop:
                break
            chunk_id, size = layout.read_chunk(view, offset)
            if body == audio.data.start:
                size = audio.data.stop - body  # the stated size can be wrong
            elif len(chunks.setdefault(chunk_id, b"")) < MAX_CHUNK_BYTES:
                chunks[chunk_id] += view.read(body, min(size, MAX_CHUNK_BYTES))
            offset = layout.skip_body(view, body, size)
    return chunks


def _format_offset(sign: bytes, hours: bytes, minutes: bytes) -> bytes:
    return b"%s%02d:%02d" % (sign or b"+", int(hours or 0), int(minutes or 0))


def _parse_guano(chunks: dict[bytes, bytes]) -> datetime | None:
    if not (match := GUANO_TIMESTAMP.search(chunks.get(b"guan", b""))):
        return None
    offset = _format_offset(*match.group(3, 4, 5)) if match[2] or match[3] else b""
    return datetime.fromisoformat((match[1] + offset).decode())


def _parse_audiomoth_comment(chunks: dict[bytes, bytes]) -> datetime | None:
    if not (match := AUDIOMOTH_COMMENT.search(chunks.get(b"LIST", b""))):
        return None
    text = b"%s-%s-%sT%s" % match.group(4, 3, 2, 1) + _format_offset(*match.group(5, 6, 7))
    return datetime.fromisoformat(text.decode())


def _parse_bext(chunks: dict[bytes, bytes]) -> datetime | None:
    """TimeReference counts samples from midnight, but can be any timecode, so OriginationTime verifies it."""
    if not (match := BEXT_ORIGINATION.match(chunks.get(b"bext", b""))):
        return None
    year, month, day, hour, minute, second = map(int, match.groups(b"0")[:6])
    origination = datetime(year, month, day, hour, minute, second)
    sample_count = int.from_bytes(match[7], "little")
    if sample_count and (rate := int.from_bytes(chunks.get(b"fmt ", b"")[4:8], "little")):
        reference = datetime(year, month, day) + timedelta(seconds=min(sample_count / rate, 2 * 86_400))
        if abs(reference - origination) <= MAX_TIME_REFERENCE_ERROR or (
            not match[4] and reference.date() == origination.date()
        ):
            return reference
    return origination if match[4] else None
