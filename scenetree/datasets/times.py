"""Offsets into a recording, written as numbers with an optional unit or as [h:]m:s."""

import math
import re
import unicodedata
from collections.abc import Iterable

from scenetree.datasets.table import parse_number

SECONDS_PER_UNIT = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
}
CLOCK_FORMATS = ("hh:mm:ss", "h:mm:ss", "mm:ss", "m:ss", "hh:mm", "h:mm")
CLOCK_TIME = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
NUMBER_WITH_UNIT = re.compile(rf"(.*\d) ?({'|'.join(SECONDS_PER_UNIT)})")
THREE_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # the separator could also mark thousands


def detect_decimal_comma(cells: Iterable[str]) -> bool:
    """Return whether one of `cells` has a comma that can only be a decimal separator."""
    return any(re.fullmatch(r"\d+,\d+", cell) and not THREE_DECIMALS.fullmatch(cell) for cell in cells)


def parse_time(text: str, unit: str = "", *, decimal_comma: bool = False) -> float | None:
    """Return `text` in seconds, or None if it is empty.

    Args:
        text: A number, a number with a unit, or [h:]m:s.
        unit: The column's unit, from SECONDS_PER_UNIT or CLOCK_FORMATS. Empty means seconds.
        decimal_comma: Whether other times in the same file have a decimal comma.

    Raises:
        ValueError: If `text` is not a time or is ambiguous.
    """
    if not (text := unicodedata.normalize("NFKC", text)):
        return None
    if clock := CLOCK_TIME.fullmatch(text):
        seconds = float(clock[1] or 0) * 3600 + float(clock[2]) * 60 + float(clock[3].replace(",", "."))
        return seconds * 60 if unit.endswith("h:mm") and not clock[1] else seconds
    if with_unit := NUMBER_WITH_UNIT.fullmatch(text.lower()):
        text, unit = with_unit.groups()
    if unit in CLOCK_FORMATS and text != "0":
        raise ValueError(f"expected a time as {unit}; got {text!r}")
    if decimal_comma and THREE_DECIMALS.fullmatch(text):
        if "." in text:
            raise ValueError(f"{text!r} may have a thousands separator, as other times have a decimal comma")
        text = text.replace(",", ".")
    return parse_number(text) * SECONDS_PER_UNIT.get(unit, 1)


def validate_span(start: float, end: float | None) -> None:
    """Raise ValueError unless 0 <= `start` < `end` and both are finite. `end` may be None."""
    if not 0 <= start < (math.inf if end is None else end) or end == math.inf:
        raise ValueError(f"start and end must be seconds with 0 <= start < end; got {start} and {end}")
