"""The prediction table, from which all scores are computed.

It has one row per system, split, run and test clip. Its columns are PUBLIC_COLUMNS, `clip` (the manifest row
index), `group`, `probability` (of the true label) and `confidence` (the probability of the predicted label).
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.splits import FULL, Split
from scenetree.storage import hdf5
from scenetree.storage.spreadsheets import escape_formula

CLIP_COLUMNS = ["split", "clip", "path", "start", "end", "label", "group"]
PUBLIC_COLUMNS = ["system", "split", "run", "path", "start", "end", "label", "predicted"]


class StoredResult(NamedTuple):
    """One system's output for one split and run. `result` holds `probabilities`, `predicted` and `curves`."""

    system: str
    split: str
    run: int
    result: hdf5.State


def read_results(path: Path) -> Iterator[StoredResult]:
    """Yield each SYSTEM/SPLIT/RUN group of a training stage's output file, without its weights."""
    with hdf5.open_file(path) as file:
        for system, splits in file.items():
            for split, runs in splits.items():
                for run, group in runs.items():
                    result = {key: hdf5.read_node(node) for key, node in group.items() if key != "weights"}
                    yield StoredResult(system, split, int(run), result)


def list_test_clips(manifest: hdf5.State, splits: Sequence[Split]) -> pd.DataFrame:
    """Return a table of CLIP_COLUMNS with one row per split and test clip."""
    clips = pd.DataFrame(manifest["rows"]).assign(group=manifest["groups"], clip=range(len(manifest["rows"])))
    tables = [clips.iloc[split.test].assign(split=get_public_split_name(split.name)) for split in splits]
    return pd.concat(tables, ignore_index=True)[CLIP_COLUMNS]


def get_public_split_name(split: str) -> str:
    """Return the name of `split` under metrics/, where the test clips of `full` are the evaluation part."""
    return EVALUATION if split == FULL else split


def make_result_rows(stored: StoredResult, test_clips: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Return the rows of the prediction table for `stored`, given the result of `list_test_clips`."""
    clips = test_clips[test_clips["split"] == get_public_split_name(stored.split)]
    clips = clips.assign(system=stored.system, run=stored.run)
    return add_predictions(clips, stored.result["probabilities"], stored.result["predicted"], classes)


def add_predictions(
    clips: pd.DataFrame, probabilities: np.ndarray, predicted: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    """Return `clips` with the columns `predicted`, `probability` and `confidence`.

    Args:
        clips: A table with a `label` column.
        probabilities: Shape (clip_count, class_count).
        predicted: Class indices, shape (clip_count,).
        classes: The class names.
    """
    class_names, row_indices = pd.Index(classes), np.arange(len(clips))
    return clips.assign(
        predicted=class_names[predicted],
        probability=probabilities[row_indices, class_names.get_indexer(clips["label"])].astype(float),
        confidence=probabilities[row_indices, predicted].astype(float),
    )


def concatenate_rows(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables` into one prediction table, in a deterministic order."""
    return pd.concat(tables).sort_values(["system", "split", "run", "path", "start"], ignore_index=True)


def format_csv(table: pd.DataFrame) -> str:
    """Return predictions.csv for the prediction `table`, with spreadsheet formulas escaped.

    PUBLIC_COLUMNS are followed by `confidence`, and by `label_probability`, which is empty without a label.
    """
    format_probability = "{:.6g}".format
    cells = table[PUBLIC_COLUMNS].map(escape_formula)
    cells["confidence"] = table["confidence"].map(format_probability)
    cells["label_probability"] = table["probability"].map(format_probability).where(table["label"] != "")
    return cells.to_csv(index=False, lineterminator="\n")
