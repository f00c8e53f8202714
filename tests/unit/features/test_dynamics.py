import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scenetree.features.dynamics import BlockMoments


@given(st.integers(1, 300), st.integers(4, 130), st.integers(16, 600), st.sampled_from([0, 10]))
def test_descriptors_are_finite_and_of_fixed_size(frame_count, band_count, window_frames, std):
    log_mel = np.random.default_rng(frame_count).normal(-120, std, (frame_count, band_count))
    descriptors = BlockMoments.measure(log_mel.astype(np.float16)).describe_windows(window_frames, 3)
    expected_shape = BlockMoments.measure(np.zeros((500, band_count))).describe_windows(32, 3).shape
    assert descriptors.shape == expected_shape
    assert np.isfinite(descriptors).all()


def test_level_moments_match_direct_computation(rng):
    log_mel = rng.normal(-40, 6, (256, 20)) + np.linspace(0, 30, 256)[:, None]
    descriptors = BlockMoments.measure(log_mel).describe_windows(64, 4)
    for actual, window in zip(descriptors, np.split(log_mel, 4), strict=True):
        weights = np.sqrt((10 ** (window / 10)).sum(axis=1)).reshape(4, 16).mean(axis=1).repeat(16)
        mean = np.average(window, 0, weights)
        amplitude, power = (np.average(10 ** (window / scale), 0, weights) for scale in (20, 10))
        variance = np.average((window - mean) ** 2, 0, weights)
        expected = [mean, np.log(amplitude), np.log(power / amplitude**2), np.log(variance + 0.01)]
        np.testing.assert_allclose(actual[:80], np.concatenate(expected), atol=1e-3)


def test_gain_changes_only_levels(rng):
    log_mel = rng.normal(-40, 6, (200, 20))
    quiet, loud = (BlockMoments.measure(log_mel + gain).describe_windows(32, 5) for gain in (0, 20))
    np.testing.assert_allclose(loud[:, :20], quiet[:, :20] + 20, atol=1e-3)
    assert np.sum(np.abs(loud - quiet).max(axis=0) > 0.02) == 3 * 20  # mean levels, amplitudes and medians
