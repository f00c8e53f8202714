"""The links of a chained Ogg file. libsndfile decodes only the first one."""

import zlib
from collections.abc import Iterator

from scenetree.audio.fileview import FileView
from scenetree.audio.report import DecodeReport

PAGE_SIGNATURE = b"OggS\0"
PAGE_HEADER_BYTES = 27
BEGIN_OF_STREAM, END_OF_STREAM = 2, 4
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def split_ogg_links(view: FileView, report: DecodeReport) -> Iterator[FileView]:
    """Yield each link of the chain, and record corrupt pages and missing ends in `report`."""
    start = stop = offset = view.start
    flags = BEGIN_OF_STREAM
    while (offset := view.find(PAGE_SIGNATURE, offset)) < view.stop:
        while page := _read_page(view, offset):
            if page[5] & BEGIN_OF_STREAM and not flags & BEGIN_OF_STREAM:
                report.is_truncated |= not flags & END_OF_STREAM
                yield view.select(start, stop)
                start = offset
            elif offset > stop:
                report.is_damaged = True
            flags = page[5]
            stop = offset = offset + len(page)
        offset += 1
    report.is_truncated |= not flags & END_OF_STREAM or view.read(stop, 4) == PAGE_SIGNATURE[:4]
    yield view.select(start, stop)


def make_last_page(first_page: bytes) -> bytes:
    """Return an empty page that ends the link of `first_page` at a position that no stream reaches."""
    serial_and_sequence = first_page[14:22]
    header = PAGE_SIGNATURE + bytes([END_OF_STREAM]) + (1 << 60).to_bytes(8, "little") + serial_and_sequence
    return header + _compute_checksum(header + bytes(5)) + bytes(1)


def _read_page(view: FileView, offset: int) -> bytes:
    """Return the page at `offset`, or no bytes if there is none with a valid checksum."""
    header = view.read(offset, PAGE_HEADER_BYTES + 255)
    if len(header) < PAGE_HEADER_BYTES or not header.startswith(PAGE_SIGNATURE):
        return b""
    header_size = PAGE_HEADER_BYTES + header[26]
    page = view.read(offset, header_size + sum(header[PAGE_HEADER_BYTES:header_size]))
    return page if _compute_checksum(page) == page[22:26] else b""


def _compute_checksum(page: bytes) -> bytes:
    # Ogg's CRC is zlib's with the opposite bit order and no inversions.
    checksum = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(REVERSED_BITS), 0xFFFF_FFFF)
    return (checksum ^ 0xFFFF_FFFF).to_bytes(4).translate(REVERSED_BITS)
