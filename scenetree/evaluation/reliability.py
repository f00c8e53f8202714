"""Metrics of a model that can reject a recording.

Their `rows` have the columns `label`, `predicted` (the most probable class, even if the recording is
rejected), `confidence` and `is_labeled` (whether `scenetree predict` gives a label other than "unknown").
"""

from typing import Any

import numpy as np
import pandas as pd

from scenetree.evaluation.scores import DIGITS, compute_calibration_error

HIGH_CONFIDENCE = 0.8
THRESHOLDS = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def compute_reliability(rows: pd.DataFrame) -> dict[str, float]:
    """Return the closed-set accuracy of `rows`, and the metrics of their confidence and their rejection."""
    correct, confidence = (rows["label"] == rows["predicted"]).to_numpy(), rows["confidence"].to_numpy()
    metrics = {
        "accuracy": correct.mean(),
        "mean_confidence": confidence.mean(),
        "calibration_error": compute_calibration_error(confidence, correct),
        "confidently_wrong": np.mean(~correct & (confidence >= HIGH_CONFIDENCE)),
        "labeled": rows["is_labeled"].mean(),
    }
    return {name: round(float(value), DIGITS) for name, value in metrics.items()}


def compute_rejection_scores(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the share `rejected` and `confidently_wrong` of `rows`, whose classes the model lacks."""
    metrics = {
        "rejected": 1 - rows["is_labeled"].mean(),
        "confidently_wrong": _accept_rows(rows, HIGH_CONFIDENCE).mean(),
    }
    return {"rows": len(rows)} | {name: round(float(value), DIGITS) for name, value in metrics.items()}


def compute_threshold_scores(rows: pd.DataFrame) -> list[dict[str, float | None]]:
    """Return the coverage (`answered`) and the accuracy of the covered `rows` at each of THRESHOLDS."""
    correct, records = (rows["label"] == rows["predicted"]).to_numpy(), []
    for threshold in THRESHOLDS:
        accepted = _accept_rows(rows, threshold)
        coverage = round(float(accepted.mean()), DIGITS)
        accuracy = round(float(correct[accepted].mean()), DIGITS) if accepted.any() else None
        records.append({"threshold": threshold, "answered": coverage, "accuracy": accuracy})
    return records


def compute_coverage_curve(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `answered` and `accuracy` with each confidence of a labeled row as the threshold, descending."""
    labeled = rows[rows["is_labeled"]]
    correct = labeled["label"] == labeled["predicted"]
    totals = correct.groupby(labeled["confidence"]).agg(["size", "sum"]).iloc[::-1].cumsum()
    return pd.DataFrame({"answered": totals["size"] / len(rows), "accuracy": totals["sum"] / totals["size"]})


def _accept_rows(rows: pd.DataFrame, threshold: float) -> np.ndarray:
    return (rows["is_labeled"] & (rows["confidence"] >= threshold)).to_numpy()
