"""The closed-form fit of the head of `compact`, on the embeddings of the clips and of their copies.

A matched discriminant is fitted on the clean clips, and a robust one also on the copies' differences from
them. A third, the gate, separates clean clips from other recorders. `build_head` mixes their outputs.
"""

from typing import NamedTuple

import numpy as np

from scenetree.systems.base import Holdout
from scenetree.systems.calibration import apply_temperature, fit_inverse_temperature
from scenetree.systems.covariance import DifferenceMoments
from scenetree.systems.linear import compute_class_moments, fit_discriminant
from scenetree.systems.nuisance import NuisanceModel

CLEAN, RECORDER, CROP = CONDITIONS = range(3)
SHORT_QUANTILE, SHORT_RATIO = 0.1, 0.8  # a clip is short below this ratio to that quantile of the lengths
SHIFTED_FRACTION = 0.07  # of held-out clean clips, whose gate exceeds 0.5
NOVEL_FRACTION = 0.045  # of held-out rows, whose probability of a known class is under 0.5
KNOWN_SLOPE = 4.5  # log odds of a known class for each standard deviation of the similarity
GATE_SLOPE = 4.5  # log odds of another recorder for each standard deviation of the clean clips' gate score
MIN_HELD_OUT_ROWS = 4
SATURATED_LOGIT = 20.0
EPSILON = 1e-6


class Examples(NamedTuple):
    """One row for each training clip, in order, followed by one for each copy."""

    embeddings: np.ndarray  # float32, (rows, features)
    sources: np.ndarray  # (rows,), the index of the row's clip
    conditions: np.ndarray  # (rows,), from CONDITIONS


class Discriminants(NamedTuple):
    """A dense layer on standardized embeddings. Its columns are the matched, robust and gate scores."""

    mean: np.ndarray  # (features,)
    std: np.ndarray  # (features,)
    kernel: np.ndarray  # (features, 2 * classes + 1)
    bias: np.ndarray  # (2 * classes + 1,)


class Logit(NamedTuple):
    """Log odds that are linear in one measure."""

    slope: float
    intercept: float


class ConditionCalibration(NamedTuple):
    """The calibration of one condition. A clip's similarity is its top score over its embedding's norm."""

    inverse_temperature: float = 1.0
    known: Logit = Logit(0.0, SATURATED_LOGIT)  # of a known class, given the similarity


class CompactHead(NamedTuple):
    """The fitted weights of `compact`."""

    discriminants: Discriminants
    conditions: tuple[ConditionCalibration, ...]  # in the order of CONDITIONS
    gate: Logit  # of another recorder, given the gate score
    min_frames: float  # the weight of the condition CROP rises from 0 at this length to 1 at half of it
    holdout: Holdout  # of the matched discriminant on the clean clips


def fit_compact_head(
    examples: Examples, labels: np.ndarray, frame_counts: np.ndarray, holdout_masks: np.ndarray
) -> CompactHead:
    """Fit the discriminants, and calibrate them by cross-validation. A copy is held out with its source.

    Args:
        examples: The clips and their copies. Without copies of a condition, that condition gets no weight.
        labels: The class index of each clip. Every index up to the largest must occur.
        frame_counts: The length of each clip.
        holdout_masks: The clips of each inner fold, shape (folds, clips). No group may span two folds.
    """
    class_count, row_count = labels.max() + 1, len(examples.sources)
    scores, norms = np.zeros((row_count, 2 * class_count + 1)), np.full(row_count, np.nan)
    for held_out in holdout_masks:
        if len(np.unique(labels[~held_out])) == class_count:
            rows, inner = held_out[examples.sources], _fit_discriminants(examples, labels, ~held_out)
            standardized = (examples.embeddings[rows] - inner.mean) / inner.std
            scores[rows] = standardized @ inner.kernel + inner.bias
            norms[rows] = np.sqrt(np.square(standardized).mean(axis=1) + EPSILON)
    masks = [(examples.conditions == condition) & ~np.isnan(norms) for condition in CONDITIONS]
    matched, robust, gate = scores[:, :class_count], scores[:, class_count:-1], scores[:, -1]
    conditions = tuple(
        _calibrate_condition(logits[mask], norms[mask], labels[examples.sources[mask]])
        for logits, mask in zip((matched, robust, robust), masks, strict=True)
    )
    min_frames = SHORT_RATIO * float(np.quantile(frame_counts, SHORT_QUANTILE))
    probabilities = apply_temperature(matched[masks[CLEAN]], conditions[CLEAN].inverse_temperature)
    return CompactHead(
        _fit_discriminants(examples, labels, np.ones(len(labels), bool)),
        conditions,
        _calibrate_gate(gate[masks[CLEAN]], gate[masks[RECORDER]]),
        min_frames if CROP in examples.conditions else 1.0,
        Holdout(examples.sources[masks[CLEAN]], probabilities),
    )


def _fit_discriminants(examples: Examples, labels: np.ndarray, is_training: np.ndarray) -> Discriminants:
    """Fit on the clips in the mask `is_training`, and on their copies."""
    embeddings, sources, conditions = examples
    clean, labels = embeddings[: len(labels)][is_training], labels[is_training]
    copies = np.flatnonzero(is_training[sources] & (conditions != CLEAN))
    matched = robust = fit_discriminant(clean, labels)
    if len(copies):
        differences = DifferenceMoments.measure(
            lambda rows: embeddings[rows] - embeddings[sources[rows]], copies
        )
        robust = NuisanceModel(clean, labels, differences).fit_discriminant()
    mean, std = matched.mean, np.sqrt(compute_class_moments(clean, labels)[2])
    kernels = [item.coefficients for item in (matched, robust)]
    biases = [item.compute_scores(mean[None])[0] for item in (matched, robust)]
    gate_kernel, gate_bias = np.zeros(len(mean)), 0.0
    if len(recorded := copies[conditions[copies] == RECORDER]):
        rows = np.concatenate([np.unique(sources[recorded]), recorded])
        gate = fit_discriminant(embeddings[rows], conditions[rows])
        gate_kernel, gate_bias = gate.coefficients @ [-1, 1], gate.compute_scores(mean[None])[0] @ [-1, 1]
    kernel = np.column_stack([*kernels, gate_kernel]) * std[:, None]
    return Discriminants(
        *(np.asarray(x, np.float32) for x in (mean, std, kernel, np.hstack([*biases, gate_bias])))
    )


def _calibrate_condition(logits: np.ndarray, norms: np.ndarray, labels: np.ndarray) -> ConditionCalibration:
    if len(labels) < MIN_HELD_OUT_ROWS:
        return ConditionCalibration()
    similarities = logits.max(axis=1) / norms
    std = float(similarities.std()) + EPSILON
    # The quantile of few rows is too high on average, so it is lowered by a term that vanishes for many.
    threshold = float(np.quantile(similarities, NOVEL_FRACTION)) - 10 * std / len(labels)
    known = Logit(KNOWN_SLOPE / std, -KNOWN_SLOPE / std * threshold)
    return ConditionCalibration(fit_inverse_temperature(logits, labels), known)


def _calibrate_gate(clean: np.ndarray, recorded: np.ndarray) -> Logit:
    """Fit on held-out gate scores of clean clips and recorder copies. With too few, no clip is shifted."""
    if min(len(clean), len(recorded)) < MIN_HELD_OUT_ROWS:
        return Logit(0.0, -SATURATED_LOGIT)
    slope = GATE_SLOPE / (float(clean.std()) + EPSILON)
    return Logit(slope, -slope * float(np.quantile(clean, 1 - SHIFTED_FRACTION)))
