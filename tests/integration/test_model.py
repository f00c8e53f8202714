"""The packaged model, from Python and from the command line."""

import csv
import io
import json
import os
import re
import shutil
import tracemalloc
from dataclasses import replace
from importlib import metadata
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from scenetree import DataError, Model, ParameterError
from scenetree.cli.main import main
from scenetree.datasets.listing import read_listing
from scenetree.inference import batching, format_v2
from scenetree.inference.model_file import FORMAT_VERSION, read_model
from scenetree.storage import hdf5
from tests.support.helpers import RATE, ROOT, write_noise
from tests.support.workspace import USER_SYSTEM


@pytest.fixture(scope="module")
def model_path(trained_workspace):
    return trained_workspace.root / "models/scenetree.h5"


@pytest.fixture(scope="module")
def model(model_path):
    return Model.load(model_path)


@pytest.fixture(scope="module")
def audio(trained_workspace):
    return trained_workspace.root.parent / "audio"


@pytest.fixture(scope="module")
def small_workspace(trained_workspace, tmp_path_factory):
    """It packages `stats`, and the GMM although its weight in the ensemble is 0."""
    workspace = trained_workspace.copy(tmp_path_factory.mktemp("small"))
    workspace.set_params({"package.systems": ["stats", "gmm"], "ensemble.gmm": 0})
    workspace.run("dvc", "repro", "--single-item", "ensemble", "score", "package")
    return workspace


@pytest.fixture(scope="module")
def small_model_path(small_workspace):
    return small_workspace.root / "models/scenetree.h5"


def run_command(capsys, *arguments):
    try:
        main([str(argument) for argument in arguments])
        status = 0
    except SystemExit as error:
        status = error.code
    return status, *capsys.readouterr()


def assert_model_matches_pipeline(workspace, mix_name):
    model = Model.load(workspace.root / "models/scenetree.h5")
    model.clip_seconds = 30  # as the pipeline cut these files
    rows = hdf5.read_file(workspace.root / "data/manifest.h5", "rows")
    test_indices = hdf5.read_file(workspace.root / "data/splits.h5", "full/test")
    paths = [workspace.root / "../audio" / rows[index]["path"] for index in test_indices]
    expected = hdf5.read_file(
        workspace.root / "models/systems/ensemble.h5", f"{mix_name}/full/1/probabilities"
    )
    batched = model.answer(stretch for path in paths for stretch in model.stretches(path))
    for predictions in (batched, map(model.predict, paths)):
        np.testing.assert_allclose(
            [list(item.probabilities.values()) for item in predictions], expected, atol=1e-4
        )


def test_model_reproduces_pipeline_probabilities(trained_workspace, model_path):
    names = {member.name for member in read_model(model_path).members}
    assert names == {"cnn_lte", "densenet", "gmm", "lte_fusion", "stats", USER_SYSTEM}
    assert "package" not in trained_workspace.read_scores()
    assert_model_matches_pipeline(trained_workspace, "ensemble")


def test_packaged_subset_is_scored_as_packaged(small_workspace, small_model_path):
    artifact = read_model(small_model_path)
    assert not artifact.embeddings
    assert (
        artifact.scores
        == small_workspace.read_scores()["package"]
        != small_workspace.read_scores()["ensemble"]
    )
    assert_model_matches_pipeline(small_workspace, "package")


def test_clip_seconds_is_median_training_length(model):
    assert model.clip_seconds == 1.9  # equally many clips last 0.4, 0.9, 1.4, 1.9, 2.4 and 2.9 s


def test_info_describes_model(trained_workspace, model_path, capsys):
    description = json.loads(run_command(capsys, "info", model_path, "--format", "json")[1])
    assert description["input"] == {"kind": "audio", "sample_rate": RATE, "clip_seconds": 1.9}
    assert description["scores"] == trained_workspace.read_scores()["ensemble"]
    assert description["size"] == model_path.stat().st_size
    assert description["versions"] == {"format": FORMAT_VERSION, "scenetree": metadata.version("scenetree")}
    assert re.search(r"densenet +\| 0\.5 +\| log_mel, patch_mask", run_command(capsys, "info", model_path)[1])
    assert run_command(capsys, "--version")[:2] == (0, f"scenetree {metadata.version('scenetree')}\n")


def test_array_layouts_match_file(small_model_path, audio):
    model, path = Model.load(small_model_path), audio / "cafe6-0.flac"
    samples, expected = soundfile.read(path)[0], model.predict(path).probabilities
    stereo = np.column_stack([samples, samples])
    for array in (samples, stereo, stereo.T, stereo * [1, -1], soundfile.read(path, dtype="int16")[0]):
        original = array.copy()
        assert model.predict(array, RATE).probabilities == pytest.approx(expected, abs=1e-3)
        np.testing.assert_array_equal(array, original)
    with pytest.raises(ParameterError, match="sample_rate"):
        model.predict(samples)
    for invalid, message in (
        (samples[:9], "minimum"),
        (samples * np.nan, "NaN"),
        (np.zeros((99, 99)), "shape"),
    ):
        with pytest.raises(DataError, match=f"array: .*{message}"):
            model.predict(invalid, RATE)


@pytest.mark.parametrize("level", [0, 1e-7, 30_000])
def test_minimum_length_gives_finite_probabilities_at_any_level(model, rng, level):
    prediction = model.predict(rng.normal(0, level, RATE // 10), RATE)
    assert sum(prediction.probabilities.values()) == pytest.approx(1)


def test_window_prediction_is_independent_of_batching(model, audio, monkeypatch):
    samples = np.concatenate([soundfile.read(audio / f"{name}6-0.flac")[0] for name in ("cafe", "park")])
    monkeypatch.setattr(batching, "MAX_BATCH_CLIPS", 2)
    windows = model.timeline(samples, RATE, window=2)
    assert [(window.start, window.end) for window in windows] == list(pairwise([0, 2, 4, 6.8]))
    for window in windows:
        expected = model.predict(samples[round(window.start * RATE) : round(window.end * RATE)], RATE)
        assert window.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_memory_is_independent_of_file_length(small_model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_SECONDS", 20)
    model, peaks = Model.load(small_model_path), []
    for seconds in (40, 40, 400):
        path = write_noise(tmp_path / f"{seconds}.wav", seconds, RATE)
        tracemalloc.start()
        assert model.predict(path).end == seconds
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2e6  # the long file's samples alone take 26 MB


def test_predict_reports_invalid_files_and_writes_a_manifest(
    small_model_path, audio, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("=new").mkdir()
    for name in ("cafe0-0.flac", "street5-0.flac"):
        shutil.copy(audio / name, Path("=new", name.upper()))
    for name in ("._CAFE.wav", "broken.wav", "notes.txt"):
        Path("=new", name).write_text("no audio")
    status, output, errors = run_command(
        capsys, "predict", small_model_path, "missing.wav", "=new", "levels.npy", "--no-reject"
    )
    assert status == 1
    assert re.findall(r"error: (\S+):", errors) == ["missing.wav", "=new/broken.wav", "levels.npy"]
    assert re.search(r"note: skipped 1 files .*=new/notes.txt", errors)
    header, *rows = csv.reader(io.StringIO(output))
    assert header[:5] == ["path", "start", "end", "label", "confidence"]
    assert [row[:4] for row in rows] == [
        ["'=new/CAFE0-0.FLAC", "0.0", "0.4", "cafe"],
        ["'=new/STREET5-0.FLAC", "0.0", "2.9", "'=$1+$1"],
    ]
    Path("corrected.csv").write_text(output)
    entries = read_listing(Path("corrected.csv")).entries
    assert [(entry.location.is_file(), entry.label) for entry in entries] == [
        (True, "cafe"),
        (True, "=$1+$1"),
    ]


def test_truncated_file_gives_rows_and_status_1(small_model_path, tmp_path, capsys):
    path = write_noise(tmp_path / "truncated.wav", 3, RATE)
    os.truncate(path, 44 + 2 * 2 * RATE)
    status, output, errors = run_command(capsys, "predict", small_model_path, path, "--window", 1)
    assert (status, pd.read_csv(io.StringIO(output)).end.tolist()) == (1, [1, 2])
    assert re.search(r"truncated\.wav: .*truncated", errors)
    with pytest.raises(DataError, match="truncated"):
        Model.load(small_model_path).predict(path)


def test_read_error_skips_only_that_file(small_model_path, tmp_path):
    model, errors = Model.load(small_model_path), []
    paths = [write_noise(tmp_path / f"{index}.wav", 4, RATE) for index in range(3)]
    stretches = [stretch for path in paths for stretch in model.stretches(path, window=2)]
    paths[1].unlink()
    names = [prediction.name for prediction in model.answer(stretches, on_error=errors.append)]
    assert names == [str(paths[0])] * 2 + [str(paths[2])] * 2
    assert [str(error).split(":")[0] for error in errors] == [str(paths[1])]


def test_threshold_labels_low_confidence_as_unknown(small_model_path, audio, capsys):
    rows = json.loads(run_command(capsys, "predict", small_model_path, audio, "--format", "json")[1])
    threshold = np.mean([row["confidence"] for row in rows])
    output = run_command(capsys, "predict", small_model_path, audio, "--threshold", threshold)[1]
    is_unknown = pd.read_csv(io.StringIO(output)).label == "unknown"
    assert list(is_unknown) == [row["confidence"] < threshold or row["label"] == "unknown" for row in rows]
    assert 0 < is_unknown.sum() < len(rows) == 42
    assert (
        "from 0 to 1; got 80" in run_command(capsys, "predict", small_model_path, audio, "--threshold", 80)[0]
    )


def make_faulty_signals():
    times, noise = np.arange(2 * RATE) / RATE, np.random.default_rng(0).normal(size=2 * RATE)
    hum = sum(0.02 / harmonic * np.sin(2 * np.pi * 50 * harmonic * times) for harmonic in (1, 2, 3))
    tone = 0.5 * np.sin(2 * np.pi * 1000 * times)
    return {
        "zeros": 0 * times,
        "stuck": 0 * times + 0.3,
        "dead": 1e-4 * noise,
        "hum": hum + 1e-5 * noise,
        "tone": tone,
    }


@pytest.mark.parametrize("name", make_faulty_signals())
def test_faulty_signal_is_unknown_unless_rejection_is_off(small_model_path, name, tmp_path, capsys):
    soundfile.write(path := tmp_path / "signal.wav", make_faulty_signals()[name], RATE)
    _, output, errors = run_command(capsys, "predict", small_model_path, path, "--format", "json")
    (row,) = json.loads(output)
    assert (row["label"], row["status"] in ("silent", "novel")) == ("unknown", True)
    assert f"1 {row['status']}" in errors
    (forced,) = json.loads(
        run_command(capsys, "predict", small_model_path, path, "--format", "json", "--no-reject")[1]
    )
    assert forced["label"] == max(row["probabilities"], key=row["probabilities"].get)


def test_class_named_unknown_is_the_catch_all(small_model_path, audio):
    artifact = read_model(small_model_path)
    labels = tuple("unknown" if label == "cafe" else label for label in artifact.labels)
    model = Model(replace(artifact, labels=labels))
    predicted, rejected = (
        model.predict(audio / "cafe4-0.flac", threshold=0.1),
        model.predict(np.zeros(RATE), RATE),
    )
    assert (predicted.label, predicted.status in ("ok", "shifted")) == ("unknown", True)
    assert (rejected.label, rejected.status) == ("unknown", "silent")


def test_version_1_model_rejects_silence():
    prediction = Model.load(ROOT / "tests/stored/version-1.h5").predict(np.zeros(RATE), RATE)
    assert (prediction.label, prediction.status, prediction.confidence) == ("unknown", "silent", 0)


def test_timeline_writes_plot_and_labels_and_never_overwrites(small_model_path, audio, tmp_path, capsys):
    path = shutil.copy(audio / "street5-0.flac", tmp_path)
    arguments = ("predict", small_model_path, path, "--no-reject", "--window", 1, "--timeline", tmp_path)
    assert len(run_command(capsys, *arguments)[1].splitlines()) == 4
    with Image.open(f"{path}.png") as image:
        assert image.width > 500
    assert "street5-0.flac.txt exists" in run_command(capsys, *arguments)[0]
    Path(f"{path}.txt").rename(tmp_path / "street5-0.txt")
    regions = read_listing(tmp_path).entries
    assert (regions[0].start, regions[-1].end) == (0, 2.9)


def test_evaluate_scores_only_unseen_recordings(model, model_path, audio, capsys):
    manifest = pd.read_csv(audio / "clips.csv", dtype=str, keep_default_na=False).query("fold == 'eval'")
    expected = np.mean(
        [model.predict(audio / row.path, reject=False).label == row.label for row in manifest.itertuples()]
    )
    result = json.loads(
        run_command(capsys, "evaluate", model_path, audio / "clips.csv", "--format", "json")[1]
    )
    assert (result["rows"], result["accuracy"]) == (6, pytest.approx(expected, abs=1e-4))


def test_corrupt_file_is_rejected_or_unaffected(small_model_path, tmp_path, rng):
    content, path = small_model_path.read_bytes(), tmp_path / "model.h5"
    expected, rejected_count = format_v2.encode_artifact(read_model(small_model_path)), 0
    variants = [b"", content[: len(content) // 2], b"text"]
    variants += [
        content[:offset] + bytes([content[offset] ^ 16]) + content[offset + 1 :]
        for offset in rng.integers(len(content), size=60)
    ]
    for variant in variants:
        path.write_bytes(variant)
        try:
            np.testing.assert_equal(format_v2.encode_artifact(read_model(path)), expected)
        except DataError as error:
            rejected_count += "is damaged" in str(error)
    assert rejected_count > 30


def test_newer_format_is_rejected(small_model_path, tmp_path):
    with h5py.File(shutil.copyfile(small_model_path, tmp_path / "model.h5"), "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(DataError, match=f"reads up to {FORMAT_VERSION}: upgrade"):
        Model.load(tmp_path / "model.h5")


def test_manual_python_examples_run(small_model_path, audio, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    shutil.copy(small_model_path, "models")
    shutil.copy(audio / "cafe6-0.flac", "walk.flac")
    indices = np.arange(40)
    namespace = {
        "features": rng.random((40, 3)),
        "labels": indices % 2,
        "recordings": indices,
        "new_features": rng.random((5, 3)),
    }
    for block in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/api.md").read_text()):
        exec(block, namespace)
    assert (namespace["window"].end, namespace["test"].shape) == (3.4, (5, 2))
