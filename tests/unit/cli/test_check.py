import json
import os
import shutil
import subprocess
import sys

import pytest

from scenetree.cli.main import main
from tests.support.helpers import ROOT, write_classes, write_noise


def test_text_output_and_exit_status(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(write_classes(tmp_path))
    shutil.copy("bus/0.wav", "bus/copy.wav")
    main(["check", "."])
    output = " ".join(capsys.readouterr().out.split())
    for expected in (
        "| bus | 5 | 4 | 5 | 56% | 0.0 | 0.3 to 0.3 | file |",
        "| PCM_16, 1 ch | 8000 |",
        "bus/0.wav and bus/copy.wav",
        "| full (the packaged model) | 9 | 0 |",
        "Scores: files were taken as independent.",
    ):
        assert expected in output
    os.truncate(write_noise(tmp_path / "park/cut.wav", 2), 9000)
    with pytest.raises(SystemExit, match=r"park/cut\.wav: .*truncated"):
        main(["check", "."])
    output = capsys.readouterr().out
    assert "| park" in output and "can be trained on" not in output


def test_json_output(tmp_path, capsys):
    write_classes(tmp_path)
    rows = [
        f"{label}/{n}.wav,{label},s{n},{'test' if n == 3 else 'train'}\n"
        for label in ("bus", "park")
        for n in range(4)
    ]
    write_noise(tmp_path / "new.wav")
    (tmp_path / "clips.csv").write_text("path,label,site,split\n" + "".join(rows) + "new.wav,,s0,train\n")
    main(["check", str(tmp_path / "clips.csv"), "--format", "json"])
    summary = json.loads(capsys.readouterr().out)
    expected = {"classes": ["bus", "park"], "group_count": 4, "clip_count": 8, "unlabeled_count": 1}
    expected |= {"grouping_rule": "site", "grouping": "held out by site", "error": None}
    assert {key: summary[key] for key in expected} == expected
    counts = [(split["name"], split["train_count"], split["test_count"]) for split in summary["splits"]]
    assert counts == [("1", 4, 2), ("2", 4, 2), ("3", 4, 2), ("full", 6, 2)]
    assert list(summary["column_roles"]) == ["path", "label", "site", "split"]
    assert "upsampled" in summary["warnings"][-1]
    main(["check", str(tmp_path / "clips.csv")])
    assert f"| split | {summary['column_roles']['split']} |" in " ".join(capsys.readouterr().out.split())


def test_json_output_when_no_file_is_readable(tmp_path, capsys):
    (tmp_path / "clips.csv").write_text("path,label\na.wav,bus\nb.wav,park\n")
    with pytest.raises(SystemExit, match="bad files"):
        main(["check", str(tmp_path / "clips.csv"), "--format", "json"])
    summary = json.loads(capsys.readouterr().out)
    assert (summary["clip_count"], summary["splits"]) == (0, [])
    assert "a.wav" in summary["error"]


def test_closed_pipe_exits_silently(tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor) as pipe:
        command = [sys.executable, "-m", "scenetree", "check", write_classes(tmp_path)]
        result = subprocess.run(command, cwd=ROOT, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 141
    assert "pipe" not in result.stderr.lower()
