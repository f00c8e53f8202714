"""The ensemble: a weighted mean of the members' log probabilities, followed by temperature scaling.

Members that trained on clean clips only are confidently wrong on other recorders and short windows. So
their weights fall to 0 as a clip's shift rises, if the ensemble has a robust member.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenetree.systems.calibration import apply_temperature

PROBABILITY_FLOOR = 1e-4  # bounds the influence of one member's near-zero probability
SHIFT_RANGE = (0.2, 0.5)  # over which the weights of the members that are not robust fall to 0


class MemberProbabilities(NamedTuple):
    """One member's output for a batch of clips."""

    weight: float
    runs: Sequence[np.ndarray]  # each of shape (clips, classes)
    is_robust: bool = False


class EnsembleScores(NamedTuple):
    """The uncalibrated output of the ensemble. Its labels do not depend on the temperature."""

    scores: np.ndarray  # (clips, classes)
    matched_fraction: np.ndarray  # (clips, 1), the factor on the weights of the members that are not robust

    def compute_probabilities(self, inverse_temperature: float) -> np.ndarray:
        """Apply `inverse_temperature`, which was fitted on clean clips, as far as each clip is like those."""
        return apply_temperature(self.scores * (1 + self.matched_fraction * (inverse_temperature - 1)), 1)


def average_log_probabilities(
    members: Sequence[MemberProbabilities], shift: np.ndarray | None = None
) -> EnsembleScores:
    """Average over runs, then over `members`. `shift`, shape (clips,), comes from the novelty monitor."""
    matched_fraction = np.ones((len(members[0].runs[0]), 1))
    if shift is not None and any(member.is_robust for member in members):
        matched_fraction = np.interp(shift, SHIFT_RANGE, (1, 0))[:, None]
    weights = [member.weight * (1 if member.is_robust else matched_fraction) for member in members]
    logs = [np.log(np.array(member.runs, float) + PROBABILITY_FLOOR).mean(axis=0) for member in members]
    total = np.sum([weight * values for weight, values in zip(weights, logs, strict=True)], axis=0)
    return EnsembleScores(total / sum(weights), matched_fraction)
