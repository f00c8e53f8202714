"""Recipes, tables and the README's experiment, through DVC."""

import json
import re
from io import StringIO

import dvc.api
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from scenetree.config.recipes import Table, list_document_names, load_document
from tests.support.helpers import ROOT, write_scenes
from tests.support.workspace import TINY, Workspace

TABLE_DIRECTORY = ROOT / "recipes/tables"
TABLES = {name: load_document(Table, TABLE_DIRECTORY, name) for name in list_document_names(TABLE_DIRECTORY)}
SMALL_MODELS = {
    "label_tree.trees": 4,
    "cnn.filters": 4,
    "cnn.epochs": 1,
    "densenet.blocks": [3, 1],
    "densenet.growth": 4,
    "densenet.bottleneck": 4,
    "densenet.epochs": 1,
    "gmm.components": 2,
}


def compute_cv_accuracy(workspace, row):
    """Recompute the accuracy of a table row, in percent, from its experiment's predictions.csv."""
    names = workspace.run("dvc", "exp", "list", "--name-only").split()
    (experiment,) = (name for name in names if name.rsplit("-", 2)[0] == row.recipe)
    content = dvc.api.read("metrics/predictions.csv", repo=str(workspace.root), rev=experiment)
    predictions = pd.read_csv(StringIO(content), dtype=str).query("system == @row.system and split != 'eval'")
    folds = predictions.groupby(["split", "run"])
    return 100 * sum(accuracy_score(fold.label, fold.predicted) for _, fold in folds) / len(folds)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", TABLES)
def test_table_prints_measured_and_published_accuracy(mirror, tmp_path, name):
    table = TABLES[name]
    mirror.publish(table.dataset)
    workspace = Workspace.create(tmp_path / "project", {})
    flags = [f"-S{key}={value}" for key, value in SMALL_MODELS.items()]
    output = workspace.run("scenetree", "table", name, *flags)

    lines = [line for line in output.splitlines() if line.startswith("| ")]
    assert len(lines) == len(table.rows) + len(table.claims) + 4
    cells_by_label = {cells[0]: cells for cells in (re.split(r" *\| *", line)[1:-1] for line in lines)}
    for label, row in table.rows.items():
        _, measured, published, *_, run_count = cells_by_label[label]
        assert float(measured.split()[0]) == pytest.approx(compute_cv_accuracy(workspace, row), abs=0.051)
        assert published == str(row.published["cv"])
        assert run_count == ("5" if "2013" in row.recipe and row.system == "cnn_lte" else "1")
    assert workspace.run("git", "status", "--porcelain") == ""


@pytest.mark.exhaustive
def test_readme_experiment_runs_as_typed(tmp_path):
    readme = (ROOT / "README.md").read_text()
    commands = re.search(r"^git add dvc\.lock.*?^scenetree compare[^\n]*", readme, re.DOTALL | re.MULTILINE)[
        0
    ]
    pd.DataFrame(write_scenes(tmp_path / "audio")).to_csv(tmp_path / "audio/clips.csv", index=False)
    overrides = {"dataset.name": "custom", "dataset.path": "../audio/clips.csv", "package.enabled": False}
    overrides |= {"densenet.enabled": False, "svm.enabled": False, "stats.enabled": False}
    workspace = Workspace.create(tmp_path / "project", TINY | overrides)
    workspace.run("dvc", "repro")
    baseline_accuracy = workspace.read_scores()["cnn_lte"]["cv"]["accuracy"]

    output = workspace.run("bash", "-ec", commands)
    changes = json.loads(workspace.run("dvc", "metrics", "diff", "--json"))["metrics/scores.json"]
    assert {name.split(".")[0] for name in changes} == {"cnn_lte", "ensemble"}
    difference = float(re.search(r"cnn_lte minus HEAD:cnn_lte, over \d+ groups: (\S+)", output)[1])
    expected = 100 * (workspace.read_scores()["cnn_lte"]["cv"]["accuracy"] - baseline_accuracy)
    assert difference == pytest.approx(expected, abs=0.051)


@pytest.mark.exhaustive
def test_tau_has_device_scores_and_submission(mirror, tmp_path):
    mirror.publish("tau2020")
    overrides = {"label_tree.enabled": False, "densenet.enabled": False}
    overrides |= {"dataset.name": "tau2020", "score.evaluation": True}
    workspace = Workspace.create(tmp_path / "project", SMALL_MODELS | overrides)
    workspace.run("dvc", "repro")
    assert list(workspace.read_scores()["gmm"]) == ["cv"]
    assert "gmm.cv.by.device.b" in workspace.run("dvc", "metrics", "show", "metrics/details.json")
    submission = pd.read_csv(workspace.root / "metrics/submissions/gmm.txt", sep="\t")
    assert submission["filename"].tolist() == ["audio/0.wav", "audio/1.wav", "audio/2.wav"]
