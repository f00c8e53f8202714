"""File scans and their cache."""

import hashlib
import os

import numpy as np
import soundfile

from scenetree.datasets import scan
from scenetree.datasets.copies import find_copies
from scenetree.datasets.scan import scan_files
from tests.support.helpers import write_noise


def test_cached_scan_equals_first_scan_until_file_changes(tmp_path, monkeypatch):
    paths = [write_noise(tmp_path / f"{number}.wav", seconds=number + 1) for number in range(3)]
    expected, decoded_paths, inspect_file = scan_files(paths, None, tmp_path), [], scan.inspect_file

    def record_call(path, *arguments):
        decoded_paths.append(path)
        return inspect_file(path, *arguments)

    monkeypatch.setattr(scan, "inspect_file", record_call)
    write_noise(paths[1], seconds=0.5)
    actual = scan_files(paths, None, tmp_path)
    assert decoded_paths == [paths[1]]
    assert actual[paths[1]].content_hash == hashlib.sha256(paths[1].read_bytes()).hexdigest()
    np.testing.assert_equal(actual[paths[2]], expected[paths[2]])


def test_errors_do_not_name_file(tmp_path):
    truncated, text = write_noise(tmp_path / "first.wav", seconds=3), tmp_path / "second.wav"
    truncated.write_bytes(truncated.read_bytes()[:30000])
    text.write_text("not audio")
    errors = scan_files([truncated, text, tmp_path / "third.wav"], None, tmp_path)
    assert "truncated" in errors[truncated]
    assert [path.name in error for path, error in errors.items()] == [False] * 3


def test_scans_and_caches_latin1_file_name(tmp_path):
    path = write_noise(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    for _ in range(2):
        assert scan_files([path], None, tmp_path)[path].audio_info.length == 2400


def test_find_copies_is_independent_of_order_and_ignores_silence(tmp_path):
    original = write_noise(tmp_path / "original.wav")
    soundfile.write(tmp_path / "copy.flac", *soundfile.read(original))
    for name in ("silence.wav", "silence.flac"):
        soundfile.write(tmp_path / name, np.zeros(8000), 8000)
    scans = scan_files([original, *tmp_path.glob("*.flac"), tmp_path / "silence.wav"], None, tmp_path)
    expected = [tuple(sorted(scans[path].content_hash for path in (original, tmp_path / "copy.flac")))]
    assert find_copies(scans.values()) == find_copies(reversed(scans.values())) == expected
