"""What a model file records about its training data: hashes and landmarks, but no audio and no names."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from scenetree.datasets.audio_fingerprint import (
    AudioFingerprint,
    Landmarks,
    concatenate_landmarks,
    split_landmarks,
)
from scenetree.datasets.copies import match_fingerprints, remove_jingles
from scenetree.datasets.scan import FileScan
from scenetree.datasets.validation import normalize_name

STORED_LANDMARK_FRACTION = 0.375
MIN_STORED_LANDMARKS_PER_FILE = 12
MAX_STORED_LANDMARKS = 300_000  # 3.6 MB
SALT_BYTES = 16

type Provenance = Mapping[str, np.ndarray]


def build_provenance(files: Iterable[FileScan], group_names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return the arrays that identify the training data. They depend only on the sets of contents and names.

    Args:
        files: The scans of the training files. Repeats are ignored.
        group_names: The names of their groups and sites. Repeats and empty names are ignored.
    """
    fingerprints_by_hash = {file.content_hash: file.fingerprint for file in files}
    hashes = sorted(fingerprints_by_hash)
    fingerprints = [fingerprints_by_hash[content_hash] for content_hash in hashes]
    landmarks = _subsample_landmarks(remove_jingles([fingerprint.landmarks for fingerprint in fingerprints]))
    times, descriptors = concatenate_landmarks(landmarks)
    salt = np.frombuffer(hashlib.sha256("".join(hashes).encode()).digest()[:SALT_BYTES], np.uint8)
    return {
        "content_hashes": np.unique(_truncate_hashes(hashes)),
        "sample_hashes": np.array([fingerprint.sample_hash for fingerprint in fingerprints], np.uint64),
        "landmark_counts": np.array([len(part.times) for part in landmarks], np.uint32),
        "landmark_times": times,
        "landmark_descriptors": descriptors,
        "name_salt": salt,
        "name_hashes": np.unique(_hash_names(filter(None, group_names), salt)),
    }


def match_training_files(provenance: Provenance, files: Sequence[FileScan]) -> np.ndarray:
    """Return a boolean mask of the `files` that are training files, or copies of one."""
    is_training = np.isin(_truncate_hashes(file.content_hash for file in files), provenance["content_hashes"])
    if "sample_hashes" not in provenance:  # model format version 1
        return is_training
    landmarks = split_landmarks(
        Landmarks(provenance["landmark_times"], provenance["landmark_descriptors"]),
        provenance["landmark_counts"],
    )
    stored = list(map(AudioFingerprint, provenance["sample_hashes"].tolist(), landmarks, strict=True))
    pairs = np.array(match_fingerprints([file.fingerprint for file in files] + stored), int).reshape(-1, 2)
    graph = coo_array((np.ones(len(pairs)), pairs.T), (len(files) + len(stored),) * 2)
    components = connected_components(graph, directed=False)[1]
    return is_training | np.isin(components[: len(files)], components[len(files) :])


def match_training_names(provenance: Provenance, names: Sequence[str]) -> np.ndarray:
    """Return a boolean mask of the `names` that name a training group or site, ignoring case and spacing."""
    if "name_hashes" not in provenance:  # model format version 1
        return np.zeros(len(names), bool)
    return np.isin(_hash_names(names, provenance["name_salt"]), provenance["name_hashes"])


def _subsample_landmarks(landmarks: list[Landmarks]) -> list[Landmarks]:
    """Keep evenly spaced landmarks of each file, at most MAX_STORED_LANDMARKS in all."""
    counts = [
        min(len(times), max(MIN_STORED_LANDMARKS_PER_FILE, math.ceil(STORED_LANDMARK_FRACTION * len(times))))
        for times, _ in landmarks
    ]
    scale = min(MAX_STORED_LANDMARKS / max(sum(counts), 1), 1)
    return [
        file.select_subset(np.linspace(0, len(file.times) - 1, int(scale * count)).round().astype(int))
        for file, count in zip(landmarks, counts, strict=True)
    ]


def _truncate_hashes(hex_digests: Iterable[str]) -> np.ndarray:
    return np.array([int(digest[:16], 16) for digest in hex_digests], np.uint64)


def _hash_names(names: Iterable[str], salt: np.ndarray) -> np.ndarray:
    encoded_names = (normalize_name(name).encode(errors="surrogatepass") for name in names)
    return _truncate_hashes(hashlib.sha256(salt.tobytes() + name).hexdigest() for name in encoded_names)
