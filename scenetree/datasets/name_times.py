"""The dates and times that recorders write into file names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from pathlib import Path
from typing import NamedTuple

DATE_ORDERS: tuple[str, ...] = ("ymd", "dmy", "mdy")
YEAR_FIRST_DATE = r"((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
_TIME = (
    r"(?P<hour>\d\d|\d(?=[.:]\d\d))[-_.:h]?(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<second>\d\d)(?:(?P<fraction>\.\d{3,6})|[-_]?\d{3})?)?(?!\d)"
    r"(?:(?:\s|[_-](?=[Pp]))?(?P<meridiem>[AP]M|[ap]m)(?![^\W_]))?"  # "_AM" can abbreviate AudioMoth
    # A number after a hyphen can be a counter or an end time, so it must be an offset that is in use.
    r"(?:[ _-](?=UTC|GMT))?(?P<zone>(?:UTC|GMT)(?:[+-]\d\d?(?::?[0-5]\d)?)?(?![A-Za-z])|Z(?![A-Za-z])"
    r"|(?(second)(?:\+(?:0\d|1[0-4]):?(?:00|30|45)|-(?:0[1-9]|1[0-2]):?[03]0)(?!\d)|(?!)))?"
)
# Each pattern starts with three groups for the date, and has the orders in which they can be read.
LONG_YEAR_PATTERNS: dict[re.Pattern[str], tuple[str, ...]] = {
    re.compile(rf"(?<!\d){YEAR_FIRST_DATE}[^\d/]{{0,9}}/?{_TIME}"): ("ymd",),
    re.compile(rf"(?<!\d)(\d\d)[-_.]?(\d\d)[-_.]?((?:19|20)\d\d)\D{{1,9}}{_TIME}"): ("dmy", "mdy"),
}
SHORT_YEAR_PATTERNS = {re.compile(rf"(?<!\d)(\d\d)(\d\d)(\d\d)[-_T]{_TIME}"): DATE_ORDERS}
SOUNDTRAP_NAME = re.compile(rf"(?<=\d{{4}}\.)(\d\d)(\d\d)(\d\d)(?=\d{{6}}$){_TIME}")  # SERIAL.yymmddhhmmss
UNIX_TIME = re.compile(r"(?<![^\W_])(1[4-9]\d{8})(\d{3})?(?![^\W_])")
AUDIOMOTH_HEX_NAME = re.compile(r"[5-7][0-9A-F]{7}\.WAV|(?!\d{8})[5-7][0-9A-F]{7}\.\w+")
UTC_OFFSET = re.compile(r"Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?")


class NameTime(NamedTuple):
    """One interpretation of a file name."""

    time: datetime  # naive unless the name states a UTC offset
    date_order: str  # from DATE_ORDERS, or "" if the format has only one order
    prefix: str  # the text before the date
    suffix: str  # the text after the time


def find_name_times(location: Path) -> list[NameTime]:
    """Return the valid interpretations of the name of `location`. The date may be the parent directory."""
    if AUDIOMOTH_HEX_NAME.fullmatch(location.name):
        return [NameTime(datetime.fromtimestamp(int(location.stem, 16), UTC), "", "", "")]
    if match := SOUNDTRAP_NAME.search(location.stem):
        return list(_interpret_match(match, ("ymd",)))
    texts = location.stem, f"{location.parent.name}/{location.stem}"
    for text, patterns in product(texts, (LONG_YEAR_PATTERNS, SHORT_YEAR_PATTERNS)):
        if name_times := [
            name_time
            for pattern, orders in patterns.items()
            for match in pattern.finditer(text)
            if match.end() > len(text) - len(location.stem)
            for name_time in _interpret_match(match, orders)
        ]:
            return name_times
    if match := UNIX_TIME.search(location.stem):
        time = datetime.fromtimestamp(int(match[1]), UTC) + timedelta(milliseconds=int(match[2] or 0))
        return [NameTime(time, "", location.stem[: match.start()], location.stem[match.end() :])]
    return []


def parse_utc_offset(text: str) -> timezone:
    """Parse an offset such as `Z`, `UTC`, `UTC-3:30` or `+1000`; raise ValueError if `text` is none."""
    if not (match := UTC_OFFSET.fullmatch(text)):
        raise ValueError(f"expected a UTC offset; got {text!r}")
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def _interpret_match(match: re.Match[str], orders: tuple[str, ...]) -> Iterator[NameTime]:
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if match["meridiem"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if match["meridiem"].lower() == "pm" else 0)
    for order in orders:
        year, month, day = (int(match[1 + order.index(field)]) for field in "ymd")
        with suppress(ValueError):
            zone = parse_utc_offset(match["zone"]) if match["zone"] else None
            time = datetime(year if year > 99 else 2000 + year, month, day, hour, minute, second, tzinfo=zone)
            yield NameTime(
                time + timedelta(seconds=float(match["fraction"] or 0)),
                order if len(orders) > 1 else "",
                match.string[: match.start()],
                match.string[match.end() :],
            )
