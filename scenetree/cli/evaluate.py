"""`scenetree evaluate`: score a packaged model on new, labeled recordings."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from scenetree.cli.arguments import DATA_HELP, add_model_arguments, validate_plot_path
from scenetree.config.devices import configure_frameworks
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.datasets.entries import EVALUATION, Entry
from scenetree.datasets.grouping import compute_groups, describe_copies
from scenetree.datasets.provenance import match_training_files, match_training_names
from scenetree.datasets.recordings import DEVICE, Recordings, read_recordings
from scenetree.datasets.validation import normalize_name
from scenetree.errors import DataError, ParameterError, format_bullet_list
from scenetree.evaluation import reliability, scores
from scenetree.evaluation.predictions import add_predictions
from scenetree.model import Model, Stretch
from scenetree.reporting.evaluation import format_scores

NEW_GROUPS, TRAINING_GROUPS = "new_groups", "training_groups"

logger = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    """The result of `evaluate_model`."""

    result: dict[str, Any]  # what `--format json` prints; docs/leakage.md lists its keys
    rows: pd.DataFrame  # the predictions behind the main score
    columns: pd.DataFrame  # the metadata that the scores are broken down by, with the index of `rows`


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_model_arguments(parser, ("text", "json"))
    parser.add_argument("path", type=Path, help=DATA_HELP)
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        type=str.lower,
        metavar="COLUMN",
        help="also break the scores down by this manifest column; repeatable",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot accuracy against coverage")


def main(options: Namespace) -> None:
    """Print the scores of `options.model` on `options.path`, in `options.format`."""
    configure_frameworks()
    validate_plot_path(options.plot)
    model = Model.load(options.model, encoder=options.encoder)
    recordings = read_recordings(options.path.absolute(), model.clip_seconds)
    result, rows, columns = evaluate_model(model, recordings, options.by)
    is_json = options.format == "json"
    print(json.dumps(result, indent=2, ensure_ascii=False) if is_json else format_result(result))
    if options.plot:
        from scenetree.reporting.coverage import write_coverage_plot  # matplotlib is slow to import

        name = options.by[0] if options.by else DEVICE
        subsets = rows.groupby(columns[name]) if name in columns else ()
        write_coverage_plot(options.plot, rows, {f"{name} {value}": subset for value, subset in subsets})


def evaluate_model(model: Model, recordings: Recordings, by: Sequence[str] = ()) -> Evaluation:
    """Score `model` on `recordings`: overall, by the lowercase columns `by`, and by the extra columns.

    Raises:
        DataError: A file is invalid, the data does not suit `model`, or no recording is left to score.
        ParameterError: `by` names a column that the data lacks.
    """
    _validate_recordings(model, recordings)
    for note in recordings.notes + describe_copies(recordings):
        logger.warning(note)
    entries, groups = recordings.entries, compute_groups(recordings)
    is_training = _find_training_clips(model, recordings)
    is_training_group = (
        is_training
        | match_training_names(model.provenance, [entry.group for entry in entries])
        | match_training_names(model.provenance, [entry.site for entry in entries])
    )
    regions = _group_regions(recordings, _select_clips(recordings, is_training))
    columns = _select_columns([entries[region[0]] for region in regions], by)
    rows = _predict_rows(model, recordings, regions, groups)
    in_training_group = rows["group"].isin(groups[is_training_group])
    parts = {NEW_GROUPS: rows[~in_training_group], TRAINING_GROUPS: rows[in_training_group]}
    results = {
        scope: _score_rows(part, columns, model.labels)
        for scope, part in parts.items()
        if part["label"].isin(model.labels).any()
    }
    if not results:
        raise DataError(f"no label is one of the model's: {', '.join(model.labels)}")
    scope = NEW_GROUPS if NEW_GROUPS in results else TRAINING_GROUPS
    result = results[scope] | {
        "scope": scope,
        TRAINING_GROUPS: results.get(TRAINING_GROUPS),
        "training_clip_count": int(is_training.sum()),
    }
    return Evaluation(result, parts[scope], columns.loc[parts[scope].index])


def _validate_recordings(model: Model, recordings: Recordings) -> None:
    if recordings.file_errors:
        raise DataError(format_bullet_list("bad files", recordings.file_errors))
    if recordings.grid != model.grid:
        raise DataError(f"this model takes {'band levels on its training grid' if model.grid else 'audio'}")
    spellings = {normalize_name(label): label for label in model.labels}
    unknown_labels = sorted({entry.label for entry in recordings.entries} - set(model.labels))
    if misspellings := [
        f"{label!r} and {spellings[normalize_name(label)]!r}"
        for label in unknown_labels
        if normalize_name(label) in spellings
    ]:
        title = "these labels differ from the model's in spelling only; use the model's"
        raise DataError(format_bullet_list(title, misspellings))
    if unknown_labels:
        logger.warning(
            "the model lacks %s: these files are scored separately, by whether they are rejected",
            ", ".join(unknown_labels),
        )


def _find_training_clips(model: Model, recordings: Recordings) -> np.ndarray:
    """Return a mask of the clips whose file is a training file or a copy of one, shape (clip_count,)."""
    scans = {scan.content_hash: scan for scan in recordings.files.values()}
    hashes = sorted(scans)
    is_match = match_training_files(model.provenance, [scans[content_hash] for content_hash in hashes])
    matches = dict(zip(hashes, is_match.tolist(), strict=True))
    return np.array([matches[clip.content_hash] for clip in recordings.clips])


def _select_clips(recordings: Recordings, is_training: np.ndarray) -> np.ndarray:
    """Return the indices of the clips to score: the test part if there is one, without training clips."""
    is_test = np.array([entry.fold == EVALUATION for entry in recordings.entries])
    if not is_test.any():
        is_test[:] = True
    if is_training[is_test].all():
        raise DataError(
            "the model was trained on these recordings, or on copies of them. "
            "Pass new recordings, or read the held-out scores in metrics/summary.md"
        )
    if is_training.any():
        logger.warning("left out %d clips of training files and their copies", is_training.sum())
    if skipped_count := np.count_nonzero(~is_test & ~is_training):
        logger.warning(
            "the data has a test part, so the %d new clips outside it are not scored", skipped_count
        )
    return np.flatnonzero(is_test & ~is_training)


def _group_regions(recordings: Recordings, indices: np.ndarray) -> list[list[int]]:
    """Partition the clip `indices` by labeled file or region, each of which gets one prediction."""
    entries, regions = recordings.entries, defaultdict[tuple[str, float, str], list[int]](list)
    for index in indices.tolist():
        regions[entries[index].path, entries[index].start, entries[index].source_location].append(index)
    return [region for _, region in sorted(regions.items())]


def _select_columns(entries: Sequence[Entry], names: Sequence[str]) -> pd.DataFrame:
    """Return a row for each entry, with the columns `names`, and the extra columns that have few values."""
    metadata = pd.DataFrame(
        entry.columns | {"label": entry.label, "group": entry.group or entry.site} for entry in entries
    )
    if missing := [name for name in names if name not in metadata]:
        raise ParameterError(f"--by must be one of {', '.join(sorted(metadata))}; got {missing[0]!r}")
    return scores.select_breakdown_columns(
        metadata, [*names, *scores.select_breakdown_columns(metadata, "auto").columns]
    )


def _predict_rows(
    model: Model, recordings: Recordings, regions: Sequence[list[int]], groups: np.ndarray
) -> pd.DataFrame:
    """Return a prediction table with a row for each of `regions`, and with `status` and `is_labeled`."""
    stretches, rows = [], []
    for region in regions:
        entry = recordings.entries[region[0]]
        stretches.append(Stretch(entry.path, entry.location, [recordings.clips[index] for index in region]))
        rows.append({"label": entry.label, "group": groups[region[0]], "split": "", "run": 1})
    predictions = list(tqdm(model.answer(stretches), "predicting", len(stretches), leave=False, disable=None))
    probabilities = np.array([list(prediction.probabilities.values()) for prediction in predictions])
    table = add_predictions(pd.DataFrame(rows), probabilities, probabilities.argmax(axis=1), model.labels)
    return table.assign(
        confidence=[prediction.confidence for prediction in predictions],
        status=[prediction.status for prediction in predictions],
        is_labeled=[prediction.label != UNKNOWN_LABEL for prediction in predictions],
    )


def _score_rows(rows: pd.DataFrame, columns: pd.DataFrame, labels: Sequence[str]) -> dict[str, Any]:
    is_known = rows["label"].isin(labels)
    known_rows, unknown_rows = rows[is_known], rows[~is_known]
    return {
        "rows": len(known_rows),
        **scores.compute_summary(known_rows),
        **reliability.compute_reliability(known_rows),
        "statuses": rows["status"].value_counts().sort_index().to_dict(),
        "classes": scores.compute_class_scores(known_rows).round(scores.DIGITS).to_dict("index"),
        "thresholds": reliability.compute_threshold_scores(rows),
        "by": {
            name: {
                value: {"rows": len(subset), **reliability.compute_reliability(subset)}
                for value, subset in known_rows.groupby(column)
            }
            for name, column in columns.items()
        },
        "unknown_classes": reliability.compute_rejection_scores(unknown_rows) if len(unknown_rows) else None,
    }


def format_result(result: dict[str, Any]) -> str:
    """Format the result of `evaluate_model` as text."""
    if not result[TRAINING_GROUPS]:
        return format_scores(result)
    sections = ["New groups and sites", format_scores(result)] if result["scope"] == NEW_GROUPS else []
    title = (
        "Groups and sites that the model was trained on (these scores overstate the accuracy at new sites)"
    )
    return "\n\n".join([*sections, title, format_scores(result[TRAINING_GROUPS])])
