"""A disk cache in SCENETREE_CACHE, keyed by code and inputs.

A missing or corrupt entry is recomputed, so concurrent runs need no locks.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import partial
from io import BytesIO
from pathlib import Path, PurePath
from types import MethodType
from typing import Any

import numpy as np
from pydantic import BaseModel
from xxhash import xxh3_64_digest, xxh3_64_intdigest, xxh3_128_hexdigest

from scenetree.config.environment import get_cache_directory, load_environment
from scenetree.execution.fingerprints import compute_fingerprint
from scenetree.storage.files import remove_if_abandoned, write_atomically

EVICTION_INTERVAL_SECONDS = 30
ARRAY_MARKER = "__array__"
CHECKSUM_BYTES = 8


@dataclass(frozen=True)
class DiskCache:
    """A directory of entries. A value is JSON data that may contain arrays; nothing is pickled."""

    directory: Path

    @classmethod
    def for_module(cls, module: str, *inputs: object) -> DiskCache:
        """Return the cache for the current fingerprint of `module` and for `inputs`."""
        return cls(_get_entry_root() / compute_cache_key([compute_fingerprint(module), inputs]))

    def __call__[Value](self, function: Callable[..., Value], *arguments: object) -> Value:
        """Return `function(*arguments)`, from the cache if it has the entry."""
        key = compute_cache_key([function, arguments])
        if (value := self.get(key)) is None:
            self.put(key, value := function(*arguments))
        return value

    def get(self, key: str) -> Any:
        """Return the value for `key`, or None if the entry is missing or corrupt."""
        try:
            content = (self.directory / key).read_bytes()
        except OSError:
            return None
        if content[-CHECKSUM_BYTES:] != _compute_checksum(key, memoryview(content)[:-CHECKSUM_BYTES]):
            return None
        with suppress(OSError):
            os.utime(self.directory / key)  # eviction orders entries by modification time
        stream = BytesIO(content)
        return json.loads(
            stream.readline(), object_hook=lambda node: np.load(stream) if ARRAY_MARKER in node else node
        )

    def put(self, key: str, value: object) -> None:
        """Store `value` under `key`. A full or read-only cache is not an error."""
        arrays, stream = list[np.ndarray](), BytesIO()

        def extract_array(array: np.ndarray) -> dict[str, bool]:
            arrays.append(array)
            return {ARRAY_MARKER: True}

        stream.write(json.dumps(value, default=extract_array).encode() + b"\n")
        for array in arrays:
            np.save(stream, array, allow_pickle=False)
        stream.write(_compute_checksum(key, stream.getbuffer()))
        with suppress(OSError), write_atomically(self.directory / key) as temporary_path:
            temporary_path.write_bytes(stream.getbuffer())

    def clear(self) -> None:
        """Remove all entries, including those of other processes that use the same module and inputs."""
        shutil.rmtree(self.directory, ignore_errors=True)


def compute_cache_key(value: object) -> str:
    """Return 32 hex digits that identify the content and the types of `value`.

    A function or class is identified by its name. Dataclass fields with `compare=False` are left out.

    Raises:
        TypeError: If `value` contains an object that has no stable description.
    """
    return hashlib.sha256(json.dumps(_describe_value(value)).encode()).hexdigest()[:32]


def evict_entries() -> None:
    """Remove the least recently used entries beyond SCENETREE_CACHE_GB. Downloads and audio are exempt."""
    entries, remaining_bytes = [], load_environment().cache_gigabytes * 1e9
    for directory, _, names in os.walk(_get_entry_root()):
        for path in (os.path.join(directory, name) for name in names):  # noqa: PTH118, for speed
            if path.endswith(".partial"):
                remove_if_abandoned(Path(path))
            with suppress(OSError):
                stat = os.lstat(path)
                entries.append((stat.st_mtime_ns, stat.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        if (remaining_bytes := remaining_bytes - size) < 0:
            with suppress(OSError):
                Path(path).unlink()
                Path(path).parent.rmdir()  # fails unless the directory is now empty


def evict_periodically[Value](results: Iterable[Value]) -> Iterator[Value]:
    """Yield `results`, and call `evict_entries` every EVICTION_INTERVAL_SECONDS and at the end."""
    last_eviction_time = time.monotonic()
    for result in results:
        yield result
        if time.monotonic() - last_eviction_time > EVICTION_INTERVAL_SECONDS:
            evict_entries()
            last_eviction_time = time.monotonic()
    evict_entries()


def _get_entry_root() -> Path:
    return get_cache_directory() / "scenetree-work"


def _compute_checksum(key: str, content: memoryview) -> bytes:
    return xxh3_64_digest(content, seed=xxh3_64_intdigest(key.encode()))


def _describe_value(value: Any) -> object:
    """Convert `value` to JSON data in which every object but a JSON scalar is tagged with its type."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    return [type(value).__module__, type(value).__qualname__, *map(_describe_value, _list_components(value))]


def _list_components(value: Any) -> Iterable[object]:
    match value:
        case np.ndarray() if value.dtype.hasobject:
            return [value.tolist()]
        case np.ndarray():
            return [value.dtype.str, *value.shape, xxh3_128_hexdigest(np.ascontiguousarray(value).data)]
        case list() | tuple():
            return value
        case Mapping():
            return value.items()
        case Set():
            return sorted(map(compute_cache_key, value))
        case BaseModel():
            return iter(value)
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__self__, value.__name__]
        case PurePath() | range() | bytes() | Enum() | np.generic():
            return [repr(value)]
        case _ if hasattr(value, "__qualname__"):
            return [value.__module__, value.__qualname__]
        case _ if is_dataclass(value):
            return [getattr(value, field.name) for field in fields(value) if field.compare]
    raise TypeError(f"a cache key cannot contain a value of type {type(value).__qualname__}")
