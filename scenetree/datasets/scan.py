"""Validates, hashes and fingerprints each file once, and caches the result until the file changes."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from scenetree.audio.bands import BandGrid
from scenetree.audio.files import inspect_file
from scenetree.audio.inspection import AudioInfo
from scenetree.datasets.audio_fingerprint import (
    NO_FINGERPRINT,
    AudioFingerprint,
    FingerprintBuilder,
    Landmarks,
    concatenate_landmarks,
    split_landmarks,
)
from scenetree.errors import DataError
from scenetree.execution.cache import DiskCache
from scenetree.execution.executors import make_batches, run_tasks
from scenetree.storage.files import get_stat_signature

CACHE_KEY = "files"
BYTES_PER_TASK = 16 << 20
MIN_SAVE_INTERVAL_SECONDS = 10
SAVE_INTERVAL_FRACTION = 0.2  # of the elapsed time, so that rewriting the growing cache entry stays linear


class FileScan(NamedTuple):
    """The result of decoding one valid file."""

    content_hash: str  # SHA-256 of the bytes
    stat_signature: str
    audio_info: AudioInfo
    fingerprint: AudioFingerprint = NO_FINGERPRINT  # silent files and band levels have none


def scan_files(locations: Sequence[Path], grid: BandGrid | None, source: Path) -> dict[Path, FileScan | str]:
    """Return the scan of each file, or an error message that does not contain the file's name.

    Args:
        locations: The files. Each is decoded at most once.
        grid: The grid of band-level files; None for audio.
        source: The directory or manifest of the data set, which identifies the cache entry.
    """
    cache = DiskCache.for_module(__name__, source, grid)
    cached_scans = _load_scans(cache)
    results: dict[Path, FileScan | str] = {}
    pending = []
    for path in dict.fromkeys(locations):
        cached = cached_scans.get(str(path))
        if not path.is_file():
            results[path] = _scan_file(path, grid)
        elif cached and cached.stat_signature == get_stat_signature(path):
            results[path] = cached
        else:
            pending.append(path)
    batches = make_batches([path.stat().st_size for path in pending], BYTES_PER_TASK)
    tasks = [([pending[index] for index in batch], grid) for batch in batches]
    start_time = save_time = time.monotonic()
    for finished_count, batch_results in enumerate(run_tasks(_scan_batch, tasks, "checking files"), 1):
        results |= batch_results
        interval = max(MIN_SAVE_INTERVAL_SECONDS, SAVE_INTERVAL_FRACTION * (save_time - start_time))
        if finished_count == len(tasks) or time.monotonic() - save_time > interval:
            _save_scans(cache, results)
            save_time = time.monotonic()
    return results


def _scan_batch(paths: list[Path], grid: BandGrid | None) -> dict[Path, FileScan | str]:
    return {path: _scan_file(path, grid) for path in paths}


def _scan_file(path: Path, grid: BandGrid | None) -> FileScan | str:
    stat_signature = get_stat_signature(path) if path.is_file() else ""
    builder = FingerprintBuilder()
    try:
        audio_info = inspect_file(path, grid, builder.add_block)
    except DataError as error:
        return str(error)
    if audio_info.loss:
        return audio_info.loss
    fingerprint = NO_FINGERPRINT if audio_info.defect == "silent" else builder.build_fingerprint()
    with path.open("rb") as file:
        return FileScan(
            hashlib.file_digest(file, "sha256").hexdigest(), stat_signature, audio_info, fingerprint
        )


def _save_scans(cache: DiskCache, results: dict[Path, FileScan | str]) -> None:
    scans = {str(path): scan for path, scan in results.items() if isinstance(scan, FileScan)}
    rows = [
        (path, scan.content_hash, scan.stat_signature, scan.audio_info, scan.fingerprint.sample_hash)
        for path, scan in scans.items()
    ]
    landmarks = [scan.fingerprint.landmarks for scan in scans.values()]
    counts = np.array([len(times) for times, _ in landmarks], int)
    cache.put(CACHE_KEY, [rows, counts, *concatenate_landmarks(landmarks)])


def _load_scans(cache: DiskCache) -> dict[str, FileScan]:
    if (entry := cache.get(CACHE_KEY)) is None:
        return {}
    raw_rows, counts, times, descriptors = entry
    rows = TypeAdapter(list[tuple[str, str, str, AudioInfo, int]]).validate_python(raw_rows)
    return {
        path: FileScan(content_hash, stat_signature, audio_info, AudioFingerprint(sample_hash, landmarks))
        for (path, content_hash, stat_signature, audio_info, sample_hash), landmarks in zip(
            rows, split_landmarks(Landmarks(times, descriptors), counts), strict=True
        )
    }
