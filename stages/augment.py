"""Compute the features of each clip's augmented copies, which depend on its content and on no label."""

import numpy as np

from scenetree.augmentation.copies import draw_clip_chains, select_source_clips
from scenetree.augmentation.inputs import transform_inputs
from scenetree.config.schema import FeaturesConfig, Params
from scenetree.execution.cache import DiskCache, compute_cache_key, evict_periodically
from scenetree.execution.executors import make_batches, run_tasks
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import get_filter_banks
from scenetree.features.graph import FeatureGraph
from scenetree.features.spectral import create_spectral_extractors
from scenetree.features.stft import Analysis
from scenetree.pipeline import paths
from scenetree.pipeline.feature_store import load_requested_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.sources import ClipSource, load_analysis, load_clip_sources
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedWriter

SECONDS_PER_TASK = 60


def main(params: Params) -> None:
    """Run the stage."""
    if not (names := load_requested_features("augment")):
        hdf5.write_file(paths.AUGMENTED, {})
        return
    sources, copy_count = load_clip_sources(), params.augmentation.copies
    indices = select_source_clips([source.clip for source in sources], params.seed)
    arguments = (params.seed, load_analysis(params.audio), params.features, params.denoise.window_seconds)
    cache = DiskCache.for_module("stages.augment", names, arguments)
    tasks = [
        (cache, names, copy_count, [sources[index] for index in indices[batch]], *arguments)
        for batch in make_batches([sources[index].clip.seconds for index in indices], SECONDS_PER_TASK)
    ]
    with hdf5.create_file(paths.AUGMENTED) as file:
        writers = {name: RaggedWriter(file.create_group(name)) for name in names}
        for copies in evict_periodically(run_tasks(extract_copies, tasks, "augment")):
            for name, writer in writers.items():
                writer.extend([features[name] for features in copies])
        is_crop = np.tile(np.arange(1 + copy_count) == 0, len(indices))
        hdf5.write_group(file, {"sources": indices.repeat(1 + copy_count), "is_crop": is_crop})


def extract_copies(
    cache: DiskCache,
    names: list[str],
    copy_count: int,
    sources: list[ClipSource],
    seed: int,
    analysis: Analysis,
    config: FeaturesConfig,
    noise_window_seconds: float,
) -> list[dict[str, np.ndarray]]:
    """Return the features `names` of each source's crop, followed by those of its `copy_count` copies."""
    banks = get_filter_banks(analysis, config.mel_bands)
    feature_sets = FeatureSets(analysis, banks, config.segment_seconds, config.segment_hop_seconds)
    graph, copies = FeatureGraph(create_spectral_extractors(feature_sets, noise_window_seconds)), []
    for source in sources:
        chains = draw_clip_chains(source.clip, copy_count, seed)
        if (features := cache.get(key := compute_cache_key([source.clip, chains]))) is None:
            signal = source.read_signal()
            inputs = (transform_inputs(chain, signal, source.clip, analysis) for chain in chains)
            cache.put(key, features := [graph.extract_features(names, item) for item in inputs])
        copies += features
    return copies


if __name__ == "__main__":
    run_stage(main)
