"""Warnings about data that can be trained on, but whose scores need care."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scenetree.datasets.recordings import DEVICE, Recordings
from scenetree.datasets.splits import FULL, Split

CONFOUND_THRESHOLD = 0.3  # the fraction of the chance-level error that a confound removes
CLASS_CONFOUND_SCORE = 0.9  # the precision and recall from which duration identifies a single class
MIN_STANDARD_ERRORS = 3  # above chance, for a cross-validated score
DURATION_BIN_RATIO = 1.1
IMBALANCE_RATIO = 3


def collect_diagnostics(
    recordings: Recordings, splits: Sequence[Split], labels: np.ndarray, groups: np.ndarray
) -> list[str]:
    """Return notes on confounds, untested generalization, class imbalance and defective files.

    Args:
        recordings: The clips.
        splits: The final splits. Confounds and imbalance are measured on the development clips.
        labels: Each clip's class index, shape (clip_count,).
        groups: Each clip's group, shape (clip_count,).
    """
    folds = [split for split in splits if split.name != FULL]
    indices = np.unique(np.concatenate([side for split in folds for side in (split.train, split.test)]))
    entries = [recordings.entries[index] for index in indices]
    names = [entry.label for entry in entries]
    infos = [recordings.files[entry.location].audio_info for entry in entries]
    seconds = np.array([clip.seconds for clip in recordings.clips])
    return [
        *_describe_confound(DEVICE, [entry.columns.get(DEVICE, "") for entry in entries], names),
        *_describe_confound("the files' format", [f"{info.encoding} {info.rate}" for info in infos], names),
        *describe_duration_confound(seconds, folds, labels, groups),
        *_describe_seen_devices(recordings, splits),
        *_describe_imbalance(names),
        *describe_defective_files(recordings),
    ]


def describe_defective_files(recordings: Recordings) -> list[str]:
    """Return one note for each kind of defect (silent, clipped) that lists its files."""
    defects = {entry.path: recordings.files[entry.location].audio_info.defect for entry in recordings.entries}
    notes = []
    for defect in sorted(set(defects.values()) - {""}):
        paths = sorted(path for path in defects if defects[path] == defect)
        notes.append(f"{defect} files ({len(paths)}): {', '.join(paths)}")
    return notes


def describe_upsampling(recordings: Recordings, sample_rate: int) -> list[str]:
    """Return a note if any audio file's rate is below `sample_rate`."""
    rates = [scan.audio_info.rate for scan in recordings.files.values() if scan.audio_info.rate < sample_rate]
    if recordings.grid or not rates:
        return []
    return [f"{len(rates)} files are upsampled to {sample_rate} Hz, from as low as {min(rates):g}"]


def describe_duration_confound(
    seconds: np.ndarray, folds: Sequence[Split], labels: np.ndarray, groups: np.ndarray
) -> list[str]:
    """Return a note if the clips' durations predict `labels`, on average or for a single class.

    Durations are continuous, so a lookup table would fit any labels. A kernel density classifier on log
    duration is cross-validated over `folds` instead. `seconds`, `labels` and `groups` have shape
    (clip_count,).
    """
    bins, bin_indices = np.unique(np.round(np.log(seconds) / np.log(DURATION_BIN_RATIO)), return_inverse=True)
    kernel, class_count = np.exp(-np.abs(bins[:, None] - bins)), folds[0].class_count
    confusion = np.zeros((class_count, class_count))
    for split in folds:
        histograms = np.zeros((class_count, len(bins)))
        np.add.at(histograms, (split.labels, bin_indices[split.train]), 1)
        predicted = (histograms / histograms.sum(axis=1, keepdims=True) @ kernel).argmax(axis=0)
        np.add.at(confusion, (labels[split.test], predicted[bin_indices[split.test]]), 1)
    correct, class_sizes = confusion.diagonal(), confusion.sum(axis=1)
    mean_recall, chance = float(np.mean(correct / np.maximum(class_sizes, 1))), 1 / class_count
    group_count = len(np.unique(groups[np.concatenate([split.test for split in folds])]))
    standard_error = np.sqrt(chance * (1 - chance) / group_count)
    is_identified = correct >= CLASS_CONFOUND_SCORE * np.maximum(class_sizes, confusion.sum(axis=0)).clip(1)
    min_gain = max(CONFOUND_THRESHOLD * (1 - chance), MIN_STANDARD_ERRORS * standard_error)
    if is_identified.any() or mean_recall - chance >= min_gain:
        return [_format_confound("the clips' duration", mean_recall, chance, "clip length")]
    return []


def _format_confound(name: str, mean_recall: float, chance: float, cause: str) -> str:
    return (
        f"{name} gives the label away: it alone gets {mean_recall:.0%} mean recall, where chance is "
        f"{chance:.0%}. With this confound, the scores may measure {cause} and not the scene"
    )


def _describe_confound(name: str, values: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return a note if the categorical `values` predict `labels`, on average or for a single class."""
    class_sizes, pair_counts = Counter(labels), Counter(zip(values, labels, strict=True))
    best_recalls = dict[str, float]()
    for (value, label), count in pair_counts.items():
        best_recalls[value] = max(best_recalls.get(value, 0), count / class_sizes[label])
    mean_recall, chance = sum(best_recalls.values()) / len(class_sizes), 1 / len(class_sizes)
    class_counts = Counter(value for value, _ in pair_counts)
    isolated_classes = set(labels) - {label for value, label in pair_counts if class_counts[value] > 1}
    if isolated_classes or mean_recall - chance >= CONFOUND_THRESHOLD * (1 - chance):
        return [_format_confound(name, mean_recall, chance, "the recorder")]
    return []


def _describe_seen_devices(recordings: Recordings, splits: Sequence[Split]) -> list[str]:
    devices = np.array([entry.columns.get(DEVICE, "") for entry in recordings.entries], object)
    if not devices.any() or any(set(devices[split.test]) - set(devices[split.train]) for split in splits):
        return []
    advice = ". To test that, set dataset.split_by to device" if len(set(devices)) > 1 else ""
    return [f"every tested device was also trained on, so the scores say nothing about a new one{advice}"]


def _describe_imbalance(labels: Sequence[str]) -> list[str]:
    (largest, max_count), *_, (smallest, min_count) = Counter(labels).most_common()
    if max_count < IMBALANCE_RATIO * min_count:
        return []
    return [
        f"the classes are unbalanced: {largest!r} has {max_count} clips and {smallest!r} has {min_count}. "
        "Read mean_recall beside the accuracy"
    ]
