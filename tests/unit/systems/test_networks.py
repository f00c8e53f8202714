import tracemalloc

import keras
import numpy as np
import pytest
import scipy
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reference_networks import build_reference_cnn_lte, build_reference_densenet
from scenetree.storage.ragged import RaggedArray
from scenetree.systems import densenet
from scenetree.systems.cnn_lte import drop_nodes
from scenetree.systems.networks import training
from scenetree.systems.networks.cnn_lte import build_cnn_lte
from scenetree.systems.networks.densenet import build_densenet, compute_layer_shapes
from scenetree.systems.networks.pooled_conv import compute_mean_weights, convolve_directly, convolve_tiled
from scenetree.systems.networks.sparse_max import pool_maxima
from scenetree.systems.networks.texture import RegionalPooling, TextureStem
from scenetree.systems.networks.weights import generate_traced_outputs
from tests.support.helpers import ROOT, make_system_config
from tests.support.workspace import Workspace
from tests.unit.systems.test_contract import LABELS, TEST, train_system


def compute_outputs_and_gradients(model, inputs):
    with tf.GradientTape() as tape:
        logits = model(inputs, training=True)
        loss = tf.reduce_sum(tf.sin(logits))
    gradients = tape.gradient(loss, model.trainable_weights)
    return logits.numpy(), {
        w.path: g.numpy() for w, g in zip(model.trainable_weights, gradients, strict=True)
    }


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=5e-4 * np.abs(expected).max())


@pytest.mark.parametrize("pooling", ["1-max", "1-mean", "1-mix"])
@pytest.mark.parametrize("segments", [7, 19, 119])
def test_cnn_lte_matches_standard_layers_on_full_image(rng, pooling, segments):
    training.reset_keras_session(rng)
    config = make_system_config("cnn_lte", {"cnn.pooling": pooling, "cnn.filters": 6, "cnn.dropout": 0})
    network, reference = (
        build_cnn_lte(12, 4, pooling, config.widths, config.filters),
        build_reference_cnn_lte(12, 4, config),
    )
    reference.get_layer("output").set_weights(network.get_layer("output").get_weights())
    for name in ("conv0", "conv1", "conv2"):
        network.get_layer(name).bias.assign(rng.normal(0, 0.1, 6))
        left, right, bias = network.get_layer(name).get_weights()
        reference.get_layer(name).set_weights([np.hstack([left, right]), bias])
    images = rng.random((5, segments, 12), np.float32)
    logits, gradients = compute_outputs_and_gradients(network, images)
    expected_logits, expected = compute_outputs_and_gradients(reference, np.dstack([images, 1 - images]))
    assert_close(logits, expected_logits)
    for name in ("conv0", "conv1", "conv2"):
        gradients[f"{name}/kernel"] = np.hstack([gradients[f"{name}/left"], gradients[f"{name}/right"]])
    for path, gradient in expected.items():
        assert_close(gradients[path], gradient)


@given(st.integers(1, 11), st.integers(0, 30))
def test_tiling_preserves_maximum_and_mean(width, extra_rows):
    rng = np.random.default_rng(extra_rows)
    images, kernel = (
        rng.standard_normal((2, width + extra_rows, 3), np.float32),
        rng.standard_normal((width, 3, 4), np.float32),
    )
    (responses, starts), (expected, _) = (
        convolve_tiled(images, kernel),
        convolve_directly(images, kernel),
    )
    assert_close(responses, np.take(expected, starts, axis=0))
    assert_close(np.max(responses, axis=0), np.max(expected, axis=0))
    mean = np.tensordot(compute_mean_weights(starts), np.abs(responses), 1)
    assert_close(mean, np.abs(expected).mean(axis=0))


def test_sparse_pooling_propagates_nan():
    responses = np.array([[1, np.nan, 1], [np.nan, 2, 3], [2, 1, 2]], np.float32)[:, None]
    maxima = pool_maxima(tf.ones((1, 3, 1)), tf.ones((1, 1, 3)), responses, np.arange(3))
    np.testing.assert_equal(maxima.numpy(), responses.max(axis=0))


@pytest.mark.parametrize("has_extensions", [True, False])
def test_densenet_matches_standard_layers(rng, monkeypatch, has_extensions):
    monkeypatch.setattr("scenetree.systems.networks.densenet.HEAD_DROPOUT", 0)
    training.reset_keras_session(rng)
    overrides = {"densenet.blocks": [3, 2], "densenet.patch_frames": 20}
    overrides |= dict.fromkeys(["densenet.multi_scale", "densenet.texture"], has_extensions)
    config = make_system_config("densenet", overrides)
    network, reference = build_densenet(15, 4, config), build_reference_densenet(15, 4, config)
    reference_weights = {weight.path: weight for weight in reference.trainable_weights}
    assert set(reference_weights) == {weight.path for weight in network.trainable_weights}
    for weight in network.trainable_weights:
        weight.assign(weight + rng.normal(0, 0.05, weight.shape))
        reference_weights[weight.path].assign(weight)
    patches = rng.normal(0.5, 2, (6, 20, 15)).astype(np.float32)
    logits, gradients = compute_outputs_and_gradients(network, patches)
    expected_logits, expected = compute_outputs_and_gradients(reference, patches)
    assert_close(logits, expected_logits)
    for path, gradient in expected.items():
        assert_close(gradients[path], gradient)
    assert_close(network(patches, training=False), reference(patches, training=False))


def test_texture_maps_do_not_depend_on_gain(rng):
    patches, stem = rng.normal(0, 1, (2, 20, 15)).astype(np.float32), TextureStem("stem")
    (textures, levels), (louder_textures, louder_levels) = stem(patches), stem(patches + 3)
    assert np.ptp(textures) > 1
    np.testing.assert_allclose(louder_textures, textures, atol=1e-3)
    np.testing.assert_allclose(louder_levels, levels + 3, atol=1e-5)


def test_regional_pooling_matches_weighted_moments(rng):
    maps, weights = rng.normal(0, 2, (2, 5, 16, 3)).astype(np.float32), rng.random((2, 5, 1, 1), np.float32)
    all_weights = np.broadcast_to(weights, maps.shape)
    mean = np.average(maps, 1, all_weights)
    std = np.sqrt(np.average((maps - mean[:, None]) ** 2, 1, all_weights) + 1e-3)
    expected = np.stack([mean, std], 1).reshape(2, 2, 8, 2, 3).mean(axis=3).swapaxes(2, 3)
    assert_close(RegionalPooling("pooling")(maps, weights), expected.reshape(2, -1))


def test_discriminant_classifies_with_untrained_layers():
    result = train_system("densenet", overrides={"densenet.epochs": 1, "densenet.learning_rate": 1e-9})
    assert np.mean(result["predicted"] == LABELS[TEST]) > 0.85


def test_mean_logits_can_overrule_majority():
    patches = densenet.PatchSet(None, 8, [(0, 0), (0, 4), (0, 8), (1, 0)])
    logits = [np.array([[1.0, 0], [1, 0]]), np.array([[0, 5.0], [2, 0]])]
    assert patches.aggregate_logits(logits, is_vote=True).labels.tolist() == [0, 0]
    prediction = patches.aggregate_logits(logits, is_vote=False)
    np.testing.assert_allclose(prediction.probabilities[:, 0], scipy.special.expit([-1, 2]), rtol=1e-6)


def test_multi_scale_layer_shapes():
    assert compute_layer_shapes(3, make_system_config("densenet")) == [(7, 24), (5, 16), (3, 8)]
    assert (
        compute_layer_shapes(2, make_system_config("densenet", {"densenet.multi_scale": False}))
        == [(3, 16)] * 2
    )


def test_vote_takes_majority_and_breaks_ties_by_mean():
    patches = np.array([[0.55, 0.45], [0.55, 0.45], [0, 1], [0.6, 0.4], [0.1, 0.9]])
    means, labels, *_ = densenet.aggregate_votes(patches, np.array([0, 0, 0, 1, 1]))
    assert labels.tolist() == [0, 1]
    np.testing.assert_allclose(means[:, 0], [1.1 / 3, 0.35], rtol=1e-6)


def test_node_dropout_drops_whole_columns_and_preserves_mean(rng):
    image = drop_nodes(np.full((3, 5000), 0.8, np.float32), 0.25, rng)
    assert not np.ptp(image, axis=0).any()
    np.testing.assert_allclose([np.mean(image == 0.5), image.mean()], [0.25, 0.8], atol=0.02)


def test_mixup_uses_same_weights_for_inputs_and_targets(rng):
    inputs, targets = training.apply_mixup(
        np.eye(5, dtype=np.float32)[:, None], np.eye(5, dtype=np.float32), 1, rng
    )
    np.testing.assert_allclose(inputs[:, 0], targets)
    np.testing.assert_allclose(targets.sum(axis=1), 1, rtol=1e-6)
    assert targets.max() < 1


def assert_networks_learn(precision):
    for name, section in (("cnn_lte", "cnn"), ("densenet", "densenet")):
        result = train_system(name, overrides={f"{section}.precision": precision})
        assert np.mean(result["predicted"] == LABELS[TEST]) > 0.85
        assert {weight.dtype.name for weight in result["weights"]["layers"].values()} == {"float32"}


@pytest.mark.exhaustive
def test_networks_learn_in_mixed_precision():
    assert_networks_learn("mixed_float16")


@pytest.mark.exhaustive
@pytest.mark.parametrize("precision", ["mixed_bfloat16", "float32"])
def test_networks_learn_under_jax(precision):
    script = f"from {__name__} import *; assert_networks_learn({precision!r}); print(keras.backend.backend())"
    assert Workspace(ROOT).run("python", "-c", script, KERAS_BACKEND="jax").split()[-1] == "jax"


def test_mixed_precision_applies_to_convolutions_only():
    config = make_system_config("densenet", {"densenet.blocks": [1], "densenet.patch_frames": 128})
    with training.use_precision("mixed_bfloat16"):
        network = build_densenet(9, 3, config)
    assert network.get_layer("block1_layer1_conv").compute_dtype == "bfloat16"
    assert network(np.zeros((2, 128, 9)), training=True).dtype == "float32"
    assert build_densenet(9, 3, config).get_layer("block1_layer1_conv").compute_dtype == "float32"


def test_output_bias_corrects_prior_of_rare_class(rng):
    config = make_system_config("cnn_lte", {"cnn.learning_rate": 1e-9})
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, name="output")])
    training.train_network(
        network, lambda _: np.zeros(2), np.repeat([0, 1, 2], [40, 25, 5]), config, 1, rng, ""
    )
    np.testing.assert_allclose(network.get_weights()[1], [0, 0, np.log(4)], atol=1e-5)


def test_training_and_prediction_are_each_traced_once(rng):
    batch_sizes = []

    class TraceCounter(keras.layers.Identity):
        def call(self, inputs):
            batch_sizes.append(inputs.shape[0])
            return inputs

    network = keras.Sequential([keras.Input((2,)), TraceCounter(), keras.layers.Dense(3, name="output")])
    batch_sizes.clear()
    config = make_system_config("cnn_lte", {"cnn.batch_size": 4})
    training.train_network(network, lambda _: np.ones(2), np.arange(11) % 3, config, 2, rng, "")
    assert len(batch_sizes) == 1
    inputs = rng.random((11, 2), np.float32)
    outputs = np.concatenate(list(generate_traced_outputs(network, np.split(inputs, [4, 8]))))
    assert len(batch_sizes) == 2
    assert_close(outputs, network(inputs))


def test_band_moments_use_bounded_memory(rng, monkeypatch):
    monkeypatch.setattr(densenet, "SCALING_FRAMES", 1000)
    log_mel = RaggedArray.from_arrays(list(rng.normal(-40, 5, (50, 8000, 16)).astype(np.float16)))
    tracemalloc.start()
    mean, std = densenet.compute_band_moments(log_mel)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < log_mel.values.nbytes / 10
    np.testing.assert_allclose([mean, std], [[-40] * 16, [5] * 16], atol=0.7)
