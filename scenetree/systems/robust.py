"""A classifier of clip vectors that adapts to the recorder and the duration, and detects unknown classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scenetree.storage.hdf5 import State
from scenetree.systems.base import Holdout
from scenetree.systems.confidence import (
    MATCHED,
    ROBUST,
    SHORT,
    Assessment,
    Calibration,
    Evidence,
    fit_calibration,
)
from scenetree.systems.covariance import CleanMoments, DifferenceMoments, combine_moments
from scenetree.systems.linear import LinearPredictor, fit_discriminant
from scenetree.systems.novelty import ClassGeometry, fit_class_geometry
from scenetree.systems.nuisance import (
    CLIPS_PER_SUBCLASS,
    MAX_SUBCLASSES,
    NuisanceModel,
    RobustExpert,
    choose_cluster_count,
    fit_robust_expert,
)

GEOMETRY_KEYS = ("matched_geometry", "robust_geometry", "short_geometry")
SHORT_CLIP_QUANTILE = 0.1  # of the training durations; clips of this length still count as whole


class Copies(NamedTuple):
    """Augmented copies of training clips. A clip may have any number of them, or none.

    Their vectors are read on demand, because they would take more memory than the fit.
    """

    read_vectors: Callable[[np.ndarray], np.ndarray]  # from indices of copies to shape (indices, features)
    seconds: np.ndarray  # (copies,)
    sources: np.ndarray  # (copies,), the index of each copy's training clip
    is_crop: np.ndarray  # (copies,), whether it is from `draw_crop_chain` and not `draw_recorder_chain`

    def list_indices(self, clip_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the recorder copies and of the crops of the clips in `clip_mask`."""
        is_selected = clip_mask[self.sources]
        return np.flatnonzero(is_selected & ~self.is_crop), np.flatnonzero(is_selected & self.is_crop)


@dataclass(frozen=True)
class Experts:
    """The uncalibrated models of one training set."""

    matched: LinearPredictor
    robust: RobustExpert
    short: LinearPredictor
    geometries: tuple[ClassGeometry, ...]  # one for each expert

    def compute_evidence(self, vectors: np.ndarray, seconds: np.ndarray) -> Evidence:
        """Evaluate all models on `vectors`, shape (clips, features), of clips that last `seconds`."""
        scores = [expert.compute_scores(vectors) for expert in (self.matched, self.robust, self.short)]
        measures = [geometry.measure_clips(vectors) for geometry in self.geometries]
        return Evidence(np.stack(scores, axis=1), np.stack(measures, axis=1), seconds)


@dataclass(frozen=True)
class RobustClassifier:
    """Calibrated experts. A clip's result does not depend on the other clips of a batch."""

    experts: Experts
    calibration: Calibration
    holdout: Holdout | None = None  # of the clean clips, if newly fitted

    def assess_clips(self, vectors: np.ndarray, seconds: np.ndarray) -> Assessment:
        """Classify `vectors`, shape (clips, features), of clips that last `seconds`, shape (clips,)."""
        return self.calibration.assess_clips(self.experts.compute_evidence(vectors, seconds))

    def to_state(self) -> State:
        """Return the stored form."""
        return {
            "matched": self.experts.matched.to_state(),
            "robust": self.experts.robust.to_state(),
            "short": self.experts.short.to_state(),
            **{
                key: each.to_state() for key, each in zip(GEOMETRY_KEYS, self.experts.geometries, strict=True)
            },
            "calibration": self.calibration.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a classifier from the result of `to_state`."""
        experts = Experts(
            LinearPredictor.from_state(state["matched"]),
            RobustExpert.from_state(state["robust"]),
            LinearPredictor.from_state(state["short"]),
            tuple(ClassGeometry.from_state(state[key]) for key in GEOMETRY_KEYS),
        )
        return cls(experts, Calibration.from_state(state["calibration"]))


def fit_experts(
    vectors: np.ndarray, labels: np.ndarray, copies: Copies, clip_mask: np.ndarray, subclass_count: int
) -> Experts:
    """Fit on the clean `vectors` in `clip_mask`, their copies through other recorders, and their crops."""

    def compute_differences(indices: np.ndarray) -> np.ndarray:
        return copies.read_vectors(indices) - vectors[copies.sources[indices]]

    recorded, cropped = copies.list_indices(clip_mask)
    selected, labels = vectors[clip_mask], labels[clip_mask]
    matched, differences = (
        fit_discriminant(selected, labels),
        DifferenceMoments.measure(compute_differences, recorded),
    )
    robust = fit_robust_expert(selected, labels, differences, subclass_count)
    clean = CleanMoments.measure(selected, labels)
    geometries = [fit_class_geometry(combine_moments(clean, each)) for each in (None, differences)]
    differences = DifferenceMoments.measure(compute_differences, np.concatenate([recorded, cropped]))
    geometries.append(fit_class_geometry(combine_moments(clean, differences)))
    del clean  # lowers the peak memory, which `NuisanceModel` sets
    short = NuisanceModel(selected, labels, differences).fit_discriminant()
    return Experts(matched, robust, short, tuple(geometries))


def fit_robust_classifier(
    vectors: np.ndarray,
    seconds: np.ndarray,
    labels: np.ndarray,
    copies: Copies,
    holdout_masks: np.ndarray,
) -> RobustClassifier:
    """Fit the experts, and calibrate them by cross-validation. A copy is held out with its source.

    Args:
        vectors: The training clips, float32, shape (clips, features).
        seconds: The duration of each clip.
        labels: The class index of each clip. Every index up to the largest must occur.
        copies: Their augmented copies.
        holdout_masks: The clips of each inner fold, shape (folds, clips). No group may span two folds.

    Raises:
        ValueError: `copies` has no recorder copy, or no crop.
    """
    if copies.is_crop.all() or not copies.is_crop.any():
        raise ValueError(
            "copies must hold a recorder copy and a crop; "
            f"got {copies.is_crop.sum()} crops among {len(copies.is_crop)} copies"
        )
    subclass_count = choose_cluster_count(labels, MAX_SUBCLASSES, CLIPS_PER_SUBCLASS)
    experts = fit_experts(vectors, labels, copies, np.ones(len(labels), bool), subclass_count)
    originals = Copies(vectors.__getitem__, seconds, np.arange(len(labels)), np.zeros(len(labels), bool))
    # The empty first batch gives the arrays their shapes when no fold is usable.
    batches = [(*experts.compute_evidence(vectors[:0], seconds[:0]), labels[:0], labels[:0])]
    for held_out in holdout_masks:
        has_all_classes = len(np.unique(labels[~held_out])) == labels.max() + 1
        if not (has_all_classes and all(map(len, copies.list_indices(~held_out)))):
            continue
        inner = fit_experts(vectors, labels, copies, ~held_out, subclass_count)
        recorded, cropped = copies.list_indices(held_out)
        for condition, rows, indices in (
            (MATCHED, originals, np.flatnonzero(held_out)),
            (ROBUST, copies, recorded),
            (SHORT, copies, cropped),
        ):
            evidence = inner.compute_evidence(rows.read_vectors(indices), rows.seconds[indices])
            batches.append((*evidence, rows.sources[indices], np.full(len(indices), condition)))
    *columns, clips, conditions = map(np.concatenate, zip(*batches, strict=True))
    clip_seconds = float(np.quantile(seconds, SHORT_CLIP_QUANTILE))
    calibration = fit_calibration(Evidence(*columns), labels[clips], conditions, clip_seconds)
    clean = np.flatnonzero(conditions == MATCHED)[np.argsort(clips[conditions == MATCHED])]
    assessment = calibration.assess_clips(Evidence(*(column[clean] for column in columns)))
    return RobustClassifier(experts, calibration, Holdout(clips[clean], assessment.probabilities))
