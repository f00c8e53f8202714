"""Assembly of the model artifact from the outputs of the stages."""

import json
import logging
from itertools import islice

import numpy as np

from scenetree.config.schema import AudioConfig, DenoiseConfig, FeaturesConfig
from scenetree.datasets.splits import FULL
from scenetree.features.encoders.checkpoint import Checkpoint
from scenetree.features.filter_banks import select_mel_filters
from scenetree.features.patches import SampleDropout
from scenetree.inference.artifact import EnsembleMember, InputSpec, ModelArtifact
from scenetree.lte.embedding import Embedding
from scenetree.pipeline import paths
from scenetree.pipeline.feature_store import open_features
from scenetree.pipeline.members import read_runs
from scenetree.pipeline.predictors import compute_clip_seconds, load_predictors
from scenetree.pipeline.sources import load_analysis
from scenetree.storage import hdf5
from scenetree.systems.base import Features, select_clips
from scenetree.systems.converted import convert_to_onnx, verify_conversion
from scenetree.systems.silence import fit_silence_rule

VERIFIED_CLIP_COUNT = 8

logger = logging.getLogger(__name__)


def build_input_spec(audio: AudioConfig, denoise: DenoiseConfig, features: FeaturesConfig) -> InputSpec:
    """Return the input specification. Its clip length is the median of the training clips'."""
    analysis = load_analysis(audio)
    return InputSpec(
        analysis=analysis,
        mel_filters=select_mel_filters(analysis, features.mel_bands),
        clip_seconds=compute_clip_seconds(),
        noise_window_seconds=denoise.window_seconds,
        segment_seconds=features.segment_seconds,
        segment_hop_seconds=features.segment_hop_seconds,
    )


def build_artifact(input_spec: InputSpec, split_name: str = FULL) -> ModelArtifact:
    """Return the packaged mix as trained on one split, with ONNX networks and only the required parts."""
    mix_name = "package" if "package" in hdf5.list_keys(paths.ENSEMBLE) else "ensemble"
    mix = hdf5.read_file(paths.ENSEMBLE, f"{mix_name}/{split_name}/1/weights")
    members = {name: _load_member(name, weight, split_name) for name, weight in mix["systems"].items()}
    monitor = mix["monitor"] and (members.get(mix["monitor"]) or _load_member(mix["monitor"], 0, split_name))
    features = {name for member in members.values() for name in member.required_features}
    label_trees = hdf5.read_file(paths.LABEL_TREES, split_name) if "lte" in features else {}
    split = hdf5.read_file(paths.SPLITS, split_name)
    activity = hdf5.read_file(paths.ACTIVITY, "values")[split["train"]]
    return ModelArtifact(
        labels=tuple(hdf5.read_file(paths.MANIFEST, "classes")),
        input_spec=input_spec,
        members=tuple(members.values()),
        inverse_temperature=mix["sharpness"],
        monitor=monitor,
        silence_rule=fit_silence_rule(activity, split["labels"], is_band_levels=not input_spec.mel_filters),
        embeddings={name: Embedding.from_state(state) for name, state in label_trees.items()},
        sample_dropout=_load_sample_dropout(split_name) if "patch_mask" in features else None,
        encoder=Checkpoint(**json.loads(paths.ENCODER.read_bytes())) if "pretrained" in features else None,
        provenance=hdf5.read_file(paths.PROVENANCE),
        scores=json.loads(paths.SCORES.read_bytes())[mix_name],
        versions={},
    )


def verify_networks(artifact: ModelArtifact) -> None:
    """Compare each converted network of the `full` split's `artifact` with Keras, on training clips.

    Raises:
        ScenetreeError: Their probabilities differ.
    """
    train = hdf5.read_file(paths.SPLITS, f"{FULL}/train")
    for member in artifact.systems:
        originals = load_predictors(member.name, FULL)
        if originals[0].kind == member.predictors[0].kind:
            continue
        with open_features(member.required_features, FULL) as features:
            clips = select_clips(features, _sample_clips(features, train))
            errors = [
                verify_conversion(f"{member.name}, run {run}", *pair, clips)
                for run, pair in enumerate(zip(originals, member.predictors, strict=True), 1)
            ]
        logger.info("%s: the log probabilities of ONNX and Keras differ by %.1e", member.name, max(errors))


def _sample_clips(features: Features, indices: np.ndarray) -> np.ndarray:
    """Return up to VERIFIED_CLIP_COUNT of `indices`, without the clips whose patches are all dropped."""
    masks, shuffled = features.get("patch_mask"), np.random.default_rng(0).permutation(indices)
    usable = (index for index in shuffled if masks is None or masks[index].any())
    return np.fromiter(islice(usable, VERIFIED_CLIP_COUNT), int)


def _load_member(name: str, weight: float, split_name: str) -> EnsembleMember:
    predictors = tuple(map(convert_to_onnx, load_predictors(name, split_name)))
    features, is_robust = (read_runs(name, split_name, key)[0] for key in ("features", "is_robust"))
    return EnsembleMember(name, weight, tuple(features), predictors, is_robust=is_robust)


def _load_sample_dropout(split_name: str) -> SampleDropout:
    keys = ("threshold", "patch_frames", "criterion")
    return SampleDropout(*(hdf5.read_file(paths.CULL, f"{split_name}/{key}") for key in keys))
