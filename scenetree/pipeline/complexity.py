"""The parameter counts and multiply-accumulates of the trained networks, for metrics/details.json."""

from scenetree.config.schema import AudioConfig, FeaturesConfig
from scenetree.pipeline.members import load_member_files, read_runs
from scenetree.pipeline.predictors import compute_clip_seconds, load_predictors
from scenetree.pipeline.sources import load_analysis
from scenetree.pipeline.splits import load_splits
from scenetree.systems.complexity import ClipTiming, measure_network


def measure_networks(audio: AudioConfig, features: FeaturesConfig) -> dict[str, dict[str, int | None]]:
    """Return the `Complexity` of each enabled system that has a network, from run 1 on the largest split."""
    timing = ClipTiming(
        compute_clip_seconds(),
        load_analysis(audio).hop_seconds,
        features.segment_seconds,
        features.segment_hop_seconds,
    )
    split_name = load_splits()[0].name
    results = {
        name: measure_network(
            load_predictors(name, split_name)[0], read_runs(name, split_name, "features")[0], timing
        )
        for name in load_member_files()
    }
    return {name: complexity._asdict() for name, complexity in results.items() if complexity}
