"""The output formats of `scenetree predict`. Each row is flushed as soon as it is available."""

import csv
import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from scenetree.model import Prediction
from scenetree.storage.spreadsheets import escape_formula

COLUMNS = ("path", "start", "end", "label", "confidence")
TIMESTAMP_COLUMN = "timestamp"
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin File", "Begin Path", "File Offset (s)", "Annotation", "Confidence"),
)
STANDARD_INPUT = "-"  # its name on the command line and in rows; not a formula


class RowContext(NamedTuple):
    """The contents of rows that a prediction does not hold."""

    max_hz: float  # the upper limit of the model's input
    start_times: Mapping[str, datetime] | None = None  # by path; None omits the timestamp column
    has_milliseconds: bool = False  # the same in all rows, since parsers infer one format for a column

    def get_timestamp_cell(self, prediction: Prediction) -> dict[str, str | None]:
        """Return the ISO 8601 time at which `prediction` starts, or None if unknown, by column name."""
        if self.start_times is None:
            return {}
        if not (start_time := self.start_times.get(prediction.name)):
            return {TIMESTAMP_COLUMN: None}
        digits, timespec = (3, "milliseconds") if self.has_milliseconds else (0, "seconds")
        time = start_time + timedelta(seconds=round(prediction.start, digits))
        return {TIMESTAMP_COLUMN: time.isoformat(timespec=timespec)}


def write_csv(predictions: Iterable[Prediction], output: TextIO, context: RowContext) -> None:
    """Write a header and one row for each prediction, with spreadsheet formulas escaped."""
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(COLUMNS if context.start_times is None else (*COLUMNS, TIMESTAMP_COLUMN))
    for prediction in predictions:
        name, *cells = _get_cells(prediction, context).values()
        writer.writerow([_escape_path(name), *map(escape_formula, cells)])
        output.flush()


def write_json(predictions: Iterable[Prediction], output: TextIO, context: RowContext) -> None:
    """Write a list with one object for each prediction, which includes all class probabilities."""
    output.write("[")
    try:
        for index, prediction in enumerate(predictions):
            output.write(f"{',' if index else ''}\n{_format_object(prediction, context)}")
            output.flush()
    finally:  # the rows before an error or an interrupt remain valid JSON
        output.write("\n]\n")


def write_json_lines(predictions: Iterable[Prediction], output: TextIO, context: RowContext) -> None:
    """Write each object of `write_json` on its own line."""
    for prediction in predictions:
        output.write(f"{_format_object(prediction, context)}\n")
        output.flush()


def write_raven(predictions: Iterable[Prediction], output: TextIO, context: RowContext) -> None:
    """Write a Raven selection table. Begin and end times count through the sequence of all files."""
    writer = csv.writer(output, delimiter="\t", lineterminator="\n")
    writer.writerow(RAVEN_COLUMNS if context.start_times is None else (*RAVEN_COLUMNS, "Timestamp"))
    selection_numbers, sequence_seconds = count(1), 0.0
    for name, windows in groupby(predictions, key=lambda prediction: prediction.name):
        path = Path(name) if name == STANDARD_INPUT else Path(name).absolute()
        for window in windows:
            _, start, _, label, *cells = _get_cells(window, context).values()
            span = [round(sequence_seconds + seconds, 3) for seconds in (window.start, window.end)]
            selection = [next(selection_numbers), "Spectrogram 1", 1, *span, 0, f"{context.max_hz:g}"]
            annotation = escape_formula(" ".join(label.split()))  # Raven reads no quoted tab or newline
            writer.writerow([*selection, _escape_path(path.name), path, start, annotation, *cells])
            output.flush()
        sequence_seconds += window.end


def _escape_path(name: str) -> object:
    return name if name == STANDARD_INPUT else escape_formula(name)


def _get_cells(prediction: Prediction, context: RowContext) -> dict[str, Any]:
    start, end = round(prediction.start, 3), round(prediction.end, 3)
    cells = prediction.name, start, end, prediction.label, round(prediction.confidence, 4)
    return dict(zip(COLUMNS, cells, strict=True)) | context.get_timestamp_cell(prediction)


def _format_object(prediction: Prediction, context: RowContext) -> str:
    row = _get_cells(prediction, context)
    row["probabilities"] = {label: round(value, 6) for label, value in prediction.probabilities.items()}
    row["status"] = prediction.status
    text = json.dumps(row, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # escapes the surrogates of a non-UTF-8 file name


WRITERS = {"csv": write_csv, "json": write_json, "jsonl": write_json_lines, "raven": write_raven}
