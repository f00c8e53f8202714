"""`scenetree check`: show a data set's contents, problems and splits."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scenetree.cli.arguments import DATA_HELP
from scenetree.config.schema import Params, load_params
from scenetree.datasets.corpus import Corpus, make_corpus
from scenetree.datasets.diagnostics import describe_defective_files, describe_upsampling
from scenetree.datasets.grouping import RULES, Rule, compute_groups, describe_copies
from scenetree.datasets.recordings import Recordings, load_recordings
from scenetree.datasets.splits import FULL
from scenetree.errors import DataError
from scenetree.pipeline.workspace import get_template_directory
from scenetree.reporting.text import format_table

type Summary = dict[str, Any]  # the output of --format json


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("path", type=Path, help=DATA_HELP)
    parser.add_argument(
        "--split-by",
        metavar="NAME",
        help=f"as dataset.split_by: {', '.join(RULES)}, or a column such as device",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def main(options: Namespace) -> None:
    """Print the summary of `options.path`. If the data is refused, print it and raise DataError."""
    params = _load_default_params()
    split_by = options.split_by or params.dataset.split_by
    overrides = {"name": "custom", "path": str(options.path.absolute()), "split_by": split_by}
    settings = params.dataset.model_copy(update=overrides)
    recordings = load_recordings(settings)
    corpus, error = None, None
    try:
        corpus = make_corpus(recordings, settings, packaged=True)
    except DataError as refusal:
        error = refusal
    summary = _build_summary(recordings, corpus, split_by.lower())
    summary["error"] = error and str(error)
    summary["warnings"] += describe_upsampling(recordings, params.audio.sample_rate)
    is_json = options.format == "json"
    print(
        json.dumps(summary, indent=2, ensure_ascii=False) if is_json else _format_summary(summary), flush=True
    )
    if error:
        raise error


def _load_default_params() -> Params:
    """Return the parameters of the current workspace, or outside one those of the template."""
    is_workspace = Path("params.yaml").exists() and Path("dvc.yaml").exists()
    return load_params((Path() if is_workspace else get_template_directory()) / "params.yaml")


def _build_summary(recordings: Recordings, corpus: Corpus | None, split_by: str) -> Summary:
    if corpus:
        groups, rules, notes = corpus.groups, corpus.rules, corpus.notes
    else:
        groups, rules = compute_groups(recordings), None
        notes = recordings.notes + describe_copies(recordings) + describe_defective_files(recordings)
    clips = pd.DataFrame(
        {
            "label": [entry.label for entry in recordings.entries],
            "path": [entry.path for entry in recordings.entries],
            "seconds": [clip.seconds for clip in recordings.clips],
            "group": groups,
            "rule": rules,
        }
    )
    class_details = {label: _summarize_clips(rows) for label, rows in clips.groupby("label")}
    encodings = Counter(
        (info.encoding, info.rate, bool(info.channel_weights))
        for info in (scan.audio_info for scan in recordings.files.values())
    )
    return {
        "classes": list(class_details),
        **_summarize_clips(clips),
        "unlabeled_count": recordings.listing.unlabeled_count,
        "grouping": corpus and corpus.grouping,
        "column_roles": recordings.listing.column_roles,
        "class_details": class_details,
        "formats": [
            {"encoding": encoding, "sample_rate": rate, "channels_corrected": corrected, "file_count": count}
            for (encoding, rate, corrected), count in encodings.most_common()
        ],
        "splits": _summarize_splits(recordings, corpus, split_by) if corpus else [],
        "warnings": list(notes),
    }


def _summarize_clips(clips: pd.DataFrame) -> Summary:
    file_seconds = clips.groupby("path")["seconds"].sum().tolist()
    rule_names = [Rule(rule).name.lower() for rule in sorted(clips["rule"].dropna().unique())]
    return {
        "file_count": len(file_seconds),
        "group_count": clips["group"].nunique(),
        "clip_count": len(clips),
        "seconds": round(sum(file_seconds), 3),
        "min_file_seconds": round(min(file_seconds, default=0), 3),
        "max_file_seconds": round(max(file_seconds, default=0), 3),
        "grouping_rule": ", ".join(rule_names),
    }


def _summarize_splits(recordings: Recordings, corpus: Corpus, split_by: str) -> list[Summary]:
    return [
        {
            "name": split.name,
            "train_count": len(split.train),
            "test_count": len(split.test),
            "excluded_count": corpus.excluded_counts[split.name],
            "test_group_count": len(np.unique(corpus.groups[split.test])),
            "test_values": sorted(
                {recordings.entries[i].columns.get(split_by, "") for i in split.test} - {""}
            ),
        }
        for split in corpus.splits
    ]


def _format_summary(summary: Summary) -> str:
    sections = []
    if summary["column_roles"]:
        sections.append(format_table(("column", "read as"), summary["column_roles"].items()))
    if summary["clip_count"]:
        sections += [_format_classes(summary), _format_encodings(summary["formats"])]
    lines = [f"note: {note}" for note in summary["warnings"]]
    if not summary["error"]:
        sections.append(_format_splits(summary["splits"]))
        lines = [f"Scores: {summary['grouping']}.", *lines, "This data can be trained on."]
    return "\n".join(sections + lines)


def _format_classes(summary: Summary) -> str:
    rows = [
        [
            label,
            *(str(details[key]) for key in ("file_count", "group_count", "clip_count")),
            f"{details['clip_count'] / summary['clip_count']:.0%}",
            f"{details['seconds'] / 60:.1f}",
            f"{details['min_file_seconds']:.1f} to {details['max_file_seconds']:.1f}",
            details["grouping_rule"],
        ]
        for label, details in [*summary["class_details"].items(), ("(all)", summary)]
    ]
    header = ("class", "files", "groups", "clips", "share", "minutes", "seconds per file", "grouping rule")
    return format_table(header, rows)


def _format_encodings(formats: list[Summary]) -> str:
    rows = [
        [
            row["encoding"] + (", dead or inverted channels corrected" if row["channels_corrected"] else ""),
            f"{row['sample_rate']:g}",
            str(row["file_count"]),
        ]
        for row in formats
    ]
    return format_table(("format", "rate, Hz", "files"), rows)


def _format_splits(splits: list[Summary]) -> str:
    rows = [
        [
            "full (the packaged model)" if split["name"] == FULL else split["name"],
            *(str(split[key]) for key in ("train_count", "test_count", "excluded_count")),
            ", ".join(split["test_values"]) or str(split["test_group_count"]),
        ]
        for split in splits
    ]
    return format_table(("split", "training clips", "test clips", "left out", "test groups"), rows)
