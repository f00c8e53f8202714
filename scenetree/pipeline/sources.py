"""The outputs of the download stage: the clips and their files."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import Clip
from scenetree.config.schema import AudioConfig
from scenetree.errors import DataError
from scenetree.features.signals import read_signal
from scenetree.features.stft import Analysis, Stft
from scenetree.pipeline import paths
from scenetree.storage import hdf5
from scenetree.storage.files import get_stat_signature

# One reader in each worker process. Tasks arrive in clip order, so a worker decodes each file at most once.
_get_reader = cache(ClipReader)


@dataclass(frozen=True)
class ClipSource:
    """A clip, and the file that held its content when the download stage ran."""

    clip: Clip
    location: Path
    stat_signature: str

    def read_signal(self) -> np.ndarray:
        """Return the feature graph's `signal`.

        Raises:
            DataError: The file's size or mtime changed, so the cache key would hold a stale content hash.
        """
        is_band_levels = self.location.suffix.lower() == ".npy"
        try:
            signal = read_signal(_get_reader(), self.location, self.clip, is_band_levels=is_band_levels)
        except DataError as error:
            raise DataError(f"{self.location}: {error}") from None
        signal = np.array(signal) if is_band_levels else signal  # reads the memory map before the check
        if get_stat_signature(self.location) != self.stat_signature:
            raise DataError(f"{self.location} has changed since the download stage ran: run `dvc repro`")
        return signal


def load_grid() -> BandGrid | None:
    """Return the data set's band grid, or None if it holds audio."""
    grid = hdf5.read_file(paths.CLIPS, "grid")
    return BandGrid.model_validate_json(grid) if grid else None


def load_analysis(config: AudioConfig) -> Analysis:
    """Return the data set's band grid if it has one, or else the STFT of `config`."""
    return load_grid() or Stft.from_params(config)


def load_clips() -> list[Clip]:
    """Return all clips, in the order of their indices."""
    return [Clip(*fields) for fields in hdf5.read_file(paths.CLIPS, "clips")]


def load_clip_sources() -> list[ClipSource]:
    """Return all clips with their files. Raises DataError if a file changed after the download stage."""
    locations = json.loads(paths.LOCATIONS.read_bytes()) if paths.LOCATIONS.exists() else {}
    files = {
        content_hash: (Path(location), signature)
        for content_hash, (location, signature) in locations.items()
        if get_stat_signature(Path(location)) == signature
    }
    clips = load_clips()
    if any(clip.content_hash not in files for clip in clips):
        raise DataError("the recordings have changed since the download stage ran: run `dvc repro`")
    return [ClipSource(clip, *files[clip.content_hash]) for clip in clips]
