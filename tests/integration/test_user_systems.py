"""A user's Keras system in a workspace made by `scenetree init`."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from scenetree.storage import hdf5
from tests.support.helpers import ROOT, write_scenes
from tests.support.workspace import STATS_ONLY, TINY, Workspace


@pytest.mark.exhaustive
def test_manual_example_is_scored_and_predicts_without_its_module(tmp_path):
    pd.DataFrame(write_scenes(tmp_path / "audio")).to_csv(tmp_path / "audio/clips.csv", index=False)
    environment = {"PYTHONPATH": str(ROOT)}
    Workspace(tmp_path).run("scenetree", "init", "project", "--data", "audio/clips.csv", **environment)
    workspace = Workspace(tmp_path / "project")
    workspace.run("scenetree", "add-system", "small_cnn", "--library", "keras", **environment)
    workspace.set_params(TINY | STATS_ONLY | {"small_cnn.patch_frames": 16, "package.systems": ["small_cnn"]})
    manual = (ROOT / "docs/extending.md").read_text()
    commands = next(block for block in re.findall(r"(?s)```sh\n(.*?)```", manual) if "add-system" in block)
    assert "against stats" in workspace.run("bash", "-ec", commands, **environment)
    assert all(
        workspace.read_scores()[name]["cv"]["accuracy"] > 0.6 for name in ("logistic", "small_cnn", "package")
    )

    shutil.rmtree(workspace.root / "systems")
    rows = hdf5.read_file(workspace.root / "data/manifest.h5", "rows")
    paths = [
        f"../audio/{rows[i]['path']}" for i in hdf5.read_file(workspace.root / "data/splits.h5", "full/test")
    ]
    script = f"""if True:
        import sys
        from scenetree import Model
        model = Model.load("models/scenetree.h5")
        model.clip_seconds = 30  # as the pipeline cut these files
        print([list(model.predict(path).probabilities.values()) for path in {paths}])
        assert not {{"keras", "librosa", "dvc"}} & set(sys.modules)
    """
    expected = hdf5.read_file(workspace.root / "models/systems/ensemble.h5", "package/full/1/probabilities")
    np.testing.assert_allclose(
        json.loads(workspace.run("python", "-c", script, **environment)), expected, atol=1e-4
    )
