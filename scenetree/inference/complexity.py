"""The complexity of a model's members. Model files store it, because counting requires the package onnx."""

from scenetree.inference.artifact import EnsembleMember, InputSpec
from scenetree.systems.complexity import ClipTiming, Complexity, measure_network


def measure_member(member: EnsembleMember, spec: InputSpec) -> Complexity | None:
    """Return the counts of `member`'s networks on a clip of `spec`, summed over its runs, or None if none."""
    timing = ClipTiming(
        spec.clip_seconds, spec.analysis.hop_seconds, spec.segment_seconds, spec.segment_hop_seconds
    )
    runs = [measure_network(run, member.required_features, timing) for run in member.predictors]
    if not (counts := [run for run in runs if run]):
        return None
    mac_count = sum(run.macs_per_second or 0 for run in counts)
    return Complexity(sum(run.parameter_count for run in counts), mac_count or None)
