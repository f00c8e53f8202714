"""Prints a network's seconds for each training example, for several epochs, at the sizes of TUT 2016."""

import sys
import time
from itertools import pairwise

import keras
import numpy as np

from benchmarks.measure import ROOT
from benchmarks.reference_networks import build_reference_cnn_lte, build_reference_densenet
from scenetree.config.allocator import configure_allocator
from scenetree.config.schema import NetworkConfig, load_params
from scenetree.systems.cnn_lte import CnnConfig
from scenetree.systems.densenet import DenseNetConfig
from scenetree.systems.networks.cnn_lte import build_cnn_lte
from scenetree.systems.networks.densenet import build_densenet
from scenetree.systems.networks.training import compile_network

CLASSES, ROWS, SEGMENTS, BANDS = 15, 84, 119, 60
EXAMPLES, EPOCHS, WARM_UP_EPOCHS = 800, 7, 2


def build_network(name: str, *, is_reference: bool) -> tuple[keras.Model, NetworkConfig]:
    """Build `densenet`, or CNN-LTE with the pooling `name`, with the default parameters."""
    params = load_params(ROOT / "params.yaml")
    if name == "densenet":
        config = params.get_section("densenet", DenseNetConfig)
        return (build_reference_densenet if is_reference else build_densenet)(BANDS, CLASSES, config), config
    cnn = params.get_section("cnn", CnnConfig).model_copy(update={"pooling": name})
    if is_reference:
        return build_reference_cnn_lte(ROWS, CLASSES, cnn), cnn
    return build_cnn_lte(ROWS, CLASSES, name, cnn.widths, cnn.filters, dropout=cnn.dropout, l2=cnn.l2), cnn


if __name__ == "__main__":
    if not (is_reference := sys.argv[1] == "reference"):
        configure_allocator()
    network, config = build_network(sys.argv[2], is_reference=is_reference)
    shape = [size or SEGMENTS for size in network.input_shape[1:]]
    inputs = np.random.default_rng(0).random((EXAMPLES, *shape), np.float32)
    targets = np.eye(CLASSES, dtype=np.float32)[np.arange(EXAMPLES) % CLASSES]
    compile_network(network, config, EXAMPLES // config.batch_size * EPOCHS)
    end_times: list[float] = []
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: end_times.append(time.perf_counter()))
    network.fit(inputs, targets, config.batch_size, EPOCHS, verbose=0, callbacks=[callback])
    for start, end in pairwise(end_times[WARM_UP_EPOCHS - 1 :]):
        print((end - start) / EXAMPLES)
