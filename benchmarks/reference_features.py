"""The same feature sets from pyvoicebox, Gammatone and librosa. Prints the seconds that each file takes.

Each signal gets one STFT, and the filter banks are built once.
"""

import sys
import time
from typing import Any

import librosa
import numpy as np
import soundfile
from gammatone.fftweight import fft_weights
from pyvoicebox import v_specsub
from scipy.fft import dct

RATE = 44100
FRAMING: dict[str, Any] = {"n_fft": 2250, "win_length": 2205, "hop_length": 1102, "window": "hamming"}
GAMMATONE = fft_weights(2250, RATE, 64, 1, 20, RATE / 2, 1126)[0].astype(np.float32)
MEL = {bands: librosa.filters.mel(sr=RATE, n_fft=2250, n_mels=bands) for bands in (20, 40, 128)}


def extract_features(path: str) -> list[np.ndarray]:
    """Return the six segment feature sets and the log-mel spectrogram of the file at `path`."""
    noisy = librosa.to_mono(soundfile.read(path, dtype="float32")[0].T)
    sets = []
    for signal in (noisy, v_specsub(noisy, RATE).astype(np.float32)):
        magnitude = np.abs(librosa.stft(signal, **FRAMING))
        power = magnitude**2 + 1e-12
        cepstrum = librosa.feature.mfcc(S=librosa.power_to_db(MEL[40] @ power, top_db=None), n_mfcc=20)
        slopes = np.gradient(MEL[20] @ np.log(power), axis=0)
        centroid = librosa.feature.spectral_centroid(S=magnitude, sr=RATE)
        extras = [
            librosa.feature.zero_crossing_rate(signal, frame_length=2250, hop_length=1102),
            power.mean(axis=0, keepdims=True),
            (MEL[20] @ power).reshape(4, 5, -1).sum(axis=1),
            centroid,
            librosa.feature.spectral_bandwidth(S=power, sr=RATE, centroid=centroid),
        ]
        for frames in (
            dct(np.log(GAMMATONE @ magnitude + 1e-12), axis=0, norm="ortho"),
            np.vstack([cepstrum, *(librosa.feature.delta(cepstrum, order=order) for order in (1, 2))]),
            np.vstack([slopes, np.diff(slopes, axis=0), np.diff(slopes, 2, axis=0), *extras]),
        ):
            sets.append(librosa.util.frame(frames, frame_length=20, hop_length=10).mean(axis=1))
        if signal is noisy:
            sets.append(librosa.power_to_db(MEL[128] @ power, top_db=None))
    return sets


if __name__ == "__main__":
    for name in sys.argv[1:]:
        start_time = time.perf_counter()
        extract_features(name)
        print(time.perf_counter() - start_time)
