"""Infer recording sessions from the timestamps that recorders write into file names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from scenetree.datasets.name_times import YEAR_FIRST_DATE, find_name_times

MAX_GAP_SECONDS = 15 * 60  # from the end of a file to the start of the next
MAX_PERIOD_MINUTES = 120  # of a duty cycle, from start to start
MIN_PERIOD_REPEATS = 3
DAY_SECONDS = 86_400
EPOCH = datetime(1970, 1, 1)

# Parts of a path that differ between consecutive files of one recorder.
PARTITION_DIRECTORY = re.compile(
    rf"(?i)(train|test)(ing)?|val(id(ation)?)?|dev(elopment)?|eval(uation)?|fold[-_ ]?\d+|{YEAR_FIRST_DATE}"
)
SEGMENT_NUMBER = re.compile(r"(?i)(?<![^\W_])(part|seg|segment|chunk|clip|tr|ch)?\d+s?(?![^\W_])")


class RecordedFile(NamedTuple):
    """A file, its duration, and the annotations (site, device) that tell recorders apart."""

    location: Path
    seconds: float
    recorder: tuple[str, ...] = ()


class SessionMember(NamedTuple):
    """The session that a file belongs to, and the file's start in seconds since 1970."""

    session: int
    start_time: float


class Timestamp(NamedTuple):
    """A file name's time in seconds since 1970, and the rest of the name, which identifies the recorder."""

    start_time: float
    name_template: str


def parse_timestamp(location: Path) -> Timestamp | None:
    """Return the timestamp in the name of `location`, or None. The date may be the parent directory."""
    for time, date_order, prefix, suffix in find_name_times(location):
        if date_order in ("", "ymd"):  # sessions need only consistent times, so a two-digit year is first
            start_time = (time.replace(tzinfo=None, microsecond=0) - EPOCH).total_seconds()
            return Timestamp(start_time, f"{prefix}*{SEGMENT_NUMBER.sub('', suffix)}")
    return None


def identify_recorders(timestamps: Sequence[Timestamp]) -> list[str]:
    """Return the name template of each of one directory's `timestamps`, or "*" if it names no recorder."""
    template_counts = Counter(timestamp.name_template for timestamp in timestamps)
    time_counts = Counter(timestamp.start_time for timestamp in timestamps)
    # A template that occurs once holds a counter or a comment, unless another file has the same time.
    return [
        template if template_counts[template] > 1 or time_counts[start_time] > 1 else "*"
        for start_time, template in timestamps
    ]


def find_sessions(files: Iterable[RecordedFile]) -> dict[RecordedFile, SessionMember]:
    """Return the session of each file whose name holds a timestamp.

    A session is a sequence of one recorder's files that follow each other in time, directly or on a duty
    cycle. A sequence that spans a day or more is split by calendar day.
    """
    sessions = [session for stream in _group_by_recorder(files) for session in _split_stream(sorted(stream))]
    return {
        file: SessionMember(index, start_time)
        for index, session in enumerate(sessions)
        for start_time, file in session
    }


type _Stream = list[tuple[float, RecordedFile]]  # (start time, file)


def _group_by_recorder(files: Iterable[RecordedFile]) -> Iterator[_Stream]:
    directories = defaultdict[tuple[str, ...], list[tuple[Timestamp, RecordedFile]]](list)
    for file in dict.fromkeys(files):
        if timestamp := parse_timestamp(file.location):
            parts = (part for part in file.location.parent.parts if not PARTITION_DIRECTORY.fullmatch(part))
            directories[(*file.recorder, *parts)].append((timestamp, file))
    for members in directories.values():
        streams = defaultdict[str, _Stream](list)
        recorders = identify_recorders([timestamp for timestamp, _ in members])
        for recorder, (timestamp, file) in zip(recorders, members, strict=True):
            streams[recorder].append((timestamp.start_time, file))
        yield from streams.values()


def _split_stream(stream: _Stream) -> Iterator[_Stream]:
    max_interval = _get_duty_cycle_seconds([start_time for start_time, _ in stream])
    sequences, end_time = [[stream[0]]], 0.0
    for (previous_start, previous_file), (start_time, file) in pairwise(stream):
        end_time = max(end_time, previous_start + previous_file.seconds)
        if start_time - end_time > MAX_GAP_SECONDS and start_time - previous_start > max_interval:
            sequences.append([])
        sequences[-1].append((start_time, file))
    for sequence in sequences:
        if sequence[-1][0] - sequence[0][0] < DAY_SECONDS:
            yield sequence
        else:
            yield from (list(day) for _, day in groupby(sequence, lambda item: item[0] // DAY_SECONDS))


def _get_duty_cycle_seconds(start_times: list[float]) -> float:
    """Return an upper bound on the period of the sorted `start_times`, or 0 if they follow no schedule."""
    intervals = [round((second - first) / 60) for first, second in pairwise(dict.fromkeys(start_times))]
    for minutes, count in Counter(intervals).most_common(1):
        if minutes <= MAX_PERIOD_MINUTES and count >= max(MIN_PERIOD_REPEATS, len(intervals) / 3):
            return 60 * (minutes + 1)
    return 0
