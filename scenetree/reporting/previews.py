"""Reading of the audio and the spectrograms of scattered clips, for review."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scenetree.audio.bands import BandGrid
from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import Clip
from scenetree.errors import DataError
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.graph import FeatureGraph
from scenetree.features.signals import read_signal
from scenetree.features.stft import create_power_extractor
from scenetree.inference.threads import map_in_threads

MAX_PREVIEW_SECONDS = 45  # the longest clip at the default dataset.clip_seconds


class Region(NamedTuple):
    """A clip of the data set, or a window of a new recording."""

    path: str  # as in the corrections file
    location: Path
    clip: Clip  # with its content hash


class Preview(NamedTuple):
    """The first MAX_PREVIEW_SECONDS of a region."""

    clip: Clip
    samples: np.ndarray | None  # mono, at `clip.rate`; None for band levels
    log_mel: np.ndarray  # (frames, bands)


@dataclass(frozen=True)
class PreviewReader:
    """Reads regions, and computes their spectrograms with `feature_sets`."""

    feature_sets: FeatureSets

    def map_previews[Result](
        self, function: Callable[[Preview], Result], regions: Sequence[Region], title: str
    ) -> list[Result]:
        """Return `function` of each region's preview, in order, under a progress bar named `title`.

        Raises:
            DataError: A file can no longer be read.
        """
        analysis = self.feature_sets.analysis
        graph = FeatureGraph([create_power_extractor(analysis), *self.feature_sets.create_extractors()])
        is_band_levels = isinstance(analysis, BandGrid)
        # In this order, a file that cannot seek is decoded once.
        order = sorted(range(len(regions)), key=lambda i: (regions[i].location, regions[i].clip.start))

        def read_signals(reader: ClipReader) -> Iterator[tuple[Clip, np.ndarray]]:
            for index in tqdm(order, title, leave=False, disable=None):
                _, location, clip = regions[index]
                stop = min(clip.stop, clip.start + round(MAX_PREVIEW_SECONDS * clip.rate))
                clip = clip._replace(stop=stop, excluded=())
                try:
                    yield clip, read_signal(reader, location, clip, is_band_levels=is_band_levels)
                except DataError as error:
                    raise DataError(f"{location}: {error}") from None

        def apply_function(inputs: tuple[Clip, np.ndarray]) -> Result:
            clip, signal = inputs
            log_mel = graph.extract_features(["log_mel"], {"clip": clip, "signal": signal})["log_mel"]
            return function(Preview(clip, None if is_band_levels else signal, log_mel))

        with ClipReader() as reader:
            results = map_in_threads(apply_function, read_signals(reader))
        return [results[position] for position in np.argsort(order)]
