"""The feature `log_mel` as ONNX operators. Tests compare it with the feature graph's."""

import math

import numpy as np

from scenetree.audio.pcm import OFFSET_BLOCK
from scenetree.features.stft import POWER_FLOOR, Stft
from scenetree.inference.export.expressions import ExpressionBuilder, Tensor

DB_PER_LOG = 10 / math.log(10)
FLOAT16_SPLITTER = 2.0**13 + 1  # float32 has 13 more significand bits than float16


def build_mel_matrix(builder: ExpressionBuilder, filters: np.ndarray) -> Tensor:
    """Return the transpose of `filters`, (bands, bins). The graph stores only their nonzero weights."""
    matrix = filters.T.astype(np.float32)
    zeros = builder.apply("ConstantOfShape", matrix.shape)
    return zeros.apply("ScatterND", np.argwhere(matrix), matrix[matrix != 0])


def compute_log_mel(samples: Tensor, stft: Stft, mel_matrix: Tensor) -> Tensor:
    """Map `samples`, shape (batch, samples), to levels in dB, shape (batch, frames, bands)."""
    power = _compute_power(_remove_offset(samples), stft).apply("Max", POWER_FLOOR)
    levels = (power @ mel_matrix).apply("Log") * DB_PER_LOG
    # Veltkamp's splitting rounds to the precision of float16. A runtime may optimize a pair of casts away.
    scaled = levels * FLOAT16_SPLITTER
    return scaled - (scaled - levels)


def _remove_offset(samples: Tensor) -> Tensor:
    """Subtract the DC offset from the blocks that are not digital silence, as `remove_offset` does."""
    magnitudes = samples.apply("Abs").apply("Unsqueeze", [1])
    window = {"kernel_shape": [OFFSET_BLOCK], "strides": [OFFSET_BLOCK], "pads": [0, OFFSET_BLOCK - 1]}
    is_nonzero = (magnitudes.apply("MaxPool", **window).apply("Squeeze", [1]) > 0.0).cast(np.float32)
    mask = is_nonzero.apply("Gather", samples.get_size(1).enumerate_indices() / OFFSET_BLOCK, axis=1)
    total, count = (values.cast(np.float64).reduce("Sum", 1) for values in (samples, mask))
    return samples - mask * (total / count.apply("Max", np.array(1.0))).cast(np.float32)


def _compute_power(samples: Tensor, stft: Stft) -> Tensor:
    """Compute the power spectrogram by one Cooley-Tukey step, whose two short DFTs are matrix products.

    The STFT operator of ONNX Runtime is too imprecise for sizes that are not powers of 2.
    """
    size = stft.fft_size
    column_count = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    columns, rows = np.arange(column_count), np.arange(size // column_count)
    offsets = rows[:, None] + len(rows) * columns  # in a frame
    starts = (samples.get_size(1) / stft.hop_samples + 1).enumerate_indices() * stft.hop_samples
    frames = _pad_reflect(samples, size // 2).apply(
        "Gather", starts.apply("Unsqueeze", [1, 2]) + offsets, axis=1
    )
    frames *= stft.window[offsets]

    cosines, sines = _compute_rotations(columns, columns, column_count)
    real, imaginary = frames @ cosines, frames @ sines
    cosines, sines = _compute_rotations(rows, columns, size)
    real, imaginary = real * cosines - imaginary * sines, real * sines + imaginary * cosines
    cosines, sines = _compute_rotations(rows[: len(rows) // 2 + 1], rows, len(rows))
    parts = real.apply("Concat", imaginary, axis=2)
    real, imaginary = (
        samples.builder.apply("MatMul", np.hstack(pair), parts)
        for pair in ((cosines, -sines), (sines, cosines))
    )
    power = (real * real + imaginary * imaginary).apply("Reshape", [0, 0, -1])
    return power.select_range(2, [0], [size // 2 + 1])


def _pad_reflect(samples: Tensor, width: int) -> Tensor:
    """Pad as NumPy does. The Pad operator cannot reflect a signal that is shorter than `width`."""
    last = samples.get_size(1) - 1
    positions = (last + (1 + 2 * width)).enumerate_indices() - width
    indices = ((positions + last) % (last * 2).apply("Max", 1) - last).apply("Abs")
    return samples.apply("Gather", indices, axis=1)


def _compute_rotations(rows: np.ndarray, columns: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    angles = -2 * np.pi * np.outer(rows, columns) / period
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
