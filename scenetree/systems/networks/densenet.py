"""The architecture of the multi-scale DenseNet."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, override

import keras
import numpy as np
from keras import layers, ops

from scenetree.systems.densenet import DenseNetArchitecture
from scenetree.systems.networks.constants import NORMALIZATION_EPSILON, compute_stem_strides
from scenetree.systems.networks.shared_norm import MOMENTUM, Moments, NormalizedRelu
from scenetree.systems.networks.texture import RegionalPooling, TextureStem, compute_time_weights
from scenetree.systems.networks.weights import generate_traced_outputs

Tensor = Any
type BlockFunction = Callable[[Tensor, list[tuple[int, int]], int, str], tuple[Tensor, Tensor]]
STEM_CHANNELS = 64
HEAD_DROPOUT = 0.3


class BandBias(layers.Layer):
    """A learned offset for each frequency row and channel, which encodes the position on that axis."""

    @override
    def build(self, input_shape: tuple[int, ...]) -> None:
        self.bias = self.add_weight(input_shape[-2:], "zeros", name="bias")

    @override
    def call(self, maps: Tensor) -> Tensor:
        return maps + self.bias


def build_densenet(
    band_count: int,
    class_count: int,
    architecture: DenseNetArchitecture,
    apply_block: BlockFunction | None = None,
    apply_transition: Callable[[Tensor, str], Tensor] | None = None,
    stem_type: type[TextureStem] = TextureStem,
) -> keras.Model:
    """Build the network from patches, shape (batch, patch_frames, band_count), to logits.

    The reference in standard layers passes its `apply_block`, `apply_transition` and `stem_type`.
    """
    patches = keras.Input((architecture.patch_frames, band_count))
    maps, time_weights = _apply_stem(patches, architecture, stem_type)
    regional_features = []
    for number, depth in enumerate(architecture.blocks, 1):
        shapes, is_last = compute_layer_shapes(depth, architecture), number == len(architecture.blocks)
        maps, activations = (apply_block or apply_dense_block)(
            maps, shapes, architecture.bottleneck, f"block{number}"
        )
        if architecture.texture:
            regional_features.append(RegionalPooling(f"block{number}_pooling")(maps, time_weights))
            time_weights = layers.AveragePooling2D((2, 1), padding="same", dtype="float32")(time_weights)
        if not is_last:
            maps = (apply_transition or _apply_transition)(activations, f"transition{number}")
    if architecture.texture:
        normalization = layers.BatchNormalization(
            momentum=MOMENTUM,
            epsilon=NORMALIZATION_EPSILON,
            center=False,
            scale=False,
            dtype="float32",
            name="features",
        )
        features = layers.Dropout(HEAD_DROPOUT)(normalization(ops.concatenate(regional_features, axis=-1)))
    else:
        features = layers.GlobalAveragePooling2D()(activations)
    return keras.Model(patches, layers.Dense(class_count, dtype="float32", name="output")(features))


def generate_pooled_features(network: keras.Model, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the input of a texture network's output layer, shape (features,), for each patch in `batches`."""
    backbone = keras.Model(network.input, network.get_layer("features").output)
    for features in generate_traced_outputs(backbone, batches):
        yield from features


def _apply_stem(
    patches: Tensor, architecture: DenseNetArchitecture, stem_type: type[TextureStem]
) -> tuple[Tensor, Tensor | None]:
    """Return the first maps of `patches` and, from the texture stem, the weight of each time step."""
    if architecture.texture:
        textures, levels = stem_type("stem")(patches)
        maps, time_weights = ops.concatenate([textures, levels], axis=-1), compute_time_weights(levels)
    else:
        strides, time_weights = compute_stem_strides(patches.shape[-1]), None
        kernel = (2 * strides[0] - 1, max(2 * strides[1] - 1, 3))
        maps = create_convolution(STEM_CHANNELS, kernel, "stem", strides)(ops.expand_dims(patches, -1))
    return BandBias(name="stem_bias")(maps) if architecture.band_bias else maps, time_weights


def _apply_transition(maps: Tensor, name: str) -> Tensor:
    # Average pooling commutes with a 1x1 convolution, and leaves it a quarter of the positions.
    pooled = layers.AveragePooling2D(2, padding="same")(maps)
    return create_convolution(maps.shape[-1] // 2, (1, 1), name)(pooled)


def compute_layer_shapes(depth: int, architecture: DenseNetArchitecture) -> list[tuple[int, int]]:
    """Return (kernel length in time, channels) for a block's layers. Multi-scale blocks shrink by thirds."""
    growth = architecture.growth
    if not architecture.multi_scale:
        return [(3, growth)] * depth
    thirds = [(7, growth * 3 // 2), (5, growth), (3, growth // 2)]
    return [thirds[(6 * layer + 3) // (2 * depth)] for layer in range(depth)]


def create_convolution(
    filters: int, kernel: tuple[int, int], name: str, strides: tuple[int, int] = (1, 1)
) -> layers.Conv2D:
    """Return a convolution layer with `same` padding and no bias."""
    return layers.Conv2D(filters, kernel, strides, "same", use_bias=False, name=name)


def apply_dense_block(
    maps: Tensor, shapes: list[tuple[int, int]], bottleneck: int, name: str
) -> tuple[Tensor, Tensor]:
    """Return a block's concatenated maps, before and after their normalization and rectification."""
    moments = Moments(name=f"{name}_moments")(maps)
    for number, (length, growth) in enumerate(shapes, 1):
        prefix = f"{name}_layer{number}"
        activations = NormalizedRelu(name=f"{prefix}_norm")(maps, moments)
        reduced = create_convolution(bottleneck, (1, 1), f"{prefix}_bottleneck")(activations)
        reduced_moments = Moments(name=f"{prefix}_inner_moments")(reduced)
        reduced = NormalizedRelu(name=f"{prefix}_inner_norm")(reduced, reduced_moments)
        new_maps = create_convolution(growth, (length, 3), f"{prefix}_conv")(reduced)
        maps = ops.concatenate([maps, new_maps], axis=-1)
        moments = ops.concatenate([moments, Moments(name=f"{prefix}_moments")(new_maps)], axis=-1)
    return maps, NormalizedRelu(name=f"{name}_norm")(maps, moments)
