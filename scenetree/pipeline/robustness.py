"""Scores of the packaged mix under the test conditions. A clip is predicted by a fold that holds it out."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from scenetree.audio.bands import BandGrid
from scenetree.audio.segmentation import Clip
from scenetree.augmentation.conditions import CLEAN, build_test_conditions
from scenetree.augmentation.inputs import transform_inputs
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.config.schema import RobustnessConfig
from scenetree.datasets.splits import FULL
from scenetree.evaluation.reliability import compute_reliability
from scenetree.execution.executors import make_batches, run_tasks
from scenetree.features.stft import Analysis
from scenetree.inference.artifact import InputSpec
from scenetree.inference.model_file import read_model
from scenetree.inference.predictor import EnsemblePredictor
from scenetree.inference.status import REJECTED_STATUSES
from scenetree.pipeline import paths
from scenetree.pipeline.members import load_labels
from scenetree.pipeline.packaging import build_artifact
from scenetree.pipeline.sources import ClipSource, load_clip_sources
from scenetree.pipeline.splits import load_splits
from scenetree.sampling.seeds import make_rng

SECONDS_PER_TASK = 100  # of clean audio; bounds the features in memory


def score_conditions(config: RobustnessConfig, seed: int) -> dict[str, dict[str, float]]:
    """Return the content of metrics/robustness.json: the metrics of one sample of clips, by condition."""
    sources, labels = load_clip_sources(), load_labels()
    folds = {index: split.name for split in load_splits() if split.name != FULL for index in split.test}
    held_out = np.array(sorted(folds))
    durations = np.array([sources[index].clip.seconds for index in held_out])
    sample = held_out[sample_clips(labels[held_out], durations, config, make_rng(seed, "robustness"))]
    input_spec = read_model(paths.PACKAGE).input_spec
    tasks = []
    for fold, indices in pd.Series(sample).groupby([folds[index] for index in sample]):
        for batch in make_batches([sources[index].clip.seconds for index in indices], SECONDS_PER_TASK):
            clips = indices.to_numpy()[batch]
            tasks.append((input_spec, fold, [sources[index] for index in clips], labels[clips], seed))
    table = pd.DataFrame(chain.from_iterable(run_tasks(predict_conditions, tasks, "score_robustness")))
    return {
        str(condition): compute_reliability(rows) | {"clip_count": len(rows)}
        for condition, rows in table.groupby("condition", sort=False)
    }


def sample_clips(
    labels: np.ndarray, durations: np.ndarray, config: RobustnessConfig, rng: np.random.Generator
) -> np.ndarray:
    """Return the sorted indices of a sample that takes one random clip from each class in turn.

    Args:
        labels: The class index of each clip, shape (clip_count,).
        durations: In seconds, shape (clip_count,).
        config: The limits. The sample has at least one clip, even if that exceeds `config.seconds`.
        rng: Determines the sample.
    """
    order = rng.permutation(len(labels))
    ranks = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    order = order[np.argsort(ranks, kind="stable")][: config.clips]
    clip_count = np.count_nonzero(durations[order].cumsum() <= config.seconds)
    return np.sort(order[: max(clip_count, 1)])


def predict_conditions(
    input_spec: InputSpec, fold: str, sources: Sequence[ClipSource], labels: np.ndarray, seed: int
) -> list[dict[str, Any]]:
    """Return a row for each of `sources` and each condition. `labels` holds their class indices."""
    artifact = build_artifact(input_spec, fold)
    predictor, rows = EnsemblePredictor(artifact), []

    def generate_inputs() -> Iterator[dict[str, Any]]:
        for source, label in zip(sources, labels, strict=True):
            for condition, inputs in apply_conditions(source, input_spec.analysis, seed):
                rows.append({"condition": condition, "label": artifact.labels[label]})
                yield inputs

    clip_results = predictor.predict_batch(generate_inputs())
    for row, clip_result in zip(rows, clip_results, strict=True):
        result = predictor.aggregate_clips([clip_result])
        predicted = artifact.labels[result.probabilities.argmax()]
        is_labeled = result.status not in REJECTED_STATUSES and predicted != UNKNOWN_LABEL
        row |= {"predicted": predicted, "confidence": result.confidence, "is_labeled": is_labeled}
    return rows


def apply_conditions(source: ClipSource, analysis: Analysis, seed: int) -> Iterator[tuple[str, Any]]:
    """Yield the name and the feature graph's inputs for the clean clip, and for each applicable condition."""
    signal, clip = source.read_signal(), source.clip
    yield CLEAN, {"signal": signal, "clip": clip}
    clip_seed = int(make_rng(seed, "robustness", clip.content_hash, clip.start).integers(2**32))
    for name, transforms in build_test_conditions(clip_seed).items():
        if not isinstance(analysis, BandGrid):
            yield name, transform_inputs(transforms, signal, clip, analysis)
        elif transforms.supports_power:
            inputs = transform_inputs(transforms, signal, clip, analysis)
            with np.errstate(divide="ignore"):  # an encoder reads the levels, and applies MIN_LEVEL_DB
                levels = 10 * np.log10(inputs["power"].T)
            yield (
                name,
                inputs | {"signal": levels, "clip": Clip(clip.content_hash, 0, levels.shape[1], clip.rate)},
            )
