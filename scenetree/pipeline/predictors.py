"""The trained predictors in models/systems, and the clip length that they are applied to."""

import numpy as np

from scenetree.pipeline.members import read_runs
from scenetree.pipeline.sources import load_clips
from scenetree.pipeline.splits import load_splits
from scenetree.systems.base import Predictor
from scenetree.systems.registry import list_predictor_types


def load_predictors(system: str, split_name: str) -> tuple[Predictor, ...]:
    """Return the predictor of each run of `system` on one split, in the form in which it was scored."""
    predictor_type = list_predictor_types()[read_runs(system, split_name, "predictor")[0]]
    return tuple(map(predictor_type.from_state, read_runs(system, split_name, "weights")))


def compute_clip_seconds() -> float:
    """Return the median training clip duration of the largest split, which is `full` if it exists."""
    clips, train = load_clips(), load_splits()[0].train
    return float(np.quantile([clips[index].seconds for index in train], 0.5, method="higher"))
