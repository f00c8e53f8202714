"""The self-contained HTML report. The template autoescapes, so labels and file names remain text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from scenetree.augmentation.conditions import DESCRIPTIONS
from scenetree.config.recipes import Table
from scenetree.datasets.splits import Split
from scenetree.evaluation import scores
from scenetree.evaluation.reliability import HIGH_CONFIDENCE
from scenetree.lte.tree import LEFT, RIGHT
from scenetree.reporting import images, text
from scenetree.storage.hdf5 import State, read_node
from scenetree.storage.ragged import RaggedArray

MAX_LTE_EXAMPLES = 15
MAX_CULLED_EXAMPLES = 8
MAX_KEPT_EXAMPLES = 2
MAX_MISCLASSIFICATIONS = 10
SYSTEM_DESCRIPTIONS = {
    "cnn_lte": "Phan et al.'s CNN on label tree embeddings (LTE)",
    "compact": "A small network that can be exported to ONNX",
    "densenet": "Feng et al.'s DenseNet on log-mel patches",
    "ensemble": "The calibrated, weighted mix of systems",
    "gmm": "Baseline: Gaussian mixtures of MFCCs",
    "lte_fusion": "Baseline: an SVM on all LTE channels",
    "package": "The mix that package.systems selects",
    "stats": "A linear classifier on clip statistics",
    "transfer": "A linear classifier on a pretrained encoder",
}
CHANNEL_FEATURES = {"gam": "gammatone cepstra", "mfcc": "MFCCs", "log": "log filter banks"}


def render_report(
    table: pd.DataFrame,
    summary: Mapping[str, Any],
    *,
    manifest: State,
    tables: Sequence[Table],
    **context: Any,
) -> str:
    """Return the page, with the systems in descending order of cross-validation accuracy.

    Args:
        table: The prediction table.
        summary: The contents of scores.json.
        manifest: The contents of manifest.h5.
        tables: The papers' tables, of which only the applicable figures are shown.
        **context: The remaining variables of report.html.
    """
    systems = sorted(set(table["system"]), key=lambda system: (-summary[system]["cv"]["accuracy"], system))
    cv_rows = {system: scores.split_parts(table[table["system"] == system])["cv"] for system in systems}
    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return template.render(
        context,
        systems=systems,
        summary=summary,
        manifest=manifest,
        packaged_system="package" if "package" in systems else "ensemble",
        published=select_published_figures(tables, summary, manifest),
        tested_classes=set(cv_rows[systems[0]]["label"]),
        text=text,
        describe_system=describe_system,
        condition_descriptions=DESCRIPTIONS,
        high_confidence=HIGH_CONFIDENCE,
        confusions={system: scores.compute_confusion_matrix(rows) for system, rows in cv_rows.items()},
        misclassifications={system: select_misclassifications(rows) for system, rows in cv_rows.items()},
    )


def describe_system(system: str) -> str:
    """Return a phrase that explains the name `system`."""
    if match := re.fullmatch(r"lte([01])_(\w+)", system):
        features = CHANNEL_FEATURES.get(match[2], match[2])
        return f"Baseline: an SVM on the LTE of {'denoised ' if match[1] == '1' else ''}{features}"
    return SYSTEM_DESCRIPTIONS.get(system, "Your own system, or external predictions")


def select_published_figures(
    tables: Sequence[Table], summary: Mapping[str, Any], manifest: State
) -> list[dict[str, Any]]:
    """Return the figures of `tables` for the scored systems and parts, if the data is the paper's."""
    counts = manifest["correction_counts"]
    if manifest["split_by"] != "group" or any(counts.values()):
        return []
    return [
        {"source": table.title, "label": label, "system": row.system, "part": part, "accuracy": accuracy}
        for table in tables
        for label, row in table.rows.items()
        for part, accuracy in row.published.items()
        if table.dataset == manifest["dataset"] and part in summary.get(row.system, ())
    ]


def select_misclassifications(rows: pd.DataFrame) -> Any:
    """Return the misclassified `rows` with the lowest probability of the true label, one record per group."""
    misclassified = rows[rows["label"] != rows["predicted"]].sort_values("probability", kind="stable")
    return misclassified.drop_duplicates("group").head(MAX_MISCLASSIFICATIONS).to_dict("records")


def nest_label_tree(sides: np.ndarray, classes: Sequence[str], class_mask: np.ndarray | None = None) -> Any:
    """Convert a label tree to nested [left, right] lists, with class names as leaves.

    Args:
        sides: LEFT, RIGHT or 0 for each node and class, shape (class_count - 1, class_count).
        classes: The class names.
        class_mask: The classes of the subtree to convert, shape (class_count,); by default all.
    """
    class_mask = np.ones(len(classes), bool) if class_mask is None else class_mask
    if class_mask.sum() == 1:
        return classes[int(class_mask.argmax())]
    node = next(node for node in sides if np.array_equal(node != 0, class_mask))
    return [nest_label_tree(sides, classes, node == side) for side in (LEFT, RIGHT)]


def make_lte_examples(
    log_mel: RaggedArray, lte: RaggedArray, split: Split, manifest_rows: Sequence[State]
) -> list[dict[str, Any]]:
    """Return the manifest row, spectrogram and LTE image of one test clip of `split` per class."""
    clip_by_label = {manifest_rows[clip_index]["label"]: clip_index for clip_index in split.test}
    return [
        {
            "clip": manifest_rows[clip_index],
            "spectrogram": images.encode_spectrogram(
                log_mel[clip_index], *_compute_level_range(log_mel[clip_index])
            ),
            "lte_image": images.encode_lte_image(lte[clip_index]),
        }
        for _, clip_index in sorted(clip_by_label.items())[:MAX_LTE_EXAMPLES]
    ]


def summarize_sample_dropout(
    log_mel: RaggedArray, cull: State, split: Split, manifest_rows: Sequence[State]
) -> dict[str, Any]:
    """Return the culled `fraction` of the training patches, and example `patches` on one color scale.

    Args:
        log_mel: Each clip's spectrogram, shape (frame_count, band_count).
        cull: The group of cull.h5 for `split`.
        split: The split to summarize.
        manifest_rows: One row per clip.
    """
    keep_masks = RaggedArray(cull)
    culled_fractions = np.array([np.mean(~keep_masks[clip_index]) for clip_index in split.train])
    order = np.argsort(-culled_fractions, kind="stable")
    examples = [
        (split.train[index], False) for index in order[:MAX_CULLED_EXAMPLES] if culled_fractions[index]
    ]
    if examples:
        examples += [
            (split.train[index], True) for index in order[-MAX_KEPT_EXAMPLES:] if culled_fractions[index] < 1
        ]
    patch_frames = read_node(cull["patch_frames"])
    patches = [
        log_mel.read_window(clip_index, int(np.argmax(keep_masks[clip_index] == is_kept)), patch_frames)
        for clip_index, is_kept in examples
    ]
    level_range = _compute_level_range(np.array(patches)) if patches else (0, 0)
    return {
        "fraction": np.average(culled_fractions, weights=keep_masks.lengths[split.train]),
        "patches": [
            {
                "clip": manifest_rows[clip_index],
                "is_kept": is_kept,
                "image": images.encode_spectrogram(patch, *level_range),
            }
            for (clip_index, is_kept), patch in zip(examples, patches, strict=True)
        ],
    }


def _compute_level_range(log_mel: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(log_mel.astype(float), [0.01, 0.999])
    return low, high
