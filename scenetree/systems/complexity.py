"""The size of a system's networks, and their cost for a second of audio."""

from collections.abc import Sequence
from typing import NamedTuple

from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.systems.base import Predictor
from scenetree.systems.converted import convert_to_onnx


class ClipTiming(NamedTuple):
    """The durations that determine the row counts of a clip's features."""

    clip_seconds: float
    hop_seconds: float
    segment_seconds: float
    segment_hop_seconds: float

    def count_rows(self, feature: str) -> int:
        """Return the number of segments if `feature` has a row for each, or else the number of frames."""
        frame_count = 1 + int(round(self.clip_seconds / self.hop_seconds, 6))
        if feature not in ("lte", *LTE_FEATURE_SETS):
            return frame_count
        segment_frames = max(round(self.segment_seconds / self.hop_seconds), 1)
        return 1 + int(
            max(frame_count - segment_frames, 0) // max(self.segment_hop_seconds / self.hop_seconds, 1)
        )


class Complexity(NamedTuple):
    """The counts of one run's network. Its field names are keys of `info` and of metrics/details.json."""

    parameter_count: int
    macs_per_second: int | None  # multiply-accumulates; None if the graph's operators cannot be counted


def measure_network(predictor: Predictor, features: Sequence[str], timing: ClipTiming) -> Complexity | None:
    """Count the ONNX form of `predictor`, which requires `features`. Return None if it has no such form."""
    if not (network := convert_to_onnx(predictor).describe_network(timing.count_rows(features[0]))):
        return None
    from scenetree.systems.graphs.counting import count_macs, count_parameters

    mac_count = count_macs(*network)
    return Complexity(count_parameters(network.graph), mac_count and round(mac_count / timing.clip_seconds))
