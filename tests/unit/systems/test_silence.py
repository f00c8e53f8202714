import numpy as np
import pytest

from scenetree.features.activity import measure_activity
from scenetree.systems.silence import SilenceRule, fit_silence_rule, make_default_silence_rule

# Peak level, fluctuation and seconds.
NORMAL, QUIET, TONE, HISS, ZEROS = [-20, 10, 5], [-60, 10, 5], [-10, 0.1, 5], [-40, 0.1, 5], [-110, 0, 5]


def classify(rule, activity, predicted=0):
    return rule.classify_clips(np.array(activity), np.broadcast_to(predicted, len(activity))).tolist()


def fit_rule(activity, is_band_levels=False):
    return fit_silence_rule(np.array(activity), np.arange(len(activity)), is_band_levels=is_band_levels)


def test_activity_measures_peak_level_range_and_duration():
    log_mel = np.repeat([-50, -30], 80)[:, None].repeat(16, axis=1).astype(np.float16)
    np.testing.assert_allclose(measure_activity(log_mel, 0.025), [-30, 20, 4], atol=1e-4)


@pytest.mark.parametrize("frame_count", [1, 3, 20, 400])
def test_loud_constant_spectrum_is_novel(frame_count):
    activity = measure_activity(np.full((frame_count, 16), -10.0), 0.025)
    assert classify(fit_rule([NORMAL, NORMAL]), [activity]) == ["novel"]


def test_thresholds_follow_training_clips():
    expected = ["", "silent", "novel", "silent", "silent"]
    assert classify(fit_rule([NORMAL, NORMAL]), [NORMAL, QUIET, TONE, HISS, ZEROS]) == expected


def test_band_levels_have_no_absolute_reference():
    rule = fit_rule([[-100, 10, 5]] * 2, is_band_levels=True)
    assert classify(rule, [[-105, 10, 5], [-140, 10, 5]]) == ["", "silent"]


def test_exemption_applies_to_trained_class_and_threshold_only():
    rule = SilenceRule.from_state(fit_rule([NORMAL, TONE, ZEROS]).to_state())
    assert classify(rule, [TONE, TONE, ZEROS, ZEROS], [0, 1, 1, 2]) == ["novel", "", "silent", ""]


def test_default_rule_uses_level_only_and_exempts_silence_class():
    rule = make_default_silence_rule(["park", "Silence"], is_band_levels=False)
    assert classify(rule, [QUIET, TONE, ZEROS, ZEROS], [0, 0, 0, 1]) == ["", "", "silent", ""]
