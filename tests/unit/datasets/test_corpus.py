import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenetree.audio.inspection import AudioInfo
from scenetree.audio.segmentation import cut_clips
from scenetree.datasets import scan
from scenetree.errors import DataError
from scenetree.sampling.folds import assign_groups_to_folds
from tests.support.helpers import load_custom_corpus, write_classes, write_noise


@pytest.fixture
def directory(tmp_path):
    return write_classes(tmp_path / "my récordings (1)")


def test_all_bad_files_are_listed_and_skipped_only_on_request(directory):
    (directory / "bus/empty.wav").touch()
    (directory / "bus/text.wav").write_text("no audio")
    write_noise(directory / "park/header.wav", 0)
    write_noise(directory / "park/click.wav", 0.01)
    os.truncate(write_noise(directory / "park/cut.wav", 2), 9000)
    with pytest.raises(DataError) as error:
        load_custom_corpus(directory)
    for name in ("bus/empty", "bus/text", "park/header", "park/click", "park/cut"):
        assert f"\n  {name}.wav: " in str(error.value)
    assert len(load_custom_corpus(directory, skip_bad=True).clips) == 8


def test_missing_file_error_names_its_line(tmp_path):
    (tmp_path / "clips.csv").write_text("path,label\na.wav,bus\n")
    with pytest.raises(DataError, match=r"a\.wav: .*not exist.* \(line 2\)"):
        load_custom_corpus(tmp_path / "clips.csv")


@given(st.integers(800, 10_000_000), st.floats(1, 60))
def test_cut_clips_covers_file(length, seconds):
    clips = cut_clips(AudioInfo(length, 8000), 0, None, seconds)
    assert [clip.start for clip in clips] + [length] == [0] + [clip.stop for clip in clips]
    assert max(clip.seconds for clip in clips) <= 1.5 * seconds + 0.001


def test_clips_are_independent_of_names_and_labels(directory, tmp_path):
    expected = load_custom_corpus(directory).clips
    (directory / "bus/0.wav").rename(directory / "park/relabeled.wav")
    assert load_custom_corpus(directory.rename(tmp_path / "moved")).clips == expected


def test_cached_scans_serialize_identically(directory):
    assert json.dumps(load_custom_corpus(directory).clips) == json.dumps(load_custom_corpus(directory).clips)


def test_only_changed_files_are_rescanned(directory, monkeypatch):
    original_clips = load_custom_corpus(directory).clips
    changed_path, status = directory / "bus/0.wav", (directory / "bus/0.wav").stat()
    changed_path.write_bytes(changed_path.read_bytes()[:-2] + b"\x01\x02")
    os.utime(changed_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    scanned_paths, inspect_file = [], scan.inspect_file
    monkeypatch.setattr(
        scan, "inspect_file", lambda path, *args: scanned_paths.append(path) or inspect_file(path, *args)
    )
    assert load_custom_corpus(directory).clips != original_clips
    assert scanned_paths == [changed_path]


def test_band_levels_require_matching_grid(tmp_path, rng):
    for label in ("bus", "park"):
        (tmp_path / label).mkdir()
        for index in range(3):
            np.save(tmp_path / label / f"{index}.npy", rng.normal(size=(4, 50)))
    with pytest.raises(DataError, match=r"bands\.json"):
        load_custom_corpus(tmp_path)
    grid = {"hop_seconds": 0.02, "centres_hz": [100, 200, 400, 800]}
    (tmp_path / "bands.json").write_text(json.dumps(grid))
    assert [clip.seconds for clip in load_custom_corpus(tmp_path).clips] == [1] * 6
    np.save(tmp_path / "bus/0.npy", np.zeros((50, 4)))
    (tmp_path / "bus/1.npy").write_text("text")
    with pytest.raises(DataError, match=r"bus/0\.npy: .*4 bands.*\n  bus/1\.npy: "):
        load_custom_corpus(tmp_path)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=6), st.integers(2, 6), st.integers(0, 99))
def test_fold_assignment_is_balanced_per_class_and_overall(group_counts, fold_count, seed):
    group_labels = np.repeat(np.arange(len(group_counts)), group_counts)
    sizes = np.eye(len(group_counts), dtype=int)[group_labels].T
    folds = assign_groups_to_folds(sizes, fold_count, np.random.default_rng(seed))
    for members in [*(sizes > 0), slice(None)]:
        assert np.ptp(np.bincount(folds[members], minlength=fold_count)) <= 1
