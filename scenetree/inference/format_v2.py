"""Model format version 2, which docs/model-file.md specifies. All keys are explicit here."""

from dataclasses import replace
from typing import Any

from scenetree.audio.bands import BandGrid
from scenetree.features.encoders.checkpoint import Checkpoint
from scenetree.features.mel import MelFilters
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.features.patches import SampleDropout
from scenetree.features.stft import Stft
from scenetree.inference.artifact import EnsembleMember, InputSpec, ModelArtifact
from scenetree.inference.complexity import measure_member
from scenetree.lte.embedding import Embedding
from scenetree.storage.hdf5 import State
from scenetree.systems.complexity import Complexity
from scenetree.systems.converted import convert_to_onnx
from scenetree.systems.registry import list_predictor_types
from scenetree.systems.silence import SilenceRule
from scenetree.version import __version__

FORMAT_VERSION = 2


def encode_artifact(artifact: ModelArtifact) -> State:
    """Return the groups and data sets of a version 2 file. Its networks are ONNX graphs."""
    systems = [
        replace(member, predictors=tuple(map(convert_to_onnx, member.predictors)))
        for member in artifact.systems
    ]
    members, provenance = artifact.members, dict(artifact.provenance)
    state: dict[str, Any] = {
        "labels": list(artifact.labels),
        "input": _encode_input_spec(artifact.input_spec),
        "ensemble": {
            "weights": {member.name: member.weight for member in members},
            "sharpness": artifact.inverse_temperature,
        },
        "members": {member.name: _encode_member(member, artifact.input_spec) for member in systems},
        "systems": {
            member.name: {
                str(run): predictor.to_state() for run, predictor in enumerate(member.predictors, 1)
            }
            for member in systems
        },
        "monitor": artifact.monitor and artifact.monitor.name,
        "silence": artifact.silence_rule and artifact.silence_rule.to_state(),
        "trained_on": provenance.pop("content_hashes"),
        "provenance": provenance,
        "scores": artifact.scores,
        "versions": {"format": FORMAT_VERSION, "scenetree": __version__},
    }
    if artifact.embeddings:
        state["label_trees"] = {name: embedding.to_state() for name, embedding in artifact.embeddings.items()}
    if dropout := artifact.sample_dropout:
        state["cull"] = {
            "threshold": dropout.threshold,
            "patch_frames": dropout.patch_frames,
            "criterion": dropout.criterion,
        }
    if encoder := artifact.encoder:
        state["encoder"] = {"model": encoder.model, "revision": encoder.revision, "digest": encoder.digest}
    return state


def decode_artifact(state: State) -> ModelArtifact:
    """Invert `encode_artifact`. Raises KeyError if a part that a member requires is missing."""
    weights = state["ensemble"]["weights"]
    systems = {name: _decode_member(state, name, weights.get(name, 0)) for name in state["systems"]}
    members = tuple(systems[name] for name in weights)
    features = {name for member in members for name in member.required_features}
    embeddings, dropout, encoder = {}, None, None
    if "lte" in features:
        embeddings = {name: Embedding.from_state(state["label_trees"][name]) for name in LTE_FEATURE_SETS}
    if "patch_mask" in features:
        dropout = SampleDropout(*(state["cull"][key] for key in ("threshold", "patch_frames", "criterion")))
    if "pretrained" in features:
        encoder = Checkpoint(*(state["encoder"][key] for key in ("model", "revision", "digest")))
    return ModelArtifact(
        labels=tuple(state["labels"]),
        input_spec=_decode_input_spec(state["input"]),
        members=members,
        inverse_temperature=state["ensemble"]["sharpness"],
        monitor=systems[state["monitor"]] if state["monitor"] else None,
        silence_rule=SilenceRule.from_state(state["silence"]) if state["silence"] else None,
        embeddings=embeddings,
        sample_dropout=dropout,
        encoder=encoder,
        provenance={"content_hashes": state["trained_on"], **state["provenance"]},
        scores=state["scores"],
        versions=state["versions"],
    )


def decode_stft(audio: State) -> Stft:
    """Return the STFT of the group `input/audio`."""
    rate = audio["sample_rate"]
    return Stft(rate, round(audio["frame_seconds"] * rate), round(audio["hop_seconds"] * rate))


def encode_mel_filters(filters: MelFilters) -> State:
    """Return the group `input/mel_filters`."""
    return {"log_mel": filters.log_mel, "mfcc": filters.mfcc, "log_set": filters.log_set}


def _encode_input_spec(spec: InputSpec) -> State:
    analysis, filters = spec.analysis, spec.mel_filters
    state: dict[str, Any] = {
        "grid": None,
        "clip_seconds": spec.clip_seconds,
        "denoise": {"window_seconds": spec.noise_window_seconds},
        "features": {
            "segment_seconds": spec.segment_seconds,
            "segment_hop_seconds": spec.segment_hop_seconds,
            "mel_bands": len(filters.log_mel if filters else analysis.frequencies),
        },
    }
    if filters:
        state["mel_filters"] = encode_mel_filters(filters)
    if isinstance(analysis, BandGrid):
        return state | {"grid": {"hop_seconds": analysis.hop_seconds, "centres_hz": analysis.centres_hz}}
    audio = {
        "sample_rate": analysis.sample_rate,
        "frame_seconds": analysis.frame_samples / analysis.sample_rate,
        "hop_seconds": analysis.hop_seconds,
    }
    return state | {"audio": audio}


def _decode_input_spec(state: State) -> InputSpec:
    grid, features = state["grid"], state["features"]
    return InputSpec(
        analysis=(
            BandGrid(hop_seconds=grid["hop_seconds"], centres_hz=grid["centres_hz"])
            if grid
            else decode_stft(state["audio"])
        ),
        mel_filters=(
            None
            if grid
            else MelFilters(*(state["mel_filters"][key] for key in ("log_mel", "mfcc", "log_set")))
        ),
        clip_seconds=state["clip_seconds"],
        noise_window_seconds=state["denoise"]["window_seconds"],
        segment_seconds=features["segment_seconds"],
        segment_hop_seconds=features["segment_hop_seconds"],
    )


def _encode_member(member: EnsembleMember, spec: InputSpec) -> State:
    state: dict[str, Any] = {
        "predictor": member.predictors[0].kind,
        "features": list(member.required_features),
        "is_robust": member.is_robust,
    }
    if complexity := measure_member(member, spec):
        state |= {
            "parameter_count": complexity.parameter_count,
            "macs_per_second": complexity.macs_per_second,
        }
    return state


def _decode_member(state: State, name: str, weight: float) -> EnsembleMember:
    member, runs = state["members"][name], state["systems"][name]
    predictor_type = list_predictor_types()[member["predictor"]]
    predictors = tuple(predictor_type.from_state(runs[str(run)]) for run in range(1, len(runs) + 1))
    has_counts = "parameter_count" in member
    complexity = Complexity(member["parameter_count"], member["macs_per_second"]) if has_counts else None
    return EnsembleMember(
        name, weight, tuple(member["features"]), predictors, complexity, member["is_robust"]
    )
