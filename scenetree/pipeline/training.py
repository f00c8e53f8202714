"""The training driver, which fits any system on each split and predicts that split's test clips."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from scenetree.config.schema import OptionalConfig, Params
from scenetree.datasets.splits import Split
from scenetree.errors import ScenetreeError
from scenetree.pipeline import paths
from scenetree.pipeline.augmentation import open_copies
from scenetree.pipeline.checkpoints import checkpoint_tasks
from scenetree.pipeline.feature_store import STORED_FEATURES, is_stored, open_features
from scenetree.pipeline.splits import load_splits
from scenetree.sampling.seeds import make_rng
from scenetree.storage import hdf5
from scenetree.systems.base import Features, SystemSpec, TrainingSet, select_clips

TEST_BATCH_CLIPS = 1000


def train_systems(name: str, specs: Sequence[SystemSpec], params: Params) -> None:
    """Run stage `train_NAME`: write models/systems/NAME.h5, with the groups SYSTEM/SPLIT/RUN.

    `specs` must share one section and their required features. The file is empty if that section is
    disabled, or a feature is.
    """
    config, feature_names = (
        params.get_section(specs[0].section, specs[0].config_type),
        specs[0].required_features,
    )
    run_count = getattr(config, "runs", 1) if config.enabled and all(map(is_stored, feature_names)) else 0
    tasks = [
        (specs, config, params.seed, split, run + 1) for split in load_splits() for run in range(run_count)
    ]
    input_paths = sorted({STORED_FEATURES[feature].path for feature in feature_names})
    if specs[0].uses_copies:
        input_paths.append(paths.AUGMENTED)
    with (
        checkpoint_tasks(f"train_{name}", input_paths, _train_split, tasks) as results,
        hdf5.create_file(paths.SYSTEMS / f"{name}.h5") as file,
    ):
        for result in results:
            hdf5.write_group(file, result)


def fit_and_predict(
    spec: SystemSpec,
    config: OptionalConfig,
    training: TrainingSet,
    test_batches: Sequence[Features],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Fit a system, and predict with a copy restored from its state, so that the stored form is scored.

    Raises:
        ScenetreeError: The trainer's result has the wrong type, or its output is not class probabilities.
    """
    trained = spec.trainer(config, training, rng)
    if not isinstance(trained, spec.predictor_type):
        raise ScenetreeError(
            f"the trainer of {spec.name} must return a {spec.predictor_types[0].__name__}; got "
            f"{type(trained).__name__}. See scenetree.systems.conversion"
        )
    state = trained.to_state()
    predictor = type(trained).from_state(state)
    outputs: dict[str, list[Any]] = {
        "probabilities": [np.empty((0, training.class_count), np.float32)],
        "predicted": [np.empty(0, int)],
    }
    outputs |= {"known_probability": [np.empty(0)], "shift": [np.empty(0)]} if trained.detects_novelty else {}
    for features in test_batches:
        prediction = predictor.predict_batch(features)
        _validate_probabilities(spec.name, prediction.probabilities, training.class_count)
        for batches, values in zip(outputs.values(), prediction, strict=False):
            batches.append(values)
    return {
        **{key: np.concatenate(batches) for key, batches in outputs.items()},
        "curves": trained.get_curves(),
        "holdout": trained.holdout._asdict() if trained.holdout else {},
        "predictor": trained.kind,
        "is_robust": spec.is_robust or trained.detects_novelty,
        "features": list(spec.required_features),
        "weights": state,
    }


def _train_split(
    specs: Sequence[SystemSpec], config: OptionalConfig, seed: int, split: Split, run: int
) -> hdf5.State:
    names = specs[0].required_features
    with (
        open_features(names, split.name) as features,
        open_copies(names) if specs[0].uses_copies else nullcontext() as all_copies,
    ):
        train_features, copies = (
            select_clips(features, split.train),
            all_copies and all_copies.select_sources(split.train),
        )
        training = TrainingSet(
            split.name, train_features, split.labels, split.groups, split.class_count, copies
        )
        batch_count = math.ceil(len(split.test) / TEST_BATCH_CLIPS)
        batches = np.array_split(split.test, batch_count) if batch_count else []
        test_batches = [select_clips(features, indices) for indices in batches]
        results = {}
        for spec in specs:
            rng = make_rng(seed, spec.name, split.name, run)
            results[spec.name] = {
                split.name: {str(run): fit_and_predict(spec, config, training, test_batches, rng)}
            }
        return results


def _validate_probabilities(name: str, probabilities: np.ndarray, class_count: int) -> None:
    if probabilities.shape[1:] != (class_count,):
        raise ScenetreeError(f"{name} must output shape (clips, {class_count}); got {probabilities.shape}")
    sums = probabilities.sum(axis=1)
    if not (probabilities.min() >= 0 and np.allclose(sums, 1, atol=1e-3)):
        raise ScenetreeError(
            f"{name} must output probabilities (a softmax); got a minimum of {probabilities.min():.3g} "
            f"and row sums from {sums.min():.3g} to {sums.max():.3g}"
        )
