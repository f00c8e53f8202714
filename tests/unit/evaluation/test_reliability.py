import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenetree.evaluation import reliability

ROWS = pd.DataFrame(
    [
        ("bus", "bus", 0.95, True),
        ("bus", "park", 0.8, True),
        ("park", "bus", 0.65, True),
        ("park", "park", 0.2, False),
    ],
    columns=["label", "predicted", "confidence", "is_labeled"],
)


def test_accuracy_is_closed_set_and_threshold_table_counts_rejection():
    assert reliability.compute_reliability(ROWS) == pytest.approx(
        {
            "accuracy": 0.5,
            "mean_confidence": 0.65,
            "calibration_error": (0.05 + 0.8 + 0.65 + 0.8) / 4,
            "confidently_wrong": 0.25,
            "labeled": 0.75,
        }
    )
    records = {record["threshold"]: record for record in reliability.compute_threshold_scores(ROWS)}
    assert [records[threshold]["answered"] for threshold in (0, 0.8, 0.9, 0.99)] == [0.75, 0.5, 0.25, 0]
    assert [records[threshold]["accuracy"] for threshold in (0.8, 0.9, 0.99)] == [0.5, 1, None]


@given(st.integers(0, 999))
def test_coverage_curve_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"label": 0, "predicted": rng.integers(2, size=30), "confidence": rng.random(30).round(1)}
    )
    rows["is_labeled"] = rng.random(30) < 0.8
    labeled = rows[rows.is_labeled]
    subsets = [
        labeled[labeled.confidence >= value] for value in sorted(set(labeled.confidence), reverse=True)
    ]
    expected = [(len(subset) / 30, np.mean(subset.predicted == 0)) for subset in subsets]
    np.testing.assert_allclose(reliability.compute_coverage_curve(rows), expected)
