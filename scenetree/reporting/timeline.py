"""Writes the predictions for a recording's windows as Audacity labels and as a plot."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.reporting.fonts import select_font_families
from scenetree.reporting.text import shorten_label
from scenetree.storage.files import write_atomically, write_text


def format_label_file(regions: Iterable[tuple[float, float, str]]) -> str:
    """Format predicted (start, end, label) `regions` so that `is_predicted_timeline` recognizes them."""
    return "".join(f"{start:.6f}0\t{end:.6f}0\t{' '.join(label.split())}\n" for start, end, label in regions)


def write_labels(path: Path, edges: Sequence[float], predicted: Sequence[str], labels: Sequence[str]) -> None:
    """Write one region for each run of windows with the same predicted label.

    Args:
        path: The output file.
        edges: The window boundaries in seconds, shape (window_count + 1,).
        predicted: Each window's label. A window whose label is not in `labels` gets no region.
        labels: The model's classes.
    """
    regions, start_index = [], 0
    for label, windows in groupby(predicted):
        end_index = start_index + len(list(windows))
        if label in labels:
            regions.append((edges[start_index], edges[end_index], label))
        start_index = end_index
    write_text(path, format_label_file(regions))


def write_plot(
    path: Path,
    title: str,
    edges: Sequence[float],
    predicted: Sequence[str],
    probabilities: np.ndarray,
    labels: Sequence[str],
) -> None:
    """Write a PNG heat map of the class probabilities over time, with the predicted labels marked.

    Args:
        path: The output file.
        title: The plot's title.
        edges: The window boundaries in seconds, shape (window_count + 1,).
        predicted: Each window's label: one of `labels`, or UNKNOWN_LABEL.
        probabilities: Shape (window_count, class_count).
        labels: The model's classes.
    """
    row_labels = list(dict.fromkeys([*labels, *([UNKNOWN_LABEL] if UNKNOWN_LABEL in predicted else [])]))
    unit, unit_seconds = (
        ("s", 1) if edges[-1] <= 600 else ("min", 60) if edges[-1] <= 3 * 3600 else ("h", 3600)
    )
    times = np.array(edges) / unit_seconds
    families, escapes = select_font_families("".join([title, *labels]))
    # Without parse_math, a label with two dollar signs remains text.
    with rc_context({"text.parse_math": False, "font.family": families}):
        figure = Figure(figsize=(11, min(1.5 + 0.3 * len(row_labels), 60)), layout="constrained")
        axes = figure.subplots()
        mesh = axes.pcolormesh(
            times, np.arange(len(labels) + 1) - 0.5, probabilities.T, cmap="Blues", vmin=0, vmax=1
        )
        axes.hlines(
            [row_labels.index(label) for label in predicted], times[:-1], times[1:], "darkorange", lw=3
        )
        axes.set_yticks(
            range(len(row_labels)), [shorten_label(label.translate(escapes)) for label in row_labels]
        )
        axes.set_ylim(len(row_labels) - 0.5, -0.5)
        axes.set(xlabel=f"time, {unit} (the line marks the predicted label)", title=title.translate(escapes))
        figure.colorbar(mesh, label="probability")
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format="png")
