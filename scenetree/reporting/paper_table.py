"""Formats the reproduction of a paper's table beside the published figures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from scenetree.config.recipes import Table
from scenetree.errors import ParameterError
from scenetree.evaluation.intervals import Comparison, compare_accuracy
from scenetree.evaluation.scores import split_parts
from scenetree.reporting import latex, text


def format_paper_table(
    table: Table, summaries: Mapping[str, Any], predictions: Mapping[str, pd.DataFrame], *, is_latex: bool
) -> str:
    """Return the measured and published accuracies, and a test of each claim, as two tables.

    Args:
        table: The paper's table.
        summaries: The contents of scores.json, by recipe.
        predictions: The prediction table, by recipe.
        is_latex: Return LaTeX in place of Markdown.

    Raises:
        ParameterError: The system of a row was disabled in its experiment.
    """
    if missing := [label for label, row in table.rows.items() if row.system not in summaries[row.recipe]]:
        raise ParameterError(f"the systems of these rows were not enabled: {', '.join(missing)}")
    first_row = next(iter(table.rows.values()))
    parts = list(summaries[first_row.recipe][first_row.system])

    header = [f"{source}, {text.PART_TITLES[part]}" for part in parts for source in ("measured", "paper")]
    result_rows, cv_rows = [], {}
    for label, row in table.rows.items():
        rows = predictions[row.recipe]
        cv_rows[label] = split_parts(rows[rows["system"] == row.system])["cv"]
        cells = [label]
        for part in parts:
            cells.append(text.format_accuracy(summaries[row.recipe][row.system][part]))
            cells.append(str(row.published.get(part, "")))
        result_rows.append([*cells, str(cv_rows[label]["run"].nunique())])

    claim_rows = []
    for better, worse in table.claims:
        comparison = compare_accuracy(cv_rows[better], cv_rows[worse])
        published_gain = table.rows[better].published["cv"] - table.rows[worse].published["cv"]
        gains = f"{published_gain:+.1f}", text.format_difference(comparison)
        claim_rows.append([f"{better} beats {worse}", *gains, _describe_finding(comparison)])

    data_line = text.format_data(summaries[first_row.recipe])
    caption = f"{table.title}. Accuracy in percent, with 95% intervals. {data_line}"
    results = ["system", *header, "runs"], result_rows
    claims = ["claim", "paper's gain", "measured gain, in points", "finding"], claim_rows
    if not is_latex:
        return "\n".join([f"{caption}\n", text.format_table(*results), text.format_table(*claims)])
    claim_tables = [latex.format_table(*claims, f"{table.title}: the paper's claims.")] if claim_rows else []
    return "\n".join([latex.format_table(*results, caption), *claim_tables])


def _describe_finding(comparison: Comparison) -> str:
    if comparison.is_noise:
        return "within noise"
    finding = "holds" if comparison.difference > 0 else "reversed"
    return f"{finding}, unconfirmed (one run)" if comparison.has_single_run else finding
