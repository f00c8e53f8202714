"""Score each system and each external model from their stored predictions."""

import json

import pandas as pd

from scenetree.config.schema import Params
from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.splits import FULL
from scenetree.errors import DataError, ParameterError
from scenetree.evaluation import predictions, scores
from scenetree.evaluation.external import read_external_predictions
from scenetree.evaluation.predictions import StoredResult
from scenetree.evaluation.submissions import format_submission
from scenetree.pipeline import paths
from scenetree.pipeline.complexity import measure_networks
from scenetree.pipeline.members import load_mix_weights
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.reporting import plots, text
from scenetree.storage import hdf5
from scenetree.storage.files import write_atomically, write_json, write_text


def main(params: Params) -> None:
    """Write everything under metrics/ except the report."""
    manifest, file_names = hdf5.read_file(paths.MANIFEST), json.loads(paths.SYSTEM_LIST.read_bytes())
    results = [stored for name in file_names for stored in predictions.read_results(paths.SYSTEMS / name)]
    test_clips = predictions.list_test_clips(manifest, load_splits())
    table = build_prediction_table(results, test_clips, manifest["classes"])

    parts_by_system = {str(system): scores.split_parts(rows) for system, rows in table.groupby("system")}
    columns = scores.select_breakdown_columns(pd.DataFrame(manifest["rows"]), params.score.by)
    summary, details = {}, {}
    for system, parts in parts_by_system.items():
        summary[system] = {part: scores.compute_summary(rows) for part, rows in parts.items()}
        details[system] = {part: scores.compute_details(rows, columns) for part, rows in parts.items()}
    for system, counts in measure_networks(params.audio, params.features).items():
        details[system]["complexity"] = counts
    mix_weights = load_mix_weights()
    for mix, weights in mix_weights.items():
        details[mix]["weights"] = weights
    described_summary = summary | {text.DATA_KEY: text.describe_data(manifest)}

    write_text(paths.METRICS / "predictions.csv", predictions.format_csv(table))
    hdf5.write_file(paths.SCORED, {"table": table.to_dict("list"), "classes": manifest["classes"]})
    with write_atomically(paths.PLOTS) as directory:
        plots.write_plot_data(directory, parts_by_system, results)
    write_submissions(manifest, test_clips[test_clips["split"] == EVALUATION], results)
    write_text(
        paths.METRICS / "summary.md",
        text.format_summary(described_summary) + text.format_weights(mix_weights),
    )
    write_json(paths.DETAILS, details)
    write_json(paths.SCORES, described_summary)


def build_prediction_table(
    results: list[StoredResult], test_clips: pd.DataFrame, classes: list[str]
) -> pd.DataFrame:
    """Combine `results` and the CSV files in outside/. Raise DataError if a file has a reserved name."""
    tables = [predictions.make_result_rows(stored, test_clips, classes) for stored in results]
    reserved_names = {text.DATA_KEY, *(stored.system for stored in results)}
    for path in sorted(paths.OUTSIDE.glob("[!.]*.csv", case_sensitive=False)):
        if path.stem in reserved_names:
            raise DataError(f"rename {path}: scores.json already has an entry named {path.stem!r}")
        reserved_names.add(path.stem)
        tables.append(read_external_predictions(path, test_clips, classes))
    if not tables:
        raise ParameterError(f"there is nothing to score: enable at least one system in {paths.PARAMS}")
    return predictions.concatenate_rows(tables)


def write_submissions(manifest: hdf5.State, clips: pd.DataFrame, results: list[StoredResult]) -> None:
    """Write each system's challenge submission, if `clips` is the evaluation part of a public data set."""
    with write_atomically(paths.METRICS / "submissions") as directory:
        # DVC warns about an empty output directory.
        write_text(directory / "README", "Submissions for a public data set, with score.evaluation: true.\n")
        for stored in results:
            if len(clips) and stored.split == FULL and stored.run == 1 and manifest["dataset"] != "custom":
                submission = format_submission(manifest["dataset"], clips, stored.result, manifest["classes"])
                write_text(directory / f"{stored.system}.txt", submission)


if __name__ == "__main__":
    run_stage(main)
