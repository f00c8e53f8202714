"""The documented `dvc exp show` command, on synthetic metrics."""

import csv
import re

from scenetree.pipeline import paths
from scenetree.pipeline.recipes import flatten_values
from scenetree.storage.files import write_json
from tests.support.helpers import ROOT, make_param_values
from tests.support.workspace import Workspace

COMMAND = re.search(r"(?m)^dvc exp show .*\\\n.*", (ROOT / "docs/experiments.md").read_text())[0]
SCORES = ("accuracy", "accuracy_low", "accuracy_high", "mean_recall", "log_loss", "calibration_error")
ROBUSTNESS = (
    "accuracy",
    "mean_confidence",
    "calibration_error",
    "confidently_wrong",
    "labeled",
    "clip_count",
)


def test_only_the_ensemble_and_changed_accuracies_and_parameters_are_shown(tmp_path):
    def write_metrics(value):
        values = {"cnn_lte": value, "lte0_gam": value, "ensemble": 0.9, "gmm": 0.7}
        scores = {name: dict.fromkeys(("cv", "eval"), dict.fromkeys(SCORES, values[name])) for name in values}
        write_json(workspace.root / paths.SCORES, scores)
        write_json(workspace.root / paths.ROBUSTNESS, {"clean": dict.fromkeys(ROBUSTNESS, value)})

    workspace = Workspace.create(tmp_path / "project", {})
    write_metrics(0.5)
    workspace.commit()
    write_metrics(0.6)
    workspace.set_params({"cnn.pooling": "1-max"})
    header = next(csv.reader(workspace.run("bash", "-c", f"{COMMAND} --csv").splitlines()))
    assert [name for name in header if "." in name] == [
        "cnn_lte.cv.accuracy",
        "ensemble.cv.accuracy",
        "cnn.pooling",
    ]


def test_dependencies_are_dropped_and_no_parameter_is():
    is_dropped = re.compile(re.search(r"--drop '(.*)'", COMMAND)[1]).match
    assert not [name for name in flatten_values(make_param_values({})) if is_dropped(name)]
    assert all(map(is_dropped, ("data/code/score", "models/systems", "outside")))
