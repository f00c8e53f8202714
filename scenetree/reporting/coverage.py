"""Plots the accuracy of the labeled recordings against their share, as the confidence threshold varies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scenetree.evaluation.reliability import compute_coverage_curve, compute_threshold_scores
from scenetree.reporting.fonts import select_font_families
from scenetree.reporting.text import shorten_label
from scenetree.storage.files import write_atomically

MAX_SUBSETS = 10  # the length of matplotlib's color cycle
MARKED_THRESHOLDS = (0, 0.5, 0.8, 0.95)


def write_coverage_plot(path: Path, rows: pd.DataFrame, subsets: Mapping[str, pd.DataFrame]) -> None:
    """Write the plot in the format that the suffix of `path` names.

    Args:
        path: The output file.
        rows: As for `compute_coverage_curve`.
        subsets: Parts of `rows` by name. The MAX_SUBSETS largest get a curve each.
    """
    names = sorted(sorted(subsets, key=lambda name: -len(subsets[name]))[:MAX_SUBSETS])
    families, escapes = select_font_families("".join(names))
    with rc_context({"text.parse_math": False, "font.family": families}):
        figure = Figure(figsize=(9, 5), layout="constrained")
        axes = figure.subplots()
        curves: list[tuple[str, pd.DataFrame, dict[str, Any]]] = [
            ("all", rows, {"color": "black", "lw": 2.5}),
            *((name, subsets[name], {}) for name in names),
        ]
        for name, subset, style in curves:
            curve = compute_coverage_curve(subset)
            label = f"{shorten_label(name.translate(escapes))} (n = {len(subset)})"
            axes.plot(
                curve["answered"],
                curve["accuracy"],
                marker="o",
                markevery=[-1] if len(curve) else [],
                label=label,
                **style,
            )
        # Of thresholds that accept the same rows, only the lowest is marked.
        marks = {
            (record["answered"], record["accuracy"]): record["threshold"]
            for record in reversed(compute_threshold_scores(rows))
            if record["answered"] and record["threshold"] in MARKED_THRESHOLDS
        }
        for point, threshold in marks.items():
            axes.plot(*np.array(point, float), "o", color="black")
            axes.annotate(f"{threshold:g}", point, (-4, -14), textcoords="offset points", ha="right")
        axes.set(
            xlim=(0, 1.02),
            ylim=(0, 1.02),
            xlabel="coverage: the share of recordings that get a label",
            ylabel="accuracy of those labels",
            title="Accuracy against coverage. The numbers are values of --threshold.",
        )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right center")
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format=path.suffix[1:].lower())
