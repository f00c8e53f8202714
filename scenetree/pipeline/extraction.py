"""Evaluation of the feature graph over all clips, for the stages that store per-clip features."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from scenetree.config.environment import load_environment
from scenetree.execution.cache import DiskCache, compute_cache_key, evict_periodically
from scenetree.execution.executors import make_batches, run_tasks
from scenetree.features.graph import FeatureExtractor, FeatureGraph
from scenetree.pipeline.feature_store import STORED_FEATURES, load_requested_features, open_features
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedWriter

if TYPE_CHECKING:
    from scenetree.pipeline.sources import ClipSource

SECONDS_PER_TASK = 120
FRAMES_PER_TASK = 50_000
MAX_CACHE_BYTES_PER_SECOND = 100_000  # of audio: about twice what denoise and featurize store by default

type ExtractorFactory = Callable[..., list[FeatureExtractor]]


@dataclass(frozen=True)
class ClipExtractor:
    """Computes a stage's features of one clip at a time, through that stage's cache."""

    cache: DiskCache
    names: list[str]
    create_extractors: ExtractorFactory
    arguments: tuple[Any, ...]

    @classmethod
    def for_stage(
        cls, stage: str, create_extractors: ExtractorFactory, arguments: tuple[Any, ...]
    ) -> ClipExtractor:
        """Return the extractor of the features that are requested from `stage`. See `write_clip_features`."""
        cache = DiskCache.for_module(f"stages.{stage}", arguments)
        return cls(cache, load_requested_features(stage), create_extractors, arguments)

    @property
    def input_names(self) -> list[str]:
        """The stored features that `names` depend on."""
        return sorted({input_name for name in self.names for input_name in STORED_FEATURES[name].inputs})

    @cached_property
    def graph(self) -> FeatureGraph:
        """The stage's part of the feature graph. It is not built while all clips are cached."""
        return FeatureGraph(self.create_extractors(*self.arguments))

    def get_features(
        self, inputs: Mapping[str, Any], load_sources: Callable[[], Mapping[str, Any]]
    ) -> dict[str, np.ndarray]:
        """Return the features `names`. `inputs` identify the clip; a cache miss also calls `load_sources`."""
        key = compute_cache_key(inputs)
        features = self.cache.get(key) or {}
        if missing := [name for name in self.names if name not in features]:
            features |= self.graph.extract_features(missing, {**inputs, **load_sources()})
            self.cache.put(key, features)
        return {name: features[name] for name in self.names}


def write_clip_features(
    stage: str,
    create_extractors: ExtractorFactory,
    arguments: tuple[Any, ...] = (),
    sources: Sequence[ClipSource] = (),
    max_workers: int | None = None,
    prefetch: ClipExtractor | None = None,
) -> None:
    """Compute the features that are requested from `stage`, and write all of the stage's feature files.

    Each clip's features are cached by the stage's code, `arguments`, and the clip's inputs.

    Args:
        stage: The stage's name.
        create_extractors: Is called in the workers with `arguments`.
        arguments: All values that determine the extractors.
        sources: All clips, if the extractors read their signals. Otherwise only stored features are inputs.
        max_workers: A limit on the number of local workers, in addition to SCENETREE_JOBS.
        prefetch: A later stage, which needs only `power` and this stage's features. Its cache is filled
            now, so that each clip is decoded and transformed once. This changes no output.
    """
    tasks = []
    if names := load_requested_features(stage):
        extractor = ClipExtractor.for_stage(stage, create_extractors, arguments)
        prefetch = prefetch if prefetch and _is_cache_sufficient(sources) else None
        tasks = [
            (extractor, prefetch, indices, sources[indices.start : indices.stop])
            for indices in _batch_clips(sources)
        ]
    with ExitStack() as stack:
        output_paths = sorted(
            {feature.path for feature in STORED_FEATURES.values() if feature.stage == stage}
        )
        files = {path: stack.enter_context(hdf5.create_file(path)) for path in output_paths}
        locations = {name: STORED_FEATURES[name] for name in names}
        writers = {
            name: RaggedWriter(files[stored.path].require_group(stored.group))
            for name, stored in locations.items()
        }
        for batch in (
            evict_periodically(run_tasks(_extract_batch, tasks, stage, max_workers)) if tasks else ()
        ):
            for name, writer in writers.items():
                writer.extend([features[name] for features in batch])


def _batch_clips(sources: Sequence[ClipSource]) -> list[range]:
    if sources:
        return make_batches([source.clip.seconds for source in sources], SECONDS_PER_TASK)
    with open_features(["log_mel"]) as features:
        return make_batches(features["log_mel"].lengths.tolist(), FRAMES_PER_TASK)


def _is_cache_sufficient(sources: Sequence[ClipSource]) -> bool:
    """Return whether a later stage will find all entries. On a cluster, each machine may have its own."""
    environment, seconds = load_environment(), sum(source.clip.seconds for source in sources)
    fits = seconds * MAX_CACHE_BYTES_PER_SECOND <= environment.cache_gigabytes * 1e9
    return fits and not environment.scheduler_address


def _extract_batch(
    extractor: ClipExtractor, prefetch: ClipExtractor | None, indices: range, sources: Sequence[ClipSource]
) -> list[dict[str, np.ndarray]]:
    with open_features(extractor.input_names) as stored:
        rows = ({name: arrays[index] for name, arrays in stored.items()} for index in indices)
        if not sources:
            return [extractor.get_features(inputs, dict) for inputs in rows]
        return [_extract_clip(extractor, prefetch, *pair) for pair in zip(rows, sources, strict=True)]


def _extract_clip(
    extractor: ClipExtractor, prefetch: ClipExtractor | None, stored: dict[str, Any], source: ClipSource
) -> dict[str, np.ndarray]:
    inputs, loaded = stored | {"clip": source.clip}, dict[str, Any]()

    def load_sources() -> dict[str, Any]:
        loaded["signal"] = source.read_signal()
        if prefetch:
            loaded.update(extractor.graph.extract_features(["power"], inputs | loaded))
        return loaded

    features = extractor.get_features(inputs, load_sources)
    if prefetch and loaded:
        later_inputs = {name: features[name] for name in prefetch.input_names}
        prefetch.get_features(later_inputs | {"clip": source.clip}, loaded.copy)
    return features
