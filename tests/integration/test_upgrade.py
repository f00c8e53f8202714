"""An upgrade of a layout 1 workspace, through DVC."""

import pandas as pd

from scenetree.pipeline.layout_history import read_template
from tests.support.helpers import RATE, write_scenes
from tests.support.layouts import write_files
from tests.support.workspace import STATS_ONLY, Workspace, parse_executed_stages


def test_old_workspace_stops_then_runs_after_upgrade(tmp_path):
    pd.DataFrame(write_scenes(tmp_path / "audio")).to_csv(tmp_path / "audio/clips.csv", index=False)
    workspace = Workspace(tmp_path / "project")
    write_files(workspace.root, read_template(1))
    dataset = {"dataset.name": "custom", "dataset.path": "../audio/clips.csv", "audio.sample_rate": RATE}
    workspace.set_params(STATS_ONLY | dataset)
    workspace.run("git", "init")
    workspace.commit()

    output = workspace.run("dvc", "repro", expect_failure=True)
    assert "scenetree upgrade" in output
    assert parse_executed_stages(output) == {"fingerprint"}

    workspace.run("scenetree", "upgrade")
    workspace.commit()
    workspace.run("dvc", "repro")
    assert workspace.read_scores()["stats"]["cv"]["accuracy"] > 0.6  # chance is 1/3
    assert "WARNING" not in workspace.run("dvc", "plots", "show")
    assert workspace.run("git", "status", "--porcelain").splitlines() == ["?? dvc.lock", "?? metrics/"]
