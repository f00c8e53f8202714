"""The ONNX graphs of the built-in networks and their counts, against Keras."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from scenetree.errors import ScenetreeError
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import get_filter_banks
from scenetree.features.graph import FeatureGraph
from scenetree.features.stft import Stft
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.cnn_lte import CnnPredictor
from scenetree.systems.complexity import ClipTiming, measure_network
from scenetree.systems.converted import convert_to_onnx, verify_conversion
from scenetree.systems.densenet import DenseNetArchitecture, DenseNetPredictor
from scenetree.systems.lte_images import fit_image_encoder
from scenetree.systems.networks.cnn_lte import build_cnn_lte
from scenetree.systems.networks.densenet import build_densenet
from scenetree.systems.networks.shared_norm import NormalizedRelu
from scenetree.systems.networks.training import reset_keras_session
from scenetree.systems.networks.weights import get_weights
from scenetree.systems.registry import list_predictor_types
from tests.support.helpers import make_training_set

CLASS_COUNT, ROW_COUNT, FILTER_COUNT, WIDTHS, PATCH_FRAMES = 4, 12, 6, [1, 3, 7], 22
CLIP_LENGTHS = [5, 40, 9, 40, 23, 61]


def perturb_weights(network, rng):
    """Return weights in which no bias, moment or scale has its initial value."""
    weights = get_weights(network)
    return {name: value + rng.uniform(-0.1, 0.1, value.shape).astype("f4") for name, value in weights.items()}


def make_cnn(rng, pooling="1-mix"):
    reset_keras_session(rng)
    features = {
        "lte": [rng.random((length, ROW_COUNT), np.float32) for length in CLIP_LENGTHS],
        "log_mel": [rng.normal(0, 9, (10 * length, 9)).astype(np.float16) for length in CLIP_LENGTHS],
    }
    indices = np.arange(len(CLIP_LENGTHS))
    training = make_training_set(features, indices % CLASS_COUNT, indices)
    encoder, images = fit_image_encoder(training, [32], rng, is_logit=True)
    network = build_cnn_lte(images.column_count, CLASS_COUNT, pooling, WIDTHS, FILTER_COUNT)
    predictor = CnnPredictor(perturb_weights(network, rng), 9, pooling, WIDTHS, FILTER_COUNT, 50, encoder)
    return network, predictor, training.features


def make_densenet(rng, band_count=70, has_extensions=True):
    reset_keras_session(rng)
    architecture = DenseNetArchitecture(
        multi_scale=has_extensions,
        texture=has_extensions,
        band_bias=has_extensions,
        blocks=[3, 1, 1],
        growth=4,
        bottleneck=5,
        patch_frames=PATCH_FRAMES,
    )
    network = build_densenet(band_count, CLASS_COUNT, architecture)
    mean, std = rng.uniform(1, 2, (2, band_count)).astype(np.float32)
    predictor = DenseNetPredictor(perturb_weights(network, rng), mean, std, architecture, 32)
    features = {
        "log_mel": [rng.normal(0, 9, (length, band_count)).astype(np.float16) for length in CLIP_LENGTHS],
        "patch_mask": [np.arange(max(length - PATCH_FRAMES + 1, 1)) % 3 == 0 for length in CLIP_LENGTHS],
    }
    return network, predictor, {name: RaggedArray.from_arrays(arrays) for name, arrays in features.items()}


@pytest.mark.parametrize(
    ("make_system", "arguments"),
    [
        *((make_cnn, (pooling,)) for pooling in ("1-max", "1-mean", "1-mix")),
        (make_densenet, (70, True)),
        (make_densenet, (4, True)),
        (make_densenet, (29, False)),
    ],
)
def test_restored_graph_matches_keras(rng, make_system, arguments):
    _, predictor, features = make_system(rng, *arguments)
    converted = convert_to_onnx(predictor)
    restored = list_predictor_types()[converted.kind].from_state(converted.to_state())
    actual, expected = restored.predict_batch(features), predictor.predict_batch(features)
    assert np.ptp(expected.probabilities, axis=0).max() > 1e-3
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-5)
    np.testing.assert_array_equal(actual.labels, expected.labels)
    assert convert_to_onnx(predictor).graph == restored.graph


@pytest.mark.parametrize("make_system", [make_cnn, make_densenet])
def test_result_is_independent_of_threads(rng, monkeypatch, make_system):
    _, predictor, features = make_system(rng)
    expected = convert_to_onnx(predictor).predict_batch(features).probabilities
    monkeypatch.setenv("SCENETREE_JOBS", "3")
    with ThreadPoolExecutor(4) as executor:
        for prediction in executor.map(convert_to_onnx(predictor).predict_batch, [features] * 4):
            np.testing.assert_array_equal(prediction.probabilities, expected)


def test_verification_rejects_different_graph_with_saturated_output(rng):
    _, predictor, features = make_cnn(rng)
    original, different = (
        replace(predictor, weights=predictor.weights | {"output.bias": np.float32([offset, 0, 0, 0])})
        for offset in (12, 13)
    )
    assert original.predict_batch(features).probabilities[:, 0].min() > 0.99
    assert verify_conversion("cnn_lte", original, convert_to_onnx(original), features) < 1e-4
    with pytest.raises(ScenetreeError, match="graph of cnn_lte does not match"):
        verify_conversion("cnn_lte", original, convert_to_onnx(different), features)


def test_cnn_counts_match_keras_layers(rng):
    network, predictor, _ = make_cnn(rng)
    segment_count, dense = 19, network.get_layer("output")  # 500 ms segments, 250 ms apart, in 5 s
    kernels = [network.get_layer(f"conv{index}").left for index in range(len(WIDTHS))]
    folded_count = sum(math.prod(kernel.shape) for kernel in kernels)  # each `right` folds into its `left`
    mac_count = sum((segment_count - kernel.shape[0] + 1) * math.prod(kernel.shape) for kernel in kernels)
    assert measure_network(predictor, ["lte"], ClipTiming(5, 0.025, 0.5, 0.25)) == (
        network.count_params() - folded_count,
        round((mac_count + math.prod(dense.kernel.shape)) / 5),
    )


def test_densenet_counts_match_keras_layers(rng):
    network, predictor, _ = make_densenet(rng, has_extensions=False)
    layers = [layer for layer in network.layers if hasattr(layer, "kernel")]
    mac_count = sum(math.prod(layer.output.shape[1:-1]) * math.prod(layer.kernel.shape) for layer in layers)
    norms = [layer for layer in network.layers if isinstance(layer, NormalizedRelu)]
    folded_count = sum(layer.gamma.shape[0] for layer in norms if layer.name.endswith("inner_norm"))
    trainable_count = sum(math.prod(weight.shape) for weight in network.trainable_weights)
    patch_count = 7  # 81 frames are covered from frame 0 to frame 59, in steps of at most 11
    assert measure_network(predictor, ["log_mel"], ClipTiming(2, 0.025, 0.5, 0.25)) == (
        trainable_count - folded_count,
        round(patch_count * mac_count / 2),
    )


@pytest.mark.parametrize("seconds", [0.3, 1, 2.9, 5])
def test_row_counts_match_features(rng, seconds):
    stft = Stft(8000, 400, 200)
    graph = FeatureGraph(FeatureSets(stft, get_filter_banks(stft, 24), 0.5, 0.26).create_extractors())
    power = rng.random((1 + round(seconds * 8000) // 200, len(stft.frequencies)), np.float32) + 1
    timing = ClipTiming(seconds, stft.hop_seconds, 0.5, 0.26)
    for name, arrays in graph.extract_batch(["log_mel", "mfcc0"], [{"power": power}], map).items():
        assert timing.count_rows(name) == arrays.lengths[0]
