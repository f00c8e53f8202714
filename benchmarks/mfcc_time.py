"""Prints the seconds that one call of an MFCC function takes on a file, for several rounds."""

import sys
import timeit
from functools import partial

import soundfile

from scenetree.features.feature_sets import compute_mfcc
from scenetree.features.filter_banks import get_filter_banks
from scenetree.features.stft import Stft

if __name__ == "__main__":
    samples = soundfile.read(sys.argv[2], 30 * 44100, dtype="float32", always_2d=True)[0].mean(axis=1)
    if sys.argv[1] == "reference":
        import librosa

        from benchmarks.reference_features import FRAMING

        function = partial(librosa.feature.mfcc, y=samples, sr=44100, n_mfcc=20, n_mels=40, **FRAMING)
    else:
        stft = Stft(44100, 2205, 1102)
        function = partial(
            lambda bank: compute_mfcc(stft.compute_power(samples), bank), get_filter_banks(stft, 128).mfcc
        )
    for seconds in timeit.repeat(function, repeat=6, number=20)[1:]:
        print(seconds / 20)
