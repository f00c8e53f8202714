"""Detection of clips without a usable signal: silence, a dead or stuck microphone, hum and test tones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scenetree.features.activity import FLUCTUATION, LEVEL
from scenetree.storage.hdf5 import State

MIN_LEVEL_DB = -75.0  # in log-mel units; with the default features, white noise at -84 dBFS
MIN_BAND_LEVEL_DB = -150.0  # band levels have no fixed reference, so only their floor is certainly silent
LEVEL_MARGIN_DB = 30.0  # below the quietest training clip
MIN_FLUCTUATION_DB = 0.45  # white noise has about 0.3 dB
MIN_CLASS_FRACTION = 0.2  # of a class's training clips, which exempts the class from a threshold


@dataclass(frozen=True)
class SilenceRule:
    """Flags clips that are too quiet or too steady, unless their predicted class is so too.

    Attributes:
        thresholds: The minimum peak level and the minimum fluctuation, in dB.
        exemptions: Whether each class is exempt from each threshold, shape (classes, 2).
    """

    thresholds: np.ndarray
    exemptions: np.ndarray

    def classify_clips(self, activity: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return `silent`, `novel` for a loud and steady signal such as a tone, or "" for each clip.

        Args:
            activity: The feature of that name, shape (clips, 3).
            predicted: The most probable class of each clip.
        """
        is_below = activity[:, [LEVEL, FLUCTUATION]] < self.thresholds
        is_quiet, is_steady = (is_below & ~self.exemptions[predicted]).T
        is_faint = activity[:, LEVEL] < self.thresholds[0] + LEVEL_MARGIN_DB
        return np.select([is_quiet | (is_steady & is_faint), is_steady], ["silent", "novel"], "")

    def to_state(self) -> State:
        """Return the stored form."""
        return {"thresholds": self.thresholds, "exemptions": self.exemptions}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a rule from the result of `to_state`."""
        return cls(state["thresholds"], state["exemptions"])


def fit_silence_rule(activity: np.ndarray, labels: np.ndarray, *, is_band_levels: bool) -> SilenceRule:
    """Fit on the training clips' `activity`, shape (clips, 3), and their class indices."""
    floor_db = MIN_BAND_LEVEL_DB if is_band_levels else MIN_LEVEL_DB
    audible = activity[activity[:, LEVEL] >= floor_db, LEVEL]
    min_level = max(audible.min() - LEVEL_MARGIN_DB, floor_db) if len(audible) else floor_db
    thresholds = np.array([min_level, MIN_FLUCTUATION_DB])
    is_below = activity[:, [LEVEL, FLUCTUATION]] < thresholds
    fractions = np.array([is_below[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    return SilenceRule(thresholds, fractions >= MIN_CLASS_FRACTION)


def make_default_silence_rule(labels: Sequence[str], *, is_band_levels: bool) -> SilenceRule:
    """Return the rule for a model whose training clips were not measured.

    Any of its classes may be steady, so only the level counts. A class that is named for silence is exempt.
    """
    thresholds = np.array([MIN_BAND_LEVEL_DB if is_band_levels else MIN_LEVEL_DB, 0])
    return SilenceRule(thresholds, np.array([["silen" in label.casefold()] * 2 for label in labels]))
