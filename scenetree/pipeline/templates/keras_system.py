"""The system `example`: a small convolutional network on log-mel patches."""

import numpy as np

from scenetree.config.schema import Count, OptionalConfig
from scenetree.systems.base import SystemSpec, TrainingSet
from scenetree.systems.conversion import convert_network
from scenetree.systems.onnx_predictor import OnnxPredictor, extract_patches


class Config(OptionalConfig):
    """The `example` section of params.yaml."""

    patch_frames: Count
    filters: Count
    epochs: Count


def train_system(config: Config, training: TrainingSet, rng: np.random.Generator) -> OnnxPredictor:
    """Fit on one split's training clips. The network's last layer must be a softmax."""
    # Each `dvc repro` imports this module, so the slow imports are deferred.
    import keras

    from scenetree.systems.networks.training import reset_keras_session

    reset_keras_session(rng)
    patches, clip_indices = extract_patches(training.features["log_mel"], config.patch_frames)
    network = keras.Sequential(
        [
            keras.Input(patches.shape[1:]),
            keras.layers.Normalization(mean=patches.mean(axis=(0, 1)), variance=patches.var(axis=(0, 1)) + 1),
            keras.layers.Conv1D(config.filters, 5, padding="same", activation="relu"),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(training.class_count, activation="softmax"),
        ]
    )
    network.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    network.fit(patches, training.labels[clip_indices], epochs=config.epochs, verbose=0)
    return convert_network(network, patches)


SYSTEM = SystemSpec(
    name="example",
    config_type=Config,
    required_features=("log_mel",),
    trainer=train_system,
    predictor_type=OnnxPredictor,
)
