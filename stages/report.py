"""Write the HTML report. Its label trees and images come from the first fold."""

import json
from typing import Any

import pandas as pd

from scenetree.config.recipes import Table, list_document_names, load_document
from scenetree.config.schema import Params
from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.pipeline import paths
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.reporting import plots, report
from scenetree.storage import hdf5
from scenetree.storage.files import write_text
from scenetree.storage.ragged import RaggedArray


def main(params: Params) -> None:
    """Write metrics/report.html, without the sections whose inputs are empty."""
    manifest, split = hdf5.read_file(paths.MANIFEST), min(load_splits(), key=lambda split: split.name)
    tables = [load_document(Table, paths.TABLES, name) for name in list_document_names(paths.TABLES)]
    trees, lte_examples, sample_dropout = {}, [], None
    with (
        hdf5.open_file(paths.LOG_MEL) as log_mel_file,
        hdf5.open_file(paths.LTE) as lte_file,
        hdf5.open_file(paths.CULL) as cull_file,
    ):
        if log_mel_file.keys() and split.name in cull_file:
            sample_dropout = report.summarize_sample_dropout(
                RaggedArray(log_mel_file), cull_file[split.name], split, manifest["rows"]
            )
        if log_mel_file.keys() and split.name in lte_file:
            lte_examples = report.make_lte_examples(
                RaggedArray(log_mel_file), RaggedArray(lte_file[split.name]), split, manifest["rows"]
            )
        if split.name in lte_file:
            for feature_set in LTE_FEATURE_SETS:
                sides = hdf5.read_file(paths.LABEL_TREES, f"{split.name}/{feature_set}/sides")
                trees[feature_set] = report.nest_label_tree(sides, manifest["classes"])
    page = report.render_report(
        pd.DataFrame(hdf5.read_file(paths.SCORED, "table")),
        json.loads(paths.SCORES.read_bytes()),
        details=json.loads(paths.DETAILS.read_bytes()),
        robustness=json.loads(paths.ROBUSTNESS.read_bytes()),
        manifest=manifest,
        tables=tables,
        model=describe_package(),
        curves=plots.read_training_curves(paths.PLOTS),
        split=split.name,
        trees=trees,
        lte_examples=lte_examples,
        sample_dropout=sample_dropout,
    )
    write_text(paths.REPORT, page)


def describe_package() -> dict[str, Any] | None:
    """Return the packaged model's `path`, `byte_count` and member `weights`, or None if there is none."""
    if not hdf5.list_keys(paths.PACKAGE):
        return None
    weights = hdf5.read_file(paths.PACKAGE, "ensemble/weights")
    return {"path": paths.PACKAGE.as_posix(), "byte_count": paths.PACKAGE.stat().st_size, "weights": weights}


if __name__ == "__main__":
    run_stage(main)
