"""The settings that the Keras layers and their ONNX graphs share, and that the weights do not imply."""

import math
from typing import NamedTuple

import numpy as np

from scenetree.features.statistics import pool_bands

NORMALIZATION_EPSILON = 1e-3
STEM_ROWS = 32  # the strided stem leaves about this many frequency rows
STEM_TIME_STRIDE = 4

TEXTURE_KERNEL, TEXTURE_STRIDE = (7, 5), 2  # in frames and bands
TEXTURE_ROWS, TEXTURE_FRAMES = 16, 8  # the frequency rows that remain, and the frames in each time step
TEXTURE_INPUT_DB = 10  # the unit of the texture stem's input
TEXTURE_FLOOR = 0.03  # is added before the logarithm, in that unit

REGION_COUNT = 8
LOUDNESS_EXPONENT = 0.25  # a time step's weight is its power to this exponent
LOG_POWER_SCALE = TEXTURE_INPUT_DB * math.log(10) / 10  # converts the input to the natural log of power


class TextureAxis(NamedTuple):
    """The geometry of the texture stem along time or frequency. Edge values pad the input."""

    size: int
    kernel: int
    pool: int  # the input positions for each output position

    @property
    def output_size(self) -> int:
        """The number of output positions."""
        return math.ceil(self.size / self.pool)

    @property
    def excess(self) -> int:
        """The padding at the end that completes the last pool."""
        return self.output_size * self.pool - self.size

    def list_indices(self, kernel: int, stride: int) -> np.ndarray:
        """Return the input index of each tap, shape (kernel, pool // stride, output_size)."""
        centers = np.arange(0, self.pool, stride)[:, None] + np.arange(self.output_size) * self.pool
        return np.clip(np.arange(kernel)[:, None, None] - kernel // 2 + centers, 0, self.size - 1)


def compute_stem_strides(band_count: int) -> tuple[int, int]:
    """Return the strides of the strided stem, in time and in frequency."""
    return STEM_TIME_STRIDE, math.ceil(band_count / STEM_ROWS)


def compute_texture_axes(frame_count: int, band_count: int) -> tuple[TextureAxis, TextureAxis]:
    """Return the texture stem's geometry in time and in frequency."""
    band_pool = TEXTURE_STRIDE * math.ceil(band_count / (TEXTURE_STRIDE * TEXTURE_ROWS))
    return TextureAxis(frame_count, TEXTURE_KERNEL[0], TEXTURE_FRAMES), TextureAxis(
        band_count, TEXTURE_KERNEL[1], band_pool
    )


def create_region_matrix(row_count: int) -> np.ndarray:
    """Return the matrix that averages frequency rows into regions, shape (row_count, regions)."""
    return pool_bands(np.eye(row_count, dtype=np.float32), REGION_COUNT)
