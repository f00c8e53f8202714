"""The rows of `scenetree predict --timestamps`, as arrays."""

import logging
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.config.limits import MAX_CLASSES, MAX_FILE_HOURS, MAX_PREDICTIONS_BYTES, require_at_most
from scenetree.datasets.columns import find_columns
from scenetree.datasets.sessions import EPOCH
from scenetree.datasets.sites import infer_sites
from scenetree.datasets.table import read_rows
from scenetree.datasets.text import clean_text, format_examples
from scenetree.datasets.times import detect_decimal_comma, parse_time, validate_span
from scenetree.datasets.validation import normalize_name, validate_label
from scenetree.datasets.workbook import is_workbook
from scenetree.errors import DataError

REQUIRED_COLUMNS = ("path", "start", "end", "label", "timestamp")
EXPECTED_HEADER = f"the columns {', '.join(REQUIRED_COLUMNS)}, which `scenetree predict --timestamps` writes"
TIMESTAMP = re.compile(r"((?:19|20)\d\d[-/]\d\d[-/]\d\d)(?:[T ](\d\d?:\d\d)(:\d\d)?([^a-zA-Y]*))?")
UTC_EPOCH, MILLISECOND = EPOCH.replace(tzinfo=UTC), timedelta(milliseconds=1)

logger = logging.getLogger(__name__)


class SiteWindows(NamedTuple):
    """The windows of one site. Each array has the shape (window_count,)."""

    site: str
    starts: np.ndarray  # in milliseconds since 1970: in UTC, or on the recorder's clock if it has no offset
    ends: np.ndarray
    label_indices: np.ndarray
    utc_offsets: list[timedelta]  # the distinct ones, the most frequent first; empty if there are none


class _Source(NamedTuple):
    path: str
    site: str  # from the site column, or ""
    utc_offset: timedelta | None


class _Span(NamedTuple):
    start: str
    end: str
    has_seconds: bool  # in the row's timestamp


def read_predicted_windows(path: Path) -> tuple[list[str], list[SiteWindows]]:
    """Return the sorted labels of the table `path`, with UNKNOWN_LABEL last, and the windows of each site.

    An empty label counts as UNKNOWN_LABEL. Rows without a timestamp are skipped with a warning.

    Raises:
        DataError: If the table lacks a column, has an invalid row, or has no row with a timestamp.
    """
    rows = read_rows(path, set(REQUIRED_COLUMNS).issubset, EXPECTED_HEADER, MAX_PREDICTIONS_BYTES)
    if not (first_row := next(rows, None)):
        raise DataError(f"{path} has no rows")
    site_column, allows_date = [*find_columns(list(first_row[1]), "site"), ""][0], is_workbook(path)
    # Cells repeat, so a row stores their indices, and each distinct value is parsed once.
    sources, spans, labels = dict[_Source, int](), dict[_Span, int](), dict[str, int]()
    values, skipped_paths = array("q"), dict[str, None]()
    for line, cells in chain([first_row], rows):
        if not cells["timestamp"]:
            skipped_paths[cells["path"]] = None
            continue
        try:
            time, has_seconds = _parse_timestamp(cells["timestamp"], allows_date=allows_date)
            validate_label(cells["label"])
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}") from None
        source = _Source(cells["path"], cells.get(site_column, ""), time.utcoffset())
        values.extend((
            line,
            (time - (UTC_EPOCH if time.tzinfo else EPOCH)) // MILLISECOND,
            sources.setdefault(source, len(sources)),
            spans.setdefault(_Span(cells["start"], cells["end"], has_seconds), len(spans)),
            labels.setdefault(cells["label"], len(labels)),
        ))  # fmt: skip
    if not values:
        raise DataError(f"{path} has no row with a timestamp; the notes of `scenetree predict` state why")
    if skipped_paths:
        examples = format_examples(list(skipped_paths))
        logger.warning("skipped the rows without a timestamp, of %d files: %s", len(skipped_paths), examples)

    lines, starts, source_indices, span_indices, label_indices = (
        np.frombuffer(values, np.int64).reshape(-1, 5).T
    )
    span_lines = lines[np.unique(span_indices, return_index=True)[1]]
    ends = starts + _parse_durations(path, list(spans), span_lines)[span_indices]
    cleaned_labels = [clean_text(label) or UNKNOWN_LABEL for label in labels]
    sorted_labels = [*sorted(set(cleaned_labels) - {UNKNOWN_LABEL}), UNKNOWN_LABEL]
    require_at_most(len(sorted_labels) - 1, MAX_CLASSES, "classes", str(path))
    spelling_counts = Counter(map(normalize_name, sorted_labels))
    if variants := [repr(label) for label in sorted_labels if spelling_counts[normalize_name(label)] > 1]:
        logger.warning(
            "labels that differ only in spelling are counted separately: %s", format_examples(variants)
        )
    label_indices = np.array([sorted_labels.index(label) for label in cleaned_labels])[label_indices]
    return sorted_labels, [
        SiteWindows(site, starts[indices], ends[indices], label_indices[indices], utc_offsets)
        for site, indices, utc_offsets in _group_by_site(list(sources), source_indices)
    ]


def _parse_timestamp(text: str, *, allows_date: bool) -> tuple[datetime, bool]:
    """Return the time in `text` and whether it has seconds. A workbook gives a date for midnight."""
    match = TIMESTAMP.fullmatch(text)
    try:
        if not match or not (match[2] or allows_date):
            raise ValueError
        date, minutes, seconds, suffix = match.groups("")
        time = datetime.fromisoformat(
            f"{date.replace('/', '-')}T{(minutes or '0:00').zfill(5)}{seconds}{suffix}"
        )
    except ValueError:
        raise ValueError(
            f"expected a timestamp such as 2024-05-01T05:30:00+02:00; got {text!r}. "
            "If a spreadsheet changed it, import that column as text"
        ) from None
    return time, bool(seconds or not minutes)


def _parse_durations(path: Path, spans: Sequence[_Span], lines: np.ndarray) -> np.ndarray:
    """Return the milliseconds of each of `spans`, which first occur on `lines`."""
    decimal_comma = detect_decimal_comma(cell for span in spans for cell in span[:2])
    durations = []
    for span, line in zip(spans, lines, strict=True):
        try:
            start, end = (parse_time(cell, decimal_comma=decimal_comma) for cell in span[:2])
            if start is None or end is None or end - start > MAX_FILE_HOURS * 3600:
                raise ValueError(
                    f"start and end must be at most {MAX_FILE_HOURS} hours apart, and not empty; "
                    f"got {span.start!r} and {span.end!r}"
                )
            validate_span(start, end)
            if start % 60 and not span.has_seconds:
                raise ValueError("the timestamp has no seconds. In a spreadsheet, import that column as text")
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}") from None
        durations.append(max(round(1000 * end) - round(1000 * start), 1))
    return np.array(durations)


def _group_by_site(
    sources: Sequence[_Source], source_indices: np.ndarray
) -> list[tuple[str, np.ndarray, list[timedelta]]]:
    """Return each site's name, row indices and UTC offsets, in name order."""
    inferred = infer_sites([source.path for source in sources])
    names = [clean_text(source.site) or inferred[source.path] for source in sources]
    # A time without an offset cannot be ordered among times with one.
    zoned_names = {name for name, source in zip(names, sources, strict=True) if source.utc_offset is not None}
    offset_counts = defaultdict[str, Counter[timedelta]](Counter)
    for index, (source, row_count) in enumerate(zip(sources, np.bincount(source_indices), strict=True)):
        if source.utc_offset is not None:
            offset_counts[names[index]][source.utc_offset] += int(row_count)
        elif names[index] in zoned_names:
            names[index] += " (no UTC offset)"
    sites, site_indices = np.unique(names, return_inverse=True)
    row_sites = site_indices[source_indices]
    groups = np.split(np.argsort(row_sites, kind="stable"), np.cumsum(np.bincount(row_sites))[:-1])
    return [
        (site, indices, [offset for offset, _ in offset_counts[site].most_common()])
        for site, indices in zip(sites.tolist(), groups, strict=True)
    ]
