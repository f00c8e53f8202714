"""Calibration of three experts: matched to the training recorder, robust to others, and for short windows."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from scenetree.storage.hdf5 import State
from scenetree.systems.calibration import apply_temperature, fit_inverse_temperature
from scenetree.systems.novelty import DISTANCE

MATCHED, ROBUST, SHORT = EXPERTS = range(3)  # also the condition that each expert is calibrated on
SHORT_RATIO = 0.8  # the short expert's weight rises from 0 to 1 between this share of a clip and half of it
SHARPENING_SLOPE = 0.6  # of the log of the matched expert's inverse temperature, against familiarity
SHARPENING_RANGE = (-1, 3)  # of familiarity

# The following affect only the fit. Margins are in standard deviations of the held-out clips.
FAMILIARITY_WEIGHTS = np.array([0, 1, -0.25])  # of the standardized columns of `measure_clips`
RANGE_WEIGHTS = np.array([-1, 0, 0])
REJECTED_FRACTION = 0.042  # of held-out clips, whose models have seen less data than the final one
SHIFTED_MARGIN = -0.4  # stricter for the other experts, whose weights unknown classes also raise
RANGE_FRACTION, RANGE_MARGIN = 0.01, 1.0
KNOWN_SLOPE = 3.5  # log odds of a known class; a higher one raises the confidence and lowers its AUROC
DURATION_PENALTY = 0.01  # keeps the slope against the log duration near 0 if the durations barely vary
GATE_PENALTY = 1.0
GATE_SLOPE, GATE_OFFSET = 2.0, -1.0  # on the log odds: mild copies overlap the clean clips
MIN_HELD_OUT_CLIPS = 4
EPSILON = 1e-6


class Evidence(NamedTuple):
    """The uncalibrated outputs for a batch of clips."""

    scores: np.ndarray  # (clips, experts, classes)
    measures: np.ndarray  # (clips, experts, 3), from `measure_clips` under each expert's covariance
    seconds: np.ndarray  # (clips,)

    def build_design(self, clip_seconds: float) -> np.ndarray:
        """Return `measures`, the log duration up to `clip_seconds`, and 1, shape (clips, experts, 5)."""
        durations = np.log(np.minimum(self.seconds / clip_seconds, 1))[:, None].repeat(len(EXPERTS), axis=1)
        return np.dstack([self.measures, durations, np.ones_like(durations)])


class Assessment(NamedTuple):
    """The calibrated outputs for a batch of clips. All but `probabilities` have shape (clips,)."""

    probabilities: np.ndarray  # (clips, classes), given that the class is a known one
    known_probability: np.ndarray  # that the class is a known one
    shift: np.ndarray  # from 0 to 1: the weight of the experts for other recorders and short windows


@dataclass(frozen=True)
class Calibration:
    """The mapping from `Evidence` to an `Assessment`."""

    clip_seconds: float  # the duration below which the short expert takes over
    inverse_temperatures: np.ndarray  # (experts,)
    gate: np.ndarray  # (3,), logistic coefficients of the matched and the robust distance, and the intercept
    familiarity_coefficients: np.ndarray  # (experts, 5), on `build_design`
    range_coefficients: np.ndarray  # (5,), on the short expert's design, whose covariance is the widest
    known_slope: float = KNOWN_SLOPE

    def compute_expert_weights(self, evidence: Evidence) -> np.ndarray:
        """Return weights that sum to 1, shape (clips, experts)."""
        robust = scipy.special.expit(_get_gate_inputs(evidence) @ self.gate[:-1] + self.gate[-1])
        short = np.log2(SHORT_RATIO * self.clip_seconds / evidence.seconds).clip(0, 1)
        return np.column_stack([(1 - short) * (1 - robust), (1 - short) * robust, short])

    def compute_familiarity(self, evidence: Evidence) -> np.ndarray:
        """Return the margin over the novelty threshold, in standard deviations, shape (clips,).

        It is negative if a clip resembles no class, or is farther from all classes than the copies are.
        """
        design = evidence.build_design(self.clip_seconds)
        by_expert = (design * self.familiarity_coefficients).sum(axis=2)
        mixed = (by_expert * self.compute_expert_weights(evidence)).sum(axis=1)
        return np.minimum(mixed, design[:, SHORT] @ self.range_coefficients)

    def assess_clips(self, evidence: Evidence) -> Assessment:
        """Mix the experts' probabilities, and estimate whether each clip's class is known."""
        weights, familiarity = self.compute_expert_weights(evidence), self.compute_familiarity(evidence)
        scores = _sharpen_scores(evidence.scores, familiarity)
        by_expert = [
            weights[:, [expert]] * apply_temperature(scores[:, expert], inverse_temperature)
            for expert, inverse_temperature in enumerate(self.inverse_temperatures)
        ]
        known = scipy.special.expit(self.known_slope * familiarity)
        return Assessment(np.sum(by_expert, axis=0), known, 1 - weights[:, MATCHED])

    def to_state(self) -> State:
        """Return the stored form."""
        return {
            "clip_seconds": self.clip_seconds,
            "inverse_temperatures": self.inverse_temperatures,
            "gate": self.gate,
            "familiarity_coefficients": self.familiarity_coefficients,
            "range_coefficients": self.range_coefficients,
            "known_slope": self.known_slope,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a calibration from the result of `to_state`."""
        return cls(**state)


def fit_calibration(
    evidence: Evidence, labels: np.ndarray, conditions: np.ndarray, clip_seconds: float
) -> Calibration:
    """Fit on held-out clips and their copies.

    Args:
        evidence: The outputs of models that saw neither the clips' groups nor their copies.
        labels: The class index of each row.
        conditions: For each row, MATCHED (a clean clip), ROBUST (a recorder copy) or SHORT (a crop).
        clip_seconds: The duration of the shorter training clips.

    Returns:
        The calibration. With too few rows of any condition, it mixes the experts evenly and rejects nothing.
    """
    masks, ones = [conditions == expert for expert in EXPERTS], np.ones(len(EXPERTS))
    design = evidence.build_design(clip_seconds)
    intercept = np.eye(design.shape[2])[-1]
    if min(mask.sum() for mask in masks) < MIN_HELD_OUT_CLIPS:
        return Calibration(clip_seconds, ones, np.zeros(3), np.outer(ones, intercept), intercept)

    coefficients = np.array(
        [_fit_margin(design[masks[each], each], FAMILIARITY_WEIGHTS, REJECTED_FRACTION) for each in EXPERTS]
    )
    coefficients[[ROBUST, SHORT]] += SHIFTED_MARGIN * intercept
    range_coefficients = _fit_margin(design[~masks[MATCHED], SHORT], RANGE_WEIGHTS, RANGE_FRACTION)
    gate = GATE_SLOPE * _fit_gate(_get_gate_inputs(evidence)[~masks[SHORT]], masks[ROBUST][~masks[SHORT]])
    gate[-1] += GATE_OFFSET
    calibration = Calibration(
        clip_seconds, ones, gate, coefficients, range_coefficients + RANGE_MARGIN * intercept
    )
    # Mixing the experts changes the distribution, so the threshold on clean clips is fitted again.
    offset = _compute_threshold(calibration.compute_familiarity(evidence)[masks[MATCHED]], REJECTED_FRACTION)
    calibration = replace(calibration, familiarity_coefficients=coefficients - offset * intercept)
    scores = _sharpen_scores(evidence.scores, calibration.compute_familiarity(evidence))
    factors = [fit_inverse_temperature(scores[masks[each], each], labels[masks[each]]) for each in EXPERTS]
    return replace(calibration, inverse_temperatures=np.array(factors))


def _get_gate_inputs(evidence: Evidence) -> np.ndarray:
    return evidence.measures[:, [MATCHED, ROBUST], DISTANCE]


def _sharpen_scores(scores: np.ndarray, familiarity: np.ndarray) -> np.ndarray:
    """Scale the matched expert's scores by `familiarity`: it errs more often on less familiar clips."""
    sharpened = scores.copy()
    sharpened[:, MATCHED] *= np.exp(SHARPENING_SLOPE * (familiarity.clip(*SHARPENING_RANGE) - 1))[:, None]
    return sharpened


def _fit_margin(design: np.ndarray, weights: np.ndarray, fraction: float) -> np.ndarray:
    """Return coefficients on `design`, shape (rows, 5), whose product is negative for `fraction` of the rows.

    The product is the weighted sum of the standardized measures, less its trend in the log duration, and
    scaled to a standard deviation of 1.
    """
    measures, durations = design[:, : len(weights)], design[:, len(weights)]
    direction = weights / (measures.std(axis=0) + EPSILON)
    covariance = np.cov(durations, measures @ direction)
    direction = np.append(direction, -covariance[0, 1] / (covariance[0, 0] + DURATION_PENALTY))
    direction /= (design[:, :-1] @ direction).std() + EPSILON
    return np.append(direction, -_compute_threshold(design[:, :-1] @ direction, fraction))


def _compute_threshold(values: np.ndarray, fraction: float) -> float:
    # A mean of neighboring quantiles varies less than one. With few clips it is too high on average, so it
    # is lowered by a term that vanishes for many.
    return float(np.quantile(values, fraction * np.linspace(0.25, 1.75, 9)).mean() - 10 / len(values))


def _fit_gate(distances: np.ndarray, is_copy: np.ndarray) -> np.ndarray:
    """Fit an L2-regularized logistic regression with balanced classes."""
    mean, std = distances.mean(axis=0), distances.std(axis=0) + EPSILON
    design = np.column_stack([(distances - mean) / std, np.ones(len(distances))])
    weights = 0.5 / np.where(is_copy, is_copy.mean(), 1 - is_copy.mean())

    def compute_loss(coefficients: np.ndarray) -> float:
        losses = np.logaddexp(0, np.where(is_copy, -1, 1) * (design @ coefficients))
        return weights @ losses + GATE_PENALTY * coefficients @ coefficients / 2

    *slopes, intercept = scipy.optimize.minimize(compute_loss, np.zeros(design.shape[1])).x
    return np.append(slopes / std, intercept - (slopes / std) @ mean)
