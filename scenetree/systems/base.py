"""The interface of a system: its specification, its training input and its predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from scenetree.config.schema import OptionalConfig
from scenetree.sampling.folds import assign_groups_to_folds, count_group_sizes
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray

if TYPE_CHECKING:
    from scenetree.systems.graphs.session import OnnxGraph

type Features = Mapping[str, RaggedArray]  # by feature name, in the order of `required_features`


class CopySet(NamedTuple):
    """Augmented copies of clips. A clip has any number of them, or none."""

    features: Features  # with one array for each copy
    sources: np.ndarray  # (copies,), the index of each copy's clip
    is_crop: np.ndarray  # (copies,), whether it is a short window and not a simulated recorder

    def select_sources(self, indices: np.ndarray) -> CopySet | None:
        """Return the copies of the clips at `indices`, if any, with `sources` as positions in `indices`."""
        kept, order = np.flatnonzero(np.isin(self.sources, indices)), np.argsort(indices)
        sources = order[np.searchsorted(indices, self.sources[kept], sorter=order)]
        return CopySet(select_clips(self.features, kept), sources, self.is_crop[kept]) if len(kept) else None


@dataclass(frozen=True)
class TrainingSet:
    """The training clips of one split. It holds no label or group of a test clip.

    Attributes:
        split_name: For progress messages.
        features: The system's required features, with one array for each training clip.
        labels: The class index of each clip, shape (clips,).
        groups: The group index of each clip, counted from 0, shape (clips,).
        class_count: The number of classes. Each has training clips.
        copies: The copies of these clips. It is None if they have none, or the system does not use them.
    """

    split_name: str
    features: Features
    labels: np.ndarray
    groups: np.ndarray
    class_count: int
    copies: CopySet | None = None

    def select(self, indices: np.ndarray) -> TrainingSet:
        """Return the subset of the clips at `indices`, with its groups renumbered."""
        groups = np.unique(self.groups[indices], return_inverse=True)[1]
        features = select_clips(self.features, indices)
        copies = self.copies and self.copies.select_sources(indices)
        return replace(self, features=features, labels=self.labels[indices], groups=groups, copies=copies)

    def sample_indices(self, limit: int, rng: np.random.Generator) -> np.ndarray:
        """Return the sorted indices of at most `limit` clips. The largest classes are reduced first."""
        order, ranks = rng.permutation(len(self.labels)), np.empty(len(self.labels), int)
        for label in range(self.class_count):
            members = order[self.labels[order] == label]
            ranks[members] = np.arange(len(members))
        return np.sort(np.argsort(ranks, kind="stable")[: max(limit, 2 * self.class_count)])

    def make_holdout_masks(self, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the held-out mask of each inner fold, shape (folds, clips). No group spans two folds."""
        sizes = count_group_sizes(self.labels, self.groups, self.class_count)
        folds = assign_groups_to_folds(sizes, fold_count, rng)[self.groups]
        return folds == np.unique(folds)[:, None]


class Holdout(NamedTuple):
    """Predictions for training clips, each from an inner model that did not train on the clip's group."""

    clips: np.ndarray  # (rows,), ascending indices in the `TrainingSet`
    probabilities: np.ndarray  # (rows, classes)

    def map_clips(self, indices: np.ndarray) -> Holdout:
        """Convert the holdout of `training.select(indices)` to one of `training`. `indices` must ascend."""
        return Holdout(indices[self.clips], self.probabilities)


class BatchPrediction(NamedTuple):
    """A system's output for a batch of clips."""

    probabilities: np.ndarray  # float32, shape (clips, classes)
    labels: np.ndarray  # class indices, shape (clips,); a majority vote can differ from the argmax
    # From a system that trained on copies, each from 0 to 1 and of shape (clips,):
    known_probability: np.ndarray | None = None  # that the clip is of a known class
    shift: np.ndarray | None = None  # the degree to which its recorder or duration differs from training

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray) -> BatchPrediction:
        """Label each row of `probabilities` with its most probable class."""
        probabilities = probabilities.astype(np.float32)
        return cls(probabilities, probabilities.argmax(axis=1))


class NetworkInput(NamedTuple):
    """A predictor's graph, and the size of its input for one clip."""

    graph: OnnxGraph
    leading_shape: tuple[int, ...]  # of the input's first axes; the graph fixes the others


class Predictor(ABC):
    """A trained system, which can be stored as arrays and JSON.

    Attributes:
        kind: Identifies the subclass in model files.
        detects_novelty: Whether its predictions have `known_probability` and `shift`.
        holdout: Of a newly fitted predictor whose trainer cross-validates. The ensemble's weights are
            fitted on it, and it is not part of the stored form.
    """

    kind: ClassVar[str]
    detects_novelty: ClassVar[bool] = False
    holdout: Holdout | None = None

    @abstractmethod
    def predict_batch(self, features: Features) -> BatchPrediction:
        """Classify one or more clips. A clip's result must not depend on the other clips."""

    @abstractmethod
    def to_state(self) -> State:
        """Return the stored form. Its keys are part of the model file format."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """Restore a predictor from the result of `to_state`."""

    def get_curves(self) -> Mapping[str, np.ndarray]:
        """Return the training metrics of a newly fitted predictor, each of shape (epochs,)."""
        return {}

    def describe_network(self, row_count: int) -> NetworkInput | None:
        """Return the ONNX graph, if any, and its input for a clip with `row_count` rows of its feature."""
        return None


@dataclass(frozen=True)
class SystemSpec[Config: OptionalConfig]:
    """The definition of a system.

    Attributes:
        name: Its name in the scores, in `ensemble` and in `package.systems`.
        config_type: The type of its section in params.yaml. A field `runs` repeats its training.
        required_features: Names from SYSTEM_FEATURES.
        trainer: Fits a predictor. It must take all its randomness from the generator.
        predictor_type: The class that `trainer` returns, or a tuple of such classes.
        section: Its section in params.yaml; by default `name`.
        uses_copies: Whether it trains on augmented copies. Their features must not be fitted ones.
        is_robust: Whether it generalizes to other recorders, for example through pretraining. If so, it keeps
            its ensemble weight on shifted clips, as does any system that detects novelty.
    """

    name: str
    config_type: type[Config]
    required_features: tuple[str, ...]
    trainer: Callable[[Config, TrainingSet, np.random.Generator], Predictor]
    predictor_type: type[Predictor] | tuple[type[Predictor], ...]
    section: str = ""
    uses_copies: bool = False
    is_robust: bool = False

    @property
    def predictor_types(self) -> tuple[type[Predictor], ...]:
        """`predictor_type` as a tuple."""
        return self.predictor_type if isinstance(self.predictor_type, tuple) else (self.predictor_type,)

    def __post_init__(self) -> None:
        object.__setattr__(self, "section", self.section or self.name)


def select_clips(features: Features, indices: np.ndarray) -> Features:
    """Return views of `features` that contain the clips at `indices`."""
    return {name: arrays.select(indices) for name, arrays in features.items()}
