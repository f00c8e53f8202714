"""The clock time at which each recording starts, from its metadata or its name."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path

from scenetree.audio.metadata import read_metadata_times
from scenetree.datasets.name_times import find_name_times

MIN_YEAR = 1981  # a clock that was never set starts in 1970, or in 1980 on a FAT file system
MAX_YEAR = 2099
MAX_CLOCK_DIFFERENCE = timedelta(minutes=1)  # a name can omit the seconds
TRIGGERED_NAME = re.compile(r"\d{8}_\d{6}T\.WAV$")

logger = logging.getLogger(__name__)


def read_start_times(
    names: Iterable[str], *, date_order: str | None = None, zone: tzinfo | None = None
) -> dict[str, datetime]:
    """Return the start of each of the files `names` that has one, and log one warning for each problem.

    Args:
        names: Paths. Unreadable files are skipped without a warning, because decoding reports them.
        date_order: From DATE_ORDERS, for names that can be read in several orders.
        zone: The time zone of files that state no UTC offset. By default, their times are naive.
    """
    start_times, names_by_problem = {}, defaultdict[str, list[str]](list)
    for name in names:
        try:
            if not (path := Path(name).absolute()).is_file():
                continue
            time, caveats = _select_start_time(path, date_order)
            start_times[name] = _localize_time(time, zone) if zone and not time.tzinfo else time
        except OSError:
            continue
        except ValueError as error:
            caveats = [f"no timestamp, because {error}"]
        for caveat in caveats:
            names_by_problem[caveat].append(name)
    for problem, problem_names in names_by_problem.items():
        others = f" and {len(problem_names) - 1} more" if len(problem_names) > 1 else ""
        logger.warning("%s%s: %s", problem_names[0], others, problem)
    return start_times


def _select_start_time(path: Path, date_order: str | None) -> tuple[datetime, list[str]]:
    """Return the start of `path` and its caveats; raise ValueError with the reason if it has none."""
    times_by_order = {item.date_order: item.time for item in reversed(find_name_times(path))}
    orders = [date_order if date_order in times_by_order else ""] if date_order else list(times_by_order)
    name_times = [times_by_order[order] for order in orders if order in times_by_order]
    metadata_times = read_metadata_times(path)
    if not metadata_times and not name_times:
        order = f" in the order {date_order}" if date_order else ""
        raise ValueError(f"neither the metadata nor the name has a date{order} and a time")
    metadata_times, name_times = (
        [time for time in times if MIN_YEAR <= time.year <= MAX_YEAR]
        for times in (metadata_times, name_times)
    )
    if not metadata_times and not name_times:
        raise ValueError(f"the year is outside {MIN_YEAR} to {MAX_YEAR}: the recorder's clock was not set")
    if not metadata_times and len(set(name_times)) > 1:
        raise ValueError("the date in the name is ambiguous: pass --date-order ymd, dmy or mdy")

    time, caveats = (metadata_times or name_times)[0], []
    for other in (*metadata_times, *name_times):
        if not time.tzinfo and _is_same_time(time, other):
            time = time.replace(tzinfo=other.tzinfo)
    if name_times and not any(_is_same_time(time, other) for other in name_times):
        caveats.append("the name and the metadata have different times; the metadata is used")
    if TRIGGERED_NAME.search(path.name):
        caveats.append(
            "a triggered recording omits silence, so its later timestamps are too early: "
            "expand it with the AudioMoth Configuration App"
        )
    return time, caveats


def _is_same_time(first: datetime, second: datetime) -> bool:
    if not (first.tzinfo and second.tzinfo):
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return abs(first - second) < MAX_CLOCK_DIFFERENCE


def _localize_time(time: datetime, zone: tzinfo) -> datetime:
    """Return the naive `time` with the fixed offset of `zone`, so that adding a duration is exact."""
    offset, other_offset = (time.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    if offset is None or offset != other_offset:
        raise ValueError(
            f"daylight saving time skips or repeats that time in {zone}: pass a fixed offset, such as UTC+1"
        )
    return time.replace(tzinfo=timezone(offset))
