"""Transfer of weights and inputs between NumPy and a Keras network."""

from collections.abc import Iterable, Iterator, Mapping

import keras
import numpy as np

from scenetree.config.devices import enable_memory_growth

enable_memory_growth(keras.backend.backend())  # must precede the first use of a device


def get_device_name() -> str:
    """Return the device that Keras computes on, such as `cpu:0`."""
    return keras.distribution.list_devices()[0]


def get_weights(network: keras.Model) -> dict[str, np.ndarray]:
    """Return the weights of `network`, keyed by LAYER.WEIGHT."""
    return {weight.path.replace("/", "."): keras.ops.convert_to_numpy(weight) for weight in network.weights}


def load_weights(network: keras.Model, weights: Mapping[str, np.ndarray]) -> keras.Model:
    """Assign the result of `get_weights` to `network`, and return it."""
    for weight in network.weights:
        weight.assign(weights[weight.path.replace("/", ".")])
    return network


def call_network(network: keras.Model, inputs: np.ndarray) -> np.ndarray:
    """Run `network` eagerly in inference mode on one batch."""
    return keras.ops.convert_to_numpy(network(inputs, training=False))


def generate_traced_outputs(network: keras.Model, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield `call_network` of each batch, from a traced function.

    A smaller batch is padded to the size of the earlier ones, because a new shape would be traced again.
    """
    batch_size = 0
    for batch in batches:
        batch_size = max(batch_size, len(batch))
        yield network.predict_on_batch(batch[np.arange(batch_size) % len(batch)])[: len(batch)]
