"""Byte ranges of a file, and the ID3 and APE tags around them."""

import io
import re
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

SEARCH_BYTES = 1 << 16
MAX_MATCH_BYTES = 64
ID3V2_HEADER = rb"ID3[\x02-\x04]\x00[\x00-\xff][\x00-\x7f]{4}"
ID3V1_BYTES = 128
APE_HEADER_BYTES = 32


@dataclass(frozen=True)
class FileView:
    """Bytes `start` to `stop` of an open file. All offsets count from the start of the file.

    Attributes:
        patches: Pairs of an offset and the bytes that `open` substitutes there, to correct a header.
    """

    file: BinaryIO
    start: int
    stop: int
    patches: tuple[tuple[int, bytes], ...] = ()

    def select(self, start: int, stop: int | None = None) -> FileView:
        """Return the view from `start` to `stop`, which defaults to the end of this view."""
        return replace(self, start=start, stop=self.stop if stop is None else stop)

    def read(self, offset: int, size: int) -> bytes:
        """Return up to `size` unpatched bytes at `offset`; none if `offset` is outside the view."""
        if not self.start <= offset < self.stop:
            return b""
        self.file.seek(offset)
        return self.file.read(min(size, self.stop - offset))

    def find(self, pattern: bytes, offset: int) -> int:
        """Return the offset of the first match of the regular expression from `offset` on, or `stop`."""
        for start in range(offset, self.stop, SEARCH_BYTES):
            if match := re.search(pattern, self.read(start, SEARCH_BYTES + MAX_MATCH_BYTES), re.DOTALL):
                return start + match.start()
        return self.stop

    def is_padding(self) -> bool:
        """Return whether the view holds only zeros, erased flash memory (0xFF) or ASCII text."""
        return any(
            self.find(pattern, self.start) == self.stop for pattern in (rb"[^\0\t\n\r -~]", rb"[^\xff]")
        )

    def is_whole_file(self) -> bool:
        """Return whether the view equals the file."""
        return not self.start and not self.patches and self.stop == self.file.seek(0, io.SEEK_END)

    def open(self) -> io.RawIOBase:
        """Return the patched bytes as a file object."""
        return _ViewReader(self)


class _ViewReader(io.RawIOBase):
    def __init__(self, view: FileView) -> None:
        self._view, self._offset = view, view.start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(
            (self._view.start, self._offset, self._view.stop)[whence] + offset, self._view.start
        )
        return self._offset - self._view.start

    def readinto(self, buffer: Any) -> int:
        data = bytearray(self._view.read(self._offset, len(buffer)))
        for offset, patch in self._view.patches:
            for index, byte in enumerate(patch, offset - self._offset):
                if 0 <= index < len(data):
                    data[index] = byte
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


def skip_id3v2_tags(view: FileView, offset: int) -> int:
    """Return the offset after the ID3v2 tags at `offset` and the zeros that follow them."""
    while re.match(ID3V2_HEADER, header := view.read(offset, 10)):
        offset = view.find(rb"[^\0]", offset + parse_id3v2_size(header))
    return offset


def parse_id3v2_size(header: bytes) -> int:
    """Return the size in bytes of the ID3v2 tag that starts with `header`."""
    size = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:10])))
    return size + (20 if header[5] & 0x10 else 10)  # the header, and an optional footer


def strip_trailing_tags(view: FileView) -> FileView:
    """Return `view` without the ID3v1, APE and Lyrics3 tags at its end."""
    while True:
        footer = view.read(view.stop - APE_HEADER_BYTES, APE_HEADER_BYTES)
        if footer.startswith(b"APETAGEX"):
            size = int.from_bytes(footer[12:16], "little") + (APE_HEADER_BYTES if footer[23] & 0x80 else 0)
        elif footer.endswith(b"LYRICS200") and footer[-15:-9].isdigit():
            size = int(footer[-15:-9]) + 15
        else:
            size = ID3V1_BYTES if view.read(view.stop - ID3V1_BYTES, 3) == b"TAG" else 0
        if not 0 < size <= view.stop - view.start:
            return view
        view = view.select(view.start, view.stop - size)
