"""Ensemble weights that are fitted on a split's inner holdout, and shrunk towards their priors."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import scipy

from scenetree.systems.base import Holdout
from scenetree.systems.calibration import INVERSE_TEMPERATURE_RANGE, smooth_labels
from scenetree.systems.ensemble import PROBABILITY_FLOOR

PRIOR_STD = 1.0  # of the logarithm of a weight


def fit_weights(
    priors: Mapping[str, float], holdouts: Mapping[str, Holdout], labels: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    """Return `priors`, with the total weight of the systems in `holdouts` divided anew among them.

    The result is the maximum a posteriori estimate, to three significant digits, with a free temperature.
    Errors are correlated within a group, so the likelihood counts one observation for each group.

    Args:
        priors: The positive weight of each member, by system name.
        holdouts: The held-out predictions of any of those systems. Only the clips that all have are used.
        labels: The class index of each training clip.
        groups: The group index of each training clip.
    """
    if len(holdouts) < 2 or not len(clips := reduce(np.intersect1d, (h.clips for h in holdouts.values()))):
        return dict(priors)
    probabilities = [h.probabilities[np.searchsorted(h.clips, clips)] for h in holdouts.values()]
    logs = np.log(np.stack(probabilities, axis=2, dtype=float) + PROBABILITY_FLOOR)
    targets = smooth_labels(labels[clips], logs.shape[1]) * len(np.unique(groups[clips])) / len(clips)
    prior_weights = np.array([priors[name] for name in holdouts], float)
    shares = prior_weights / prior_weights.sum()

    def compute_loss(log_factors: np.ndarray) -> float:
        likelihood = (
            targets * scipy.special.log_softmax(logs @ (shares * np.exp(log_factors)), axis=1)
        ).sum()
        # The factors' mean is the inverse temperature, which is not penalized.
        return len(log_factors) * log_factors.var() / (2 * PRIOR_STD**2) - likelihood

    bounds = [np.log(INVERSE_TEMPERATURE_RANGE)] * len(shares)
    weights = shares * np.exp(scipy.optimize.minimize(compute_loss, np.zeros(len(shares)), bounds=bounds).x)
    weights *= prior_weights.sum() / weights.sum()
    return {
        **priors,
        **{name: float(f"{weight:.3g}") for name, weight in zip(holdouts, weights, strict=True)},
    }
