"""The progress bar of commands that predict. scenetree-runtime does not include tqdm."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import accumulate, groupby
from pathlib import Path
from typing import Self

from scenetree.model import Prediction, Stretch

BAR_COLUMNS = 24
DEFAULT_COLUMNS = 80
REDRAW_SECONDS = 0.2


class ProgressBar:
    """A context manager that shows the predicted share of the files' bytes, if standard error is a terminal.

    The bar is erased before each log record, before each row that goes to a terminal, and on exit.

    Args:
        names: The files, in the order of their predictions.
        enabled: If false, nothing is shown.
    """

    def __init__(self, names: Iterable[str], *, enabled: bool = True) -> None:
        self._is_enabled = enabled and sys.stderr.isatty()
        self._sizes = {name: _get_file_size(name) for name in names} if self._is_enabled else {}
        self._end_offsets = dict(zip(self._sizes, accumulate(self._sizes.values()), strict=True))
        self._durations: dict[str, float] = {}
        self._handlers = list(logging.getLogger("scenetree").handlers)
        self._start_time = self._draw_time = time.monotonic()
        self._line = ""

    def __enter__(self) -> Self:
        for handler in self._handlers:
            handler.addFilter(self._filter_record)
        return self

    def __exit__(self, *exception: object) -> None:
        self._erase_bar()
        for handler in self._handlers:
            handler.removeFilter(self._filter_record)

    def track_stretches(self, stretches: Iterable[Stretch]) -> Iterator[Stretch]:
        """Yield `stretches`, and record the duration of each file for `track_predictions`."""
        for name, group in groupby(stretches, key=lambda stretch: stretch.name):
            file_stretches = list(group)
            self._durations[name] = file_stretches[-1].span[1]
            yield from file_stretches

    def track_predictions(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        """Yield the `predictions` for the tracked stretches, and advance the bar after each."""
        total_bytes, shares_terminal = max(sum(self._sizes.values()), 1), sys.stdout.isatty()
        if self._is_enabled:
            self._draw_bar(0)
        for prediction in predictions:
            if shares_terminal:
                self._erase_bar()
            yield prediction
            if self._is_enabled and (not self._line or time.monotonic() > self._draw_time + REDRAW_SECONDS):
                name = prediction.name
                remaining_bytes = self._sizes[name] * (1 - prediction.end / self._durations[name])
                self._draw_bar((self._end_offsets[name] - remaining_bytes) / total_bytes)

    def _draw_bar(self, fraction: float) -> None:
        self._draw_time = time.monotonic()
        line = f"predicting {fraction:4.0%} [{'#' * int(fraction * BAR_COLUMNS):{BAR_COLUMNS}}]"
        if fraction:
            remaining_seconds = (self._draw_time - self._start_time) * (1 - fraction) / fraction
            line += f" {timedelta(seconds=round(remaining_seconds))} remaining"
        column_count = os.get_terminal_size(sys.stderr.fileno()).columns or DEFAULT_COLUMNS
        self._line = line.ljust(len(self._line))[: column_count - 1]
        print(f"\r{self._line}", end="", file=sys.stderr, flush=True)

    def _erase_bar(self) -> None:
        if self._line:
            print(f"\r{' ' * len(self._line)}\r", end="", file=sys.stderr, flush=True)
            self._line = ""

    def _filter_record(self, _record: logging.LogRecord) -> bool:
        self._erase_bar()
        return True


def _get_file_size(name: str) -> int:
    with suppress(OSError):  # decoding reports an unreadable file
        return Path(name).stat().st_size
    return 0
