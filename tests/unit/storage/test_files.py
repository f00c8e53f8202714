import os
import subprocess
import sys

import pytest

from scenetree.storage.files import write_text
from tests.support.helpers import ROOT

WRITER = """
import sys
from pathlib import Path
from scenetree.storage.files import write_atomically
with write_atomically(Path(sys.argv[1])) as path:
    getattr(path, sys.argv[2])()
    print(flush=True)
    input()
"""


def start_writer(path, method):
    """Start a process that creates its temporary path with `method`, and waits for a line of input."""
    command = [sys.executable, "-c", WRITER, path, method]
    process = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("method", ["touch", "mkdir"])
def test_write_removes_partial_of_killed_process_only(tmp_path, method):
    with (
        start_writer(tmp_path / "killed", method) as killed,
        start_writer(tmp_path / "a", "touch") as running,
    ):
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.glob(".*.partial"))) == 2
        write_text(tmp_path / "a", "text")
        running.communicate(b"\n")
    assert running.returncode == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]


def test_partial_of_other_host_is_removed_when_old(tmp_path):
    names = [".old.00000000-1-00000000.partial", ".new.00000000-1-00000000.partial", ".unrelated.partial"]
    for name in names:
        (tmp_path / name).touch()
        if "new" not in name:
            os.utime(tmp_path / name, (0, 0))
    write_text(tmp_path / "a", "text")
    assert {path.name for path in tmp_path.iterdir()} == {"a", *names[1:]}


def test_longest_file_name_can_be_written(tmp_path):
    write_text(path := tmp_path / ("音" * 85), "text")
    assert path.read_text() == "text"
