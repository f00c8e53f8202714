"""Temperature scaling and the ensemble."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from scenetree.datasets.splits import FULL, Split
from scenetree.evaluation.scores import compute_calibration_error
from scenetree.pipeline.members import calibrate_split
from scenetree.systems.calibration import fit_inverse_temperature
from scenetree.systems.ensemble import MemberProbabilities, average_log_probabilities


def test_temperature_corrects_overconfidence(rng):
    logits = rng.normal(0, 2, (8000, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    inverse_temperature = fit_inverse_temperature(4 * logits, labels)
    assert inverse_temperature == pytest.approx(0.25, rel=0.05)
    before, after = (
        compute_calibration_error(
            softmax(factor * logits, axis=1).max(axis=1), logits.argmax(axis=1) == labels
        )
        for factor in (4, 4 * inverse_temperature)
    )
    assert after < 0.03 < 0.2 < before


def test_label_smoothing_bounds_confidence():
    inverse_temperature = fit_inverse_temperature(np.eye(2)[[0, 1, 0]], np.array([0, 1, 0]))
    assert softmax(inverse_temperature * np.eye(2)[0]).max() == pytest.approx(7 / 8, abs=1e-3)


def test_calibration_error_matches_manual_calculation():
    confidence, correct = np.array([0.55, 0.6, 0.95, 1.0]), np.array([True, False, True, False])
    assert compute_calibration_error(confidence, correct) == pytest.approx((0.15 + 0.95) / 4)


def test_ensemble_is_weighted_geometric_mean(rng):
    a, b, c = 0.1 + rng.dirichlet(np.ones(4), (3, 6))
    scores = average_log_probabilities([MemberProbabilities(1, [a]), MemberProbabilities(3, [b, c])]).scores
    np.testing.assert_allclose(
        np.exp(scores), stats.gmean([a, b, c], weights=[[[1]], [[1.5]], [[1.5]]]), rtol=2e-3
    )


def test_only_robust_members_count_for_shifted_clips():
    matched, robust = np.array([[0.01, 0.99]] * 2), np.array([[0.6, 0.4]] * 2)
    members = [MemberProbabilities(1, [matched]), MemberProbabilities(1, [robust], is_robust=True)]
    probabilities = average_log_probabilities(members, shift=np.array([0, 1])).compute_probabilities(2)
    np.testing.assert_allclose(probabilities, [[0.006 / 0.402, 0.396 / 0.402], [0.6, 0.4]], atol=1e-3)


def test_fold_temperature_excludes_its_test_clips_when_folds_overlap(rng):
    ranges = {"1": ((20, 40), (0, 20)), "2": ((0, 15), (15, 40)), FULL: ((0, 40), (40, 50))}
    splits = [
        Split(name, 2, np.arange(*train), None, None, np.arange(*test))
        for name, (train, test) in ranges.items()
    ]
    scores, labels = (
        {split.name: rng.normal(size=(len(split.test), 2)) for split in splits},
        rng.integers(2, size=50),
    )
    assert calibrate_split(splits[0], splits, scores, labels) == fit_inverse_temperature(
        scores["2"][5:], labels[20:40]
    )
    assert calibrate_split(splits[0], splits[:1], scores, labels) == 1
