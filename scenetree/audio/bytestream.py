"""Reading from a source that cannot seek, such as a pipe. No method waits for more bytes than it needs."""

import io
import re
from collections.abc import Callable
from typing import Any, override

from scenetree.audio.fileview import ID3V2_HEADER, parse_id3v2_size

MAX_SIGNATURE_BYTES = 16
REPORTED_SIZE = 1 << 62


class ByteStream:
    """A stream with lookahead. It has no `seek`, which tells FFmpeg not to seek.

    Args:
        read_chunk: Waits for the next bytes and returns them; returns no bytes at the end.
    """

    def __init__(self, read_chunk: Callable[[], bytes]) -> None:
        self._read_chunk, self._buffer = read_chunk, bytearray()

    def peek(self, min_size: int = 1) -> bytes:
        """Return the buffered bytes without consuming them: at least `min_size`, unless the stream ends."""
        self._fill_buffer(min_size)
        return bytes(self._buffer)

    def read(self, max_size: int) -> bytes:
        """Consume and return from 1 to `max_size` bytes, or none at the end."""
        self._fill_buffer(min(max_size, 1))
        data = bytes(self._buffer[:max_size])
        del self._buffer[:max_size]
        return data

    def unread(self, data: bytes) -> None:
        """Put `data` before the next bytes."""
        self._buffer[:0] = data

    def skip_bytes(self, size: int) -> None:
        """Consume `size` bytes, or the remainder of the stream."""
        while size and (data := self.read(size)):
            size -= len(data)

    def skip_until(self, pattern: bytes) -> bool:
        """Consume the bytes before the next match of the regular expression; return whether there is one."""
        while not (match := re.search(pattern, data := self.peek(2 * MAX_SIGNATURE_BYTES), re.DOTALL)):
            if len(data) < 2 * MAX_SIGNATURE_BYTES:
                return False
            self.skip_bytes(len(data) - MAX_SIGNATURE_BYTES)
        self.skip_bytes(match.start())
        return True

    def skip_id3v2_tags(self) -> None:
        """Consume the ID3v2 tags at the current position."""
        while re.match(ID3V2_HEADER, header := self.peek(MAX_SIGNATURE_BYTES)):
            self.skip_bytes(parse_id3v2_size(header))

    def _fill_buffer(self, min_size: int) -> None:
        while len(self._buffer) < min_size and (chunk := self._read_chunk()):
            self._buffer += chunk


class LinkReader(io.RawIOBase):
    """A file object for libsndfile, over the bytes of `stream` before the next match of `signature`.

    Until `finish_header` is called, it keeps the bytes that were read, and can seek within them. libsndfile
    then also searches the end of a file for its length, and finds zeros and `trailer` at REPORTED_SIZE.
    """

    def __init__(self, stream: ByteStream, signature: bytes, trailer: bytes) -> None:
        self._trailer = trailer
        self._stream, self._signature = stream, re.compile(signature, re.DOTALL)
        self._header, self._keeps_header = bytearray(), True
        self._offset, self._tail, self._has_ended = 0, b"", False

    def finish_header(self) -> bytes:
        """Stop keeping bytes, and return those that were kept."""
        self._keeps_header = False
        return bytes(self._header)

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = (0, self._offset, REPORTED_SIZE)[whence] + offset
        return self._offset

    @override
    def readinto(self, buffer: Any) -> int:
        if self._keeps_header and self._offset > len(self._header):
            remaining_bytes = max(REPORTED_SIZE - self._offset, 0)
            padding = bytes(min(max(remaining_bytes - len(self._trailer), 0), len(buffer)))
            data = (padding + self._trailer[max(len(self._trailer) - remaining_bytes, 0) :])[: len(buffer)]
        elif not (data := bytes(self._header[self._offset : self._offset + len(buffer)])):
            data = self._read_link(len(buffer))
            if self._keeps_header:
                self._header += data
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)

    def _read_link(self, max_size: int) -> bytes:
        if self._has_ended:
            return b""
        # The tail finds a signature that spans two reads, without delaying the bytes of the first.
        data = self._tail + self._stream.read(max_size)
        if match := self._signature.search(data, 1):
            self._stream.unread(data[match.start() :])
            data, self._has_ended = data[: match.start()], True
        data, self._tail = data[len(self._tail) :], data[-MAX_SIGNATURE_BYTES:]
        return data
