"""Segmentation of recordings into clips."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenetree.audio.inspection import AudioInfo
from scenetree.errors import DataError

MIN_CLIP_SECONDS = 0.1
END_TOLERANCE_SECONDS = 0.5  # for an end time that was rounded up

type AudioSource = Path | np.ndarray  # a file, or its content: samples x channels, or bands x frames


class Clip(NamedTuple):
    """A range of a recording, identified by content so that a new name or label recomputes no feature."""

    content_hash: str
    start: int  # in samples or frames at `rate`, the file's native rate
    stop: int
    rate: float
    channel_weights: tuple[float, ...] | None = ()  # of the whole recording, if known; for format version 1
    excluded: tuple[tuple[float, float], ...] = ()  # (onset, offset) in seconds from the start of the file
    is_seekable: bool = False

    @property
    def seconds(self) -> float:
        """The duration, including the excluded intervals."""
        return (self.stop - self.start) / self.rate

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end, in seconds from the start of the file."""
        return self.start / self.rate, self.stop / self.rate

    def remove_excluded(self, rows: np.ndarray, step_seconds: float) -> np.ndarray:
        """Return the `rows`, which are `step_seconds` apart, that lie outside the excluded intervals.

        All rows are returned if less than `MIN_CLIP_SECONDS` would remain, because every clip is scored.
        """
        if not self.excluded:
            return rows
        times = self.start / self.rate + np.arange(len(rows)) * step_seconds
        is_excluded = np.any(
            [(onset <= times) & (times <= offset) for onset, offset in self.excluded], axis=0
        )
        return rows[~is_excluded] if (~is_excluded).sum() * step_seconds >= MIN_CLIP_SECONDS else rows


def cut_clips(info: AudioInfo, begin: float, end: float | None, clip_seconds: float) -> list[Clip]:
    """Divide a range of a recording into contiguous clips of equal length, with empty content hashes.

    Args:
        info: The properties of the recording.
        begin: The start of the range in seconds.
        end: The end of the range in seconds, or None for the end of the recording.
        clip_seconds: The target duration of a clip.

    Raises:
        DataError: If the range exceeds the recording or is shorter than `MIN_CLIP_SECONDS`.
    """
    duration = info.length / info.rate
    if begin > duration or (end or 0) > duration + END_TOLERANCE_SECONDS:
        raise DataError(f"recording lasts {duration:.2f} s, but is labeled up to {end or begin:g} s")
    start = round(begin * info.rate)
    stop = info.length if end is None else min(round(end * info.rate), info.length)
    seconds = (stop - start) / info.rate
    if seconds < MIN_CLIP_SECONDS:
        raise DataError(f"clip has {seconds:.3f} s of audio; the minimum is {MIN_CLIP_SECONDS} s")
    clip_count = min(max(round(seconds / clip_seconds), 1), stop - start)
    edges = [start + (stop - start) * index // clip_count for index in range(clip_count + 1)]
    return [
        Clip("", first, last, info.rate, info.channel_weights, is_seekable=info.is_seekable)
        for first, last in pairwise(edges)
    ]
