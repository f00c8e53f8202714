import numpy as np
import pytest

from scenetree.inference.status import ClipResult, aggregate_clips


def make_result(probabilities, known_probability=1.0, shift=0.0, inactivity=""):
    probabilities = np.array(probabilities)
    return ClipResult(probabilities, known_probability * probabilities, known_probability, shift, inactivity)


@pytest.mark.parametrize(
    ("options", "status", "confidence"),
    [
        ({}, "ok", 0.8),
        ({"shift": 0.9}, "shifted", 0.8),
        ({"shift": 0.9, "known_probability": 0.25}, "novel", 0.2),
        ({"inactivity": "silent"}, "silent", 0),
        ({"inactivity": "novel"}, "novel", 0),
    ],
)
def test_status_and_confidence(options, status, confidence):
    result = aggregate_clips([make_result([0.8, 0.2], **options)], skips_inactive=True)
    assert (result.status, result.confidence) == (status, pytest.approx(confidence))


@pytest.mark.parametrize(("skips_inactive", "expected"), [(True, [0.8, 0.2]), (False, [0.4, 0.6])])
def test_silent_clips_of_partly_silent_recording(skips_inactive, expected):
    results = [make_result([0.8, 0.2]), make_result([0.0, 1.0], inactivity="silent")]
    result = aggregate_clips(results, skips_inactive=skips_inactive)
    assert (result.status, result.probabilities.tolist()) == ("ok", pytest.approx(expected))
