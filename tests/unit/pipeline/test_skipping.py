import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scenetree.pipeline import paths
from scenetree.pipeline.planning import plan_pipeline
from scenetree.pipeline.skipping import EMPTY_OUTPUTS_KEY, skip_if_off
from scenetree.storage import hdf5
from scenetree.storage.files import write_json
from tests.support.helpers import ROOT, make_params
from tests.support.workspace import STATS_ONLY


@pytest.fixture(autouse=True)
def pipeline_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (paths.PIPELINE, paths.PARAMS):
        shutil.copy2(ROOT / path, tmp_path)


def list_off_stages(overrides):
    return {name for name, plan in plan_pipeline(make_params(overrides)).items() if EMPTY_OUTPUTS_KEY in plan}


def test_stages_are_off_if_disabled_or_unneeded():
    off_by_default = list_off_stages({})
    assert off_by_default == {"embed_pretrained", "train_compact", "train_transfer"}
    overrides = STATS_ONLY | {"augmentation.enabled": False, "package.enabled": False}
    assert list_off_stages(overrides) - off_by_default == {
        *("augment", "cull", "embed_lte", "fit_label_tree", "package"),
        *("train_cnn_lte", "train_densenet", "train_gmm", "train_lte_svm"),
    }


def test_stage_with_a_users_output_runs_its_script():
    text = paths.PIPELINE.read_text()
    paths.PIPELINE.write_text(text.replace("outs: [data/cull.h5]", "outs: [data/cull.h5, notes.txt]"))
    assert "cull" not in list_off_stages(STATS_ONLY)


@pytest.mark.parametrize(
    "arguments", [["stages.train_gmm"], ["stages.train_user_system", "gmm", "--verbose"]]
)
def test_off_stage_writes_empty_outputs_without_heavy_imports(arguments):
    write_json(paths.CODE / "train_gmm", {EMPTY_OUTPUTS_KEY: ["models/systems/gmm.h5"]})
    command, env = (
        [sys.executable, "-X", "importtime", "-m", *arguments],
        os.environ | {"PYTHONPATH": str(ROOT)},
    )
    output = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert "train_gmm is off" in output
    assert "h5py" in output and not any(name in output for name in ("numba", "pydantic", "scipy", "loky"))
    assert hdf5.list_keys(Path("models/systems/gmm.h5")) == []


def test_active_or_unplanned_stage_is_not_skipped():
    write_json(paths.CODE / "train_gmm", {"features": []})
    assert not skip_if_off("train_gmm") and not skip_if_off("custom")


def test_stage_is_not_skipped_after_a_later_parameter_edit():
    write_json(plan_path := paths.CODE / "train_gmm", {EMPTY_OUTPUTS_KEY: ["models/systems/gmm.h5"]})
    edit_time = plan_path.stat().st_mtime + 1
    os.utime(paths.PARAMS, (edit_time, edit_time))
    assert not skip_if_off("train_gmm")
    assert not Path("models/systems/gmm.h5").exists()
