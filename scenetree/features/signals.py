"""The feature graph's source `signal`."""

from pathlib import Path

import numpy as np

from scenetree.audio.bands import open_levels
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import AudioSource, Clip


def read_signal(reader: ClipReader, source: AudioSource, clip: Clip, *, is_band_levels: bool) -> np.ndarray:
    """Return the mono samples of `clip` at its native rate, or its band levels, shape (bands, frames)."""
    if not is_band_levels:
        return reader.read(source, clip)
    levels = open_levels(source) if isinstance(source, Path) else source
    return levels[:, clip.start : clip.stop]
