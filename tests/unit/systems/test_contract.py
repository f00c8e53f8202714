"""The contract that every registered system, and each example of `add-system`, must satisfy."""

import numpy as np
import pytest

from scenetree.cli.add_system import EXAMPLE_PARAMS
from scenetree.pipeline.templates import keras_system, sklearn_system
from scenetree.pipeline.training import fit_and_predict
from scenetree.storage import hdf5
from scenetree.systems.registry import list_builtin_systems, list_predictor_types
from tests.support.helpers import make_system_config, make_training_set, select_features

SPECS = list_builtin_systems() | {"sklearn": sklearn_system.SYSTEM, "keras": keras_system.SYSTEM}
PATCH_FRAMES = 16
OVERRIDES = {
    "cnn.filters": 8,
    "cnn.epochs": 30,
    "cnn.learning_rate": 0.01,
    "cnn.batch_size": 15,
    "densenet.blocks": [1],
    "densenet.patch_frames": PATCH_FRAMES,
    "densenet.epochs": 50,
    "densenet.learning_rate": 0.01,
    "gmm.components": 2,
}
LABELS = np.arange(60) % 3
TRAIN, TEST = np.arange(45), np.arange(45, 60)


def make_features(names, test_seed=0):
    """Return synthetic clips of 2 to 39 rows, in which every third column indicates the class."""
    features = {name: [] for name in names}
    for index, label in enumerate(LABELS):
        rng = np.random.default_rng([index, test_seed if index in TEST else 0])
        rows = rng.random((rng.integers(2, 40), 18), np.float32) / 2 + (
            np.arange(18) % 3 == label
        ) / np.float32(3)
        for name in names:
            if name == "patch_mask":
                features[name].append(np.ones(max(len(rows) - PATCH_FRAMES + 1, 1), bool))
            else:
                features[name].append(rows[:1] if name in ("statistics", "pretrained") else rows)
    return features


def train_system(name, test_seed=0, overrides=(), test_batches=(TEST,)):
    spec = SPECS[name]
    if name in EXAMPLE_PARAMS:
        config = spec.config_type(enabled=True, **EXAMPLE_PARAMS[name])
    else:
        config = make_system_config(name, OVERRIDES | dict(overrides))
    features = make_features(spec.required_features, test_seed)
    training, rng = make_training_set(features, LABELS, TRAIN), np.random.default_rng(0)
    return fit_and_predict(
        spec, config, training, [select_features(features, batch) for batch in test_batches], rng
    )


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SPECS]
)
def trained(request):
    return request.param, train_system(request.param)


def test_system_learns(trained):
    result = trained[1]
    assert np.mean(result["predicted"] == LABELS[TEST]) > 0.85
    assert (result["probabilities"].shape, result["probabilities"].dtype) == ((len(TEST), 3), np.float32)


def test_linear_systems_have_accurate_holdout(trained):
    name, result = trained
    holdout = result["holdout"]
    assert bool(holdout) == (name in ("compact", "stats", "transfer"))
    if holdout:
        assert np.mean(holdout["probabilities"].argmax(axis=1) == LABELS[holdout["clips"]]) > 0.8


def test_restored_predictor_is_batch_invariant(trained, tmp_path):
    name, result = trained
    hdf5.write_file(tmp_path / "state.h5", result["weights"])
    predictor = list_predictor_types()[result["predictor"]].from_state(hdf5.read_file(tmp_path / "state.h5"))
    np.testing.assert_equal(predictor.to_state(), result["weights"])
    features = make_features(SPECS[name].required_features)
    for positions in (np.arange(len(TEST))[::-1], np.array([4])):
        prediction = predictor.predict_batch(select_features(features, TEST[positions]))
        np.testing.assert_allclose(prediction.probabilities, result["probabilities"][positions], atol=1e-5)
        np.testing.assert_array_equal(prediction.labels, result["predicted"][positions])


def test_state_is_reproducible_and_independent_of_test_clips(trained):
    name, expected = trained
    result = train_system(name, test_seed=1, test_batches=())
    np.testing.assert_equal(result["weights"], expected["weights"])
    assert (result["probabilities"].shape, result["predicted"].shape) == ((0, 3), (0,))
