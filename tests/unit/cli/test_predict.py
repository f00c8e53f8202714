"""Timestamps, Raven tables and the progress bar, on synthetic audio."""

import csv
import io
import json
import os
import pty
import re
import sys
from contextlib import suppress

import pytest

from scenetree.cli.main import main
from scenetree.datasets.manifest import read_manifest
from scenetree.inference.model_file import write_model
from tests.support.helpers import write_noise
from tests.unit.inference.test_streams import load_artifact

FIRST, SECOND = "audio/20241231T235959+0530.wav", "audio/take.wav"


@pytest.fixture
def run_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model.h5", load_artifact(2))
    write_noise(tmp_path / FIRST, 2.2, 16000)
    write_noise(tmp_path / SECOND, 2, 16000)

    def run_command(*arguments):
        main(["predict", "model.h5", "audio", "--no-reject", *arguments])
        return capsys.readouterr()

    return run_command


def parse_rows(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def test_timestamps_add_last_column(run_predict):
    output, errors = run_predict("--window", "1", "--timestamps")
    rows, cells = zip(*(line.rsplit(",", 1) for line in output.splitlines()), strict=True)
    assert cells == ("timestamp", "2024-12-31T23:59:59+05:30", "2025-01-01T00:00:00+05:30", "", "")
    assert list(rows) == run_predict("--window", "1").out.splitlines()
    assert f"{SECOND}: no timestamp" in errors
    assert "\r" not in errors


def test_fractional_window_gives_milliseconds(run_predict):
    rows = json.loads(run_predict("--window", "1.25", "--timestamps", "--format", "json").out)
    expected = ["2024-12-31T23:59:59.000+05:30", "2025-01-01T00:00:00.250+05:30", None, None]
    assert [row["timestamp"] for row in rows] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audio", "--date-order", "dmy"], "require --timestamps"),
        (["-", "--timestamps"], "requires files"),
        (["audio", "--timestamps", "--recorder-timezone", "Europe"], "Europe/Berlin"),
        (["audio", "--timestamps", "--recorder-timezone", "UTC+25"], "UTC+2,"),
    ],
)
def test_invalid_options(arguments, message, capsys):
    with pytest.raises(SystemExit) as error:
        main(["predict", "model.h5", *arguments])
    assert message in f"{error.value.code}{capsys.readouterr().err}"


def test_raven_table_spans_files_and_is_readable(run_predict, tmp_path):
    output = run_predict("--window", "1", "--format", "raven", "--timestamps").out
    names = ("Selection", "Begin Time (s)", "End Time (s)", "File Offset (s)", "High Freq (Hz)")
    assert [[float(row[name]) for name in names] for row in parse_rows(output, "\t")] == [
        [1, 0, 1, 0, 8000],
        [2, 1, 2.2, 1, 8000],
        [3, 2.2, 3.2, 0, 8000],
        [4, 3.2, 4.2, 1, 8000],
    ]
    (path := tmp_path / "all.selections.txt").write_text(output)
    assert [
        (entry.location, entry.start, entry.end, entry.label) for entry in read_manifest(path).entries
    ] == [
        (tmp_path / row["path"], float(row["start"]), float(row["end"]), row["label"])
        for row in parse_rows(run_predict("--window", "1").out)
    ]


@pytest.mark.parametrize("streams", [["stderr"], ["stderr", "stdout"]])
def test_progress_bar_advances_and_is_erased(run_predict, monkeypatch, streams):
    expected = run_predict("--window", "1")
    controller, descriptor = pty.openpty()
    with os.fdopen(descriptor, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("scenetree.cli.progress.REDRAW_SECONDS", -1)
        for name in streams:
            patch.setattr(sys, name, terminal)
        run_predict("--window", "1")
    text = ""
    with suppress(OSError):  # Linux reports the end of a terminal's output as EIO
        while chunk := os.read(controller, 1 << 16):
            text += chunk.decode()
    os.close(controller)
    assert re.findall(r"(\d+)%", text) == ["0", "24", "52", "76", "100"]
    visible_lines = []
    for line in text.split("\n"):
        visible_lines.append("")
        for part in line.split("\r"):
            visible_lines[-1] = (part + visible_lines[-1][len(part) :]).rstrip()
    assert "\n".join(visible_lines) == (expected.out if "stdout" in streams else "") + expected.err
