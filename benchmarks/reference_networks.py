"""Both networks from standard Keras layers: the reference for speed, outputs and gradients."""

from typing import override

import keras
import numpy as np
from keras import layers, ops

from scenetree.systems.cnn_lte import CnnConfig
from scenetree.systems.densenet import DenseNetConfig
from scenetree.systems.networks import densenet
from scenetree.systems.networks.constants import TEXTURE_STRIDE
from scenetree.systems.networks.shared_norm import MOMENTUM
from scenetree.systems.networks.texture import Tensor, TextureStem


def build_reference_cnn_lte(row_count: int, class_count: int, config: CnnConfig) -> keras.Model:
    """Build CNN-LTE for the full image: all left rows, then all right rows."""
    images = keras.Input((None, 2 * row_count))
    poolings = {
        "1-max": [layers.GlobalMaxPooling1D],
        "1-mean": [layers.GlobalAveragePooling1D],
        "1-mix": [layers.GlobalMaxPooling1D, layers.GlobalAveragePooling1D],
    }[config.pooling]
    maps = [
        layers.Conv1D(config.filters, width, activation="relu", name=f"conv{index}")(images)
        for index, width in enumerate(config.widths)
    ]
    features = layers.Concatenate()(
        [pooling()(feature_maps) for feature_maps in maps for pooling in poolings]
    )
    output = layers.Dense(class_count, kernel_regularizer=keras.regularizers.L2(config.l2 / 2), name="output")
    return keras.Model(images, output(layers.Dropout(config.dropout)(features)))


def build_reference_densenet(band_count: int, class_count: int, config: DenseNetConfig) -> keras.Model:
    """Build the DenseNet with a separate batch normalization in each layer of a block."""
    return densenet.build_densenet(
        band_count, class_count, config, _apply_dense_block, _apply_transition, _ConvolutionStem
    )


class _ConvolutionStem(TextureStem):
    @override
    def pool_responses(self, patches: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        def pad_edges(margins: list[int]) -> Tensor:
            padded = patches
            for index, (axis, margin) in enumerate(zip(self.axes, margins, strict=True), 1):
                indices = np.pad(np.arange(axis.size), (margin, margin + axis.excess), "edge")
                padded = ops.take(padded, indices, index)
            return ops.expand_dims(padded, -1)

        responses = ops.conv(pad_edges([axis.kernel // 2 for axis in self.axes]), kernel, TEXTURE_STRIDE)
        return (
            ops.average_pool(ops.relu(responses), tuple(axis.pool // TEXTURE_STRIDE for axis in self.axes)),
            ops.average_pool(pad_edges([0, 0]), tuple(axis.pool for axis in self.axes)),
        )


def _apply_dense_block(
    maps: keras.KerasTensor, shapes: list[tuple[int, int]], bottleneck: int, name: str
) -> tuple[keras.KerasTensor, keras.KerasTensor]:
    def normalize_and_rectify(maps: keras.KerasTensor, name: str) -> keras.KerasTensor:
        return layers.ReLU()(layers.BatchNormalization(momentum=MOMENTUM, name=name)(maps))

    for number, (length, growth) in enumerate(shapes, 1):
        prefix = f"{name}_layer{number}"
        reduced = densenet.create_convolution(bottleneck, (1, 1), f"{prefix}_bottleneck")(
            normalize_and_rectify(maps, f"{prefix}_norm")
        )
        new_maps = densenet.create_convolution(growth, (length, 3), f"{prefix}_conv")(
            normalize_and_rectify(reduced, f"{prefix}_inner_norm")
        )
        maps = layers.Concatenate()([maps, new_maps])
    return maps, normalize_and_rectify(maps, f"{name}_norm")


def _apply_transition(maps: keras.KerasTensor, name: str) -> keras.KerasTensor:
    reduced = densenet.create_convolution(maps.shape[-1] // 2, (1, 1), name)(maps)
    return layers.AveragePooling2D(2, padding="same")(reduced)
