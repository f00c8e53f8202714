"""Atomic writes, and the resolution of user-supplied paths."""

import json
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

HOST_ID = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
PARTIAL_NAME = re.compile(r"\..*\.(?P<host_id>[0-9a-f]{8})-(?P<pid>\d+)-[0-9a-f]{8}\.partial", re.DOTALL)
MAX_PARTIAL_AGE_SECONDS = 24 * 3600
MAX_PARTIAL_PREFIX_LENGTH = 50  # keeps a temporary name within 255 bytes


def resolve_user_path(path: str) -> Path:
    """Return `path` as an absolute path, with `~` expanded.

    A relative path starts at DVC_ROOT, which names the real workspace even under `dvc exp run --temp`.
    """
    return Path(os.environ.get("DVC_ROOT", "."), Path(path).expanduser()).absolute()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, for a file or a directory, and rename it to `path` on success.

    A process's first write to a directory also removes the temporary files of killed processes there.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files_once(path.parent.absolute())
    writer_id = f"{HOST_ID}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    temporary_path = path.with_name(f".{path.name[:MAX_PARTIAL_PREFIX_LENGTH]}.{writer_id}.partial")
    try:
        yield temporary_path
        if temporary_path.is_dir() and path.is_dir():
            shutil.rmtree(path)
        temporary_path.replace(path)
    finally:
        _remove_path(temporary_path)


def remove_if_abandoned(path: Path) -> None:
    """Remove `path` if it is a temporary file of `write_atomically` whose process has ended.

    A process on another host cannot be queried, so its file is removed after MAX_PARTIAL_AGE_SECONDS.
    """
    if match := PARTIAL_NAME.fullmatch(path.name):
        with suppress(OSError):
            has_ended = match["host_id"] == HOST_ID and not _is_running(int(match["pid"]))
            if has_ended or time.time() - path.lstat().st_mtime > MAX_PARTIAL_AGE_SECONDS:
                _remove_path(path)


@lru_cache(1024)
def _remove_abandoned_files_once(directory: Path) -> None:
    with suppress(OSError):
        for path in directory.glob(".*.partial"):
            remove_if_abandoned(path)


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 and without translating newlines."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented JSON. Raises ValueError for NaN or infinity."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def get_stat_signature(path: Path) -> str:
    """Return a string that changes when the file does, even if a tool restores its modification time."""
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
