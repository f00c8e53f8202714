"""`RobustClassifier` as a predictor, on a feature with one row for each clip, and on `activity`."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from scenetree.config.schema import OptionalConfig
from scenetree.features.activity import SECONDS
from scenetree.storage.hdf5 import State
from scenetree.systems.base import BatchPrediction, Features, Holdout, Predictor, TrainingSet, select_clips
from scenetree.systems.linear import INNER_FOLDS, MAX_CLIPS, stack_vectors, train_linear
from scenetree.systems.robust import Copies, RobustClassifier, fit_robust_classifier


@dataclass(frozen=True)
class AdaptivePredictor(Predictor):
    """Adapts to each clip's recorder and duration, and estimates whether its class is known."""

    kind = "adaptive"
    detects_novelty = True
    classifier: RobustClassifier
    holdout: Holdout | None = None

    @override
    def predict_batch(self, features: Features) -> BatchPrediction:
        assessment = self.classifier.assess_clips(stack_vectors(features), _get_seconds(features))
        prediction = BatchPrediction.from_probabilities(assessment.probabilities)
        return prediction._replace(known_probability=assessment.known_probability, shift=assessment.shift)

    @override
    def to_state(self) -> State:
        return self.classifier.to_state()

    @classmethod
    @override
    def from_state(cls, state: State) -> Self:
        return cls(RobustClassifier.from_state(state))


def train_adaptive(config: OptionalConfig, training: TrainingSet, rng: np.random.Generator) -> Predictor:
    """Fit an `AdaptivePredictor`, or a single linear discriminant if `training` has no copies."""
    indices = training.sample_indices(MAX_CLIPS, rng) if training.copies else np.arange(len(training.labels))
    subset = training.select(indices)
    if not (copies := subset.copies):
        return train_linear(config, training, rng)

    def read_vectors(copy_indices: np.ndarray) -> np.ndarray:
        return stack_vectors(select_clips(copies.features, copy_indices))

    rows = Copies(read_vectors, _get_seconds(copies.features), copies.sources, copies.is_crop)
    features, holdout_masks = subset.features, subset.make_holdout_masks(INNER_FOLDS, rng)
    classifier = fit_robust_classifier(
        stack_vectors(features), _get_seconds(features), subset.labels, rows, holdout_masks
    )
    return AdaptivePredictor(classifier, classifier.holdout and classifier.holdout.map_clips(indices))


def _get_seconds(features: Features) -> np.ndarray:
    return features["activity"].concatenate()[:, SECONDS]
