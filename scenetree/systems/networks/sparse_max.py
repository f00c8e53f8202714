"""1-max pooling with a sparse backward pass, for training in TensorFlow on a CPU.

For each image and filter, only the window at the maximum contributes to the kernel's gradient. Automatic
differentiation multiplies all other windows by zero, and TensorFlow's sparse product is slower still.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from scenetree.config.jit import compile_kernel


def pool_maxima(images: tf.Tensor, kernel: tf.Tensor, responses: tf.Tensor, starts: np.ndarray) -> tf.Tensor:
    """Return the maximum of `responses` over their first axis, differentiable with respect to `kernel` only.

    Args:
        images: Shape (batch, segments, rows).
        kernel: Shape (width, rows, filters).
        responses: The convolution of `images` with `kernel`, shape (positions, batch, filters).
        starts: The first segment of each position's window.
    """
    width = kernel.shape[0]
    images, responses = tf.stop_gradient(images), tf.stop_gradient(responses)

    @tf.custom_gradient
    def pool_responses(kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        maxima, max_starts = tf.numpy_function(_find_maxima, [responses, starts], [tf.float32, tf.int64])

        def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
            sums = tf.numpy_function(_sum_windows, [images, max_starts, upstream, width], tf.float32)
            return tf.reshape(tf.transpose(sums), kernel.shape)

        return tf.ensure_shape(maxima, responses.shape[1:]), compute_gradient

    return pool_responses(kernel)


@compile_kernel()
def _find_maxima(responses: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the maxima over the first axis, which propagate NaN, and the entry of `starts` for each."""
    maxima, max_starts = responses[0].copy(), np.full(responses.shape[1:], starts[0], np.int64)
    for image in range(responses.shape[1]):
        for position in range(1, len(responses)):
            start = starts[position]
            for index in range(responses.shape[2]):
                value, maximum = responses[position, image, index], maxima[image, index]
                is_greater = (value > maximum) | (value != value)
                maxima[image, index] = value if is_greater else maximum
                max_starts[image, index] = start if is_greater else max_starts[image, index]
    return maxima, max_starts


@compile_kernel()
def _sum_windows(images: np.ndarray, starts: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """Return each filter's weighted sum of its windows at `starts`, shape (filters, width * rows)."""
    row_count = images.shape[2]
    sums = np.zeros((starts.shape[1], width * row_count), np.float32)
    for image in range(len(images)):
        values = images[image].ravel()
        for index in range(len(sums)):
            window, weight = values[starts[image, index] * row_count :], weights[image, index]
            for offset in range(sums.shape[1]):
                sums[index, offset] += weight * window[offset]
    return sums
