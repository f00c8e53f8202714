import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from scenetree.features import statistics
from scenetree.features.names import LTE_FEATURE_SETS


@given(st.integers(1, 300), st.sampled_from([4, 7, 16, 60, 128]), st.sampled_from([0, 9]))
def test_vector_is_finite_and_its_size_is_independent_of_length(frame_count, band_count, std):
    def compute_vector(length):
        rng = np.random.default_rng(length)
        features = {name: rng.random((length // 10 + 1, 12)) * std for name in LTE_FEATURE_SETS}
        return statistics.compute_clip_statistics(
            features | {"log_mel": rng.normal(-120, std, (length, band_count))}
        )

    assert np.isfinite(compute_vector(frame_count)).all()
    assert compute_vector(frame_count).shape == compute_vector(500).shape


def test_statistics_match_scipy(rng):
    levels = rng.gamma(2, 1, (2001, 3)) @ rng.normal(size=(3, 3))
    expected = linalg.logm(np.cov(levels.T) + 0.05 * np.eye(3))[np.triu_indices(3)]
    np.testing.assert_allclose(statistics.compute_log_covariance(levels), expected)
    np.testing.assert_allclose(statistics.compute_percentiles(levels)[0], np.median(levels, axis=0))
    kurtosis = stats.kurtosis(np.diff(levels, axis=0), fisher=False)
    np.testing.assert_allclose(np.exp(statistics.compute_delta_moments(levels)[2]), kurtosis, rtol=0.02)


def test_periodic_levels_peak_in_autocorrelation_and_modulation_spectrum():
    impulses = 20.0 * (np.arange(1000) % 10 == 0)[:, None]
    assert statistics.compute_onset_autocorrelation(impulses).max() > 0.95
    sinusoid = np.sin(2 * np.pi * np.arange(1000) / 7)[:, None]  # 0.29 of the Nyquist rate
    assert statistics.compute_modulation_spectrum(sinusoid).argmax() == 9
