"""The record of the training data in a model file."""

import numpy as np
import pytest
import soundfile

from scenetree.datasets import provenance
from scenetree.datasets.provenance import build_provenance, match_training_files, match_training_names
from scenetree.datasets.scan import scan_files

RATE = 8000


@pytest.fixture
def scan_signals(tmp_path):
    def write_and_scan(signals):
        paths = [tmp_path / f"{index}.wav" for index in range(len(signals))]
        for path, signal in zip(paths, signals, strict=True):
            soundfile.write(path, signal, RATE)
        return list(scan_files(paths, None, tmp_path).values())

    return write_and_scan


def test_provenance_is_small_and_independent_of_order(scan_signals, rng):
    scans = scan_signals(rng.normal(0, 0.1, (10, 5 * RATE)))
    arrays = build_provenance(scans, ["harbor", "market"])
    np.testing.assert_equal(build_provenance(scans[::-1] * 2, ["market", "", "harbor", "market"]), arrays)
    assert arrays["content_hashes"].tolist() == sorted(int(scan.content_hash[:16], 16) for scan in scans)
    assert sum(array.nbytes for array in arrays.values()) < 220 * len(scans)


def test_landmark_count_is_capped(scan_signals, rng, monkeypatch):
    monkeypatch.setattr(provenance, "MAX_STORED_LANDMARKS", 40)
    arrays = build_provenance(scan_signals(rng.normal(0, 0.1, (4, 5 * RATE))), [])
    assert len(arrays["landmark_times"]) == arrays["landmark_counts"].sum() == 40


def test_matches_copies_but_not_new_recordings_with_same_jingle(scan_signals, rng):
    jingle = rng.normal(0, 0.2, 2 * RATE)
    signals = [np.concatenate([jingle, rng.normal(0, 0.05, 3 * RATE)]) for _ in range(9)]
    scans = scan_signals([*signals, 0.5 * signals[0][1001:]])
    actual = match_training_files(build_provenance(scans[:8], []), scans[7:])
    assert actual.tolist() == [True, False, True]


def test_name_hashes_are_salted_by_training_files(scan_signals, rng):
    first, second = (build_provenance([scan], ["Site 1"]) for scan in scan_signals(rng.random((2, RATE))))
    assert first["name_hashes"] != second["name_hashes"]
    assert match_training_names(first, ["site  1", "site 2", ""]).tolist() == [True, False, False]


def test_empty_provenance_matches_nothing(scan_signals, rng):
    assert match_training_files(build_provenance([], []), scan_signals([rng.random(RATE)])).tolist() == [
        False
    ]
