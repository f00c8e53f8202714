"""Batch normalization as two layers, so that a dense block computes each channel's moments only once.

With standard layers, each layer of a block recomputes the same moments for all earlier channels.
"""

from typing import Any, override

import keras
from keras import ops

from scenetree.systems.networks.constants import NORMALIZATION_EPSILON

Tensor = Any
MOMENTUM = 0.9
REDUCTION_AXES = (0, 1, 2)


class Moments(keras.layers.Layer):
    """Each channel's mean and variance, shape (2, channels): per batch in training, else moving averages."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")  # squares overflow in half precision

    @override
    def build(self, input_shape: tuple[int, ...]) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.variance = self.add_weight(input_shape[-1:], "ones", trainable=False, name="variance")

    @override
    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, int]:
        return 2, input_shape[-1]

    @override
    def call(self, maps: Tensor, training: bool = False) -> Tensor:
        if not training:
            return ops.stack([self.mean.value, self.variance.value])
        moments = _compute_batch_moments(maps)
        for average, batch_value in zip((self.mean, self.variance), ops.unstack(moments), strict=True):
            average.assign(MOMENTUM * average + (1 - MOMENTUM) * batch_value)
        return moments


class NormalizedRelu(keras.layers.Layer):
    """Normalize maps by their `Moments`, scale and shift them, and rectify."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)  # only the maps may have half precision

    @override
    def build(self, maps_shape: tuple[int, ...], moments_shape: tuple[int, ...]) -> None:
        self.gamma = self.add_weight(maps_shape[-1:], "ones", name="gamma")
        self.beta = self.add_weight(maps_shape[-1:], "zeros", name="beta")

    @override
    def compute_output_shape(
        self, maps_shape: tuple[int, ...], moments_shape: tuple[int, ...]
    ) -> tuple[int, ...]:
        return maps_shape

    @override
    def call(self, maps: Tensor, moments: Tensor) -> Tensor:
        mean, variance = ops.unstack(moments)
        scale = self.gamma * ops.rsqrt(variance + NORMALIZATION_EPSILON)
        return ops.relu(maps * ops.cast(scale, maps.dtype) + ops.cast(self.beta - mean * scale, maps.dtype))


@ops.custom_gradient
def _compute_batch_moments(maps: Tensor) -> Tensor:
    mean = ops.mean(maps, REDUCTION_AXES)
    variance = ops.relu(ops.mean(maps * maps, REDUCTION_AXES) - mean * mean)

    # Two passes over the maps, where automatic differentiation makes seven.
    def compute_gradient(upstream: Tensor) -> Tensor:
        mean_gradient, variance_gradient = ops.unstack(
            upstream * (maps.shape[-1] / ops.cast(ops.size(maps), maps.dtype))
        )
        return maps * (2 * variance_gradient) + (mean_gradient - 2 * mean * variance_gradient)

    return ops.stack([mean, variance]), compute_gradient
