"""The feature `pretrained`: the pooled hidden states of a frozen encoder."""

from pathlib import Path

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.audio.reader import resample
from scenetree.audio.segmentation import Clip
from scenetree.features.encoders.synthesis import synthesize_noise
from scenetree.features.graph import FeatureExtractor


def create_pretrained_extractor(
    directory: Path, grid: BandGrid | None, threads: int | None = None
) -> FeatureExtractor:
    """Return the extractor of `pretrained`, shape (1, states). It imports PyTorch on its first clip.

    Args:
        directory: The encoder's verified files.
        grid: The bands and hop if `signal` holds band levels, or None if it holds samples.
        threads: PyTorch's thread count, or None to leave it unchanged.
    """

    def compute_row(signal: np.ndarray, clip: Clip) -> np.ndarray:
        from scenetree.features.encoders.pooling import compute_pooled_states, load_encoder

        encoder = load_encoder(directory, threads)
        if grid:
            samples = synthesize_noise(clip.remove_excluded(signal.T, grid.hop_seconds), grid, encoder.rate)
        else:
            samples = clip.remove_excluded(resample(signal, clip.rate, encoder.rate), 1 / encoder.rate)
        return compute_pooled_states(encoder, samples)[None]

    return FeatureExtractor("pretrained", ("signal", "clip"), compute_row)
