"""Active learning: the selection of the windows that are most worth labeling.

Each window has a weight, which is high if the model is uncertain or the window is novel. The selection
greedily maximizes the facility location objective: the sum, over all windows, of the weight times the
similarity to the most similar selected window. So similar windows share one representative.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from scenetree.features.padding import pad_circular
from scenetree.features.statistics import (
    MIN_FRAMES,
    compute_modulation_spectrum,
    compute_percentiles,
    pool_bands,
)

POOL_SIZE = 2000  # the candidates that remain of a stream
MIN_WEIGHT = 1e-3  # makes a confident window preferable to a duplicate of a selected one
ACOUSTIC_SHARE = 0.25  # of the similarity; the rest is determined by the probabilities alone
EPSILON = 1e-6


class Candidate[Window](NamedTuple):
    """A window, with the model's output."""

    window: Window
    probabilities: np.ndarray  # (classes,)
    confidence: float  # as in `Prediction`


def select_candidates[Window](
    candidates: Iterable[Candidate[Window]],
    count: int,
    describe_windows: Callable[[list[Window]], Sequence[np.ndarray]],
    pool_size: int = POOL_SIZE,
) -> list[Candidate[Window]]:
    """Return at most `count` of `candidates`, the most useful first.

    Args:
        candidates: Consumed lazily. Memory holds at most twice `pool_size` of them.
        count: At most `pool_size`.
        describe_windows: Returns `compute_descriptor` for each window. It is called once, with the pool.
        pool_size: The number of candidates that the final selection is made from.
    """
    pool, weights = list[Candidate[Window]](), np.empty(0, np.float32)
    for batch in batched(candidates, pool_size, strict=False):
        pool, weights = [*pool, *batch], np.append(weights, compute_weights(batch))
        if len(pool) > pool_size:
            similarities = _compare_predictions(pool)
            kept = sorted(maximize_coverage(similarities, weights, pool_size))
            # A dropped candidate adds its weight to the most similar one that is kept.
            weights = np.bincount(similarities[kept].argmax(axis=0), weights, pool_size).astype(np.float32)
            pool = [pool[index] for index in kept]
    if not pool:
        return []
    descriptors = np.array(describe_windows([candidate.window for candidate in pool]))
    cosines = _compute_cosines((descriptors - descriptors.mean(axis=0)) / (descriptors.std(axis=0) + EPSILON))
    similarities = _compare_predictions(pool) * (1 - ACOUSTIC_SHARE + ACOUSTIC_SHARE * cosines)
    return [pool[index] for index in maximize_coverage(similarities, weights, count)]


def compute_weights(candidates: Sequence[Candidate]) -> np.ndarray:
    """Return the squared ratio of the two largest probabilities, which moves to 1 with novelty."""
    probabilities, known_probability = _stack_outputs(candidates)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return MIN_WEIGHT + known_probability * (second / first) ** 2 + (1 - known_probability)


def compute_descriptor(log_mel: np.ndarray) -> np.ndarray:
    """Return the level percentiles and the modulation spectrum of `log_mel`, shape (frames, bands)."""
    levels = pool_bands(pad_circular(log_mel.astype(np.float32), MIN_FRAMES), 16)
    parts = compute_percentiles(levels), compute_modulation_spectrum(pool_bands(levels, 8))
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def maximize_coverage(similarities: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Return the first `count` indices that the greedy facility location algorithm selects.

    An index's gain only falls as others are selected, so only the largest stale gain is recomputed.

    Args:
        similarities: Symmetric and not negative, shape (windows, windows).
        weights: Shape (windows,).
        count: The maximum number of indices.
    """
    heap = sorted(zip((-(similarities @ weights)).tolist(), range(len(weights)), strict=True))
    coverage, selected = np.zeros_like(weights), list[int]()
    while heap and len(selected) < count:
        _, index = heapq.heappop(heap)
        gain = float(np.maximum(similarities[index] - coverage, 0) @ weights)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, index))
        else:
            selected.append(index)
            coverage = np.maximum(coverage, similarities[index])
    return selected


def _stack_outputs(candidates: Sequence[Candidate]) -> tuple[np.ndarray, np.ndarray]:
    """Return the class probabilities, and the share of the largest one that the confidence retains."""
    probabilities = np.array([candidate.probabilities for candidate in candidates], np.float32)
    confidences = np.array([candidate.confidence for candidate in candidates], np.float32)
    return probabilities, np.minimum(confidences / probabilities.max(axis=1), 1)


def _compare_predictions(candidates: Sequence[Candidate]) -> np.ndarray:
    """Return the cosine similarities of the probabilities of a known and a novel variant of each class."""
    probabilities, known_probability = _stack_outputs(candidates)
    known = probabilities * known_probability[:, None]
    vectors = np.hstack([known, probabilities - known])
    vectors[vectors < EPSILON] = 0  # products of smaller values can be subnormal numbers, which are slow
    return _compute_cosines(vectors)


def _compute_cosines(vectors: np.ndarray) -> np.ndarray:
    unit_vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), EPSILON)
    return unit_vectors @ unit_vectors.T
