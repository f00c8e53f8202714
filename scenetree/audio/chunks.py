"""The true extent of the audio in WAV, RF64, Wave64, AIFF, CAF and AU files, whatever size they state."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

from scenetree.audio.fileview import ID3V2_HEADER, FileView, skip_id3v2_tags, strip_trailing_tags

# Recorders that stream write a placeholder near 2 or 4 GiB, or the largest 64-bit value, as the size.
PLACEHOLDER_SIZES = (range(0x7F00_0000, 0x8000_0100), range(0xFFFF_F000, 1 << 32), range(1 << 62, 1 << 64))
WAV_HEADER_BYTES = 44
MAX_HEADER_BYTES = 512
MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 32 << 20
METADATA_IDS = (
    rb"LIST|list|id3 |ID3 |guan|wamd|bext|iXML|axml|_PMX|cue |smpl|inst|acid|cart|levl|PEAK|DISP|JUNK|junk"
    rb"|PAD |FLLR|NAME|AUTH|ANNO|COMT|MARK|INST|APPL|\(c\) |info|free|uuid|mark|strg"
)
NEXT_FILE = rb"RIFF....WAVEfmt |FORM....AIF[FC]"
# These are too long to occur in audio by chance, so they mark metadata even if its size is wrong.
METADATA_SIGNATURES = rb"LIST....(?:INFO|adtl)|(?:id3|ID3) ....ID3|guan....GUANO|APETAGEX|" + NEXT_FILE
METADATA_CANDIDATES = b"|".join([METADATA_IDS, METADATA_SIGNATURES, ID3V2_HEADER])


class ChunkFormat(NamedTuple):
    """The layout of a container's chunks."""

    byte_order: Literal["little", "big"]
    first_offset: int
    data_id: bytes = b"data"
    id_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_bias: int = 0  # the header bytes that a chunk's size includes

    @property
    def header_bytes(self) -> int:
        """The length of a chunk's ID and size."""
        return self.id_bytes + self.size_bytes

    def read_chunk(self, view: FileView, offset: int) -> tuple[bytes, int]:
        """Return the first four bytes of the ID of the chunk at `offset`, and the size of its body."""
        header = view.read(offset, self.header_bytes)
        return header[:4], max(int.from_bytes(header[self.id_bytes :], self.byte_order) - self.size_bias, 0)

    def skip_body(self, view: FileView, offset: int, size: int) -> int:
        """Return the offset after the body at `offset` and its alignment bytes, which some writers omit."""
        padding = -size % self.alignment
        is_unpadded = padding and re.match(METADATA_IDS, view.read(offset + size, 4))
        return offset + size + (0 if is_unpadded else padding)


CHUNK_FORMATS = {
    b"RIFF": ChunkFormat("little", 12),
    b"RIFX": ChunkFormat("big", 12),
    b"RF64": ChunkFormat("little", 12),
    b"BW64": ChunkFormat("little", 12),
    b"riff": ChunkFormat("little", 40, id_bytes=16, size_bytes=8, alignment=8, size_bias=24),
    b"FORM": ChunkFormat("big", 12, b"SSND"),
    b"caff": ChunkFormat("big", 8, size_bytes=8, alignment=1),
    b".snd": ChunkFormat("big", 0, alignment=1),
    b"dns.": ChunkFormat("little", 0, alignment=1),
}


class AudioChunk(NamedTuple):
    """The audio of a chunked container."""

    container: FileView  # with a corrected header, if the stated size is wrong
    data: FileView
    is_truncated: bool
    next_offset: int  # of the next file, if several were concatenated; otherwise the end of the view
    stated_size: int  # of the audio, in bytes


def locate_audio_chunk(view: FileView) -> AudioChunk | None:
    """Return the audio of the container at the start of `view`, or None if it is not a chunked one."""
    magic = view.read(view.start, 4)
    if not (layout := CHUNK_FORMATS.get(magic)) or not (offsets := _find_data_chunk(view, layout)):
        return None
    size_offset, start = offsets
    size_bytes = layout.size_bytes
    if has_ds64 := view.read(view.start + 12, 4) == b"ds64":
        size_offset, size_bytes = view.start + 28, 8
    stated_size = int.from_bytes(view.read(size_offset, size_bytes), layout.byte_order) - layout.size_bias
    stop = _find_audio_end(view, layout, start, max(stated_size, 0))
    metadata = view.select(skip_id3v2_tags(view, stop))
    next_offset = metadata.find(NEXT_FILE, metadata.start)
    data, missing_bytes = view.select(start, stop), start + stated_size - stop
    if not missing_bytes:
        return AudioChunk(view.select(view.start, next_offset), data, False, next_offset, stated_size)

    size = stop - start + layout.size_bias
    if size >> 8 * size_bytes and magic == b"RIFF":
        # libsndfile reads to the end of a WAV file with these sizes, even beyond 4 GiB.
        patches = [(view.start + 4, (8).to_bytes(4, "little")), (size_offset, bytes(4))]
    else:
        patches = [(size_offset, min(size, 256**size_bytes - 1).to_bytes(size_bytes, layout.byte_order))]
        if magic == b"RIFF" or has_ds64:
            patches.append((view.start + 4, b"\xff" * 4))
    # Some firmware counts the header as audio.
    header_sizes = (start - view.start, start - view.start - 8, WAV_HEADER_BYTES, WAV_HEADER_BYTES - 8)
    is_truncated = (
        missing_bytes > 0
        and missing_bytes not in header_sizes
        and not any(stated_size in sizes for sizes in PLACEHOLDER_SIZES)
    )
    container = replace(view, stop=stop, patches=tuple(patches))
    return AudioChunk(container, data, is_truncated, next_offset, stated_size)


def _find_data_chunk(view: FileView, layout: ChunkFormat) -> tuple[int, int] | None:
    """Return the offsets of the audio's size field and of the bytes that it counts."""
    if not layout.first_offset:  # AU has a fixed header
        start = view.start + int.from_bytes(view.read(view.start + 4, 4), layout.byte_order)
        return (view.start + 8, start) if start <= view.stop else None
    offset = view.start + layout.first_offset
    for _ in range(MAX_CHUNKS):
        if (body := offset + layout.header_bytes) > view.stop:
            break
        chunk_id, size = layout.read_chunk(view, offset)
        if chunk_id == layout.data_id:
            return offset + layout.id_bytes, body
        offset = layout.skip_body(view, body, size)
    return None


def _find_audio_end(view: FileView, layout: ChunkFormat, start: int, stated_size: int) -> int:
    """Return the offset at which the audio from `start` ends and metadata or padding begins."""
    stated_stop, next_chunk = start + stated_size, layout.skip_body(view, start, stated_size)
    untagged = view if stated_stop <= view.stop <= next_chunk else strip_trailing_tags(view.select(start))
    if stated_stop <= untagged.stop and (
        re.match(METADATA_IDS + b"|" + ID3V2_HEADER, untagged.read(next_chunk, 10))
        or _is_metadata(untagged, layout, next_chunk)
        or (stated_size and untagged.select(min(next_chunk, untagged.stop)).is_padding())
    ):
        # A size that counts the header as well extends into the metadata.
        search_start, stop = stated_stop - MAX_HEADER_BYTES, stated_stop
    else:
        search_start, stop = untagged.stop - MAX_METADATA_BYTES, untagged.stop
    searched = view.select(max(start, search_start), stop)
    offset = searched.find(METADATA_CANDIDATES, searched.start)
    while offset < stop and not _is_metadata(untagged, layout, offset):
        offset = searched.find(METADATA_CANDIDATES, offset + 1)
    return offset


def _is_metadata(view: FileView, layout: ChunkFormat, offset: int) -> bool:
    """Return whether well-formed chunks or tags extend from `offset` to the end of `view`, or to padding."""
    for index in range(MAX_CHUNKS):
        offset = skip_id3v2_tags(view, offset)
        if view.stop - offset < layout.header_bytes:
            return offset < view.stop + layout.alignment
        if re.match(METADATA_SIGNATURES, view.read(offset, 16), re.DOTALL):
            return True
        chunk_id, size = layout.read_chunk(view, offset)
        if offset + size > view.stop or (layout.id_bytes == 4 and not re.fullmatch(rb"[ -~]{4}", chunk_id)):
            return index > 0 and view.select(offset).is_padding()
        offset = layout.skip_body(view, offset + layout.header_bytes, size)
    return False
