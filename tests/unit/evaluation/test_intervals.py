"""Seeded simulations in which the clips of a group have correlated errors."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta

from scenetree.errors import DataError
from scenetree.evaluation import intervals
from scenetree.evaluation.intervals import compare_accuracy, compute_accuracy_interval
from scenetree.reporting import text

TRIAL_COUNT = 300


@pytest.fixture(autouse=True)
def reduce_draw_count(monkeypatch):
    monkeypatch.setattr(intervals, "DRAW_COUNT", 1000)


def make_rows(correct, groups):
    """`correct` has shape (run_count, clip_count)."""
    runs, clips = np.indices(correct.shape).reshape(2, -1)
    columns = {"run": runs, "split": groups[clips] % 4, "group": groups[clips], "path": clips}
    return pd.DataFrame(columns | {"start": 0, "end": 1, "label": True, "predicted": correct.ravel()})


def simulate_clips(rng, group_count):
    """Return each clip's group and its offset to the logit of a correct prediction."""
    groups = np.repeat(np.arange(group_count), rng.integers(2, 11, group_count))
    return groups, rng.normal(0, 2, group_count)[groups] + rng.logistic(size=len(groups))


def simulate_system(rng, groups, clip_offsets, mean_logit, run_count, seed_std=0.15):
    """Each run adds one offset to all logits, and another to each group's."""
    run_offsets = rng.normal(0, seed_std, (run_count, 1))
    group_offsets = rng.normal(0, 0.7, (run_count, groups.max() + 1))[:, groups]
    return make_rows(mean_logit + clip_offsets + run_offsets + group_offsets > 0, groups)


@pytest.mark.parametrize(
    ("group_count", "mean_logit", "run_count"), [(12, 1, 1), (40, 2, 1), (40, 5, 1), (180, 2, 1), (60, 2, 3)]
)
def test_interval_coverage_is_nominal(rng, group_count, mean_logit, run_count):
    seed_std = 0.15 if run_count > 1 else 0  # the interval of a single run is conditional on its seed
    expected = expit(rng.normal(mean_logit, np.sqrt(2**2 + 0.7**2 + seed_std**2), 500_000)).mean()
    trials = (
        simulate_system(rng, *simulate_clips(rng, group_count), mean_logit, run_count, seed_std)
        for _ in range(TRIAL_COUNT)
    )
    low, high = np.array([compute_accuracy_interval(rows) for rows in trials]).T
    assert 0.925 <= np.mean((low <= expected) & (expected <= high)) <= 0.995


@pytest.mark.parametrize("correct_count", [30, 40])
def test_independent_clips_give_jeffreys_interval(monkeypatch, correct_count):
    monkeypatch.setattr(intervals, "DRAW_COUNT", 20_000)
    actual = compute_accuracy_interval(make_rows(np.arange(40)[None] < correct_count, np.arange(40)))
    expected = beta(correct_count + 0.5, 40.5 - correct_count).ppf([0.025, 0.975])
    assert actual == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("run_count", "seed_std"), [(1, 0.02), (3, 0.15), (5, 0.5)])
def test_false_positive_rate_is_nominal(rng, run_count, seed_std):
    is_noise = []
    for _ in range(TRIAL_COUNT // 2):
        clips = simulate_clips(rng, 150)
        first, second = (simulate_system(rng, *clips, 2, run_count, seed_std) for _ in range(2))
        is_noise.append(compare_accuracy(first, second).is_noise)
    assert np.mean(is_noise) >= 0.93


@pytest.mark.parametrize(
    ("run_count", "mean_logit", "expected"),
    [
        (3, 3, "real: new is better"),
        (3, 1, "real: old is better"),
        (1, 3, "Unconfirmed: new"),
        (1, 3, "only one run"),
        (3, 2, "within noise"),
    ],
)
def test_verdict_text(rng, run_count, mean_logit, expected):
    clips = simulate_clips(rng, 150)
    old, new = simulate_system(rng, *clips, 2, 3), simulate_system(rng, *clips, mean_logit, run_count)
    assert expected in text.format_verdict(compare_accuracy(old, new), "old", "new")


def test_verdict_has_sign_of_dvc_metrics_diff():
    old, new = (make_rows(np.arange(40)[None] < count, np.arange(40)) for count in (28, 24))
    verdict = text.format_verdict(compare_accuracy(old, new), "old", "new")
    assert "new minus old, over 40 groups: -10.0 (" in verdict
    assert "old scores higher" in verdict
    assert "are equal" in text.format_verdict(compare_accuracy(old, old), "old", "new")


def test_comparison_is_invariant_to_row_order(rng):
    clips = simulate_clips(rng, 30)
    first, second = simulate_system(rng, *clips, 2, 2), simulate_system(rng, *clips, 3, 2)
    shuffled = second.sample(frac=1, random_state=0)
    assert compare_accuracy(first, shuffled).margin == pytest.approx(compare_accuracy(first, second).margin)


def test_comparison_rejects_different_folds(rng):
    rows = simulate_system(rng, *simulate_clips(rng, 30), 2, 1)
    with pytest.raises(DataError, match="same clips"):
        compare_accuracy(rows, rows.assign(split=(rows["split"] + 1) % 4))
