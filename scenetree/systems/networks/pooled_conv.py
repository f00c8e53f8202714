"""CNN-LTE's convolution, ReLU and 1-X pooling (equations 1 to 3), with a fraction of the multiplications.

Two identities leave the outputs and gradients equal to those of the standard layers on the full image:

- An image's rows come in pairs that add up to 1, so the left ones suffice, with w_left - w_right as weights.
- Toom-Cook: `tile` outputs of a filter of `width` taps take tile + width - 1 products, not tile * width.
"""

import math
from typing import Any, override

import keras
import numpy as np
from keras import ops

Tensor = Any
MAX_PRODUCTS = 12  # more would lose float32 precision


class PooledConv(keras.layers.Layer):
    """Maps left rows, shape (batch, segments, rows), to (batch, filters); 1-mix doubles `filters`."""

    def __init__(self, filters: int, width: int, pooling: str, *, tiled: bool, name: str) -> None:
        super().__init__(name=name)
        self.filters, self.width, self.pooling, self.tiled = filters, width, pooling, tiled

    @override
    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (self.width, input_shape[-1], self.filters)
        limit = np.sqrt(6 / (self.width * (2 * input_shape[-1] + self.filters)))  # Glorot, on the full image
        self.left, self.right = (
            self.add_weight(shape, keras.initializers.RandomUniform(-limit, limit), name=side)
            for side in ("left", "right")
        )
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    @override
    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, int]:
        return input_shape[0], self.filters * (2 if self.pooling == "1-mix" else 1)

    @override
    def call(self, images: Tensor, training: bool = False) -> Tensor:
        bias = self.bias + ops.sum(self.left + self.right, axis=(0, 1)) / 2
        convolve = convolve_tiled if self.tiled and self.width < MAX_PRODUCTS else convolve_directly
        centered, kernel = images - 0.5, self.left - self.right
        responses, starts = convolve(centered, kernel)
        if training and self.pooling == "1-max" and self.tiled and keras.backend.backend() == "tensorflow":
            from scenetree.systems.networks.sparse_max import pool_maxima

            return ops.relu(pool_maxima(centered, kernel, responses, starts) + bias)
        pooled = []
        if self.pooling != "1-mean":
            pooled.append(ops.relu(ops.max(responses, axis=0) + bias))
        if self.pooling != "1-max":
            weights = ops.cast(compute_mean_weights(starts), self.compute_dtype)
            pooled.append(ops.tensordot(weights, ops.relu(responses + bias), 1))
        return ops.concatenate(pooled, axis=-1)


def compute_mean_weights(starts: np.ndarray) -> np.ndarray:
    """Return each position's weight in the mean over distinct windows, given the windows' first segments."""
    counts = np.bincount(starts)
    return (1 / (len(counts) * counts[starts])).astype(np.float32)


def convolve_directly(images: Tensor, kernel: Tensor) -> tuple[Tensor, np.ndarray]:
    """Return the responses, shape (positions, batch, filters), and each position's first segment."""
    responses = ops.transpose(ops.conv(images, kernel), (1, 0, 2))
    return responses, np.arange(responses.shape[0])


def convolve_tiled(images: Tensor, kernel: Tensor) -> tuple[Tensor, np.ndarray]:
    """Return the same as `convolve_directly`, but with positions permuted, and some possibly repeated."""
    width, rows, filters = kernel.shape
    positions = images.shape[1] - width + 1
    tiles = math.ceil(positions / (MAX_PRODUCTS - width + 1))
    tile = math.ceil(positions / tiles)
    starts = np.minimum(np.arange(tiles) * tile, positions - tile)
    to_inputs, to_taps, from_products = compute_toom_cook_matrices(tile, width)
    products = len(to_inputs)

    windows = ops.take(ops.transpose(images, (1, 0, 2)), np.arange(products)[:, None] + starts, axis=0)
    inputs = ops.reshape(_apply_matrix(to_inputs, windows), (products, -1, rows))
    taps = ops.reshape(_apply_matrix(to_taps, kernel), (products, rows, filters))
    responses = ops.reshape(
        _apply_matrix(from_products, ops.matmul(inputs, taps)), (tile * tiles, -1, filters)
    )
    return responses, (np.arange(tile)[:, None] + starts).ravel()


def compute_toom_cook_matrices(tile: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return B, G and A such that A((B inputs) * (G taps)) is `tile` outputs of a filter of `width` taps.

    The polynomials are evaluated at points evenly spaced on the projective line, which keeps the matrices
    far better conditioned than the usual 0, 1, -1, 2, ...
    """
    products = tile + width - 1
    angles = np.pi * np.arange(products)[:, None] / products

    def evaluate_monomials(terms: int) -> np.ndarray:
        return np.cos(angles) ** np.arange(terms)[::-1] * np.sin(angles) ** np.arange(terms)

    return (
        np.linalg.inv(evaluate_monomials(products)).T,
        evaluate_monomials(width),
        evaluate_monomials(tile).T,
    )


def _apply_matrix(matrix: np.ndarray, tensor: Tensor) -> Tensor:
    """Apply a matrix along the first axis, and flatten the others."""
    return ops.matmul(matrix.astype(np.float32), ops.reshape(tensor, (matrix.shape[1], -1)))
