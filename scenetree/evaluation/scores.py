"""Metrics of one system's rows of the prediction table."""

from typing import Any

import numpy as np
import pandas as pd

from scenetree.datasets.entries import EVALUATION
from scenetree.evaluation import DIGITS
from scenetree.evaluation.intervals import compute_accuracy_interval

MIN_PROBABILITY = 1e-15
MAX_BREAKDOWN_VALUES = 30
CALIBRATION_BIN_COUNT = 10


def split_parts(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Partition the labeled `rows` into `cv` (cross-validation) and `eval`, omitting an empty part."""
    rows = rows[rows["label"] != ""]
    is_evaluation = rows["split"] == EVALUATION
    parts = {"cv": rows[~is_evaluation], EVALUATION: rows[is_evaluation]}
    return {name: part for name, part in parts.items() if len(part)}


def compute_summary(rows: pd.DataFrame) -> dict[str, float]:
    """Return the metrics of scores.json: means over folds and runs, and the pooled calibration error."""
    correct = rows["label"] == rows["predicted"]
    losses = -np.log(np.maximum(rows["probability"], MIN_PROBABILITY))
    rows = rows.assign(accuracy=correct, log_loss=losses)
    means = rows.groupby(["split", "run"])[["accuracy", "log_loss"]].mean().mean()
    recalls = rows.groupby(["split", "run", "label"])["accuracy"].mean()
    low, high = compute_accuracy_interval(rows)
    metrics = {
        "accuracy": means["accuracy"],
        "accuracy_low": low,
        "accuracy_high": high,
        "mean_recall": recalls.groupby(["split", "run"]).mean().mean(),
        "log_loss": means["log_loss"],
        "calibration_error": compute_calibration_error(rows["confidence"].to_numpy(), correct.to_numpy()),
    }
    return {name: round(float(value), DIGITS) for name, value in metrics.items()}


def compute_calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Return the expected calibration error over equal-width bins. Both arrays have shape (row_count,)."""
    bins = np.clip(np.ceil(confidence * CALIBRATION_BIN_COUNT).astype(int) - 1, 0, CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(bins))


def compute_details(rows: pd.DataFrame, columns: pd.DataFrame) -> dict[str, Any]:
    """Return per-class metrics, and the accuracy of `rows` by fold, run and each manifest column."""
    correct = rows["label"] == rows["predicted"]

    def compute_accuracy_by(keys: Any) -> dict[str, float]:
        return correct.groupby(keys).mean().round(DIGITS).to_dict()

    fold_accuracies = correct.groupby([rows["run"], rows["split"]]).mean()
    return {
        "folds": compute_accuracy_by(rows["split"]),
        "runs": fold_accuracies.groupby("run").mean().round(DIGITS).tolist(),
        "classes": compute_class_scores(rows).round(DIGITS).to_dict("index"),
        "by": {
            name: compute_accuracy_by(column.to_numpy()[rows["clip"]]) for name, column in columns.items()
        },
    }


def compute_confusion_matrix(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the counts of `rows`, with true labels as the index and predicted labels as the columns."""
    labels = sorted({*rows["label"], *rows["predicted"]})
    counts = rows.groupby(["label", "predicted"]).size().unstack(fill_value=0)
    return counts.reindex(index=labels, columns=labels, fill_value=0)


def compute_class_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `precision`, `recall` and `f1` of each class, over all `rows`. An undefined value is 0."""
    counts = compute_confusion_matrix(rows)
    true_positives, support, predicted_count = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    metrics = {
        "precision": true_positives / predicted_count,
        "recall": true_positives / support,
        "f1": 2 * true_positives / (support + predicted_count),
    }
    return pd.DataFrame(metrics).fillna(0)


def select_breakdown_columns(clips: pd.DataFrame, names: list[str] | str) -> pd.DataFrame:
    """Return the columns `names` of `clips`. `auto` selects the extra columns with few distinct values."""
    clips = clips.fillna("")
    if names != "auto":
        return clips[list(dict.fromkeys(name.lower() for name in names))]
    extra_columns = clips.drop(columns=["path", "start", "end", "label", "group"], errors="ignore")
    return extra_columns.loc[:, extra_columns.nunique().between(2, MAX_BREAKDOWN_VALUES)]
