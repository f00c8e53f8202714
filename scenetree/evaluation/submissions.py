"""Challenge submission files for the evaluation part of a public data set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scenetree.storage.hdf5 import State


def format_submission(dataset: str, clips: pd.DataFrame, result: State, classes: Sequence[str]) -> str:
    """Return one tab-separated line per file: its path and its predicted label.

    A file with several clips takes the majority vote, with ties broken by mean probability.

    Args:
        dataset: The value of `dataset.name`. `tau2020` and `tau2022` add a header and the probabilities.
        clips: The evaluation clips, with a `path` column.
        result: `probabilities`, shape (clip_count, class_count), and `predicted`, shape (clip_count,).
        classes: The class names.
    """
    file_names = clips["path"].str.removeprefix("evaluation/").to_numpy()
    means = pd.DataFrame(result["probabilities"], columns=classes, dtype=float).groupby(file_names).mean()
    votes = pd.DataFrame(np.eye(len(classes))[result["predicted"]], columns=classes).groupby(file_names).sum()
    table = (votes + means / 2).idxmax(axis=1).to_frame("scene_label")
    has_probabilities = dataset in ("tau2020", "tau2022")
    if has_probabilities:
        table = table.join(means.round(6))
    return table.to_csv(sep="\t", header=has_probabilities, index_label="filename", lineterminator="\n")
