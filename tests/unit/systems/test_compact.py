import numpy as np
import pytest

from scenetree.systems.compact_fit import CLEAN, CROP, RECORDER, Examples, fit_compact_head
from scenetree.systems.networks.compact_head import build_head

FEATURE_COUNT, FRAME_COUNT = 40, 200
CLASS_MEANS = np.random.default_rng(0).normal(size=(4, FEATURE_COUNT))  # the last class is unknown
LABELS = np.arange(180) % 3
HOLDOUT_MASKS = np.arange(180) // 45 == np.arange(4)[:, None]


def draw_clips(labels, rng):
    return (CLASS_MEANS[labels] + rng.normal(0, 0.7, (len(labels), FEATURE_COUNT))).astype(np.float32)


def simulate_recorder(clips, rng):
    """Add a fixed offset, and move each clip by a random distance along the line between two classes."""
    distances = rng.normal(0, 1.5, (len(clips), 1))
    return (clips + 1 + distances * (CLASS_MEANS[0] - CLASS_MEANS[1])).astype(np.float32)


def fit_head(has_copies=True, holdout_masks=HOLDOUT_MASKS):
    rng = np.random.default_rng(1)
    clips = draw_clips(LABELS, rng)
    rows = {CLEAN: clips}
    if has_copies:
        rows |= {RECORDER: simulate_recorder(clips, rng), CROP: draw_clips(LABELS, rng)}
    sources, conditions = np.tile(np.arange(len(clips)), len(rows)), np.repeat(list(rows), len(clips))
    examples = Examples(np.vstack(list(rows.values())), sources, conditions)
    network = build_head(fit_compact_head(examples, LABELS, np.full(len(clips), FRAME_COUNT), holdout_masks))

    def predict_clips(embeddings, frame_count=FRAME_COUNT):
        outputs = np.array(
            network(np.column_stack([embeddings, np.full(len(embeddings), frame_count)])).numpy()
        )
        return outputs[:, :-2], outputs[:, -2], outputs[:, -1]

    return predict_clips


@pytest.fixture(scope="module")
def predict_clips():
    return fit_head()


@pytest.fixture
def clips():
    return draw_clips(LABELS, np.random.default_rng(2))


def test_clean_clips_are_correct_known_and_not_shifted(predict_clips, clips):
    probabilities, known, shift = predict_clips(clips)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert np.mean(probabilities.argmax(axis=1) == LABELS) > 0.98
    assert np.mean(known > 0.5) > 0.9
    assert np.mean(shift > 0.5) < 0.2


def test_copies_improve_accuracy_on_another_recorder(predict_clips, clips):
    recorded = simulate_recorder(clips, np.random.default_rng(3))
    probabilities, _, shift = predict_clips(recorded)
    baseline, _, baseline_shift = fit_head(has_copies=False)(recorded, FRAME_COUNT // 4)
    assert np.mean(probabilities.argmax(axis=1) == LABELS) > np.mean(baseline.argmax(axis=1) == LABELS) + 0.05
    assert np.mean(shift > 0.5) > 0.9
    assert baseline_shift.max() < 1e-6


def test_unknown_class_is_novel(predict_clips):
    _, known, _ = predict_clips(draw_clips(np.full(100, 3), np.random.default_rng(4)))
    assert np.mean(known < 0.5) > 0.9


def test_short_clips_are_shifted(predict_clips, clips):
    np.testing.assert_allclose(predict_clips(clips, FRAME_COUNT // 4)[2], 1)


def test_nothing_is_novel_or_shifted_without_held_out_clips(clips):
    _, known, shift = fit_head(holdout_masks=np.ones((1, len(LABELS)), bool))(clips + 5)
    assert (known.min(), shift.max()) == pytest.approx((1, 0), abs=1e-6)
