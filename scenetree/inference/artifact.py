"""The content of a model file. It is independent of the file's format version, and of params.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scenetree.features.encoders.checkpoint import Checkpoint
from scenetree.features.mel import MelFilters
from scenetree.features.patches import SampleDropout
from scenetree.features.stft import Analysis
from scenetree.lte.embedding import Embedding
from scenetree.systems.base import Predictor
from scenetree.systems.complexity import Complexity
from scenetree.systems.silence import SilenceRule


@dataclass(frozen=True)
class InputSpec:
    """How a recording is cut into clips and analyzed."""

    analysis: Analysis
    mel_filters: MelFilters | None  # None for band levels
    clip_seconds: float
    noise_window_seconds: float
    segment_seconds: float
    segment_hop_seconds: float


@dataclass(frozen=True)
class EnsembleMember:
    """A trained system, with one predictor for each of its runs."""

    name: str
    weight: float
    required_features: tuple[str, ...]
    predictors: tuple[Predictor, ...]
    complexity: Complexity | None = None  # of all runs' networks, if a model file stored it
    is_robust: bool = False  # whether it keeps its weight on shifted clips


@dataclass(frozen=True)
class ModelArtifact:
    """A packaged model.

    Attributes:
        labels: The class names, in the order of all class axes.
        input_spec: The analysis of recordings.
        members: The systems whose log probabilities are averaged.
        inverse_temperature: The factor on that average, before the softmax.
        monitor: The system that detects novelty and shift, if any. It is a member, or has weight 0.
        silence_rule: None in format version 1, whose training clips were not measured.
        embeddings: By feature set; empty unless a member requires `lte`.
        sample_dropout: None unless a member requires `patch_mask`.
        encoder: None unless a member requires `pretrained`.
        provenance: Hashes and fingerprints of the training data, for `scenetree evaluate`.
        scores: The model's entry in metrics/scores.json; empty in format version 1.
        versions: The `format` of the file that was read, and the `scenetree` release that wrote it.
            It is empty if the artifact was not read from a file.
    """

    labels: tuple[str, ...]
    input_spec: InputSpec
    members: tuple[EnsembleMember, ...]
    inverse_temperature: float
    monitor: EnsembleMember | None
    silence_rule: SilenceRule | None
    embeddings: Mapping[str, Embedding]
    sample_dropout: SampleDropout | None
    encoder: Checkpoint | None
    provenance: Mapping[str, np.ndarray]
    scores: Mapping[str, Mapping[str, float]]
    versions: Mapping[str, int | str]

    @property
    def systems(self) -> tuple[EnsembleMember, ...]:
        """The members, and the monitor if it is not one of them."""
        return (*self.members, self.monitor) if self.monitor and not self.monitor.weight else self.members

    @property
    def required_features(self) -> list[str]:
        """The features that any system or the silence rule requires, sorted."""
        return sorted({"activity", *(name for system in self.systems for name in system.required_features)})
