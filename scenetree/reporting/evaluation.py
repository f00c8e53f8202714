"""Formats the scores of `scenetree evaluate` as text."""

from collections.abc import Mapping
from typing import Any

from scenetree.evaluation.reliability import HIGH_CONFIDENCE
from scenetree.reporting.text import format_accuracy, format_percent, format_table

BREAKDOWN_KEYS = ("accuracy", "mean_confidence", "labeled", "confidently_wrong")


def format_scores(result: Mapping[str, Any]) -> str:
    """Format one set of scores of `result`, whose keys docs/leakage.md lists, as lines and tables."""
    statuses = ", ".join(f"{count} {status}" for status, count in result["statuses"].items())
    lines = [
        f"Accuracy on {result['rows']} recordings or parts, % (95% interval): {format_accuracy(result)}",
        f"Mean recall {format_percent(result['mean_recall'])}%, log loss {result['log_loss']:.3f}, "
        f"calibration error {result['calibration_error']:.3f}",
        f"Labeled {format_percent(result['labeled'])}%, confidently wrong "
        f"{format_percent(result['confidently_wrong'])}% (at a confidence of {HIGH_CONFIDENCE} or more)",
    ]
    if unknown := result["unknown_classes"]:
        lines.append(
            f"On {unknown['rows']} more, of classes that the model lacks: rejected "
            f"{format_percent(unknown['rejected'])}%, confidently wrong "
            f"{format_percent(unknown['confidently_wrong'])}%"
        )
    classes = [
        [label, *map(format_percent, metrics.values())] for label, metrics in result["classes"].items()
    ]
    thresholds = [
        [
            f"{row['threshold']:g}",
            format_percent(row["answered"]),
            "" if row["accuracy"] is None else format_percent(row["accuracy"]),
        ]
        for row in result["thresholds"]
    ]
    tables = [
        *(_format_breakdown(name, subsets) for name, subsets in result["by"].items()),
        format_table(("class", "precision, %", "recall, %", "F1, %"), classes),
        format_table(("--threshold", "answered, %", "accuracy of the answers, %"), thresholds),
    ]
    return "\n".join([*lines, f"Statuses: {statuses}\n", *tables]).rstrip()


def _format_breakdown(name: str, subsets: Mapping[str, Mapping[str, float]]) -> str:
    rows = [
        [value, str(metrics["rows"]), *(format_percent(metrics[key]) for key in BREAKDOWN_KEYS)]
        for value, metrics in subsets.items()
    ]
    return format_table([name, "rows", *(f"{key.replace('_', ' ')}, %" for key in BREAKDOWN_KEYS)], rows)
