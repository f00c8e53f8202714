"""The contribution of each ensemble member and of each group of statistics, in the last `dvc repro`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from benchmarks.measure import print_header, print_row
from scenetree.config.schema import OptionalConfig, load_params
from scenetree.datasets.splits import FULL
from scenetree.evaluation import predictions, scores
from scenetree.evaluation.intervals import compare_accuracy
from scenetree.features.statistics import compute_statistic_groups
from scenetree.pipeline import paths
from scenetree.pipeline.feature_store import STORED_FEATURES, open_features
from scenetree.pipeline.members import combine_members, load_member_files
from scenetree.pipeline.splits import load_splits
from scenetree.reporting import text
from scenetree.sampling.seeds import make_rng
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import TrainingSet, select_clips
from scenetree.systems.linear import train_linear


def build_rows(probabilities: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return the cross-validation rows for `probabilities`, which are keyed by split name."""
    manifest, rows = hdf5.read_file(paths.MANIFEST), []
    for fold in (split for split in load_splits() if split.name != FULL):
        clips, values = predictions.list_test_clips(manifest, [fold]).assign(run=1), probabilities[fold.name]
        rows.append(predictions.add_predictions(clips, values, values.argmax(1), manifest["classes"]))
    return pd.concat(rows, ignore_index=True)


def evaluate_ensemble(priors: Mapping[str, float], *, is_fitted: bool) -> pd.DataFrame:
    """Return the rows of the ensemble. The arguments are those of `combine_members`."""
    results = combine_members(priors, load_splits(), is_fitted=is_fitted)
    return build_rows({name: result["probabilities"] for name, result in results.items()})


def evaluate_statistics(columns: np.ndarray) -> pd.DataFrame:
    """Return the rows of `stats`, trained on the statistics that the mask `columns` selects."""
    stored, seed, probabilities = hdf5.read_file(paths.STATISTICS), load_params(paths.PARAMS).seed, {}
    features = {"statistics": RaggedArray(stored | {"values": stored["values"][:, columns]})}
    for fold in (split for split in load_splits() if split.name != FULL):
        training = TrainingSet(
            fold.name, select_clips(features, fold.train), fold.labels, fold.groups, fold.class_count
        )
        predictor = train_linear(
            OptionalConfig(enabled=True), training, make_rng(seed, "stats", fold.name, 1)
        )
        probabilities[fold.name] = predictor.predict_batch(select_clips(features, fold.test)).probabilities
    return build_rows(probabilities)


def print_changes(variants: Mapping[str, pd.DataFrame]) -> None:
    """Print each variant's scores, and its difference from the first variant."""
    baseline = next(iter(variants.values()))
    for name, rows in variants.items():
        change = "" if rows is baseline else text.format_difference(compare_accuracy(rows, baseline))
        summary = scores.compute_summary(rows)
        print_row(name, text.format_accuracy(summary), change, f"{summary['log_loss']:.3f}")


def main() -> None:
    """Print the table."""
    config, enabled = load_params(paths.PARAMS).ensemble, load_member_files()
    trained = {system: weight for system, weight in config.weights.items() if system in enabled}
    weights = {system: weight for system, weight in trained.items() if weight}
    variants = {"**ensemble**": weights}
    for system, weight in trained.items():
        others = {name: value for name, value in weights.items() if name != system}
        variants |= {f"without {system}": others} if weight else {f"with {system} at 1": others | {system: 1}}
    rows = {
        name: evaluate_ensemble(variant, is_fitted=config.fit_weights)
        for name, variant in variants.items()
        if variant
    }
    if weights:
        name = "with fixed weights" if config.fit_weights else "with fitted weights"
        rows[name] = evaluate_ensemble(weights, is_fitted=not config.fit_weights)
    rows["all at equal weights"] = evaluate_ensemble(dict.fromkeys(trained, 1), is_fitted=False)
    print_header("variant", "accuracy", "change", "log loss")
    print_changes(rows)

    with open_features(STORED_FEATURES["statistics"].inputs) as features:
        groups = compute_statistic_groups({name: arrays[0] for name, arrays in features.items()})
    column_groups = np.repeat(list(groups), [values.size for values in groups.values()])
    masks = {"**stats**": column_groups != "", "moments alone": column_groups == "moments"}
    masks |= {f"without {name}": column_groups != name for name in groups}
    print_changes({name: evaluate_statistics(columns) for name, columns in masks.items()})


if __name__ == "__main__":
    main()
