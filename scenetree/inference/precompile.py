"""`python -m scenetree.inference.precompile` fills Numba's cache for prediction and the default stages."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from scenetree.audio.files import inspect_file
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import cut_clips
from scenetree.config.schema import LabelTreeConfig
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import build_filter_banks
from scenetree.features.graph import FeatureGraph
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.features.spectral import create_spectral_extractors
from scenetree.features.stft import Stft
from scenetree.lte.embedding import UNSEEN, fit_embedding

STFT = Stft(sample_rate=8000, frame_samples=64, hop_samples=32)


def compile_kernels() -> None:
    """Decode a synthetic second of mono and of stereo, compute its feature sets, and fit a label tree."""
    rng = np.random.default_rng(0)
    feature_sets = FeatureSets(STFT, build_filter_banks(STFT, None), 0.05, 0.05)
    graph = FeatureGraph(create_spectral_extractors(feature_sets, noise_window_seconds=0.5))
    with TemporaryDirectory() as directory, ClipReader() as reader:
        for channel_count in (1, 2):
            path = Path(directory, f"{channel_count}.wav")
            soundfile.write(path, rng.uniform(-0.5, 0.5, (STFT.sample_rate, channel_count)), STFT.sample_rate)
            (clip,) = cut_clips(inspect_file(path, None), 0, None, clip_seconds=1)
            inputs = {"signal": reader.read(path, clip), "clip": clip}
            segments = graph.extract_features(LTE_FEATURE_SETS, inputs)[LTE_FEATURE_SETS[0]]
    groups = np.arange(len(segments)) % 4
    config = LabelTreeConfig(enabled=True, trees=2, rows_per_tree="all", parts=2)
    fit_embedding(segments, groups % 2, groups, config, rng).compute_image(
        segments, np.full_like(groups, UNSEEN)
    )


if __name__ == "__main__":
    compile_kernels()
