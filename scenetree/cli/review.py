"""`scenetree review`: write a page for correcting labels, or for labeling new recordings."""

import hashlib
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from scenetree.cli.predict import collect_recordings
from scenetree.cli.progress import ProgressBar
from scenetree.config.allocator import configure_allocator
from scenetree.config.devices import configure_frameworks
from scenetree.config.schema import load_params
from scenetree.datasets.corrections import Correction, read_corrections
from scenetree.errors import DataError, ParameterError
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import get_filter_banks
from scenetree.inference.windows import MIN_WINDOW_SECONDS, validate_window
from scenetree.model import ErrorHandler, Model, Prediction
from scenetree.pipeline import paths
from scenetree.pipeline.label_errors import review_labels
from scenetree.pipeline.sources import load_analysis, load_clips
from scenetree.pipeline.suggestions import WindowSuggester
from scenetree.pipeline.workspace import require_current_layout
from scenetree.reporting.previews import PreviewReader
from scenetree.reporting.review import DEFAULT_CLIP_COUNT, Review, render_review
from scenetree.storage.files import resolve_user_path, write_text
from scenetree.storage.gitignore import ignore_in_git

MAX_CLIP_COUNT = 1000
RUN_OUTPUTS = (paths.CLIPS, paths.MANIFEST, paths.SCORED)

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "--clips",
        type=int,
        default=DEFAULT_CLIP_COUNT,
        metavar="COUNT",
        help="the number of clips or windows on the page (default: %(default)s)",
    )
    parser.add_argument(
        "--unlabeled",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="suggest windows of these new files and directories for labeling",
    )
    parser.add_argument(
        "--window", type=float, metavar="SECONDS", help="their length (default: the model's clip length)"
    )
    parser.add_argument("--encoder", metavar="DIRECTORY", help="a copy of the model's pretrained encoder")


def main(options: Namespace) -> None:
    """Write metrics/review.html. A bad file in --unlabeled is reported, and gives exit status 1."""
    if not 1 <= options.clips <= MAX_CLIP_COUNT:
        raise ParameterError(f"--clips must be from 1 to {MAX_CLIP_COUNT}; got {options.clips}")
    if not options.unlabeled and (options.window is not None or options.encoder):
        raise ParameterError("--window and --encoder require --unlabeled PATH")
    validate_window(options.window)
    require_current_layout()
    if missing := [path for path in RUN_OUTPUTS if not path.exists()]:
        raise DataError(f"{missing[0]} does not exist: run `dvc repro` first")
    params = load_params(paths.PARAMS)
    earlier_path = params.dataset.corrections
    corrections = read_corrections(resolve_user_path(earlier_path)) if earlier_path else []
    ignore_in_git(paths.REVIEW)
    configure_allocator()
    analysis, features = load_analysis(params.audio), params.features
    banks = get_filter_banks(analysis, features.mel_bands)
    reader = PreviewReader(
        FeatureSets(analysis, banks, features.segment_seconds, features.segment_hop_seconds)
    )
    errors: list[DataError] = []

    def report_error(error: DataError) -> None:
        errors.append(error)
        logger.error("%s", error)

    if options.unlabeled:
        review = review_unlabeled(options, corrections, reader, report_error)
    else:
        review = review_labels(options.clips, corrections)
    write_text(paths.REVIEW, render_review(review, reader, corrections, compute_run_id(corrections)))
    print(review.summary)
    print(f"Wrote {paths.REVIEW} ({paths.REVIEW.stat().st_size / 1e6:.1f} MB). Open it in a browser.")
    if errors:
        sys.exit(1)


def review_unlabeled(
    options: Namespace, corrections: Sequence[Correction], reader: PreviewReader, on_error: ErrorHandler
) -> Review:
    """Predict the windows of `options.unlabeled` with the packaged model, and select among them."""
    configure_frameworks()
    model = Model.load(paths.PACKAGE, encoder=options.encoder)
    files = collect_recordings(options.unlabeled, on_error)
    suggester = WindowSuggester(model, load_clips(), corrections)
    stretches = suggester.cut_files(
        files, options.window or max(model.clip_seconds, MIN_WINDOW_SECONDS), on_error
    )

    def generate_predictions() -> Iterator[Prediction]:
        with ProgressBar(files) as progress_bar:
            predictions = model.answer(progress_bar.track_stretches(stretches), on_error=on_error)
            yield from progress_bar.track_predictions(predictions)

    return suggester.review_predictions(generate_predictions(), options.clips, reader)


def compute_run_id(corrections: Sequence[Correction]) -> str:
    """Hash the workspace's location, its clips, labels and predictions, and the earlier `corrections`."""
    digest = hashlib.sha256(ascii((Path.cwd(), corrections)).encode())
    for path in RUN_OUTPUTS:
        digest.update(path.read_bytes())
    return digest.hexdigest()
