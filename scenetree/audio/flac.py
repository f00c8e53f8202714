"""The streams of a FLAC file, and the check of their stated length. libsndfile stops at that length."""

import re
import sys
from collections.abc import Iterator

from scenetree.audio.fileview import FileView

STREAM_SIGNATURE = rb"fLaC[\0\x80]\0\0\x22"
STREAM_HEADER_BYTES = 26
# The block sizes by their code in a frame header. Codes 6 and 7 announce an explicit size instead.
BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << shift for shift in range(8)))


def split_flac_streams(view: FileView) -> Iterator[FileView]:
    """Yield each of the concatenated FLAC streams in `view`."""
    while view.start < view.stop:
        stop = view.find(STREAM_SIGNATURE, view.start + 1)
        yield view.select(view.start, stop)
        view = view.select(stop)


def has_correct_length(view: FileView) -> bool:
    """Return whether the last frame of the stream in `view` ends at the stated length.

    A stream with variable block sizes, or without a stated length or frame size, gives False.
    """
    header = view.read(view.start, STREAM_HEADER_BYTES)
    block_size, max_frame_bytes = int.from_bytes(header[10:12]), int.from_bytes(header[15:18])
    stated_length = int.from_bytes(header[21:]) % (1 << 36)
    if not 0 < stated_length <= block_size * sys.maxunicode:
        return False
    last_index, last_offset = divmod(stated_length - 1, block_size)
    tail = view.read(max(view.start, view.stop - max_frame_bytes), max_frame_bytes)
    return last_offset + 1 in _find_block_sizes(tail, last_index) and not _find_block_sizes(
        tail, last_index + 1
    )


def _find_block_sizes(data: bytes, frame_index: int) -> list[int]:
    """Return the block size of each frame header in `data` with `frame_index`, which is coded as UTF-8."""
    coded_index = re.escape(chr(frame_index).encode(errors="surrogatepass"))
    sizes = []
    for codes, explicit_size in re.findall(rb"\xff\xf8(.).%b(..)" % coded_index, data, re.DOTALL):
        code = codes[0] >> 4
        sizes.append(int.from_bytes(explicit_size[: code - 5]) + 1 if code in (6, 7) else BLOCK_SIZES[code])
    return sizes
