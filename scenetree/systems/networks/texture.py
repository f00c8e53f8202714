"""The DenseNet's texture stem and regional head. Maps have shape (batch, time, frequency, channels)."""

import math
from collections.abc import Sequence
from typing import Any, override

import keras
import numpy as np
from keras import layers, ops

from scenetree.systems.networks import constants

Tensor = Any
FILTER_COUNT = 31  # with the level, the stem has 32 channels


class TextureStem(layers.Layer):
    """Rectifies zero-mean filters at a fine resolution, pools them, and takes the logarithm.

    It maps patches, shape (batch, frames, bands), to the texture maps and the pooled levels. The texture
    maps do not depend on the gain.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")  # half precision would round off small differences

    @override
    def build(self, input_shape: tuple[int, ...]) -> None:
        initializer = keras.initializers.RandomNormal(stddev=1 / 6)
        self.kernel = self.add_weight(
            (*constants.TEXTURE_KERNEL, 1, FILTER_COUNT), initializer, name="kernel"
        )
        self.axes = constants.compute_texture_axes(*input_shape[1:])

    @override
    def call(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        textures, levels = self.pool_responses(patches, self.kernel - ops.mean(self.kernel, axis=(0, 1)))
        return ops.log(textures + constants.TEXTURE_FLOOR), levels

    def pool_responses(self, patches: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pooled, rectified responses to `kernel`, and the pooled levels.

        On a CPU, convolution kernels are slow with one input channel. A gather with the batch as the last
        axis, followed by one matrix product, gives the same result.
        """
        time, frequency = self.axes
        position_count = time.output_size * frequency.output_size
        values = ops.transpose(ops.reshape(patches, (-1, time.size * frequency.size)))

        def gather_taps(sizes: Sequence[int], stride: int) -> Tensor:
            """Return shape (taps, pool positions * (position_count + 1) * batch)."""
            frames, bands = (
                axis.list_indices(size, stride) for axis, size in zip(self.axes, sizes, strict=True)
            )
            indices = np.add.outer(frames * frequency.size, bands).transpose(0, 3, 1, 4, 2, 5)
            indices = indices.reshape(-1, position_count)
            # One unused position keeps the row length from being a multiple of 4 KiB. The rows would
            # otherwise share CPU cache sets, which doubles the time of the matrix products.
            indices = np.pad(indices, ((0, 0), (0, 1))).ravel()
            return ops.reshape(ops.take(values, indices, axis=0), (math.prod(sizes), -1))

        def average_pools(maps: Tensor, stride: int) -> Tensor:
            count = time.pool * frequency.pool // stride**2
            shape = (maps.shape[0], time.output_size, frequency.output_size, -1)
            means = ops.mean(ops.reshape(maps, (maps.shape[0], count, -1)), axis=1)
            means = ops.reshape(means, (maps.shape[0], position_count + 1, -1))[:, :position_count]
            return ops.transpose(ops.reshape(means, shape), (3, 1, 2, 0))

        taps = gather_taps(constants.TEXTURE_KERNEL, constants.TEXTURE_STRIDE)
        responses = ops.matmul(ops.transpose(ops.reshape(kernel, (-1, FILTER_COUNT))), taps)
        levels = gather_taps((1, 1), 1)
        return average_pools(ops.relu(responses), constants.TEXTURE_STRIDE), average_pools(levels, 1)


class RegionalPooling(layers.Layer):
    """Each channel's weighted mean and deviation over time, in each frequency region."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")

    @override
    def call(self, maps: Tensor, weights: Tensor) -> Tensor:
        """Return shape (batch, 2 * channels * regions). `weights` has shape (batch, time, 1, 1)."""
        row_count, channel_count = maps.shape[2:]
        weights = ops.reshape(weights / ops.sum(weights, 1, keepdims=True), (-1, 1, maps.shape[1]))
        values = ops.reshape(maps, (-1, maps.shape[1], row_count * channel_count))
        mean, square = ops.matmul(weights, values), ops.matmul(weights, values * values)
        std = ops.sqrt(ops.relu(square - mean * mean) + constants.NORMALIZATION_EPSILON)
        moments = ops.reshape(ops.concatenate([mean, std], 1), (-1, 2, row_count, channel_count))
        regions = ops.matmul(ops.swapaxes(moments, 2, 3), constants.create_region_matrix(row_count))
        return ops.reshape(regions, (-1, 2 * channel_count * regions.shape[-1]))


def compute_time_weights(levels: Tensor) -> Tensor:
    """Return weights, shape (batch, time, 1, 1), that emphasize the loud time steps of `levels`."""
    log_power = ops.logsumexp(levels * constants.LOG_POWER_SCALE, axis=2, keepdims=True)
    return ops.softmax(log_power * constants.LOUDNESS_EXPONENT, axis=1)
