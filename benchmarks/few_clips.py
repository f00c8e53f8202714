"""Accuracy against training clips per class, on the features of the last `dvc repro`.

Systems have the parameters in params.yaml. Each fold keeps a seeded sample of its training clips.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_header, print_row, run_stages
from scenetree.datasets.splits import FULL, Split
from scenetree.pipeline import paths
from scenetree.pipeline.splits import load_splits
from scenetree.sampling import seeds
from scenetree.storage import hdf5

STAGES = {
    "transfer": ("train_transfer",),
    "stats": ("train_stats",),
    "gmm": ("cull", "train_gmm"),
    "lte_fusion": ("fit_label_tree", "embed_lte", "train_lte_svm"),
    "cnn_lte": ("fit_label_tree", "embed_lte", "train_cnn_lte"),
    "densenet": ("cull", "train_densenet"),
}


def sample_split(split: Split, count: int) -> Split:
    """Keep `count` training clips of each class, from as many groups as possible."""
    order = seeds.make_rng(0, "few", split.name).permutation(len(split.train))
    groups = split.groups[order]
    repeats = np.array([np.sum(groups[:position] == group) for position, group in enumerate(groups)])
    order = order[np.argsort(repeats, kind="stable")]
    kept = np.sort(
        np.concatenate([order[split.labels[order] == label][:count] for label in range(split.class_count)])
    )
    kept_groups = np.unique(split.groups[kept], return_inverse=True)[1]
    return replace(split, train=split.train[kept], labels=split.labels[kept], groups=kept_groups)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=STAGES, help="among those of that run")
    options = parser.parse_args()
    splits, manifest = (
        [split for split in load_splits() if split.name != FULL],
        hdf5.read_file(paths.MANIFEST),
    )
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "data").mkdir()
        # The stages replace the links to their outputs, and leave the originals unchanged.
        for path in (paths.PARAMS, paths.PIPELINE, Path("systems"), *Path("data").glob("*.h5")):
            if path != paths.SPLITS:
                (directory / path).symlink_to(path.absolute())
        labels = np.array([manifest["classes"].index(row["label"]) for row in manifest["rows"]])
        print_header("clips per class", *options.systems)
        for count in (2, 5, 10):
            hdf5.write_file(
                directory / paths.SPLITS, {split.name: vars(sample_split(split, count)) for split in splits}
            )
            stages = dict.fromkeys(stage for system in options.systems for stage in STAGES[system])
            run_stages(*stages, directory=directory, cores=2)
            results: dict[str, Any] = {}
            for path in (directory / paths.SYSTEMS).iterdir():
                results |= hdf5.read_file(path)
            accuracies = (
                np.mean(
                    [np.mean(results[system][s.name]["1"]["predicted"] == labels[s.test]) for s in splits]
                )
                for system in options.systems
            )
            print_row(count, *(f"{100 * accuracy:.1f}" for accuracy in accuracies))
    scores = json.loads(paths.SCORES.read_bytes())
    print_row("all", *(f"{100 * scores[system]['cv']['accuracy']:.1f}" for system in options.systems))


if __name__ == "__main__":
    main()
