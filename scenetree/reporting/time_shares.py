"""Each label's time in each calendar hour or day of a site."""

import csv
import logging
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from itertools import groupby, pairwise
from typing import NamedTuple, TextIO

import numpy as np

from scenetree.datasets.predicted_windows import SiteWindows
from scenetree.storage.spreadsheets import escape_formula

MAX_GAP_DAYS = 31  # a longer gap is omitted, so that a wrong clock does not add years of empty rows
MIN_REPORTED_OVERLAP = 0.01  # of the recorded time
OFFSET_STEP_SECONDS = 900  # daylight saving time changes an offset by a multiple of this

logger = logging.getLogger(__name__)


class SiteHours(NamedTuple):
    """The calendar hours of one site, in order and in whole days."""

    site: str
    zone: tzinfo | None  # None for the recorder's clock, with an unknown offset
    starts: list[datetime]
    durations: np.ndarray  # (hour_count,), in seconds
    label_seconds: np.ndarray  # (hour_count, label_count)


def compute_site_hours(windows: SiteWindows, label_count: int, zone: tzinfo | None = None) -> SiteHours:
    """Distribute `windows` over calendar hours. Overlapping windows share the common time equally.

    Args:
        windows: At least one window.
        label_count: The number of labels that `windows.label_indices` refers to.
        zone: The zone of the calendar, by default the most frequent UTC offset. It does not apply to
            windows without an offset.
    """
    zone = _select_zone(windows, zone)
    starts, edges = _list_hours(_list_days(windows, zone or UTC), zone or UTC)
    hour_starts, hour_ends = edges.T

    # The integral of 1 / (number of active windows), from which each part of a window takes its difference.
    points = np.unique(np.concatenate([windows.starts, windows.ends, hour_starts]))
    started, ended = (
        np.searchsorted(np.sort(times), points[:-1], "right") for times in (windows.starts, windows.ends)
    )
    integral = np.cumulative_sum(np.diff(points) / np.maximum(started - ended, 1), include_initial=True)

    first_hours = np.searchsorted(hour_starts, windows.starts, "right") - 1
    part_counts = np.searchsorted(hour_starts, windows.ends, "left") - first_hours
    rows = np.repeat(np.arange(len(part_counts)), part_counts)
    hours = first_hours[rows] + np.arange(len(rows)) - (np.cumsum(part_counts) - part_counts)[rows]
    lower = integral[np.searchsorted(points, np.maximum(windows.starts[rows], hour_starts[hours]))]
    upper = integral[np.searchsorted(points, np.minimum(windows.ends[rows], hour_ends[hours]))]
    label_seconds = np.zeros((len(starts), label_count))
    np.add.at(label_seconds, (hours, windows.label_indices[rows]), (upper - lower) / 1000)

    overlap_seconds = np.diff(points)[started - ended > 1].sum() / 1000
    if overlap_seconds > MIN_REPORTED_OVERLAP * label_seconds.sum():
        logger.warning(
            "%s: rows overlap for %.0f s, which count once. To separate recorders, add a column `site`",
            windows.site,
            overlap_seconds,
        )
    starts = starts if zone else [start.replace(tzinfo=None) for start in starts]
    return SiteHours(windows.site, zone, starts, (hour_ends - hour_starts) / 1000, label_seconds)


def write_share_table(output: TextIO, sites: Iterable[SiteHours], labels: Sequence[str], period: str) -> None:
    """Write a CSV row for each site and `period`, "hour" or "day", with the shares of its recorded time."""
    columns = ["site", period, "recorded_seconds", "unrecorded_seconds"]
    for label in labels:
        while label in columns:
            label = f"label:{label}"
        columns.append(label)
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(escape_formula, columns))
    for site in sites:
        names = [(start if period == "hour" else start.date()).isoformat() for start in site.starts]
        indices = [index for index, name in enumerate(names) if not index or name != names[index - 1]]
        durations, label_seconds = (
            np.add.reduceat(values, indices) for values in (site.durations, site.label_seconds)
        )
        for index, duration, seconds in zip(indices, durations, label_seconds, strict=True):
            recorded = seconds.sum()
            shares = [f"{value:.4f}" for value in seconds / recorded] if recorded else [""] * len(labels)
            totals = [f"{value:z.3f}".rstrip("0").rstrip(".") for value in (recorded, duration - recorded)]
            writer.writerow([escape_formula(site.site), names[index], *totals, *shares])


def _select_zone(windows: SiteWindows, zone: tzinfo | None) -> tzinfo | None:
    if not windows.utc_offsets:
        if zone:
            logger.warning(
                "%s: the timestamps have no UTC offset, so they are not converted. "
                "Pass --recorder-timezone to `scenetree predict`",
                windows.site,
            )
        return None
    zones = [timezone(offset) for offset in windows.utc_offsets]
    if not zone and (len(zones) > 1 or zones == [UTC]):
        logger.warning(
            "%s: the timestamps are in %s, and the summary is in %s. For local time, pass --timezone",
            windows.site,
            " and ".join(map(str, zones)),
            zones[0],
        )
    return zone or zones[0]


def _list_days(windows: SiteWindows, zone: tzinfo) -> list[date]:
    """Return the days from the first window to the last, without gaps of more than MAX_GAP_DAYS."""
    order = np.argsort(windows.starts, kind="stable")
    starts, ends = windows.starts[order], np.maximum.accumulate(windows.ends[order])
    gap_indices = np.flatnonzero(starts[1:] - ends[:-1] > MAX_GAP_DAYS * 86_400_000) + 1
    days: list[date] = []
    for first_index, stop_index in pairwise([0, *gap_indices, len(starts)]):
        first_day, last_day = (
            datetime.fromtimestamp(milliseconds // 1000, zone).date()
            for milliseconds in (starts[first_index], ends[stop_index - 1] - 1)
        )
        if days:
            logger.warning(
                "%s: omitted the days between %s and %s, which have no recording",
                windows.site,
                days[-1],
                first_day,
            )
        days += [first_day + timedelta(index) for index in range((last_day - first_day).days + 1)]
    return days


def _list_hours(days: Sequence[date], zone: tzinfo) -> tuple[list[datetime], np.ndarray]:
    """Return the start of each hour of `days`, and its edges in milliseconds, shape (hour_count, 2)."""
    starts, edges = [], list[tuple[int, int]]()
    for day in days:
        first, stop = (
            int(datetime.combine(day + timedelta(index), time(), zone).timestamp()) for index in (0, 1)
        )
        times = (datetime.fromtimestamp(second, zone) for second in range(first, stop, OFFSET_STEP_SECONDS))
        day_starts = [next(group) for _, group in groupby(times, lambda item: (item.hour, item.utcoffset()))]
        starts += day_starts
        edges += pairwise([*(int(start.timestamp()) for start in day_starts), stop])
    return starts, 1000 * np.array(edges)
