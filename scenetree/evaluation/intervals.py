"""Confidence intervals from a Bayesian bootstrap (Rubin 1981) over groups, whose clips are correlated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scenetree.errors import DataError
from scenetree.sampling import seeds

CONFIDENCE_LEVEL = 0.95
DRAW_COUNT = 4000
DRAWS_PER_BATCH = 50
PAIRING_COLUMNS = ["split", "path", "start", "end", "label"]


@dataclass(frozen=True)
class GroupedAccuracy:
    """One system's accuracy, decomposed by group and by run.

    Attributes:
        contributions: Each group's additive contribution to the accuracy, shape (group_count,).
        weights: Each group's contribution if all of its clips were correct, shape (group_count,).
        run_accuracies: Shape (run_count,).
    """

    contributions: np.ndarray
    weights: np.ndarray
    run_accuracies: np.ndarray

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, group_indices: np.ndarray) -> GroupedAccuracy:
        """Sum `rows` by `group_indices`, shape (row_count,), with equal weight for each fold and run."""
        folds = rows.groupby(["split", "run"])
        row_weights = 1 / (folds["run"].transform("size").to_numpy() * folds.ngroups)
        contributions = row_weights * (rows["label"] == rows["predicted"]).to_numpy()
        runs, run_indices = np.unique(rows["run"], return_inverse=True)
        return cls(
            np.bincount(group_indices, contributions),
            np.bincount(group_indices, row_weights),
            np.bincount(run_indices, contributions) * len(runs),
        )

    @property
    def accuracy(self) -> float:
        """The mean accuracy over folds and runs."""
        return float(self.contributions.sum())

    @property
    def group_count(self) -> int:
        """The number of groups."""
        return len(self.weights)

    @property
    def run_count(self) -> int:
        """The number of runs."""
        return len(self.run_accuracies)

    @property
    def variance_from_runs(self) -> float:
        """The squared standard error of the mean over runs; 0 for a single run."""
        return float(self.run_accuracies.var(ddof=1) / self.run_count) if self.run_count > 1 else 0.0


@dataclass(frozen=True)
class Comparison:
    """A paired comparison. `margin` is the half-width of the confidence interval of `difference`."""

    first: GroupedAccuracy
    second: GroupedAccuracy
    margin: float

    @property
    def difference(self) -> float:
        """The accuracy of `first` minus that of `second`."""
        return self.first.accuracy - self.second.accuracy

    @property
    def is_noise(self) -> bool:
        """Whether the confidence interval includes 0."""
        return abs(self.difference) <= self.margin

    @property
    def has_single_run(self) -> bool:
        """Whether either side lacks an estimate of the variance between runs."""
        return min(self.first.run_count, self.second.run_count) == 1

    def swap_sides(self) -> Comparison:
        """Return the comparison of `second` with `first`, whose `difference` has the opposite sign."""
        return Comparison(self.second, self.first, self.margin)


def compute_accuracy_interval(rows: pd.DataFrame) -> tuple[float, float]:
    """Return the bounds of the 95% interval of the accuracy of one system's `rows`."""
    grouped = GroupedAccuracy.from_rows(rows, np.unique(rows["group"], return_inverse=True)[1])
    rng = seeds.make_rng(0, "interval")
    draws = _draw_bootstrap_means(grouped.contributions, grouped.weights, 0, rng)
    draws += rng.normal(0, np.sqrt(grouped.variance_from_runs), DRAW_COUNT)
    low, high = np.quantile(draws, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2]).clip(0, 1)
    return min(float(low), grouped.accuracy), max(float(high), grouped.accuracy)


def compare_accuracy(first_rows: pd.DataFrame, second_rows: pd.DataFrame) -> Comparison:
    """Estimate the paired difference in accuracy, with the variance between groups and between runs.

    Raises:
        DataError: The two sides differ in their test clips, labels or folds.
    """
    from scipy.special import stdtrit  # slow to import, and no stage calls this function

    first_groups, second_groups = (
        rows.drop_duplicates(PAIRING_COLUMNS).set_index(PAIRING_COLUMNS).sort_index()["group"]
        for rows in (first_rows, second_rows)
    )
    if not first_groups.index.equals(second_groups.index):
        raise DataError(
            "a paired comparison requires the same clips, labels and folds on both sides; they share "
            f"{len(first_groups.index.intersection(second_groups.index))} of their {len(first_groups)} and "
            f"{len(second_groups)} test clips"
        )
    group_indices = pd.Series(np.unique(first_groups, return_inverse=True)[1], first_groups.index)
    first, second = (
        GroupedAccuracy.from_rows(
            rows, group_indices[pd.MultiIndex.from_frame(rows[PAIRING_COLUMNS])].to_numpy()
        )
        for rows in (first_rows, second_rows)
    )

    differences = first.contributions - second.contributions
    draws = _draw_bootstrap_means(differences, first.weights, -1, seeds.make_rng(0, "compare"))
    variances = np.array([draws.var(), first.variance_from_runs, second.variance_from_runs])
    degrees_of_freedom = np.maximum([first.group_count - 1, first.run_count - 1, second.run_count - 1], 1)
    welch_degrees_of_freedom = variances.sum() ** 2 / (variances**2 / degrees_of_freedom).sum()
    critical_value = stdtrit(welch_degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2)
    return Comparison(first, second, float(critical_value * np.sqrt(variances.sum())))


def _draw_bootstrap_means(
    sums: np.ndarray, weights: np.ndarray, min_value: float, rng: np.random.Generator
) -> np.ndarray:
    """Return posterior draws of sum(sums) / sum(weights), shape (DRAW_COUNT,).

    As in the Jeffreys interval, the prior adds half a group at `min_value` and half a group at 1. Without it,
    the interval has zero width when every prediction is correct.
    """
    mean_weight = weights.mean()
    concentrations = np.append(np.ones(len(sums)), [0.5, 0.5])
    sums = np.append(sums, [min_value * mean_weight, mean_weight])
    weights = np.append(weights, [mean_weight, mean_weight])
    batches = (
        rng.gamma(concentrations, size=(DRAWS_PER_BATCH, len(sums)))
        for _ in range(DRAW_COUNT // DRAWS_PER_BATCH)
    )
    return np.concatenate(
        [(counts * sums).sum(axis=1) / (counts * weights).sum(axis=1) for counts in batches]
    )
