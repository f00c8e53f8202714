"""The fit of the ensemble's weights, and the holdouts that it reads. All data is synthetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from scenetree.storage.ragged import RaggedArray
from scenetree.systems import adaptive, linear
from scenetree.systems.base import CopySet, Holdout, TrainingSet
from scenetree.systems.weighting import fit_weights

PRIORS = {"first": 2, "second": 8, "network": 1}


def draw_holdouts(clip_count, rng):
    """Return holdouts, and labels from the softmax of their logits with weights of 1.5 and 0.5."""
    first, second = rng.normal(size=(2, clip_count, 5))
    labels = (1.5 * first + 0.5 * second + rng.gumbel(size=first.shape)).argmax(axis=1)
    logits = {"first": first, "second": second}
    return {name: Holdout(np.arange(clip_count), softmax(logits[name], axis=1)) for name in logits}, labels


def test_fit_recovers_generating_weights(rng):
    holdouts, labels = draw_holdouts(10_000, rng)
    weights = fit_weights(PRIORS, holdouts, labels, np.arange(10_000))
    assert weights == pytest.approx({"first": 7.5, "second": 2.5, "network": 1}, abs=0.2)


def test_fewer_groups_keep_weights_nearer_priors(rng):
    holdouts, labels = draw_holdouts(1000, rng)
    weights = [fit_weights(PRIORS, holdouts, labels, np.arange(1000) % n)["first"] for n in (1, 10, 1000)]
    assert 2 < weights[0] < 3 < weights[1] < 7 < weights[2]


@given(st.integers(1, 30), st.floats(1e-3, 1e3), st.floats(1e-3, 1e3))
def test_weights_are_positive_and_keep_their_total(clip_count, first, second):
    holdouts, labels = draw_holdouts(clip_count, np.random.default_rng(clip_count))
    weights = fit_weights({"first": first, "second": second}, holdouts, labels, np.arange(clip_count))
    assert min(weights.values()) > 0
    assert sum(weights.values()) == pytest.approx(first + second, rel=0.005)


def test_only_clips_in_all_holdouts_are_used(rng):
    holdouts, labels = draw_holdouts(300, rng)

    def fit_on_slices(*slices):
        subsets = {
            name: Holdout(holdout.clips[rows], holdout.probabilities[rows])
            for (name, holdout), rows in zip(holdouts.items(), slices, strict=False)
        }
        return fit_weights(PRIORS, subsets, labels, np.arange(300))

    assert fit_on_slices(np.s_[::2], np.s_[::3]) == fit_on_slices(np.s_[::6], np.s_[::6]) != PRIORS
    assert fit_on_slices(np.s_[::2], np.s_[1::2]) == fit_on_slices(np.s_[:]) == PRIORS


@pytest.mark.parametrize("has_copies", [False, True])
@pytest.mark.parametrize(("class_distance", "accuracy_range"), [(0, (0.1, 0.55)), (8, (0.95, 1))])
def test_holdout_of_subsample_scores_classes_but_not_groups(
    monkeypatch, rng, has_copies, class_distance, accuracy_range
):
    monkeypatch.setattr(linear, "MAX_CLIPS", 150)
    monkeypatch.setattr(adaptive, "MAX_CLIPS", 150)
    groups = rng.permutation(240) // 4
    labels = groups % 3
    # A model that has seen a clip's group would recognize it by the group's random offset.
    vectors = rng.normal(size=(60, 100))[groups] + rng.normal(0, 0.1, (240, 100))
    vectors += class_distance * rng.normal(0, 0.2, (3, 100))[labels]

    def make_features(rows):
        arrays = {"statistics": rows, "activity": np.ones((len(rows), 3))}
        return {
            name: RaggedArray.from_arrays(list(np.float32(each[:, None]))) for name, each in arrays.items()
        }

    sources = np.arange(480) % 240
    copies = CopySet(
        make_features(vectors[sources] + rng.normal(0, 0.3, (480, 100))), sources, np.arange(480) < 240
    )
    training = TrainingSet("1", make_features(vectors), labels, groups, 3, copies if has_copies else None)
    clips, probabilities = adaptive.train_adaptive(None, training, rng).holdout
    assert len(clips) == 150
    assert (np.diff(clips) > 0).all()
    assert accuracy_range[0] <= np.mean(probabilities.argmax(axis=1) == labels[clips]) <= accuracy_range[1]
