"""The architecture of CNN-LTE."""

from collections.abc import Sequence

import keras

from scenetree.systems.networks.pooled_conv import PooledConv
from scenetree.systems.networks.weights import get_device_name


def build_cnn_lte(
    row_count: int,
    class_count: int,
    pooling: str,
    widths: Sequence[int],
    filters: int,
    *,
    dropout: float = 0,
    l2: float = 0,
) -> keras.Model:
    """Build the network from images, shape (batch, segments, row_count), to logits, (batch, class_count).

    The other arguments are the parameters of the `cnn` section.
    """
    # Tiling needs full float32 precision. A GPU multiplies with less, and has fast convolution kernels.
    tiled = get_device_name().startswith("cpu") and keras.config.dtype_policy().name == "float32"
    images = keras.Input((None, row_count))
    pooled = [
        PooledConv(filters, width, pooling, tiled=tiled, name=f"conv{index}")(images)
        for index, width in enumerate(widths)
    ]
    features = keras.layers.Dropout(dropout)(keras.ops.concatenate(pooled, axis=-1))
    regularizer = keras.regularizers.L2(l2 / 2)  # equation 4
    output = keras.layers.Dense(class_count, kernel_regularizer=regularizer, dtype="float32", name="output")
    return keras.Model(images, output(features))
