"""The ranking of a workspace's clips by the held-out probability of their labels."""

import json
from collections import defaultdict
from collections.abc import Sequence
from math import inf

import numpy as np
import pandas as pd

from scenetree.datasets.corrections import ADD, Correction
from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.text import clean_text
from scenetree.errors import DataError
from scenetree.evaluation import predictions, scores
from scenetree.pipeline import paths
from scenetree.pipeline.sources import load_clip_sources
from scenetree.pipeline.splits import load_splits
from scenetree.reporting.previews import Region
from scenetree.reporting.review import Review, ReviewItem, select_likeliest
from scenetree.storage import hdf5


def review_labels(clip_count: int, corrections: Sequence[Correction]) -> Review:
    """Return the `clip_count` test clips with the least probable labels, among those without a correction.

    Raises:
        DataError: The outputs of the stages do not match each other or the recordings, or no clip is left.
    """
    manifest, sources = hdf5.read_file(paths.MANIFEST), load_clip_sources()
    classes = manifest["classes"]
    system, clips, probabilities = load_held_out_probabilities(manifest)
    clips = predictions.add_predictions(clips, probabilities, probabilities.argmax(axis=1), classes)
    labeled = clips[clips["label"] != ""]
    reviewed_spans = defaultdict[str, list[tuple[float, float]]](list)
    for correction in corrections:
        if correction.action != ADD:
            reviewed_spans[clean_text(correction.path)].append((correction.start, correction.end or inf))

    items = list[ReviewItem]()
    for row in labeled.sort_values("probability", kind="stable").itertuples():
        source, midpoint = sources[row.clip], (row.start + row.end) / 2
        if any(start < midpoint < end for start, end in reviewed_spans[clean_text(row.path)]):
            continue
        likeliest = select_likeliest(classes, probabilities[row.Index])
        note = "evaluation part" if row.split == EVALUATION else ""
        items.append(ReviewItem(Region(row.path, source.location, source.clip), row.label, likeliest, note))
        if len(items) == clip_count:
            break
    if not items:
        raise DataError("no clip is left to review: dataset.corrections has a row for each test clip")
    summary = (
        f"The {len(items)} of {len(labeled)} clips whose labels are least probable under the held-out "
        f"predictions of {system}. Listen before you change a label: the model can be wrong too."
    )
    listed_classes = sorted({name for item in items for name in (item.label, item.predicted)})
    confusion = scores.compute_confusion_matrix(labeled).loc[listed_classes, listed_classes]
    return Review("Review labels", summary, items, classes, confusion)


def load_held_out_probabilities(manifest: hdf5.State) -> tuple[str, pd.DataFrame, np.ndarray]:
    """Load the predictions of `ensemble`, or else of the system with the lowest cross-validation log loss.

    Returns:
        The system's name; a table of CLIP_COLUMNS, with one row for each test clip; and each row's mean
        probabilities over the runs and splits that test it, shape (rows, classes).

    Raises:
        DataError: The scores are older than `manifest`, or only external models were scored.
    """
    file_names, summary = (json.loads(path.read_bytes()) for path in (paths.SYSTEM_LIST, paths.SCORES))
    results = [stored for name in file_names for stored in predictions.read_results(paths.SYSTEMS / name)]
    if not (systems := sorted({stored.system for stored in results} & summary.keys())):
        raise DataError(f"no trained system has scores: enable one in {paths.PARAMS}, and run `dvc repro`")
    system = min(systems, key=lambda name: (name != "ensemble", summary[name]["cv"]["log_loss"]))
    test_clips = predictions.list_test_clips(manifest, load_splits())
    scored = pd.DataFrame(hdf5.read_file(paths.SCORED, "table"))
    scored_clips, current_clips = (
        set(table[predictions.CLIP_COLUMNS].itertuples(index=False))
        for table in (scored[scored["system"] == system], test_clips)
    )
    if scored_clips != current_clips:
        raise DataError("the data set has changed since the score stage ran: run `dvc repro`")

    tables = [
        pd.DataFrame(
            stored.result["probabilities"],
            test_clips["clip"][test_clips["split"] == predictions.get_public_split_name(stored.split)],
        )
        for stored in results
        if stored.system == system
    ]
    probabilities = pd.concat(tables).groupby("clip").mean().to_numpy()
    return system, test_clips.drop_duplicates("clip").sort_values("clip", ignore_index=True), probabilities
