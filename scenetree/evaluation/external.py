"""Reads the class probabilities of a model outside the pipeline from a CSV file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.table import parse_number, parse_split, read_table
from scenetree.errors import DataError, format_bullet_list
from scenetree.evaluation.predictions import add_predictions

SUM_TOLERANCE = 0.02
START_TOLERANCE_SECONDS = 0.01
MAX_LISTED_ERRORS = 20
RESERVED_COLUMNS = ("path", "start", "split", "run")


class _Candidate(NamedTuple):
    row_index: int
    split: str
    start: float


def read_external_predictions(path: Path, test_clips: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Return the rows of the prediction table for the CSV file `path`. The system is named after the file.

    Args:
        path: A table with a `path` column, one column per class, and optionally `start`, `split` and `run`.
        test_clips: The result of `list_test_clips`.
        classes: The class names.

    Raises:
        DataError: A row is invalid, or a run does not have exactly one row per test clip.
    """
    class_columns = [name.lower() for name in classes]
    if len({*class_columns, *RESERVED_COLUMNS}) < len(classes) + len(RESERVED_COLUMNS):
        raise DataError(
            f"cannot read {path}: the class names must differ, ignoring case, from each other and from "
            f"{', '.join(RESERVED_COLUMNS)}; got {', '.join(classes)}"
        )
    candidates = defaultdict[str, list[_Candidate]](list)
    for row_index, clip in enumerate(test_clips.itertuples()):
        candidates[_normalize_path(clip.path)].append(_Candidate(row_index, clip.split, clip.start))

    runs, errors = defaultdict[int, dict[int, np.ndarray]](dict), []
    for line_number, cells in read_table(path, ("path", *class_columns)):
        try:
            run = round(parse_number(cells.get("run") or "1"))
            row_index = _match_clip(cells, candidates[_normalize_path(cells["path"])])
            if row_index in runs[run]:
                raise ValueError(f"{cells['path']} has a duplicate row in run {run}")
            runs[run][row_index] = _parse_probabilities([cells[name] for name in class_columns])
        except (ValueError, OverflowError) as error:
            errors.append(f"line {line_number}: {error}")
    if errors := errors or list(_describe_missing_rows(runs or {1: {}}, test_clips)):
        heading = f"{path} does not match the test clips ({len(errors)} errors)"
        raise DataError(format_bullet_list(heading, errors[:MAX_LISTED_ERRORS]))

    tables = []
    for run, probabilities_by_row in runs.items():
        clips = test_clips.iloc[list(probabilities_by_row)].assign(system=path.stem, run=run)
        probabilities = np.array(list(probabilities_by_row.values()))
        tables.append(add_predictions(clips, probabilities, probabilities.argmax(axis=1), classes))
    return pd.concat(tables)


def _normalize_path(path: str) -> str:
    return path.replace("\\", "/")


def _match_clip(cells: Mapping[str, str], candidates: list[_Candidate]) -> int:
    """Return the row index of the only candidate with the `split` and `start` in `cells`."""
    split, start = parse_split(cells.get("split", "")), cells.get("start")
    matches = [
        candidate.row_index
        for candidate in candidates
        if split in ("", candidate.split)
        and (not start or abs(parse_number(start) - candidate.start) <= START_TOLERANCE_SECONDS)
    ]
    if not matches:
        raise ValueError(f"{cells['path']} matches no test clip by path, split and start")
    if len(matches) > 1:
        raise ValueError(f"{cells['path']} matches {len(matches)} test clips: give its start and split")
    return matches[0]


def _parse_probabilities(cells: list[str]) -> np.ndarray:
    values = np.array([parse_number(cell) for cell in cells])
    if not (values.min() >= 0 and abs(values.sum() - 1) <= SUM_TOLERANCE):
        raise ValueError(
            "probabilities must be non-negative and sum to 1; "
            f"got minimum {values.min():g} and sum {values.sum():g}"
        )
    return values / values.sum()


def _describe_missing_rows(
    runs: Mapping[int, Mapping[int, np.ndarray]], test_clips: pd.DataFrame
) -> Iterator[str]:
    """Yield an error per missing row. The evaluation part must be either complete or absent."""
    is_evaluation = (test_clips["split"] == EVALUATION).to_numpy()
    has_evaluation = any(is_evaluation[list(rows)].any() for rows in runs.values())
    for run, rows in runs.items():
        for row_index in np.flatnonzero(~is_evaluation | has_evaluation):
            if row_index not in rows:
                yield f"run {run}: no row for {test_clips['path'].iloc[row_index]}"
