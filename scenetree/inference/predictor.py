"""Prediction with a model artifact, through the same feature graph and predictors as the stages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.features.encoders.checkpoint import verify_checkpoint
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import build_filter_banks
from scenetree.features.graph import FeatureGraph
from scenetree.features.pretrained import create_pretrained_extractor
from scenetree.features.spectral import create_spectral_extractors
from scenetree.inference.artifact import ModelArtifact
from scenetree.inference.status import ClipResult, RecordingResult, aggregate_clips
from scenetree.inference.threads import map_in_threads
from scenetree.lte.extractor import create_lte_extractor
from scenetree.systems.ensemble import MemberProbabilities, average_log_probabilities
from scenetree.systems.silence import make_default_silence_rule


class EnsemblePredictor:
    """Computes the ensemble's probabilities. Threads can share an instance.

    Args:
        artifact: The model.
        encoder_directory: A copy of the model's pretrained encoder, in place of its recorded location.

    Attributes:
        is_band_levels: Whether the model takes band levels, and not audio.
        is_version_1: Whether the model was trained in format version 1, even if its file was upgraded.
    """

    def __init__(self, artifact: ModelArtifact, encoder_directory: str | None = None) -> None:
        self._artifact = artifact
        self._graph = build_feature_graph(artifact, encoder_directory)
        self.is_band_levels = not artifact.input_spec.mel_filters
        self.is_version_1 = artifact.silence_rule is None
        self._silence_rule = artifact.silence_rule or make_default_silence_rule(
            artifact.labels, is_band_levels=self.is_band_levels
        )

    def predict_batch(self, clips: Iterable[Mapping[str, Any]]) -> list[ClipResult]:
        """Classify `clips`, each a mapping with the feature graph's sources."""
        artifact, monitor = self._artifact, self._artifact.monitor
        if not (features := self._graph.extract_batch(artifact.required_features, clips, map_in_threads)):
            return []
        predictions = {}
        for system in artifact.systems:
            inputs = {name: features[name] for name in system.required_features}
            predictions[system.name] = [predictor.predict_batch(inputs) for predictor in system.predictors]
        members = [
            MemberProbabilities(
                member.weight,
                [prediction.probabilities for prediction in predictions[member.name]],
                member.is_robust,
            )
            for member in artifact.members
        ]
        activity = features["activity"].values
        known_probability: Any
        shift: Any
        known_probability, shift = (
            predictions[monitor.name][0][2:] if monitor else (np.ones(len(activity)), np.zeros(len(activity)))
        )
        probabilities = average_log_probabilities(members, shift).compute_probabilities(
            artifact.inverse_temperature
        )
        confidences = probabilities
        if monitor and not monitor.weight:
            # The members are not calibrated for shifted clips, so the monitor bounds their confidence.
            bound = np.minimum(probabilities, predictions[monitor.name][0].probabilities)
            confidences = probabilities + shift[:, None] * (bound - probabilities)
        inactivity = self._silence_rule.classify_clips(activity, probabilities.argmax(axis=1))
        columns = (
            probabilities,
            known_probability[:, None] * confidences,
            known_probability,
            shift,
            inactivity.tolist(),
        )
        return list(map(ClipResult, *columns, strict=True))

    def aggregate_clips(self, results: Sequence[ClipResult]) -> RecordingResult:
        """Combine the clips of one recording or window. In format version 1, inactive clips count too."""
        return aggregate_clips(results, skips_inactive=not self.is_version_1)


def build_feature_graph(artifact: ModelArtifact, encoder_directory: str | None) -> FeatureGraph:
    """Return the graph of all features that `artifact` can require."""
    spec = artifact.input_spec
    banks = build_filter_banks(spec.analysis, spec.mel_filters)
    feature_sets = FeatureSets(spec.analysis, banks, spec.segment_seconds, spec.segment_hop_seconds)
    extractors = create_spectral_extractors(feature_sets, spec.noise_window_seconds)
    if artifact.embeddings:
        extractors.append(create_lte_extractor(artifact.embeddings, map_function=map_in_threads))
    if artifact.sample_dropout:
        extractors.append(artifact.sample_dropout.create_extractor())
    if artifact.encoder:
        grid = spec.analysis if isinstance(spec.analysis, BandGrid) else None
        extractors.append(
            create_pretrained_extractor(verify_checkpoint(artifact.encoder, encoder_directory), grid)
        )
    return FeatureGraph(extractors)
