"""The mel filter matrices. Model files store them, so that prediction does not import librosa."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np

from scenetree.errors import ParameterError
from scenetree.features.stft import Stft

MFCC_BANDS, LOG_SET_BANDS = 40, 20


@dataclass(frozen=True)
class MelFilters:
    """Triangular filters, each matrix of shape (filters, bins).

    Attributes:
        log_mel: Slaney's scale, unit height.
        mfcc: Slaney's scale, unit area in Hz.
        log_set: The HTK scale, unit sum.
    """

    log_mel: np.ndarray
    mfcc: np.ndarray
    log_set: np.ndarray


@cache
def build_mel_filters(stft: Stft, mel_bands: int) -> MelFilters:
    """Build the filters for the bins of `stft`, with `mel_bands` bands in the log-mel spectrogram.

    Raises:
        ParameterError: A band contains no bin.
    """
    from librosa.filters import mel

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # empty bands are an error below
        rate, size = stft.sample_rate, stft.fft_size
        log_mel = mel(sr=rate, n_fft=size, n_mels=mel_bands, norm=None, dtype=np.float64)
        mfcc = mel(sr=rate, n_fft=size, n_mels=MFCC_BANDS, dtype=np.float64)
        log_set = mel(sr=rate, n_fft=size, n_mels=LOG_SET_BANDS, htk=True, norm=1, dtype=np.float64)
    if empty_count := int((~log_mel.any(axis=1)).sum()):
        raise ParameterError(
            f"features.mel_bands must leave no band empty; got {mel_bands}, of which {empty_count} fall "
            f"between bins {stft.frequencies[1]:.0f} Hz apart. Decrease it, or increase audio.frame_seconds"
        )
    if not mfcc.any(axis=1).all():
        raise ParameterError(
            f"audio.frame_seconds must be long enough to fill {MFCC_BANDS} mel bands; "
            f"got {stft.frame_samples / stft.sample_rate:.3g}"
        )
    return MelFilters(log_mel, mfcc, log_set)
