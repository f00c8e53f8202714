"""Decoding and normalization of annotation text and file names."""

import io
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from scenetree.config.limits import MAX_TABLE_BYTES
from scenetree.errors import DataError

ENCODINGS = ("utf-8", "windows-1252", "utf-16le", "utf-16be")  # UTF-16 needs its byte order mark
UTF8_ACCENTED_LETTER = re.compile(rb"\xc3[\x80-\xbf]")
INVISIBLE_CHARACTERS = re.compile("[\0\ufeff\u200b]")
MAX_EXAMPLES = 5


def require_table_size(path: Path, byte_count: int, max_bytes: int | None = None) -> None:
    """Raise DataError if `byte_count`, the uncompressed size of `path`, exceeds `max_bytes`."""
    if byte_count > (max_bytes := max_bytes or MAX_TABLE_BYTES):
        raise DataError(f"{path} is larger than {max_bytes >> 20} MiB, the limit for a table")


def read_lines(path: Path, max_bytes: int | None = None) -> Iterator[str]:
    """Return the lines of `path` with their line ends.

    Raises:
        DataError: If the file is not in one of ENCODINGS, or exceeds `max_bytes`, by default MAX_TABLE_BYTES.
    """
    # Unlike statistical detectors, UnicodeDammit never mistakes short UTF-8 text for Windows-1252.
    from bs4.dammit import UnicodeDammit

    require_table_size(path, path.stat().st_size, max_bytes)
    if not (content := path.read_bytes()):
        return iter(())
    decoded = UnicodeDammit(content, user_encodings=ENCODINGS[:2])
    is_mixed = decoded.original_encoding == "windows-1252" and UTF8_ACCENTED_LETTER.search(content)
    if decoded.original_encoding not in ENCODINGS or decoded.contains_replacement_characters or is_mixed:
        raise DataError(f"{path} is not entirely UTF-8, UTF-16 or Windows-1252 text: save it as UTF-8")
    return io.TextIOWrapper(io.BytesIO(decoded.markup), decoded.original_encoding)


def clean_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters and surrounding whitespace."""
    return unicodedata.normalize("NFC", INVISIBLE_CHARACTERS.sub("", text)).strip()


def decode_file_name(name: str) -> str:
    """Return `name` with the bytes that are not UTF-8, which Python keeps as surrogates, read as Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda match: os.fsencode(match[0]).decode("latin-1"), name)


def format_examples(items: Sequence[str]) -> str:
    """Join the first MAX_EXAMPLES of `items` for a message."""
    return ", ".join([*items[:MAX_EXAMPLES], "..."] if len(items) > MAX_EXAMPLES else items)


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, without punctuation and underscores."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower())
