import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenetree.features import patches
from scenetree.storage.ragged import RaggedArray


def fit_masks(clip_scores, ratio):
    """The first four clips train, in two classes."""
    scores, train = RaggedArray.from_arrays(clip_scores), np.arange(4)
    threshold = patches.fit_threshold(scores.select(train), ratio)
    return threshold, list(patches.compute_patch_masks(scores, threshold, train, np.array([0, 0, 1, 1])))


@given(st.integers(1, 40))
def test_scores_are_patch_variances_or_means(frame_count):
    log_mel = np.random.default_rng(frame_count).normal(-60, 9, (frame_count, 5)).astype(np.float16)
    padded = np.resize(log_mel, (max(frame_count, 16), 5)).astype(float)
    values = np.array([padded[start : start + 16].ravel() for start in range(len(padded) - 15)])
    for criterion, expected in (("variance", values.var(axis=1)), ("magnitude", values.mean(axis=1))):
        np.testing.assert_allclose(patches.compute_patch_scores(log_mel, 16, criterion), expected, rtol=1e-5)


@pytest.mark.parametrize("ratio", [0, 0.01, 0.2])
def test_threshold_depends_on_training_patches_only(rng, ratio):
    scores = [*rng.random((4, 100)), np.linspace(-2, -1, 100)]
    threshold, masks = fit_masks(scores, ratio)
    assert np.sum(masks[:4]) == 400 - round(400 * ratio)
    assert np.array(scores[:4])[masks[:4]].min() > threshold
    assert masks[4].sum() == (1 if ratio else 100)
    assert masks[4][-1]


def test_sampled_threshold_drops_the_same_fraction(monkeypatch, rng):
    monkeypatch.setattr(patches, "MAX_RANKED_PATCHES", 4000)
    assert np.mean(fit_masks(list(rng.random((4, 10_000))), 0.2)[1]) == pytest.approx(0.8, abs=0.02)


def test_class_below_threshold_keeps_its_patches(rng):
    assert np.all(fit_masks([*np.zeros((2, 10)), *(1 + rng.random((3, 10)))], 0.1)[1][:2])


def test_frame_mask_follows_centered_patch_mask():
    assert np.flatnonzero(~patches.compute_frame_mask(np.array([True, False, True]), 6)).tolist() == [3]


@given(st.integers(1, 500), st.integers(0, 499))
def test_patch_starts_cover_clip_and_are_never_empty(start_count, kept_start):
    starts = patches.select_patch_starts(np.ones(start_count, bool), 128)
    assert (starts[0], starts[-1]) == (0, start_count - 1)
    assert (np.diff(starts) <= 64).all()
    kept_start %= start_count
    assert patches.select_patch_starts(np.arange(start_count) == kept_start, 128).tolist() == [kept_start]
