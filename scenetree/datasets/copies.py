"""Finds files that hold the same recording, from their audio fingerprints."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scenetree.datasets.audio_fingerprint import AudioFingerprint, Landmarks
from scenetree.datasets.scan import FileScan

DESCRIPTOR_ROTATIONS = (0, 16, 32, 48)  # bits; the descriptors are sorted once for each
SORTED_NEIGHBOR_COUNT = 2
MAX_CANDIDATE_DISTANCE = 10  # bits
MAX_CANDIDATES_PER_FILE = 8

TIME_TOLERANCE = 2  # samples at the analysis rate: 0.5 ms
MAX_MATCH_DISTANCE = 18  # bits; independent descriptors are this close with probability 0.0003
MIN_MATCH_COUNT = 3
MIN_MATCH_RATE = 2e-4  # per landmark in the overlap; unrelated files match at a rate of about 3e-6

GAP_SIGNIFICANCE = 0.01
MIN_GAP_FRACTION = 0.15  # of the landmarks in the overlap
MIN_GAP_LANDMARKS = 2
# A landmark is in a jingle if this many of its alignments, and their mean, are below this coverage.
MIN_JINGLE_ALIGNMENTS = 3
MAX_JINGLE_COVERAGE = 0.8
MIN_COVERAGE = 0.5
LONG_MATCH_COUNT = 100  # about 15 s of shared audio, which suffices at any coverage

type IndexPair = tuple[np.ndarray, np.ndarray]


class Alignment(NamedTuple):
    """The landmarks that two files share at one time offset. Tuples have one item for each file."""

    files: tuple[int, int]
    matches: IndexPair  # indices of the matching landmarks
    covered: IndexPair  # indices of the landmarks in the overlap, outside gaps
    coverage: float  # the fraction of the overlap outside gaps


def find_copies(files: Iterable[FileScan]) -> list[tuple[str, str]]:
    """Return sorted pairs of content hashes, whose connected components are the sets of copies.

    The result depends only on the set of file contents. Files with equal bytes have one hash and no pair.
    """
    fingerprints = {file.content_hash: file.fingerprint for file in files}
    hashes = sorted(fingerprints)
    pairs = match_fingerprints([fingerprints[content_hash] for content_hash in hashes])
    return [(hashes[first], hashes[second]) for first, second in pairs]


def match_fingerprints(fingerprints: Sequence[AudioFingerprint]) -> list[tuple[int, int]]:
    """Return sorted index pairs into `fingerprints`, whose connected components are the sets of copies."""
    pairs, first_indices = set(), dict[int, int]()
    for index, (sample_hash, _) in enumerate(fingerprints):
        if sample_hash and (first := first_indices.setdefault(sample_hash, index)) != index:
            pairs.add((first, index))
    landmarks = [fingerprint.landmarks for fingerprint in fingerprints]
    alignments = _find_alignments(landmarks)
    is_jingle = _mark_jingles(alignments, landmarks)
    # A copy with cuts or dropouts has several alignments, which add up.
    match_counts, coverages = (
        defaultdict[tuple[int, int], int](int),
        defaultdict[tuple[int, int], float](float),
    )
    for (first, second), matches, _, coverage in alignments:
        if count := np.count_nonzero(~is_jingle[first][matches[0]] & ~is_jingle[second][matches[1]]):
            match_counts[first, second] += int(count)
            coverages[first, second] += coverage
    pairs.update(
        pair
        for pair, count in match_counts.items()
        if count >= (MIN_MATCH_COUNT if coverages[pair] >= MIN_COVERAGE else LONG_MATCH_COUNT)
    )
    return sorted(pairs)


def remove_jingles(landmarks: Sequence[Landmarks]) -> list[Landmarks]:
    """Return each file's `landmarks` without those in sounds that several distinct recordings share."""
    masks = _mark_jingles(_find_alignments(landmarks), landmarks)
    return [file.select_subset(~mask) for file, mask in zip(landmarks, masks, strict=True)]


def _find_alignments(landmarks: Sequence[Landmarks]) -> list[Alignment]:
    return [
        alignment
        for first, second, offset in _find_candidates(landmarks)
        if (alignment := _align_files(landmarks, first, second, offset))
    ]


def _find_candidates(landmarks: Sequence[Landmarks]) -> list[list[int]]:
    """Return (first file, second file, time offset) for the alignments of each file with the most votes."""
    counts = np.array([len(times) for times, _ in landmarks])
    if not counts.any():
        return []
    pairs = _find_similar_descriptors(np.concatenate([descriptors for _, descriptors in landmarks]))
    files = np.searchsorted(np.cumsum(counts), pairs, side="right")
    times = np.concatenate([times for times, _ in landmarks])[pairs].astype(np.int64)
    votes = np.vstack([files, times[1] - times[0]])[:, files[0] != files[1]]
    if not votes.size:
        return []
    votes = votes[:, np.lexsort(votes[::-1])]
    steps = np.diff(votes, prepend=-1)
    starts = np.flatnonzero(steps[:2].any(axis=0) | (steps[2] > TIME_TOLERANCE))
    vote_counts = np.diff(starts, append=votes.shape[1])
    candidates = votes[:, starts + vote_counts // 2]

    # The limit keeps the work linear when many files share a sound.
    owners = candidates[:2].ravel()
    order = np.lexsort((-np.tile(vote_counts, 2), owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return candidates[:, np.unique(order[ranks < MAX_CANDIDATES_PER_FILE] % len(starts))].T.tolist()


def _find_similar_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """Return distinct index pairs of similar descriptors, shape (2, pair_count), the lower index first.

    Descriptors within a small Hamming distance are likely to be neighbors in one of several sort orders.
    """
    codes = []
    for rotation in DESCRIPTOR_ROTATIONS:
        keys = (descriptors << rotation) | (descriptors >> (64 - rotation))
        order = np.argsort(keys, kind="stable")
        keys.sort()
        for lag in range(1, SORTED_NEIGHBOR_COUNT + 1):
            near = np.flatnonzero(np.bitwise_count(keys[lag:] ^ keys[:-lag]) <= MAX_CANDIDATE_DISTANCE)
            first, second = np.sort([order[near], order[near + lag]], axis=0)
            codes.append(first * len(descriptors) + second)
    return np.array(np.divmod(np.unique(np.concatenate(codes)), len(descriptors)))


def _align_files(landmarks: Sequence[Landmarks], first: int, second: int, offset: int) -> Alignment | None:
    """Compare two files where time `t` of the first is time `t + offset` of the second."""
    first_overlap = _find_overlap(landmarks[first].times, landmarks[second].times, -offset)
    second_overlap = _find_overlap(landmarks[second].times, landmarks[first].times, offset)
    if min(len(first_overlap), len(second_overlap)) < MIN_MATCH_COUNT:
        return None
    times = landmarks[first].times[first_overlap].astype(np.int64) + offset
    second_times = landmarks[second].times[second_overlap]
    nearest = np.searchsorted(second_times[:-1], times - TIME_TOLERANCE)
    distances = np.bitwise_count(
        landmarks[first].descriptors[first_overlap] ^ landmarks[second].descriptors[second_overlap[nearest]]
    )
    matched = (np.abs(second_times[nearest] - times) <= TIME_TOLERANCE) & (distances <= MAX_MATCH_DISTANCE)
    if matched.sum() < MIN_MATCH_COUNT + int(MIN_MATCH_RATE * min(len(times), len(second_times))):
        return None
    matches = first_overlap[matched], second_overlap[nearest[matched]]
    overlaps = first_overlap, second_overlap
    gaps = _find_gaps(overlaps, matches)
    covered = _remove_gaps(first_overlap, matches[0], gaps), _remove_gaps(second_overlap, matches[1], gaps)
    coverage = max(len(covered[0]) / len(first_overlap), len(covered[1]) / len(second_overlap))
    return Alignment((first, second), matches, covered, coverage)


def _find_overlap(times: np.ndarray, other_times: np.ndarray, offset: int) -> np.ndarray:
    """Return the indices of the `times` within the range of `other_times + offset`."""
    bounds = (
        int(other_times[0]) + offset - TIME_TOLERANCE,
        int(other_times[-1]) + offset + TIME_TOLERANCE + 1,
    )
    # Bounds of another dtype would make searchsorted convert all the times of a long file.
    return np.arange(*np.searchsorted(times, np.clip(bounds, 0, int(times[-1]) + 1).astype(times.dtype)))


def _find_gaps(overlaps: IndexPair, matches: IndexPair) -> np.ndarray:
    """Return whether the audio differs before each match and after the last, shape (match_count + 1,).

    It does where both files have landmarks, and the run of unmatched ones is too long for the match rate
    in the rest of the overlap.
    """
    bounds = [
        np.concatenate([[overlap[0] - 1], indices, [overlap[-1] + 1]])
        for overlap, indices in zip(overlaps, matches, strict=True)
    ]
    run_lengths = np.diff(bounds) - 1
    landmark_counts = np.array([[len(overlap)] for overlap in overlaps])
    miss_rates = 1 - len(matches[0]) / (landmark_counts - run_lengths + 1)
    is_long = (miss_rates**run_lengths < GAP_SIGNIFICANCE) & (
        run_lengths >= MIN_GAP_FRACTION * landmark_counts
    )
    return is_long.any(axis=0) & (run_lengths >= MIN_GAP_LANDMARKS).all(axis=0)


def _remove_gaps(overlap: np.ndarray, matches: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Return the consecutive indices `overlap` without those in `gaps`."""
    covered = ~gaps[np.searchsorted(matches, overlap)]
    covered[matches - overlap[0]] = True
    return overlap[covered]


def _mark_jingles(alignments: list[Alignment], landmarks: Sequence[Landmarks]) -> list[np.ndarray]:
    """Return a mask of each file's landmarks in jingles.

    A jingle is a sound that a file shares with several others, whose audio differs before or after it.
    """
    totals = [np.zeros((2, len(times)), np.float32) for times, _ in landmarks]
    for alignment in alignments:
        deficit = MAX_JINGLE_COVERAGE - alignment.coverage
        for file, covered in zip(alignment.files, alignment.covered, strict=True):
            totals[file][:, covered] += np.array([[deficit > 0], [deficit]])
    return [(counts >= MIN_JINGLE_ALIGNMENTS) & (deficits > 0) for counts, deficits in totals]
