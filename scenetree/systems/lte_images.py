"""The input of CNN-LTE: the paper's six channels, and further channels that describe dynamics.

A further channel is a label tree on the descriptors of `features.dynamics`. Its nodes share one shrinkage
discriminant: a node's log odds are those of its left classes against its right ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scenetree.features.dynamics import BLOCK_FRAMES, BlockMoments
from scenetree.lte.tree import LEFT, RIGHT, learn_tree
from scenetree.storage.hdf5 import State
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import Features, TrainingSet
from scenetree.systems.calibration import apply_temperature
from scenetree.systems.linear import INNER_FOLDS, LinearPredictor, compute_class_means, fit_discriminant

SHRINKAGE = 0.1
MAX_TRAINING_WINDOWS = 6000  # for each channel
WINDOW_OVERLAP = 2  # the number of windows that cover a frame
PROBABILITY_FLOOR = 0.01  # bounds the logits
DYNAMICS_GAIN = 3  # on the further channels' logits, which the paper's six channels outnumber


@dataclass(frozen=True)
class DynamicsChannel:
    """A label tree, shape (classes - 1, classes), and the discriminant for windows of `window_frames`."""

    window_frames: int
    sides: np.ndarray
    discriminant: LinearPredictor

    def embed_clip(self, moments: BlockMoments, row_count: int) -> np.ndarray:
        """Return the probability of the left branch at each node, shape (row_count, classes - 1)."""
        count = min(_count_windows(moments, self.window_frames), row_count)
        scores = self.discriminant.compute_scores(moments.describe_windows(self.window_frames, count))
        likelihoods = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -700))
        left, right = (likelihoods @ (self.sides == side).T for side in (LEFT, RIGHT))
        return (left / (left + right))[np.arange(row_count) * count // row_count]


@dataclass(frozen=True)
class ImageSet:
    """The images of a batch of clips, from the left probabilities of the paper's and the further channels."""

    parts: Sequence[RaggedArray]
    is_logit: bool

    @property
    def lengths(self) -> np.ndarray:
        """The number of segments in each image."""
        return self.parts[0].lengths

    @property
    def column_count(self) -> int:
        """The number of nodes in all channels."""
        return sum(part.column_count for part in self.parts)

    def read_window(self, index: int, start: int, length: int) -> np.ndarray:
        """Return float32 rows as `RaggedArray.read_window` does. Left and right values still add up to 1."""
        rows = np.hstack([part.read_window(index, start, length) for part in self.parts], dtype=np.float32)
        if not self.is_logit:
            return rows
        logits = np.log((rows + PROBABILITY_FLOOR) / (1 - rows + PROBABILITY_FLOOR))
        logits[:, self.parts[0].column_count :] *= DYNAMICS_GAIN
        return 0.5 + logits / 4


@dataclass(frozen=True)
class ImageEncoder:
    """Builds the images of clips outside the training set."""

    channels: Sequence[DynamicsChannel]
    is_logit: bool

    def encode_clips(self, features: Features) -> ImageSet:
        """Return the images for `lte` and, if there are further channels, `log_mel`."""
        return _build_images(features, [self.channels] * len(features["lte"]), is_logit=self.is_logit)

    def to_state(self) -> State:
        """Return the keys that this adds to the stored form of a CNN."""
        channels = {
            str(index): {"window_frames": item.window_frames, "sides": item.sides}
            | dict(item.discriminant.to_state())
            for index, item in enumerate(self.channels)
        }
        return {"channels": channels, "logit": self.is_logit}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore an encoder from the stored form of a CNN."""
        states = [state["channels"][str(index)] for index in range(len(state["channels"]))]
        channels = [
            DynamicsChannel(item["window_frames"], item["sides"], LinearPredictor.from_state(item))
            for item in states
        ]
        return cls(channels, state["logit"])


def fit_image_encoder(
    training: TrainingSet, window_frames: Sequence[int], rng: np.random.Generator, *, is_logit: bool
) -> tuple[ImageEncoder, ImageSet]:
    """Fit a channel for each of `window_frames`, and return the encoder and the training images.

    A training image comes from discriminants that held out the clip's group, so it is as noisy as a test
    image. A class whose groups are all in one inner fold cannot be held out.
    """
    if not window_frames:
        return ImageEncoder((), is_logit), ImageSet([training.features["lte"]], is_logit)
    folds = training.make_holdout_masks(INNER_FOLDS, rng).argmax(axis=0)
    indices = training.sample_indices(MAX_TRAINING_WINDOWS, rng)
    samples: list[list[np.ndarray]] = [[] for _ in window_frames]
    for moments in map(BlockMoments.measure, training.features["log_mel"].select(indices)):
        for windows, frames in zip(samples, window_frames, strict=True):
            count = min(_count_windows(moments, frames), max(MAX_TRAINING_WINDOWS // len(indices), 1))
            windows.append(moments.describe_windows(frames, count))
    fitted = [
        _fit_channel(frames, windows, training.labels[indices], folds[indices], int(folds.max()) + 1)
        for windows, frames in zip(samples, window_frames, strict=True)
    ]
    *inner_channels, channels = zip(*fitted, strict=True)
    images = _build_images(training.features, [inner_channels[fold] for fold in folds], is_logit=is_logit)
    return ImageEncoder(channels, is_logit), images


def _count_windows(moments: BlockMoments, window_frames: int) -> int:
    """Return the number of windows that cover each frame of a clip about WINDOW_OVERLAP times."""
    block_count = len(moments.weights)
    if window_frames >= block_count * BLOCK_FRAMES:
        return 1
    return min(math.ceil(WINDOW_OVERLAP * block_count * BLOCK_FRAMES / window_frames), block_count)


def _fit_channel(
    window_frames: int, windows: list[np.ndarray], labels: np.ndarray, folds: np.ndarray, fold_count: int
) -> list[DynamicsChannel]:
    """Return a channel without each inner fold, and then one with all folds. They share the label tree."""
    counts, vectors = [len(rows) for rows in windows], np.concatenate(windows)
    labels, folds = labels.repeat(counts), folds.repeat(counts)
    discriminants, scores = [], np.empty((len(labels), labels.max() + 1))
    for fold in range(fold_count + 1):
        is_used = (folds != fold) | ~np.isin(labels, labels[folds != fold])
        discriminants.append(fit_discriminant(vectors[is_used], labels[is_used], SHRINKAGE))
        scores[folds == fold] = discriminants[-1].compute_scores(vectors[folds == fold])
    confusion = compute_class_means(apply_temperature(scores, 1), labels)
    sides = learn_tree(len(confusion), lambda classes: confusion[np.ix_(classes, classes)])
    return [DynamicsChannel(window_frames, sides, discriminant) for discriminant in discriminants]


def _build_images(
    features: Features, clip_channels: Sequence[Sequence[DynamicsChannel]], *, is_logit: bool
) -> ImageSet:
    paper_images = features["lte"]
    if not clip_channels[0]:
        return ImageSet([paper_images], is_logit)
    all_moments = map(BlockMoments.measure, features["log_mel"])
    images = [
        np.hstack([channel.embed_clip(moments, row_count) for channel in channels]).astype(np.float16)
        for moments, channels, row_count in zip(all_moments, clip_channels, paper_images.lengths, strict=True)
    ]
    return ImageSet([paper_images, RaggedArray.from_arrays(images)], is_logit)
