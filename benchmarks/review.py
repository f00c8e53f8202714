"""How well `scenetree review` finds wrong labels, and how many labels its suggestions save.

Both simulations run the recipe `quick` in a temporary workspace, and keep features in scenetree's cache.
"""

import argparse
import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import configure_workspace, print_header, print_row, run_module
from scenetree.config.environment import get_cache_directory, load_environment
from scenetree.config.schema import OptionalConfig
from scenetree.datasets.splits import FULL, Split
from scenetree.evaluation.selection import Candidate, compute_descriptor, select_candidates
from scenetree.pipeline import paths
from scenetree.pipeline.augmentation import open_copies
from scenetree.pipeline.feature_store import open_features
from scenetree.pipeline.members import load_labels
from scenetree.pipeline.planning import load_stages
from scenetree.pipeline.splits import load_splits
from scenetree.sampling.seeds import make_rng
from scenetree.systems.adaptive import train_adaptive
from scenetree.systems.base import BatchPrediction, Features, TrainingSet, select_clips
from scenetree.systems.stats import FEATURES

QUICK = {f"{name}.enabled": False for name in ("label_tree", "densenet", "gmm")}
FEATURE_STAGES = ("fingerprint", "download", "denoise", "featurize", "augment", "train_stats")
WRONG_LABEL_COUNT, RANK_LIMITS = 20, (20, 40)
INITIAL_CLIPS_PER_CLASS, ROUND_SIZE, SUGGESTED_COUNT, RANDOM_COUNT = 2, 100, 300, 400


def run_command(module: str, *arguments: object) -> None:
    """Run `module` in the working directory, with the user's cache and job count."""
    variables = {"SCENETREE_CACHE": str(get_cache_directory())}
    run_module(module, *arguments, directory=Path.cwd(), cores=load_environment().job_count, **variables)


def print_planted_ranks(manifest: Path, options: argparse.Namespace) -> None:
    """For each seed, plant wrong labels in `manifest`, run the pipeline, and find them on the page."""
    rows = pd.read_csv(manifest)
    rows["path"] = [str(manifest.parent / path) for path in rows["path"]]
    classes = set(rows["label"])
    stages = [name for name in load_stages() if name not in ("package", "score_robustness", "report")]
    print_header("seed", *(f"among the first {limit}" for limit in RANK_LIMITS), "last rank")
    for seed in range(options.seeds):
        rng, planted = make_rng(seed, "wrong labels"), rows.copy()
        indices = rng.choice(len(rows), WRONG_LABEL_COUNT, replace=False)
        planted.loc[indices, "label"] = [rng.choice(sorted(classes - {rows["label"][i]})) for i in indices]
        planted.to_csv("clips.csv", index=False)
        for stage in stages:
            run_command(f"stages.{stage}")
        run_command("scenetree", "review", "--clips", max(RANK_LIMITS))
        listed = re.findall(r'data-path="(.*?)"', paths.REVIEW.read_text(encoding="utf-8"))
        is_planted = np.isin(list(map(unescape, listed)), rows["path"][indices])
        last_rank = np.flatnonzero(is_planted)[-1] + 1 if is_planted.sum() == len(indices) else ""
        print_row(seed, *(is_planted[:limit].sum() for limit in RANK_LIMITS), last_rank)


def predict_clips(training: TrainingSet, labeled: np.ndarray, clips: Features, seed: int) -> BatchPrediction:
    """Train `stats` on the clips of `training` at the indices `labeled`, and classify `clips`."""
    rng = make_rng(seed, "stats", training.split_name)
    return train_adaptive(OptionalConfig(enabled=True), training.select(labeled), rng).predict_batch(clips)


def simulate_labeling(split: Split, descriptors: np.ndarray, seed: int) -> Iterator[float]:
    """Yield the test accuracy at the start, after each round of suggestions, and with random labels.

    Args:
        split: Its training clips are the unlabeled recordings. A label is revealed when its clip is selected.
        descriptors: `compute_descriptor` of all clips.
        seed: Determines the initial clips, the random ones and the inner folds.
    """
    test_labels, order = load_labels()[split.test], make_rng(seed, split.name).permutation(len(split.train))
    initial = np.concatenate(
        [order[split.labels[order] == label][:INITIAL_CLIPS_PER_CLASS] for label in range(split.class_count)]
    )
    with open_features(FEATURES) as features, open_copies(FEATURES) as copies:
        training = TrainingSet(
            split.name, select_clips(features, split.train), split.labels, split.groups, split.class_count
        )
        training = replace(training, copies=copies and copies.select_sources(split.train))
        predict = partial(predict_clips, training, seed=seed)
        labeled = initial
        for added_count in range(0, SUGGESTED_COUNT + 1, ROUND_SIZE):
            output = predict(labeled, features)
            yield np.mean(output.labels[split.test] == test_labels)
            if added_count < SUGGESTED_COUNT:
                known_probability = 1 if output.known_probability is None else output.known_probability
                confidences = known_probability * output.probabilities.max(axis=1)
                candidates = (
                    Candidate(index, output.probabilities[clip], confidences[clip])
                    for index, clip in enumerate(split.train)
                    if index not in labeled
                )
                selected = select_candidates(candidates, ROUND_SIZE, lambda i: descriptors[split.train[i]])
                labeled = np.append(labeled, [candidate.window for candidate in selected])
        for count in (SUGGESTED_COUNT, RANDOM_COUNT):
            labeled = np.append(initial, order[~np.isin(order, initial)][:count])
            yield np.mean(predict(labeled, select_clips(features, split.test)).labels == test_labels)


def print_labeling_accuracy(directory: Path, options: argparse.Namespace) -> None:
    """Print each seed's accuracies, as means over its test folds. ESC-50's fold 5 is not read."""
    rows = pd.read_csv(directory / "meta/esc50.csv").query("fold < 5")
    rows = rows.assign(path=[directory / "audio" / name for name in rows["filename"]], label=rows["category"])
    rows[["path", "label", "fold"]].to_csv("clips.csv", index=False)
    for stage in FEATURE_STAGES:
        run_command(f"stages.{stage}")
    with open_features(["log_mel"]) as features:
        descriptors = np.array(list(map(compute_descriptor, features["log_mel"])))
    splits = [split for split in load_splits() if split.name != FULL]
    suggested = (f"{count} suggested" for count in range(ROUND_SIZE, SUGGESTED_COUNT + 1, ROUND_SIZE))
    print_header("seed", "start", *suggested, f"{SUGGESTED_COUNT} random", f"{RANDOM_COUNT} random")
    results = []
    for seed in range(options.seeds):
        tested = [splits[(seed + offset) % len(splits)] for offset in range(options.folds)]
        results.append(np.mean([list(simulate_labeling(split, descriptors, seed)) for split in tested], 0))
        print_row(seed, *(f"{100 * accuracy:.1f}" for accuracy in results[-1]))
    print_row("mean", *(f"{100 * accuracy:.1f}" for accuracy in np.mean(results, axis=0)))


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    planted = commands.add_parser("planted", help="plant wrong labels in ESC-10")
    planted.add_argument("path", type=Path, metavar="MANIFEST", help="a CSV file with `path` and `label`")
    planted.set_defaults(print_table=print_planted_ranks)
    suggestions = commands.add_parser("suggestions", help="simulate rounds of labeling on ESC-50")
    suggestions.add_argument("path", type=Path, metavar="ESC50_DIRECTORY")
    suggestions.add_argument("--folds", type=int, choices=range(1, 5), default=4, help="tested by each seed")
    suggestions.set_defaults(print_table=print_labeling_accuracy)
    for command in (planted, suggestions):
        command.add_argument("--seeds", type=int, default=5, metavar="COUNT")
        command.add_argument("--no-augmentation", action="store_true", help="also disables novelty detection")
    options = parser.parse_args()
    path, overrides = options.path.absolute(), QUICK | {"augmentation.enabled": not options.no_augmentation}
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.chdir(configure_workspace(Path(name), Path("clips.csv"), overrides)),
    ):
        options.print_table(path, options)


if __name__ == "__main__":
    main()
