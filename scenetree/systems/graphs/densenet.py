"""The DenseNet as an ONNX graph. It mirrors `networks.densenet`, with channels before time and frequency."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scenetree.systems.densenet import DenseNetPredictor
from scenetree.systems.graphs.builder import GraphBuilder
from scenetree.systems.graphs.session import OnnxGraph
from scenetree.systems.graphs.texture import (
    SAME_PADDING,
    add_average_pooling,
    add_regional_pooling,
    add_texture_stem,
)
from scenetree.systems.networks.constants import (
    NORMALIZATION_EPSILON,
    compute_stem_strides,
    compute_texture_axes,
)

type Weights = Mapping[str, np.ndarray]


def build_densenet_graph(predictor: DenseNetPredictor) -> OnnxGraph:
    """Return the graph from standardized `patches`, shape (batch, patch_frames, bands), to `logits`."""
    weights, architecture, builder = predictor.weights, predictor.architecture, GraphBuilder()
    patches = builder.add_input("patches", ["batch", architecture.patch_frames, len(predictor.mean)])
    maps, row_count = builder.add_node("Unsqueeze", patches, np.array([1])), len(predictor.mean)
    if architecture.texture:
        axes = compute_texture_axes(architecture.patch_frames, row_count)
        maps, time_weights = add_texture_stem(builder, maps, weights["stem.kernel"], axes)
        row_count = axes[1].output_size
    else:
        maps = _add_convolution(
            builder, maps, weights["stem.kernel"], strides=compute_stem_strides(row_count)
        )
    if architecture.band_bias:
        maps = builder.add_node("Add", maps, weights["stem_bias.bias"].T[:, None])
    kernel, bias, regional_features = weights["output.kernel"], weights["output.bias"], []
    for number, depth in enumerate(architecture.blocks, 1):
        maps, sources = _add_dense_block(builder, maps, weights, f"block{number}", depth)
        is_last = number == len(architecture.blocks)
        if architecture.texture:
            regional_features += add_regional_pooling(builder, maps, time_weights, row_count)
            if is_last:
                break
            time_weights = add_average_pooling(builder, time_weights, (2, 1))
        maps = _add_normalized_relu(builder, maps, *_fold_normalization(weights, f"block{number}", sources))
        if not is_last:
            maps, row_count = add_average_pooling(builder, maps, (2, 2)), math.ceil(row_count / 2)
            maps = _add_convolution(builder, maps, weights[f"transition{number}.kernel"])
    if architecture.texture:
        kernel = kernel / np.sqrt(weights["features.moving_variance"] + NORMALIZATION_EPSILON)[:, None]
        features = builder.add_node("Concat", *regional_features, axis=1)
        features = builder.add_node("Sub", features, weights["features.moving_mean"])
    else:
        features = builder.add_node("Flatten", builder.add_node("GlobalAveragePool", maps))
    builder.add_output("logits", builder.add_node("Gemm", features, kernel, bias), ["batch", len(bias)])
    return OnnxGraph(builder.serialize())


def _add_dense_block(
    builder: GraphBuilder, maps: str, weights: Weights, name: str, depth: int
) -> tuple[str, list[str]]:
    """Return the concatenated maps, and the prefixes of the moments of their channels."""
    sources = [name]
    for number in range(1, depth + 1):
        prefix = f"{name}_layer{number}"
        activations = _add_normalized_relu(builder, maps, *_fold_normalization(weights, prefix, sources))
        scale, offset = _fold_normalization(weights, f"{prefix}_inner", [f"{prefix}_inner"])
        reduced = _add_convolution(
            builder, activations, weights[f"{prefix}_bottleneck.kernel"] * scale, offset
        )
        new_maps = _add_convolution(
            builder, builder.add_node("Relu", reduced), weights[f"{prefix}_conv.kernel"]
        )
        maps = builder.add_node("Concat", maps, new_maps, axis=1)
        sources.append(prefix)
    return maps, sources


def _fold_normalization(
    weights: Weights, prefix: str, sources: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's scale and offset for layer PREFIX_norm, with the moments SOURCE_moments."""
    mean, variance = (
        np.concatenate([weights[f"{source}_moments.{moment}"] for source in sources])
        for moment in ("mean", "variance")
    )
    scale = weights[f"{prefix}_norm.gamma"] / np.sqrt(variance + NORMALIZATION_EPSILON)
    return scale, weights[f"{prefix}_norm.beta"] - mean * scale


def _add_normalized_relu(builder: GraphBuilder, maps: str, scale: np.ndarray, offset: np.ndarray) -> str:
    scaled = builder.add_node("Mul", maps, scale[:, None, None])
    return builder.add_node("Relu", builder.add_node("Add", scaled, offset[:, None, None]))


def _add_convolution(
    builder: GraphBuilder, maps: str, kernel: np.ndarray, *bias: np.ndarray, strides: Sequence[int] = (1, 1)
) -> str:
    """Apply `kernel`, which has Keras's shape (time, frequency, input channels, output channels)."""
    kernel = kernel.transpose(3, 2, 0, 1)
    return builder.add_node("Conv", maps, kernel, *bias, strides=strides, auto_pad=SAME_PADDING)
