"""The confidence and the status of a prediction, from the results of its clips."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

type Status = Literal["ok", "shifted", "silent", "novel", "low_confidence"]
REJECTED_STATUSES = ("silent", "novel")
MIN_KNOWN_PROBABILITY = 0.5
MAX_MATCHED_SHIFT = 0.5


class ClipResult(NamedTuple):
    """The ensemble's output for one clip."""

    probabilities: np.ndarray  # (classes,), given that the class is a known one
    confidences: np.ndarray  # (classes,), the probability that each label is correct, novelty included
    known_probability: float
    shift: float
    inactivity: str  # from the silence rule: "silent", "novel" or ""


class RecordingResult(NamedTuple):
    """The ensemble's output for a recording or a window."""

    probabilities: np.ndarray  # (classes,)
    confidence: float  # of the most probable class
    status: Status


def aggregate_clips(results: Sequence[ClipResult], *, skips_inactive: bool) -> RecordingResult:
    """Average `results`. With `skips_inactive`, clips that the silence rule flags count only if all do."""
    active = [result for result in results if not result.inactivity]
    counted = active if active and skips_inactive else results
    probabilities = np.mean([result.probabilities for result in counted], axis=0)
    if not active:
        is_silent = all(result.inactivity == "silent" for result in results)
        return RecordingResult(probabilities, 0.0, "silent" if is_silent else "novel")
    confidence = float(np.mean([result.confidences[probabilities.argmax()] for result in counted]))
    if np.mean([result.known_probability for result in counted]) < MIN_KNOWN_PROBABILITY:
        return RecordingResult(probabilities, confidence, "novel")
    is_shifted = np.mean([result.shift for result in counted]) > MAX_MATCHED_SHIFT
    return RecordingResult(probabilities, confidence, "shifted" if is_shifted else "ok")
