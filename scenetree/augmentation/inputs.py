"""Application of a transform chain to the sources of the feature graph."""

from typing import Any

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.audio.reader import resample
from scenetree.audio.segmentation import Clip
from scenetree.augmentation.chain import TransformChain
from scenetree.features.stft import Analysis


def transform_inputs(
    chain: TransformChain, signal: np.ndarray, clip: Clip, analysis: Analysis
) -> dict[str, Any]:
    """Return the feature graph's inputs for `clip` after `chain`. Its excluded spans are removed first."""
    if isinstance(analysis, BandGrid):
        power = clip.remove_excluded(analysis.compute_power(signal), analysis.hop_seconds)
        return {"power": chain.apply_to_power(power, analysis)}
    rate = analysis.sample_rate
    samples = chain.apply_to_samples(clip.remove_excluded(resample(signal, clip.rate, rate), 1 / rate), rate)
    return {"signal": samples, "clip": Clip(clip.content_hash, 0, len(samples), rate)}
