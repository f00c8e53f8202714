"""The feature `activity` and the silence rule as ONNX operators."""

import numpy as np

from scenetree.features.activity import BLOCK_SECONDS, FLUCTUATION_QUANTILES, MIN_BLOCK_COUNT
from scenetree.inference.export.expressions import Tensor
from scenetree.inference.export.spectrogram import DB_PER_LOG
from scenetree.systems.silence import SilenceRule


def detect_activity(log_mel: Tensor, probabilities: Tensor, rule: SilenceRule, hop_seconds: float) -> Tensor:
    """Return 0 for each clip that `rule` flags, and 1 for any other, shape (batch, 1)."""
    is_below = (measure_activity(log_mel, hop_seconds) < rule.thresholds.astype(np.float32)).cast(np.float32)
    predicted = probabilities.apply("ArgMax", axis=1, keepdims=0)
    is_applicable = log_mel.builder.apply("Gather", (~rule.exemptions).astype(np.float32), predicted)
    return 1.0 - (is_below * is_applicable).reduce("Max", 1)


def measure_activity(log_mel: Tensor, hop_seconds: float) -> Tensor:
    """Return the peak level and the fluctuation of `log_mel` in dB, shape (batch, 2)."""
    power = (log_mel / DB_PER_LOG).apply("Exp").reduce("Mean", 2).apply("Squeeze", [2])
    frame_count = power.get_size(1)
    block_size = (
        (frame_count / MIN_BLOCK_COUNT).apply("Min", round(BLOCK_SECONDS / hop_seconds)).apply("Max", 1)
    )
    block_count = frame_count / block_size
    shape = log_mel.builder.apply("Concat", [0], block_count, block_size, axis=0)
    blocks = power.select_range(1, [0], block_count * block_size).apply("Reshape", shape).reduce("Mean", 2)
    levels = log_mel.builder.sort_descending(blocks.apply("Squeeze", [2]).apply("Log") * DB_PER_LOG)
    # Linear interpolation between order statistics is a sum with triangular weights.
    ranks, last = block_count.enumerate_indices().cast(np.float32), (block_count - 1).cast(np.float32)
    low, high = (
        (levels * (1.0 - (ranks - last * (1 - quantile)).apply("Abs")).apply("Relu")).reduce("Sum", 1)
        for quantile in FLUCTUATION_QUANTILES
    )
    return (power.reduce("Max", 1).apply("Log") * DB_PER_LOG).apply("Concat", high - low, axis=1)
