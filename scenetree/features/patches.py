"""Sample dropout (Feng et al. 2018, section 5): patches of low variance or magnitude are dropped.

A patch mask has one flag for each frame at which a patch can start. True means that the patch is kept.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scenetree.config.schema import Criterion
from scenetree.features.graph import FeatureExtractor
from scenetree.storage.ragged import RaggedArray

MAX_RANKED_PATCHES = 10_000_000  # 70 hours at the default hop


@dataclass(frozen=True)
class SampleDropout:
    """A fitted sample dropout: patches whose score is at most `threshold` are dropped."""

    threshold: float
    patch_frames: int
    criterion: Criterion

    def create_extractor(self) -> FeatureExtractor:
        """Return the extractor of `patch_mask`, for clips outside the training set."""

        def compute_mask(log_mel: np.ndarray) -> np.ndarray:
            scores = compute_patch_scores(log_mel, self.patch_frames, self.criterion)
            return compute_test_patch_mask(scores, self.threshold)

        return FeatureExtractor("patch_mask", ("log_mel",), compute_mask)


def compute_patch_scores(log_mel: np.ndarray, patch_frames: int, criterion: Criterion) -> np.ndarray:
    """Return the variance or the mean of the patch at each start frame. A short clip has one padded patch."""
    levels = log_mel.astype(np.float64)

    def average_patches(values: np.ndarray) -> np.ndarray:
        frames = np.resize(values.mean(axis=1), max(len(values), patch_frames))
        return sliding_window_view(frames, patch_frames).mean(axis=1)

    mean = average_patches(levels)
    return (mean if criterion == "magnitude" else average_patches(levels**2) - mean**2).astype(np.float32)


def fit_threshold(training_scores: RaggedArray, ratio: float) -> float:
    """Return the score at or below which `ratio` of the training patches lie; -inf if that is none."""
    step = math.ceil(training_scores.lengths.sum() / MAX_RANKED_PATCHES)
    sample = np.concatenate([scores[::step].copy() for scores in training_scores])
    count = int(ratio * len(sample))
    return float(np.partition(sample, count - 1)[count - 1]) if count else -np.inf


def compute_patch_masks(
    scores: RaggedArray, threshold: float, train: np.ndarray, labels: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the patch mask of each clip. A class that would lose all its training patches keeps them all.

    Args:
        scores: The patch scores of all clips.
        threshold: From `fit_threshold`. Ties, such as patches of digital silence, are all dropped.
        train: The indices of the training clips.
        labels: Their class indices.
    """
    has_patch = np.array([scores[index].max() > threshold for index in train])
    is_exempt = dict(zip(train, ~np.isin(labels, labels[has_patch]), strict=True))
    for index, clip_scores in enumerate(scores):
        if index in is_exempt:
            yield (clip_scores > threshold) | is_exempt[index]
        else:
            yield compute_test_patch_mask(clip_scores, threshold)


def compute_test_patch_mask(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return the patch mask of a test clip, which always keeps its highest-scoring patch."""
    return (scores > threshold) | (np.arange(len(scores)) == scores.argmax())


def compute_frame_mask(patch_mask: np.ndarray, frame_count: int) -> np.ndarray:
    """Return, for each of `frame_count` frames, the flag of the patch that is centered on it."""
    return patch_mask.take(np.arange(frame_count) - (frame_count - len(patch_mask) + 1) // 2, mode="clip")


def select_patch_starts(patch_mask: np.ndarray, patch_frames: int) -> np.ndarray:
    """Return the start frames of half-overlapping patches that cover a clip, without the dropped ones.

    If all of those are dropped, the result is the first start that `patch_mask` keeps.
    """
    count = math.ceil(2 * (len(patch_mask) - 1) / patch_frames) + 1
    starts = np.linspace(0, len(patch_mask) - 1, count).round().astype(int)
    return starts[patch_mask[starts]] if patch_mask[starts].any() else np.flatnonzero(patch_mask)[:1]
