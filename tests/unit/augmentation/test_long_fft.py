import numpy as np
import pytest

from scenetree.augmentation.long_fft import compute_irfft, compute_rfft


@pytest.mark.parametrize("fft_size", [1, 2, 3, 4, 6, 9, 12, 15, 16, 20, 97, 3375, 230_400])
def test_transforms_match_numpy(fft_size, rng):
    samples = rng.normal(size=rng.integers(fft_size) + 1).astype(np.float32)
    spectrum = compute_rfft(samples, fft_size)
    expected = np.fft.rfft(samples.astype(float), fft_size)
    np.testing.assert_allclose(spectrum, expected, atol=1e-6 * np.abs(expected).max())
    # The imaginary parts at 0 Hz and at the Nyquist frequency must be ignored.
    spectrum = rng.normal(size=2 * len(spectrum)).astype(np.float32).view(np.complex64)
    actual, expected = compute_irfft(spectrum, fft_size), np.fft.irfft(spectrum.astype(complex), fft_size)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=1e-6 * np.abs(expected).max())
