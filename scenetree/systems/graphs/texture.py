"""The ONNX form of `networks.texture`. Maps have shape (batch, channels, time, frequency)."""

from collections.abc import Sequence

import numpy as np

from scenetree.systems.graphs.builder import GraphBuilder
from scenetree.systems.networks import constants

SAME_PADDING = "SAME_UPPER"  # as in Keras, an odd amount of padding has its remainder at the end


def add_texture_stem(
    builder: GraphBuilder, patches: str, kernel: np.ndarray, axes: Sequence[constants.TextureAxis]
) -> tuple[str, str]:
    """Return the stem's maps, and the weight of each time step."""
    margins = np.array([0, 0, *(axis.kernel // 2 for axis in axes)] * 2)
    patches = builder.add_node(
        "Pad", patches, np.array([0] * 6 + [axis.excess for axis in axes]), mode="edge"
    )
    kernel = (kernel - kernel.mean(axis=(0, 1))).transpose(3, 2, 0, 1)
    padded, stride = builder.add_node("Pad", patches, margins, mode="edge"), constants.TEXTURE_STRIDE
    responses = builder.add_node("Relu", builder.add_node("Conv", padded, kernel, strides=[stride] * 2))
    textures = add_average_pooling(builder, responses, [axis.pool // stride for axis in axes])
    textures = builder.add_node("Log", builder.add_node("Add", textures, _to_scalar(constants.TEXTURE_FLOOR)))
    levels = add_average_pooling(builder, patches, [axis.pool for axis in axes])
    log_power = builder.add_node("Mul", levels, _to_scalar(constants.LOG_POWER_SCALE))
    log_power = builder.add_node("ReduceLogSumExp", log_power, np.array([3]))
    log_weights = builder.add_node("Mul", log_power, _to_scalar(constants.LOUDNESS_EXPONENT))
    return (
        builder.add_node("Concat", textures, levels, axis=1),
        builder.add_node("Softmax", log_weights, axis=2),
    )


def add_regional_pooling(builder: GraphBuilder, maps: str, weights: str, row_count: int) -> list[str]:
    """Return the means and the deviations of `maps`, each of shape (batch, channels * regions)."""
    time_axis = np.array([2])
    weights = builder.add_node("Div", weights, builder.add_node("ReduceSum", weights, time_axis))
    weighted = builder.add_node("Mul", maps, weights)
    mean = builder.add_node("ReduceSum", weighted, time_axis, keepdims=0)
    square = builder.add_node("ReduceSum", builder.add_node("Mul", weighted, maps), time_axis, keepdims=0)
    variance = builder.add_node("Relu", builder.add_node("Sub", square, builder.add_node("Mul", mean, mean)))
    std = builder.add_node(
        "Sqrt", builder.add_node("Add", variance, _to_scalar(constants.NORMALIZATION_EPSILON))
    )
    regions = constants.create_region_matrix(row_count)
    return [
        builder.add_node("Flatten", builder.add_node("MatMul", moment, regions)) for moment in (mean, std)
    ]


def add_average_pooling(builder: GraphBuilder, maps: str, size: Sequence[int]) -> str:
    """Average `maps` over disjoint windows of `size`, in time and in frequency."""
    return builder.add_node("AveragePool", maps, kernel_shape=size, strides=size, auto_pad=SAME_PADDING)


def _to_scalar(value: float) -> np.ndarray:
    return np.array(value, np.float32)
