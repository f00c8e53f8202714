import numpy as np
import pytest

from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray, RaggedWriter


def test_failed_write_keeps_old_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "out.h5"
    hdf5.write_file(path, {"value": 1})
    with pytest.raises(OSError, match="disk"), hdf5.create_file(path) as file:
        hdf5.write_group(file, {"value": 2})
        raise OSError("disk full")
    assert hdf5.read_file(path) == {"value": 1}
    assert list(tmp_path.iterdir()) == [path]


def test_text_and_arrays_round_trip(tmp_path):
    hdf5.write_file(tmp_path / "t.h5", {"names": ["NA", "001", "café/bar"], "inner": {"array": np.arange(3)}})
    state = hdf5.read_file(tmp_path / "t.h5")
    assert state["names"] == ["NA", "001", "café/bar"]
    assert state["inner"]["array"].tolist() == [0, 1, 2]


def test_ragged_array_round_trip(tmp_path, rng):
    clips = [rng.integers(0, 99, (length, 5), np.uint16) for length in (3, 1, 20_000, 7)]
    with hdf5.create_file(tmp_path / "r.h5") as file:
        writer = RaggedWriter(file)
        writer.extend(clips[:1])
        writer.extend(clips[1:])
    with hdf5.open_file(tmp_path / "r.h5") as file:
        stored = RaggedArray(file)
        for index, clip in enumerate(clips):
            np.testing.assert_array_equal(stored[index], clip)
        np.testing.assert_array_equal(stored.read_range(range(1, 3)), np.vstack(clips[1:3]))


def test_ragged_window_wraps_within_clip():
    clips = RaggedArray.from_arrays([np.arange(3), np.arange(10, 13), np.arange(4)])
    assert clips.read_window(1, 1, 5).tolist() == [11, 12, 10, 11, 12]
