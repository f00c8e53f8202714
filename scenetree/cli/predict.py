"""`scenetree predict`: label files, directories or a stream with a packaged model."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from scenetree.audio.bytestream import ByteStream
from scenetree.audio.files import RECORDING_SUFFIXES
from scenetree.audio.report import DecodeReport
from scenetree.audio.streams import decode_stream
from scenetree.cli.arguments import add_model_arguments, parse_zone
from scenetree.cli.progress import ProgressBar
from scenetree.cli.standard_input import StandardInput
from scenetree.config.allocator import configure_allocator
from scenetree.config.devices import configure_frameworks
from scenetree.config.installation import require_package
from scenetree.datasets.name_times import DATE_ORDERS
from scenetree.datasets.start_times import read_start_times
from scenetree.errors import DataError, ParameterError
from scenetree.inference.windows import validate_window
from scenetree.model import ErrorHandler, Model, Prediction, Stretch
from scenetree.reporting.prediction_rows import STANDARD_INPUT, WRITERS, RowContext
from scenetree.storage.directories import list_visible_files

TIMELINE_SUFFIXES = (".txt", ".png")
MAX_LISTED_FILES = 5

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `scenetree predict` to `parser`."""
    add_model_arguments(parser, tuple(WRITERS))
    parser.add_argument("audio", nargs="+", help="files and directories, or - for standard input")
    parser.add_argument("--window", type=float, metavar="SECONDS", help="write a row for each window")
    rejection = parser.add_mutually_exclusive_group()
    rejection.add_argument(
        "--threshold", type=float, default=0, help="predict `unknown` below this confidence"
    )
    rejection.add_argument(
        "--no-reject", dest="reject", action="store_false", help="label silent and novel audio too"
    )
    parser.add_argument("--timeline", type=Path, metavar="DIRECTORY", help="write plots and Audacity labels")
    parser.add_argument(
        "--timestamps", action="store_true", help="add the clock time at which each row starts"
    )
    parser.add_argument("--date-order", choices=DATE_ORDERS, help="for file names with an ambiguous date")
    parser.add_argument(
        "--recorder-timezone", type=parse_zone, metavar="ZONE", help="for files that state no UTC offset"
    )


def main(options: Namespace) -> None:
    """Write the predictions to standard output. A bad file is reported, and gives exit status 1."""
    if options.timeline and options.window is None:
        raise ParameterError("--timeline requires --window SECONDS")
    if (options.date_order or options.recorder_timezone) and not options.timestamps:
        raise ParameterError("--date-order and --recorder-timezone require --timestamps")
    if options.timeline:
        require_package("matplotlib", "--timeline", "Run `pip install matplotlib`")
    configure_allocator()
    configure_frameworks()
    if STANDARD_INPUT in options.audio:
        predict_standard_input(options)
    else:
        predict_files(options)


def predict_files(options: Namespace) -> None:
    """Write the rows of the files and directories in `options.audio`."""
    model = Model.load(options.model, encoder=options.encoder)
    errors: list[DataError] = []

    def report_error(error: DataError) -> None:
        errors.append(error)
        logger.error("%s", error)

    files = collect_recordings(options.audio, report_error)
    context = make_row_context(model, files, options)
    # A JSON list leaves its last line open, and the bar would overwrite that on a shared terminal.
    with ProgressBar(files, enabled=options.format != "json" or not sys.stdout.isatty()) as progress_bar:
        stretches = progress_bar.track_stretches(
            generate_stretches(model, files, options.window, report_error)
        )
        predictions = model.answer(
            stretches, threshold=options.threshold, reject=options.reject, on_error=report_error
        )
        write_outputs(progress_bar.track_predictions(predictions), files, context, options)
    if errors:
        sys.exit(1)


def predict_standard_input(options: Namespace) -> None:
    """Write the rows of standard input. The end of the input, SIGINT and SIGTERM all end it normally."""
    if len(options.audio) > 1:
        raise ParameterError(f"- must be the only recording; got {' '.join(options.audio)}")
    if options.timestamps:
        raise ParameterError("--timestamps requires files, whose metadata or names hold the time; got -")
    if sys.stdin is None or sys.stdin.isatty():
        raise ParameterError("- reads audio from standard input: pipe a recorder into it, or redirect a file")
    validate_window(options.window)
    with StandardInput() as source:
        model = Model.load(options.model, encoder=options.encoder)
        predictions = generate_stream_predictions(model, source, options)
        named = (replace(prediction, name=STANDARD_INPUT) for prediction in predictions)
        write_outputs(named, {STANDARD_INPUT: Path("stdin")}, make_row_context(model, [], options), options)


def generate_stream_predictions(model: Model, source: Any, options: Namespace) -> Iterator[Prediction]:
    """Yield the predictions for the bytes of `source`. Lost audio is logged, and is not an error."""
    rejection = {"threshold": options.threshold, "reject": options.reject}
    if options.window is None or model.grid:  # clip boundaries depend on the length, so a file is needed
        stretches = model.stretches(source, window=options.window, on_loss=logger.warning)
        report_upsampling(model, [stretches[0].clips[0].rate])
        yield from model.answer(stretches, **rejection)
        return
    report = DecodeReport()
    blocks = decode_stream(ByteStream(source.read), report)
    try:
        if (first_block := next(blocks, None)) is None:
            raise DataError("stream holds no audio samples, or its format needs seeking: omit --window")
        first_samples, rate = first_block
        report_upsampling(model, [rate])
        arrays = chain([first_samples], (samples for samples, _ in blocks))
        yield from model.predict_stream(arrays, rate, window=options.window, **rejection)
    except DataError as error:
        raise DataError(f"standard input: {error}") from None
    if report.is_damaged:
        logger.warning("standard input is damaged: part of it cannot be decoded")


def make_row_context(model: Model, names: Iterable[str], options: Namespace) -> RowContext:
    """Return the context of the rows of `model`. With --timestamps, read the starts of files `names`."""
    max_hz = model.grid.centres_hz[-1] if model.grid else (model.sample_rate or 0) / 2
    if not options.timestamps:
        return RowContext(max_hz)
    start_times = read_start_times(names, date_order=options.date_order, zone=options.recorder_timezone)
    has_milliseconds = bool((options.window or 0) % 1) or any(
        time.microsecond for time in start_times.values()
    )
    return RowContext(max_hz, start_times, has_milliseconds)


def write_outputs(
    predictions: Iterable[Prediction], files: Mapping[str, Path], context: RowContext, options: Namespace
) -> None:
    """Write the rows, and the timelines of `files` if `options` requests them."""
    predictions = count_statuses(predictions)
    if options.timeline:
        predictions = write_timelines(predictions, plan_timelines(files, options.timeline), options.reject)
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    WRITERS[options.format](predictions, sys.stdout, context)


def count_statuses(predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    """Yield `predictions`, then log how many have each status, unless all are `ok`."""
    counts = Counter[str]()
    for prediction in predictions:
        counts[prediction.status] += 1
        yield prediction
    if counts.keys() - {"ok"}:
        logger.warning(
            "statuses: %s", ", ".join(f"{count} {status}" for status, count in counts.most_common())
        )


def collect_recordings(arguments: Iterable[str], on_error: ErrorHandler) -> dict[str, Path]:
    """Merge `list_recordings` of all `arguments`. A directory without recordings goes to `on_error`."""
    files: dict[str, Path] = {}
    for argument in arguments:
        if not (recordings := list_recordings(argument)):
            on_error(DataError(f"{argument}: directory contains no recordings"))
        files |= recordings
    return files


def list_recordings(argument: str) -> dict[str, Path]:
    """Map the path of each recording in the file or directory `argument` to its path relative to that."""
    if not (path := Path(argument)).is_dir():
        return {argument: Path(path.name)}
    recordings, skipped = {}, []
    for file in list_visible_files(path):
        if file.suffix.lower() in RECORDING_SUFFIXES:
            recordings[str(file)] = file.relative_to(path)
        else:
            skipped.append(str(file))
    if skipped:
        examples = ", ".join(skipped[:MAX_LISTED_FILES])
        logger.warning("skipped %d files without an audio suffix, such as %s", len(skipped), examples)
    return recordings


def generate_stretches(
    model: Model, names: Iterable[str], window: float | None, on_error: ErrorHandler
) -> Iterator[Stretch]:
    """Yield the stretches of all readable audio in the files `names`. Errors go to `on_error`."""
    rates = []
    for name in names:
        try:
            stretches = model.stretches(name, window=window, on_loss=on_error)
        except DataError as error:
            on_error(error)
            continue
        rates.append(stretches[0].clips[0].rate)
        yield from stretches
    report_upsampling(model, rates)


def report_upsampling(model: Model, rates: Sequence[float]) -> None:
    """Log how many of the recordings' sample `rates` are below the model's, if any."""
    if low_rates := [rate for rate in rates if rate < (model.sample_rate or 0)]:
        logger.warning(
            "upsampled %d of %d recordings to %d Hz; the lowest rate is %g Hz",
            len(low_rates),
            len(rates),
            model.sample_rate,
            min(low_rates),
        )


def plan_timelines(files: Mapping[str, Path], directory: Path) -> dict[str, Path]:
    """Return each recording's output path in `directory`, without a suffix.

    Raises:
        DataError: Two recordings would share a path, or an output exists. It may hold corrected labels.
    """
    names_by_stem: dict[Path, str] = {}
    for name, relative_path in files.items():
        stem = directory / relative_path
        if names_by_stem.setdefault(stem, name) != name:
            raise DataError(
                f"{names_by_stem[stem]} and {name} would share a timeline: pass a directory that holds both"
            )
        for suffix in TIMELINE_SUFFIXES:
            if (path := Path(f"{stem}{suffix}")).exists():
                raise DataError(f"{path} exists: move it, or pass another directory to --timeline")
    return {name: stem for stem, name in names_by_stem.items()}


def write_timelines(
    predictions: Iterable[Prediction], stems: Mapping[str, Path], reject: bool
) -> Iterator[Prediction]:
    """Yield `predictions`, and write each recording's label file and plot after its last window."""
    from scenetree.reporting.timeline import write_labels, write_plot  # matplotlib is slow to import

    for name, windows in groupby(predictions, key=lambda prediction: prediction.name):
        edges, labels, classes, rows = [0.0], [], [], []
        for window in windows:
            edges.append(window.end)
            labels.append(window.label)
            # A class can be named "unknown" too, so only the status identifies a rejected window.
            classes.append("" if reject and window.status not in ("ok", "shifted") else window.label)
            rows.append(np.array(list(window.probabilities.values()), np.float16))
            yield window
        label_path, plot_path = (Path(f"{stems[name]}{suffix}") for suffix in TIMELINE_SUFFIXES)
        write_labels(label_path, edges, classes, list(window.probabilities))
        write_plot(plot_path, name, edges, labels, np.array(rows), list(window.probabilities))
