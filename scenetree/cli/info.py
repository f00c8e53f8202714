"""`scenetree info`: describe a packaged model."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.cli.arguments import add_model_arguments
from scenetree.inference.artifact import EnsembleMember, InputSpec
from scenetree.inference.complexity import measure_member
from scenetree.inference.model_file import read_model
from scenetree.reporting import text


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `scenetree info` to `parser`."""
    add_model_arguments(parser, ("text", "json"), encoder=False)


def main(options: Namespace) -> None:
    """Print the model's labels, input, members, scores, size, complexity and versions."""
    artifact = read_model(options.model)
    spec = artifact.input_spec
    members = [describe_member(member, spec) for member in artifact.systems]
    description = {
        "labels": artifact.labels,
        "input": describe_input(spec),
        "members": members,
        "encoder": artifact.encoder and artifact.encoder.model,
        "scores": artifact.scores,
        "size": options.model.stat().st_size,
        "parameter_count": sum(member["parameter_count"] for member in members),
        "macs_per_second": sum(member["macs_per_second"] or 0 for member in members),
        "versions": artifact.versions,
    }
    is_json = options.format == "json"
    print(json.dumps(description, indent=2, ensure_ascii=False) if is_json else format_text(description))


def describe_input(spec: InputSpec) -> dict[str, Any]:
    """Return the kind of input, its rate or its bands, and the clip length."""
    if isinstance(spec.analysis, BandGrid):
        return {"kind": "band levels", **spec.analysis.model_dump(), "clip_seconds": spec.clip_seconds}
    return {"kind": "audio", "sample_rate": spec.analysis.sample_rate, "clip_seconds": spec.clip_seconds}


def describe_member(member: EnsembleMember, spec: InputSpec) -> dict[str, Any]:
    """Return a member's weight, features and runs, and its counts summed over the runs.

    Without a network, `parameter_count` is the number of stored floats, and `macs_per_second` is None.
    """
    complexity = member.complexity
    if not complexity and find_spec("onnx"):  # format version 1 stores no counts
        complexity = measure_member(member, spec)
    float_count = sum(_count_floats(run.to_state()) for run in member.predictors)
    parameter_count, macs_per_second = complexity or (float_count, None)
    return {
        "name": member.name,
        "weight": member.weight,
        "features": member.required_features,
        "runs": len(member.predictors),
        "parameter_count": parameter_count,
        "macs_per_second": macs_per_second,
    }


def format_text(description: Mapping[str, Any]) -> str:
    """Format the JSON `description` for a terminal."""
    spec, versions = description["input"], description["versions"]
    resolution = (
        f"{spec['sample_rate']} Hz"
        if spec["kind"] == "audio"
        else f"{len(spec['centres_hz'])} bands, hop {spec['hop_seconds']:g} s"
    )
    lines = [
        f"Labels: {', '.join(description['labels'])}",
        f"Input: {spec['kind']}, {resolution}, in clips of about {spec['clip_seconds']:.3g} s",
        f"Size: {description['size'] / 1e6:.2f} MB",
        f"Versions: {', '.join(f'{name} {version}' for name, version in versions.items())}",
    ]
    if description["encoder"]:
        lines.append(f"Encoder: {description['encoder']}")
    for part, scores in description["scores"].items():
        lines.append(
            f"Accuracy in {text.PART_TITLES[part]}, % (95% interval): {text.format_accuracy(scores)}"
        )
    rows = [
        (
            member["name"],
            f"{member['weight']:g}",
            ", ".join(member["features"]),
            str(member["runs"]),
            f"{member['parameter_count']:,}",
            f"{member['macs_per_second']:,}" if member["macs_per_second"] else "",
        )
        for member in description["members"]
    ]
    table = text.format_table(("member", "weight", "features", "runs", "parameters", "MACs per second"), rows)
    return "\n".join([*lines, "", table.rstrip()])


def _count_floats(value: Any) -> int:
    if isinstance(value, Mapping):
        return sum(map(_count_floats, value.values()))
    return value.size if isinstance(value, np.ndarray) and value.dtype.kind == "f" else 0
