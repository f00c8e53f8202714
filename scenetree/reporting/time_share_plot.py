"""The day-by-hour plot of `scenetree summarize`."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scenetree.errors import DataError
from scenetree.reporting.fonts import select_font_families
from scenetree.reporting.text import shorten_label
from scenetree.reporting.time_shares import SiteHours
from scenetree.storage.files import write_atomically

# Paul Tol's "muted" scheme, which is designed for color vision deficiency, and black.
CLASS_COLORS = (
    *("#332288", "#DDCC77", "#117733", "#88CCEE", "#CC6677"),
    *("#882255", "#44AA99", "#999933", "#AA4499", "#000000"),
)
UNKNOWN_COLOR = "#DDDDDD"
UNRECORDED_STYLE: dict[str, Any] = {"facecolor": "white", "hatchcolor": "#999999", "hatch": "////"}
GAP_BOX = {"facecolor": "white", "lw": 0, "pad": 0}
COVERAGE_COLOR, COVERAGE_POINTS = "#444444", 1.2
# Positions within a cell of size 1. The y axis points down.
CELL_MARGIN, BAR_TOP, BAR_BOTTOM, COVERAGE_LEVEL = 0.03, 0.06, 0.84, 0.9
PANEL_WIDTH_INCHES, MAX_ROW_INCHES, MIN_ROW_INCHES, TICK_INCHES = 8, 0.34, 0.06, 0.16
TARGET_PANEL_INCHES, PANEL_MARGIN_INCHES, TARGET_COLUMN_INCHES = 8, 0.85, 16
MAX_SITES, MAX_DPI, MAX_PIXELS = 100, 200, 40e6

type _Row = date | None  # None stands for omitted days


def write_share_plot(path: Path, sites: Sequence[SiteHours], labels: Sequence[str]) -> None:
    """Write a panel for each site, with a row for each day and a stacked bar of shares for each hour.

    Args:
        path: The output file, whose suffix names the format.
        sites: At least one site.
        labels: The classes, and then the unknown label.

    Raises:
        DataError: If there are more than MAX_SITES sites.
    """
    if len(sites) > MAX_SITES:
        raise DataError(f"--plot shows at most {MAX_SITES} sites; got {len(sites)}. Add a column `site`")
    names, colors, membership = _select_series(
        labels, np.sum([site.label_seconds.sum(0) for site in sites], 0)
    )
    site_rows = [_list_rows(site) for site in sites]
    row_inches = float(
        np.clip(TARGET_PANEL_INCHES / max(map(len, site_rows)), MIN_ROW_INCHES, MAX_ROW_INCHES)
    )
    heights = [row_inches * len(rows) for rows in site_rows]
    total_inches = sum(heights) + PANEL_MARGIN_INCHES * len(sites)
    column_count = min(len(sites), math.ceil(math.sqrt(total_inches / TARGET_COLUMN_INCHES)))
    grid_heights = [
        max(heights[index : index + column_count]) for index in range(0, len(sites), column_count)
    ]
    size = (
        PANEL_WIDTH_INCHES * column_count + 2.5,
        max(sum(grid_heights) + PANEL_MARGIN_INCHES * len(grid_heights) + 0.4, 0.22 * len(names) + 1.2),
    )

    families, escapes = select_font_families("".join([*names, *(site.site for site in sites)]))
    # Without parse_math, a label with two dollar signs remains text.
    with rc_context({"text.parse_math": False, "font.family": families, "font.size": 9, "pdf.fonttype": 42}):
        figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08, hspace=0))
        grid = figure.add_gridspec(len(grid_heights), column_count, height_ratios=grid_heights)
        for index, (site, rows) in enumerate(zip(sites, site_rows, strict=True)):
            axes = figure.add_subplot(grid[index])
            _draw_cells(axes, site, rows, membership, colors, row_inches / MAX_ROW_INCHES)
            _draw_ticks(axes, rows, math.ceil(TICK_INCHES / row_inches))
            axes.set_ylim(grid_heights[index // column_count] / row_inches, 0)
            axes.set_title(_format_text(site.site, escapes), loc="left", fontsize=11)
            axes.set_xlabel(f"hour of day ({site.zone or "recorder's clock"})")
        handles = [
            *(Patch(facecolor=color) for color in reversed(colors)),
            Patch(lw=0, **UNRECORDED_STYLE),
            Line2D([], [], color=COVERAGE_COLOR, lw=COVERAGE_POINTS),
        ]
        texts = [
            *(_format_text(name, escapes) for name in reversed(names)),
            "no recording",
            "recorded part of the hour",
        ]
        figure.legend(handles, texts, loc="outside right center", frameon=False)
        figure.suptitle("Share of the recorded time in each hour", x=0.01, ha="left", fontsize=12)
        with write_atomically(path) as temporary_path:
            dpi = min(MAX_DPI, math.sqrt(MAX_PIXELS / math.prod(size)))
            figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=dpi)


def _format_text(text: str, escapes: dict[int, str]) -> str:
    return shorten_label(" ".join(text.split()).translate(escapes))


def _select_series(labels: Sequence[str], seconds: np.ndarray) -> tuple[list[str], list[str], np.ndarray]:
    """Return the series' names and colors, and their labels as a mask of shape (label_count, series_count).

    If there are more classes than colors, those with the fewest `seconds` share the last color.
    """
    class_count = len(labels) - 1
    kept_count = class_count if class_count <= len(CLASS_COLORS) else len(CLASS_COLORS) - 1
    ranking = np.argsort(-seconds[:-1], kind="stable")
    series = [(labels[index], [index]) for index in sorted(ranking[:kept_count])]
    if others := list(ranking[kept_count:]):
        series.append((f"{len(others)} other classes", others))
    colors = [*CLASS_COLORS[: len(series)], UNKNOWN_COLOR]
    series.append((labels[-1], [class_count]))
    membership = np.column_stack([np.isin(np.arange(len(labels)), indices) for _, indices in series])
    return [name for name, _ in series], colors, membership


def _list_rows(site: SiteHours) -> list[_Row]:
    rows: list[_Row] = []
    for day in dict.fromkeys(start.date() for start in site.starts):
        rows += [None, day] if rows and rows[-1] != day - timedelta(1) else [day]
    return rows


def _draw_cells(
    axes: Axes,
    site: SiteHours,
    rows: Sequence[_Row],
    membership: np.ndarray,
    colors: Sequence[str],
    row_scale: float,
) -> None:
    """Draw the hours. One that daylight saving time repeats is one cell, and one that it skips is blank."""
    row_indices = {day: index for index, day in enumerate(rows)}
    cells, indices = np.unique(
        [24 * row_indices[start.date()] + start.hour for start in site.starts], return_inverse=True
    )
    seconds = np.zeros((len(cells), len(colors)))
    np.add.at(seconds, indices, site.label_seconds @ membership)
    recorded = seconds.sum(1)
    y, x = np.divmod(cells, 24)
    left, right = x + CELL_MARGIN, x + 1 - CELL_MARGIN

    def draw_rectangles(mask: np.ndarray, top: Any, bottom: Any, **style: Any) -> None:
        corners = np.array([(left, y + top), (right, y + top), (right, y + bottom), (left, y + bottom)])
        axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)[mask]), lw=0, **style))

    shares = np.divide(seconds, recorded[:, None], out=np.zeros_like(seconds), where=seconds > 0)
    levels = BAR_BOTTOM - (BAR_BOTTOM - BAR_TOP) * np.cumulative_sum(shares, axis=1, include_initial=True)
    for index, color in enumerate(colors):
        draw_rectangles(shares[:, index] > 0, levels[:, index + 1], levels[:, index], facecolor=color)
    draw_rectangles(recorded == 0, BAR_TOP, BAR_BOTTOM, **UNRECORDED_STYLE)
    mask, coverage = recorded > 0, recorded / np.bincount(indices, site.durations)
    ends = left + coverage * (right - left)
    axes.hlines(
        y[mask] + COVERAGE_LEVEL, left[mask], ends[mask], COVERAGE_COLOR, lw=COVERAGE_POINTS * row_scale
    )


def _draw_ticks(axes: Axes, rows: Sequence[_Row], step: int) -> None:
    """Label every `step`-th day from the start and from each gap. A step above 2 becomes a week."""
    step = 7 if step > 2 else step
    ticks, first_index = {}, 0
    for index, day in enumerate(rows):
        if day is None:
            first_index = index + 1
            axes.axhline(index + 0.5, color=COVERAGE_COLOR, lw=0.8, ls=(0, (4, 3)))
            axes.text(12, index + 0.5, " days omitted ", ha="center", va="center", size=7, bbox=GAP_BOX)
        elif (index - first_index) % step == 0:
            ticks[index + 0.5] = f"{day:%a %Y-%m-%d}"
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
    axes.set_xticks(range(25), minor=True)
    axes.set_xlim(0, 24)
    axes.tick_params("y", length=0 if step == 1 else 3)
    axes.spines[["left", "right", "top"]].set_visible(False)
