"""The limits on input, and the budgets that bound memory below them."""

import numpy as np
import pytest

from scenetree.audio.bands import BandGrid
from scenetree.audio.files import inspect_file
from scenetree.datasets import recordings
from scenetree.errors import DataError
from tests.support.helpers import write_classes, write_noise


def test_channel_count_and_sample_rate_limits(tmp_path):
    assert inspect_file(write_noise(tmp_path / "a.wav", channels=64), None).length
    with pytest.raises(DataError, match="has 65 channels; the limit is 64"):
        inspect_file(write_noise(tmp_path / "b.wav", channels=65), None)
    with pytest.raises(DataError, match="has a sample rate of 10 Hz"):
        inspect_file(write_noise(tmp_path / "c.wav", 10, rate=10), None)


def test_duration_limit_is_checked_from_header(tmp_path):
    content = bytearray(write_noise(tmp_path / "long.flac").read_bytes())
    content[21] |= 2  # adds 2 ** 33 to the stated sample count
    (tmp_path / "long.flac").write_bytes(content)
    with pytest.raises(DataError, match="has 298 hours of audio; the limit is 240"):
        inspect_file(tmp_path / "long.flac", None)
    np.save(tmp_path / "long.npy", np.zeros((4, 90_000), np.int8))
    with pytest.raises(DataError, match="has 250 hours"):
        inspect_file(tmp_path / "long.npy", BandGrid(hop_seconds=10, centres_hz=(1, 2, 3, 4)))


def test_duration_limit_applies_to_decoded_length(tmp_path, monkeypatch):
    path = write_noise(tmp_path / "a.ogg", 3)
    path.write_bytes(path.read_bytes() * 2)
    monkeypatch.setattr("scenetree.config.limits.MAX_FILE_HOURS", 4 / 3600)
    with pytest.raises(DataError, match="hours of audio"):
        inspect_file(path, None)


def test_class_limit_is_checked_before_files_are_read(tmp_path):
    (tmp_path / "m.csv").write_text("path,label\n" + "".join(f"{n}.wav,c{n}\n" for n in range(1001)))
    with pytest.raises(DataError, match="has 1,001 classes; the limit is 1,000"):
        recordings.read_recordings(tmp_path / "m.csv", 30)


def test_clip_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "MAX_CLIPS", 5)
    with pytest.raises(DataError, match="has 6 clips or more"):
        recordings.read_recordings(write_classes(tmp_path), 30)
