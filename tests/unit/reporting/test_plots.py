import json

import numpy as np
import pandas as pd
from dvc.cli import main as run_dvc
from dvc.repo import Repo

from scenetree.config.yaml_text import parse_yaml
from scenetree.evaluation.predictions import StoredResult
from scenetree.reporting import plots
from tests.support.helpers import ROOT

PARTS = {"stats": {"cv": pd.DataFrame({"label": ["</script>", "park"], "predicted": ["park", "park"]})}}


def test_labels_cannot_close_script_element(tmp_path):
    plots.write_plot_data(tmp_path, PARTS, [])
    for kind in ("confusion", "recall"):
        content = (tmp_path / kind / "stats_cv.json").read_text()
        assert "script>" in content
        assert "</" not in content


def test_curves_average_folds_and_exclude_full_split():
    losses = {"1": [4, 2], "2": [2, 1], "full": [9, 9]}
    results = [
        StoredResult("cnn", split, 1, {"curves": {"loss": np.array(loss)}}) for split, loss in losses.items()
    ]
    assert plots.average_training_curves(results)["cnn"].to_dict("list") == {
        "epoch": [1, 2],
        "loss": [3, 1.5],
    }


def test_dvc_plots_show_succeeds_without_networks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    Repo.init(no_scm=True).close()
    definitions = parse_yaml((ROOT / "dvc.yaml").read_text(), "dvc.yaml")["plots"]
    definitions = [entry for entry in definitions if next(iter(entry)).startswith("metrics/plots/")]
    (tmp_path / "dvc.yaml").write_text(json.dumps({"plots": definitions}))
    plots.write_plot_data(tmp_path / "metrics/plots", PARTS, [])
    assert run_dvc(["plots", "show"]) == 0
    assert "WARNING" not in "".join(capsys.readouterr())
    assert "stats_cv" in (tmp_path / "dvc_plots/index.html").read_text()
