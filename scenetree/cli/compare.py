"""`scenetree compare`: test whether two experiments or two systems differ in accuracy."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from scenetree.errors import DataError
from scenetree.evaluation import scores
from scenetree.evaluation.external import read_external_predictions
from scenetree.evaluation.intervals import Comparison, compare_accuracy
from scenetree.evaluation.predictions import CLIP_COLUMNS
from scenetree.pipeline import paths
from scenetree.pipeline.experiments import WORKSPACE, read_predictions, read_scores
from scenetree.reporting import latex, text

type PredictionReader = Callable[[str], tuple[pd.DataFrame, list[str]]]


class _Operand(NamedTuple):
    """One side of the comparison: a CSV file, or revisions with an optional system."""

    path: Path | None
    revisions: list[str]
    system: str


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    forms = "SYSTEM, EXPERIMENT, EXPERIMENT:SYSTEM or a CSV of probabilities; A,B,C pools repeated runs"
    parser.add_argument("first", help=f"the baseline: {forms}")
    parser.add_argument("second", help="the candidate, in the same forms")
    parser.add_argument("--format", choices=("text", "latex"), default="text")


def main(options: Namespace) -> None:
    """Print a paired comparison of `options.first` and `options.second` for each system and part."""
    operands = _parse_operand(options.first), _parse_operand(options.second)
    # This revision supplies the description of the data, and the test clips of a CSV operand.
    reference_revision = [*operands[0].revisions, *operands[1].revisions, WORKSPACE][0]
    read_cached = cache(read_predictions)
    first, second = (_load_systems(operand, reference_revision, read_cached) for operand in operands)
    if len(first) == len(second) == 1:
        pairs = [(*first, *second)]
    else:
        pairs = [(system, system) for system in first if system in second]
    if not pairs:
        raise DataError(
            f"{options.first} and {options.second} share no system: select one with EXPERIMENT:SYSTEM"
        )
    comparisons = {}
    for first_system, second_system in pairs:
        title = first_system if first_system == second_system else f"{first_system} against {second_system}"
        second_parts = scores.split_parts(second[second_system])
        for part, rows in scores.split_parts(first[first_system]).items():
            if part in second_parts:
                comparisons[f"{title}, {text.PART_TITLES[part]}"] = compare_accuracy(rows, second_parts[part])
    data_line = text.format_data(read_scores(reference_revision))
    if options.format == "latex":
        print(_format_latex(comparisons, options.first, options.second, data_line), end="")
        return
    print(data_line)
    for title, comparison in comparisons.items():
        print(f"\n{title}\n{text.format_verdict(comparison, options.first, options.second)}")


def _format_latex(
    comparisons: dict[str, Comparison], first_name: str, second_name: str, data_line: str
) -> str:
    rows = [
        (
            title,
            text.format_percent(comparison.first.accuracy),
            text.format_percent(comparison.second.accuracy),
            text.format_difference(comparison.swap_sides()),
            "within noise" if comparison.is_noise else "unconfirmed" if comparison.has_single_run else "real",
        )
        for title, comparison in comparisons.items()
    ]
    caption = (
        f"Accuracy in percent, and {second_name} minus {first_name} in points, with a paired 95% interval. "
        f"{data_line}"
    )
    return latex.format_table(("system", first_name, second_name, "difference", "verdict"), rows, caption)


def _parse_operand(argument: str) -> _Operand:
    if argument.lower().endswith((".csv", ".tsv", ".txt")):
        return _Operand(Path(argument), [], "")
    if argument != text.DATA_KEY and paths.SCORES.exists() and argument in read_scores(WORKSPACE):
        return _Operand(None, [WORKSPACE], argument)
    revisions, _, system = argument.partition(":")
    return _Operand(None, list(dict.fromkeys((revisions or WORKSPACE).split(","))), system)


def _load_systems(
    operand: _Operand, reference_revision: str, read: PredictionReader
) -> dict[str, pd.DataFrame]:
    """Return the rows of each system of `operand`. Several revisions become the runs of one system."""
    if operand.path:
        table, classes = read(reference_revision)
        test_clips = table[CLIP_COLUMNS].drop_duplicates()
        return {operand.path.stem: read_external_predictions(operand.path, test_clips, classes)}

    tables, name = [read(revision)[0] for revision in operand.revisions], ",".join(operand.revisions)
    systems = sorted(set.intersection(*(set(table["system"]) for table in tables)))
    if operand.system and operand.system not in systems:
        raise DataError(f"{name} has no system {operand.system!r}; its systems are {', '.join(systems)}")
    if len(tables) > 1:
        clip_sets = {
            frozenset(table[["split", "path", "start", "label"]].itertuples(index=False)) for table in tables
        }
        if len(clip_sets) > 1:
            raise DataError(f"cannot pool {name}: they were not tested on the same clips, labels and folds")
        tables = [table.assign(run=run) for run, table in enumerate(tables, 1)]
    table = pd.concat(tables, ignore_index=True)
    selected = [operand.system] if operand.system else systems
    return {system: table[table["system"] == system] for system in selected}
