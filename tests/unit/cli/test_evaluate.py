"""`scenetree evaluate`, with a stub model whose most probable class is always `bus`."""

import json
from types import SimpleNamespace

import pytest
import soundfile

from scenetree.cli import evaluate
from scenetree.cli.main import main
from scenetree.datasets.provenance import build_provenance
from scenetree.datasets.recordings import read_recordings
from scenetree.datasets.scan import scan_files
from scenetree.errors import DataError, ParameterError
from scenetree.model import Prediction
from tests.support.helpers import write_noise


def make_prediction(name):
    label, confidence, status = ("unknown", 0.1, "novel") if name == "new3.wav" else ("bus", 0.85, "ok")
    return Prediction(name, 0, 2, label, confidence, {"bus": 0.95, "park": 0.05}, status)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model that was trained on train0.wav and train1.wav from `harbor`. new0 to new3.wav are new."""
    names = ["train0", "train1", "new0", "new1", "new2", "new3"]
    paths = [write_noise(tmp_path / f"{name}.wav", seconds=2, rate=16000) for name in names]
    stub = SimpleNamespace(
        labels=["bus", "park"],
        clip_seconds=2,
        grid=None,
        provenance=build_provenance(scan_files(paths[:2], None, tmp_path).values(), ["harbor"]),
        answer=lambda stretches: [make_prediction(stretch.name) for stretch in stretches],
    )
    monkeypatch.setattr(evaluate.Model, "load", lambda *_, **__: stub)
    return stub


@pytest.fixture
def evaluate_manifest(model, tmp_path):
    def write_and_evaluate(*lines, by=()):
        (tmp_path / "clips.csv").write_text("\n".join(lines))
        return evaluate.evaluate_model(model, read_recordings(tmp_path / "clips.csv", 2), by).result

    return write_and_evaluate


def test_excludes_tagged_and_reencoded_training_files(evaluate_manifest, tmp_path, caplog):
    samples, rate = soundfile.read(tmp_path / "train0.wav")
    with soundfile.SoundFile(tmp_path / "tagged.wav", "w", rate, 1) as file:
        file.title = "tag"
        file.write(samples)
    soundfile.write(tmp_path / "copy.mp3", 0.5 * soundfile.read(tmp_path / "train1.wav")[0][999:], rate)
    result = evaluate_manifest("path,label", "tagged.wav,bus", "copy.mp3,bus", "new0.wav,park")
    assert (result["rows"], result["accuracy"], result["training_clip_count"]) == (1, 0, 2)
    assert (result["scope"], result["training_groups"]) == ("new_groups", None)
    assert "left out 2 clips" in caplog.text


@pytest.mark.parametrize("column", ["group", "site"])
def test_scores_training_groups_separately(evaluate_manifest, column):
    result = evaluate_manifest(
        f"path,label,{column}", "new0.wav,bus,Harbor", "new1.wav,bus,market", "new2.wav,park,market"
    )
    assert (result["scope"], result["rows"], result["accuracy"]) == ("new_groups", 2, 0.5)
    assert (result["training_groups"]["rows"], result["training_groups"]["accuracy"]) == (1, 1)
    new_text, training_text = evaluate.format_result(result).split("Groups and sites that the model was")
    assert "Accuracy on 2 recordings" in new_text
    assert "Accuracy on 1 recordings" in training_text


def test_scores_data_from_training_sites_only(evaluate_manifest):
    result = evaluate_manifest("path,label,site", "new0.wav,bus,harbor", "new1.wav,park,harbor")
    assert (result["scope"], result["rows"], result["accuracy"]) == ("training_groups", 2, 0.5)
    assert evaluate.format_result(result).startswith("Groups and sites that the model was trained on")


def test_version_1_model_identifies_files_by_bytes_and_groups_by_their_files(evaluate_manifest, model):
    model.provenance = {"content_hashes": model.provenance["content_hashes"]}
    result = evaluate_manifest("path,label,group", "train0.wav,bus,a", "new0.wav,bus,a", "new1.wav,park,b")
    assert (result["rows"], result["training_groups"]["rows"], result["training_clip_count"]) == (1, 1, 1)


def test_scores_only_test_rows(evaluate_manifest, caplog):
    result = evaluate_manifest("path,label,split", "new0.wav,park,train", "new1.wav,bus,test")
    assert (result["rows"], result["accuracy"]) == (1, 1)
    assert "1 new clips outside it are not scored" in caplog.text


def test_scores_only_test_directory(model, tmp_path, capsys):
    for name in ("train/bus/0", "train/park/0", "test/bus/1", "test/bus/2", "test/park/1"):
        write_noise(tmp_path / "data" / f"{name}.wav")
    main(["evaluate", "model.h5", str(tmp_path / "data"), "--format", "json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], list(result["classes"])) == (3, model.labels)
    assert result["accuracy"] == pytest.approx(2 / 3, abs=1e-4)


def test_scores_unknown_classes_separately(evaluate_manifest):
    result = evaluate_manifest("path,label", "new0.wav,bus", "new1.wav,zoo", "new2.wav,zoo", "new3.wav,zoo")
    assert (result["rows"], result["accuracy"], result["confidently_wrong"]) == (1, 1, 0)
    assert result["unknown_classes"] == {"rows": 3, "rejected": 0.333333, "confidently_wrong": 0.666667}
    assert result["thresholds"][0] == {"threshold": 0, "answered": 0.75, "accuracy": 0.333333}
    assert "On 3 more, of classes that the model lacks: rejected 33.3%" in evaluate.format_result(result)


def test_uses_confidence_of_prediction_and_keeps_accuracy_closed_set(evaluate_manifest):
    result = evaluate_manifest("path,label", "new0.wav,park", "new3.wav,bus")
    assert (result["accuracy"], result["labeled"], result["confidently_wrong"]) == (0.5, 0.5, 0.5)
    assert result["calibration_error"] == pytest.approx((0.85 + 0.9) / 2)
    assert [row["answered"] for row in result["thresholds"] if row["threshold"] in (0.8, 0.9)] == [0.5, 0]
    assert (result["statuses"], result["unknown_classes"]) == ({"novel": 1, "ok": 1}, None)


def test_breaks_scores_down_by_extra_and_requested_columns(evaluate_manifest):
    lines = ["path,label,Device,mount", "new3.wav,bus,b,x", "new0.wav,zoo,a,x", "new1.wav,park,a,x"]
    by = evaluate_manifest(*lines)["by"]
    assert list(by) == ["device"]
    actual = {name: (item["rows"], item["accuracy"], item["labeled"]) for name, item in by["device"].items()}
    assert actual == {"a": (1, 0, 1), "b": (1, 1, 0)}
    assert list(evaluate_manifest(*lines, by=["mount", "label"])["by"]) == ["mount", "label", "device"]
    with pytest.raises(ParameterError, match="--by must be one of device, group, label, mount; got 'city'"):
        evaluate_manifest(*lines, by=["city"])


def test_plot_has_a_curve_for_each_device(model, tmp_path, capsys):
    manifest = tmp_path / "clips.csv"
    manifest.write_text(content := "path,label,device\nnew0.wav,bus,$\\a$\nnew3.wav,park,<b>\n")
    main(["evaluate", "model.h5", str(manifest), "--plot", str(tmp_path / "plot.svg")])
    assert "| $\\a$   | 1    | 100.0" in capsys.readouterr().out
    plot = (tmp_path / "plot.svg").read_text()
    assert all(text in plot for text in ("all (n = 2)", "device $\\a$ (n = 1)", "device &lt;b&gt; (n = 1)"))
    with pytest.raises(SystemExit):
        main(["evaluate", "model.h5", str(manifest), "--plot", str(manifest)])
    assert manifest.read_text() == content


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("train0.wav,bus", "was trained on these"),
        ("new0.wav,Bus", "'Bus' and 'bus'"),
        ("new0.wav,zoo", "no label is one of the model's"),
        ("missing.wav,bus", "bad files"),
    ],
)
def test_rejects_data_that_cannot_be_scored(evaluate_manifest, row, message):
    with pytest.raises(DataError, match=message):
        evaluate_manifest("path,label", row)
