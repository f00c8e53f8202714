"""Formats scores and comparisons as text."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING, Any

from scenetree.evaluation import DIGITS
from scenetree.storage.hdf5 import State

if TYPE_CHECKING:  # `scenetree info` runs without pandas
    from scenetree.evaluation.intervals import Comparison, GroupedAccuracy

DATA_KEY = "data"  # the only top-level key of scores.json that is not a system
PART_TITLES = {"cv": "cross-validation", "eval": "evaluation"}


def describe_data(manifest: State) -> dict[str, Any]:
    """Return the `data` entry of scores.json: its `name`, how `groups` were formed, and correction counts."""
    name = "demo (synthetic)" if manifest["dataset"] == "demo" else manifest["dataset"]
    return {"name": name, "groups": manifest["grouping"], **manifest["correction_counts"]}


def format_data(summary: Mapping[str, Any]) -> str:
    """Return the line that describes the data of `summary`, the contents of scores.json."""
    data = summary[DATA_KEY]
    line = "Data: {name}; {groups}.".format(**data)
    return f"{line} {format_corrections(data)}" if "added_clips" in data else line


def format_corrections(counts: Mapping[str, int]) -> str:
    """Describe the `counts` of `make_corrected_corpus`, and their effect on the scores."""
    relabeled_count, excluded_count = counts["relabeled_test_clips"], counts["excluded_test_clips"]
    line = (
        f"Corrected test clips: {relabeled_count + excluded_count} ({relabeled_count} relabeled, "
        f"{excluded_count} excluded). Clips added for training: {counts['added_clips']}."
    )
    warning = "Correcting the clips on which a model disagrees biases its scores upward."
    return f"{line} {warning}" if relabeled_count or excluded_count else line


def format_percent(fraction: float, *, signed: bool = False) -> str:
    """Format `fraction` in percent with one decimal and no unit, rounding ties away from zero.

    A computed value and its stored copy, which has DIGITS decimals, give the same text.
    """
    percent = (100 * Decimal(f"{fraction:.{DIGITS}f}")).quantize(Decimal("0.1"), ROUND_HALF_UP)
    return format(percent, "+z" if signed else "z")


def format_accuracy(metrics: Mapping[str, float]) -> str:
    """Format the accuracy in `metrics` and its interval, in percent: `51.9 (33.5 to 69.8)`."""
    accuracy, low, high = (
        format_percent(metrics[key]) for key in ("accuracy", "accuracy_low", "accuracy_high")
    )
    return f"{accuracy} ({low} to {high})"


def format_summary(summary: Mapping[str, Any]) -> str:
    """Format `summary`, the contents of scores.json, as Markdown."""
    rows = [
        (system, PART_TITLES[part], format_accuracy(metrics), f"{metrics['log_loss']:.3f}")
        for system, parts in summary.items()
        if system != DATA_KEY
        for part, metrics in parts.items()
    ]
    table = format_table(("system", "part", "accuracy, % (95% interval)", "log loss"), rows)
    return f"{format_data(summary)} Higher accuracy and lower log loss are better.\n\n{table}"


def format_weights(mix_weights: Mapping[str, Mapping[str, Mapping[str, float]]]) -> str:
    """Return a paragraph for each mix of several members. `mix_weights` is keyed by mix, split and system."""
    paragraphs = []
    for mix, splits in mix_weights.items():
        ranges = []
        for system in next(iter(splits.values())):
            low, high = (extreme(weights[system] for weights in splits.values()) for extreme in (min, max))
            ranges.append(f"{system} {low:g}" if low == high else f"{system} {low:g} to {high:g}")
        if len(ranges) > 1:
            paragraphs.append(f"\nWeights in {mix}, over the splits: {', '.join(ranges)}.\n")
    return "".join(paragraphs)


def format_difference(comparison: Comparison) -> str:
    """Format the first accuracy of `comparison` minus the second, with its interval, in percentage points."""
    difference, low, high = (
        format_percent(comparison.difference + offset, signed=True)
        for offset in (0, -comparison.margin, comparison.margin)
    )
    return f"{difference} ({low} to {high})"


def format_verdict(comparison: Comparison, first_name: str, second_name: str) -> str:
    """Describe `comparison`. The difference is the second side minus the first, as in `dvc metrics diff`."""
    higher_name = first_name if comparison.difference > 0 else second_name
    if not round(comparison.difference, DIGITS):
        verdict = "The difference is within noise: the accuracies are equal."
    elif comparison.is_noise:
        verdict = (
            f"The difference is within noise: {higher_name} scores higher, but is not shown to be better."
        )
    elif comparison.has_single_run:
        verdict = (
            f"Unconfirmed: {higher_name} is better by more than the sampling error, "
            "but the variance between seeds is unknown."
        )
    else:
        verdict = f"The difference is real: {higher_name} is better."
    change = format_difference(comparison.swap_sides())
    return (
        f"{first_name}: {_format_runs(comparison.first)}\n"
        f"{second_name}: {_format_runs(comparison.second)}\n"
        f"Difference in points, {second_name} minus {first_name}, "
        f"over {comparison.first.group_count} groups: {change}\n{verdict}"
    )


def _format_runs(grouped: GroupedAccuracy) -> str:
    accuracy = format_percent(grouped.accuracy)
    if grouped.run_count == 1:
        return f"{accuracy}% in only one run, so the variance between runs is not counted"
    deviation = format_percent(grouped.run_accuracies.std(ddof=1))
    return f"{accuracy}% over {grouped.run_count} runs, standard deviation {deviation}"


def shorten_label(label: str) -> str:
    """Elide the middle of a `label` that would leave no width for a plot's axes."""
    return label if len(label) <= 50 else f"{label[:24]}…{label[-24:]}"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table of `header` and `rows`, with aligned columns."""
    cells = [header, *rows]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |\n" for row in cells)
