"""Data files for `dvc plots`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from scenetree.datasets.splits import FULL
from scenetree.evaluation.predictions import StoredResult
from scenetree.evaluation.scores import DIGITS, compute_class_scores
from scenetree.storage.files import write_json

PLACEHOLDER_SYSTEM = "no_network"


def write_plot_data(
    directory: Path,
    parts_by_system: Mapping[str, Mapping[str, pd.DataFrame]],
    results: Iterable[StoredResult],
) -> None:
    """Write the subdirectories `confusion`, `recall` and `curves` of `directory`, which dvc.yaml declares.

    Args:
        directory: The output directory.
        parts_by_system: The result of `split_parts` for each system.
        results: The stored results, of which those of networks have training curves.
    """
    for system, parts in parts_by_system.items():
        for part, rows in parts.items():
            class_scores = compute_class_scores(rows).round(DIGITS).reset_index(names="label")
            _write_records(directory / "confusion" / f"{system}_{part}.json", rows[["label", "predicted"]])
            _write_records(directory / "recall" / f"{system}_{part}.json", class_scores)
    # `dvc plots show` fails if a declared directory is missing or has no data point.
    placeholder = {PLACEHOLDER_SYSTEM: pd.DataFrame({"epoch": [0], "loss": [None]})}
    for system, curves in (average_training_curves(results) or placeholder).items():
        _write_records(directory / "curves" / f"{system}.json", curves)


def read_training_curves(directory: Path) -> dict[str, pd.DataFrame]:
    """Return the result of `average_training_curves` that `write_plot_data` wrote to `directory`."""
    files = [path for path in sorted(directory.glob("curves/*.json")) if path.stem != PLACEHOLDER_SYSTEM]
    return {path.stem: pd.DataFrame(json.loads(path.read_bytes())) for path in files}


def average_training_curves(results: Iterable[StoredResult]) -> dict[str, pd.DataFrame]:
    """Return each network's training loss and accuracy by `epoch`, averaged over folds and runs."""
    curves = defaultdict[str, list[pd.DataFrame]](list)
    for stored in results:
        if stored.result.get("curves") and stored.split != FULL:
            curves[stored.system].append(pd.DataFrame(stored.result["curves"], dtype=float))
    return {
        system: pd.concat(runs)
        .groupby(lambda index: index + 1)
        .mean()
        .round(DIGITS)
        .reset_index(names="epoch")
        for system, runs in curves.items()
    }


def _write_records(path: Path, table: pd.DataFrame) -> None:
    # `dvc plots` embeds labels in a script element, which "</" or "<!" would terminate.
    write_json(path, table.replace(r"<(?=[/!])", "<\u200b", regex=True).to_dict("records"))
