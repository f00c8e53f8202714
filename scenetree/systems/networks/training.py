"""The training loop that the networks share. It has no access to test clips, and keeps the last weights."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np

from scenetree.config.devices import warn_if_gpu_unused
from scenetree.config.schema import NetworkConfig
from scenetree.errors import ParameterError
from scenetree.systems.networks.progress import report_epochs
from scenetree.systems.networks.weights import get_device_name

PREFETCH_BATCHES = 8
WARM_UP_FRACTION = 0.05
MIN_AUTO_EPOCHS = 10
RARE_CLASS_FRACTION = 0.5  # of the largest class's clip count

# TensorFlow reports one trace for each split's network as excessive retracing.
logging.getLogger("tensorflow").setLevel(logging.ERROR)


def reset_keras_session(rng: np.random.Generator) -> None:
    """Release the previous network, and seed Keras from `rng`."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(int(rng.integers(1 << 31)))


@contextmanager
def use_precision(policy: str) -> Iterator[None]:
    """Apply a dtype `policy` to the layers that are built in this context. Weights remain float32."""
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")


def resolve_epochs(config: NetworkConfig, clip_count: int, *, example_budget: int, max_epochs: int) -> int:
    """Return `config.epochs`, or for `auto` the count that presents about `example_budget` examples."""
    if config.epochs != "auto":
        return config.epochs
    return int(np.clip(round(example_budget / clip_count), MIN_AUTO_EPOCHS, max_epochs))


def train_network(
    network: keras.Model,
    sample_example: Callable[[int], np.ndarray],
    labels: np.ndarray,
    config: NetworkConfig,
    epochs: int,
    rng: np.random.Generator,
    title: str,
) -> dict[str, np.ndarray]:
    """Fit `network`, and return its training loss and accuracy, each of shape (epochs,).

    Args:
        network: Its last layer is named `output` and gives logits.
        sample_example: Returns an input for the clip at an index. It is called once a clip in each epoch.
        labels: The class index of each clip.
        config: The optimizer's parameters.
        epochs: From `resolve_epochs`.
        rng: Drives shuffling and mixup.
        title: The label of the progress bar and of the TensorBoard log.

    Raises:
        ParameterError: The loss is not finite.
    """
    steps = math.ceil(len(labels) / config.batch_size)
    targets = np.eye(network.output_shape[-1], dtype=np.float32)[labels]

    def generate_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _ in range(epochs):
            # Batches are equal in size: a small last one would distort the batch moments, and be retraced.
            for indices in np.resize(rng.permutation(len(labels)), (steps, math.ceil(len(labels) / steps))):
                inputs = np.stack([sample_example(index) for index in indices], dtype=np.float32)
                yield apply_mixup(inputs, targets[indices], config.mixup, rng)

    warn_if_gpu_unused("Keras", get_device_name())
    compile_network(network, config, epochs * steps)
    with report_epochs(title, epochs) as callback, ThreadPoolExecutor(1) as executor:
        batches = executor.map(next, [generate_batches()] * (epochs * steps), buffersize=PREFETCH_BATCHES)
        history = network.fit(
            batches, epochs=epochs, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[callback]
        ).history
    if not np.isfinite(history["loss"]).all():
        raise ParameterError(f"{title} diverged: learning_rate must be lower; got {config.learning_rate}")
    # Correct the prior of rare classes: a class's share of the training set rarely matches deployment.
    counts, bias = targets.sum(axis=0), network.get_layer("output").bias
    bias.assign_sub(np.log(np.minimum(counts / (RARE_CLASS_FRACTION * counts.max()), 1)))
    return {name: np.array(values, np.float32) for name, values in history.items()}


def compile_network(network: keras.Model, config: NetworkConfig, step_count: int) -> None:
    """Compile `network` with cross-entropy on logits, and Adam on a schedule of `step_count` steps."""
    learning_rate: Any = config.learning_rate
    if config.schedule == "cosine":
        warm_up_steps = int(WARM_UP_FRACTION * step_count)
        learning_rate = keras.optimizers.schedules.CosineDecay(
            0.0, step_count - warm_up_steps, warmup_target=learning_rate, warmup_steps=warm_up_steps
        )
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    network.compile(keras.optimizers.Adam(learning_rate), loss, metrics=["accuracy"])
    # TensorFlow traces the training step a second time if the first trace creates variables.
    network.optimizer.build(network.trainable_variables)
    targets = keras.ops.ones((1, network.output_shape[-1]))
    network.compute_metrics(None, targets, targets)
    network.reset_metrics()


def apply_mixup(
    inputs: np.ndarray, targets: np.ndarray, alpha: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Blend each example with its predecessor in the batch (Zhang et al. 2018). `alpha` 0 disables it."""
    if not alpha:
        return inputs, targets
    weights = rng.beta(alpha, alpha, len(inputs)).astype(np.float32)

    def blend_batch(batch: np.ndarray) -> np.ndarray:
        return batch + weights.reshape(-1, *[1] * (batch.ndim - 1)) * (np.roll(batch, 1, axis=0) - batch)

    return blend_batch(inputs), blend_batch(targets)
