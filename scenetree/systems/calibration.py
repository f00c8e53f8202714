"""Temperature scaling (Guo et al. 2017): one factor on all scores, which changes no label."""

import numpy as np
import scipy

INVERSE_TEMPERATURE_RANGE = (1e-3, 1e3)


def fit_inverse_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor that minimizes the log loss of held-out `scores`, shape (clips, classes).

    `labels` holds the class indices. Without any clip, the result is 1.
    """
    if not len(labels):
        return 1.0
    targets = smooth_labels(labels, scores.shape[1])

    def compute_loss(log_factor: float) -> float:
        return -(targets * scipy.special.log_softmax(np.exp(log_factor) * scores, axis=1)).sum()

    optimum = scipy.optimize.minimize_scalar(compute_loss, bounds=np.log(INVERSE_TEMPERATURE_RANGE))
    return float(np.exp(optimum.x))


def smooth_labels(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the target probabilities for the class indices `labels`, shape (clips, classes).

    Label smoothing of 1 / (clips + 1) keeps an optimum finite when all predictions are correct.
    """
    return (len(labels) * np.eye(class_count)[labels] + 1 / class_count) / (len(labels) + 1)


def apply_temperature(scores: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """Return the softmax of `inverse_temperature` times `scores`, shape (clips, classes)."""
    return scipy.special.softmax(inverse_temperature * scores, axis=1)
