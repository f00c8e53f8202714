"""Prints pyAudioAnalysis's seconds for a file's features. Its classifier is left out, in its favor."""

import sys
import time

from pyAudioAnalysis import MidTermFeatures, audioBasicIO

if __name__ == "__main__":
    for _ in range(2):
        start_time = time.perf_counter()
        rate, samples = audioBasicIO.read_audio_file(sys.argv[1])
        # The windows of its own examples: 1 s of 50 ms frames, neither overlapping.
        MidTermFeatures.mid_feature_extraction(samples, rate, rate, rate, rate // 20, rate // 20)
        print(time.perf_counter() - start_time)
