"""The exported graph, which repeats each step of `Model.predict` for a model that holds only `compact`."""

import json
import logging
from dataclasses import replace

import numpy as np

from scenetree.errors import DataError
from scenetree.features.stft import Stft
from scenetree.inference.artifact import ModelArtifact
from scenetree.inference.export.expressions import ExpressionBuilder, Tensor
from scenetree.inference.export.silence import detect_activity
from scenetree.inference.export.spectrogram import build_mel_matrix, compute_log_mel
from scenetree.systems.compact import CompactPredictor
from scenetree.systems.ensemble import PROBABILITY_FLOOR, SHIFT_RANGE

logger = logging.getLogger(__name__)


def export_model(artifact: ModelArtifact) -> bytes:
    """Return the serialized graph from `waveform`, (batch, samples), to `probabilities` and `confidence`.

    Of a model with several members, only `compact` is exported, with a warning.

    Raises:
        DataError: The model takes band levels, or has no member `compact`.
    """
    spec, rule, class_count = artifact.input_spec, artifact.silence_rule, len(artifact.labels)
    if not isinstance(stft := spec.analysis, Stft) or not (mel_filters := spec.mel_filters):
        raise DataError("the model takes band levels, but an exported graph takes a waveform: train on audio")
    names = [member.name for member in artifact.members]
    predictors = (predictor for member in artifact.members for predictor in member.predictors)
    network = next((item for item in predictors if isinstance(item, CompactPredictor)), None)
    if not network or not rule:  # only format version 1, which predates compact, has no silence rule
        raise DataError(
            f"only the system compact can be exported; the model holds {', '.join(names)}. "
            "To train one, run `scenetree use compact` and `dvc repro` in the workspace"
        )
    if len(names) > 1:
        logger.warning(
            "the model mixes %s, but only compact is exported, so the graph's results differ from those of "
            "`scenetree predict`. Its scores are those of compact in metrics/scores.json",
            ", ".join(names),
        )
        artifact = replace(artifact, inverse_temperature=1.0)  # the temperature was fitted for the mix

    builder = ExpressionBuilder()
    waveform = Tensor(builder, builder.add_input("waveform", ["batch", "samples"]))
    mel_matrix, sample_count = build_mel_matrix(builder, mel_filters.log_mel), waveform.get_size(1)
    seconds = sample_count.cast(np.float64) / np.array(float(stft.sample_rate))
    clip_count = (seconds / np.array(float(spec.clip_seconds))).apply("Round").cast(np.int64).apply("Max", 1)

    def classify_clip(index: Tensor) -> Tensor:
        start, stop = (sample_count * edge / clip_count for edge in (index, index + 1))  # as in `cut_clips`
        log_mel = compute_log_mel(waveform.select_range(1, start, stop), stft, mel_matrix)
        probabilities, known, shift = _split_columns(
            builder.inline_graph(network.graph, log_mel), class_count
        )
        probabilities = _apply_temperature(probabilities, shift, artifact.inverse_temperature)
        is_active = detect_activity(log_mel, probabilities, rule, stft.hop_seconds)
        return probabilities.apply("Concat", known, is_active, axis=1)

    probabilities, confidence = _aggregate_clips(
        *_split_columns(builder.map_indices(clip_count, classify_clip), class_count)
    )
    builder.add_output("probabilities", probabilities.name, ["batch", class_count])
    builder.add_output("confidence", confidence.name, ["batch"])
    return builder.serialize({"labels": json.dumps(artifact.labels), "sample_rate": str(stft.sample_rate)})


def _split_columns(rows: Tensor, class_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Split the last axis into the classes and the two columns that follow them."""
    first, second = (rows.select_range(-1, [index], [index + 1]) for index in (class_count, class_count + 1))
    return rows.select_range(-1, [0], [class_count]), first, second


def _apply_temperature(probabilities: Tensor, shift: Tensor, inverse_temperature: float) -> Tensor:
    """Compute the probabilities of an ensemble with one member."""
    low, high = SHIFT_RANGE
    matched_fraction = ((high - shift) / (high - low)).apply("Clip", 0.0, 1.0)
    factor = matched_fraction * float(inverse_temperature - 1) + 1.0
    return ((probabilities + PROBABILITY_FLOOR).apply("Log") * factor).apply("Softmax")


def _aggregate_clips(probabilities: Tensor, known: Tensor, is_active: Tensor) -> tuple[Tensor, Tensor]:
    """Average over the first axis of inputs of shape (clips, batch, columns), as `aggregate_clips` does."""
    has_active_clip = is_active.reduce("Max", 0)
    is_counted = is_active + (1.0 - has_active_clip)
    weighted = probabilities * is_counted / is_counted.reduce("Sum", 0)
    means, confidences = weighted.reduce("Sum", 0), (weighted * known).reduce("Sum", 0) * has_active_clip
    confidence = confidences.apply("GatherElements", means.apply("ArgMax", axis=2), axis=2)
    return means.apply("Squeeze", [0]), confidence.apply("Squeeze", [0, 2])
