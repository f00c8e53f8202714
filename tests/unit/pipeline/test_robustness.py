"""The stage `score_robustness`, after the stages of recipe `quick` on a tiny synthetic data set."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from scenetree.augmentation.conditions import DESCRIPTIONS
from scenetree.config.schema import RobustnessConfig, load_params
from scenetree.pipeline import paths, sources
from scenetree.pipeline.planning import load_stages
from scenetree.pipeline.robustness import sample_clips
from scenetree.storage import hdf5
from tests.support.helpers import ROOT, convert_to_band_levels, make_param_values, write_scenes
from tests.support.workspace import STATS_ONLY, TINY


def run_stages(*names):
    for name in names:
        import_module(f"stages.{name}").main(load_params(paths.PARAMS))


def run_stage_in_subprocess(**variables):
    """Run `score_robustness`, and return its standard error."""
    command = [sys.executable, "-m", "stages.score_robustness"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stderr


def write_params(overrides):
    data = {"dataset.name": "custom", "dataset.path": "audio/clips.csv"}
    YAML().dump(make_param_values(TINY | STATS_ONLY | data | overrides), paths.PARAMS)


@pytest.fixture
def run_pipeline(tmp_path, monkeypatch):
    """Run the stages up to `package` in this process. Random labels make held-out predictions uncertain."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "dvc.yaml", tmp_path)

    def run(overrides, is_band_levels=False):
        rows = write_scenes(tmp_path / "audio")
        if is_band_levels:
            convert_to_band_levels(tmp_path / "audio", rows)
        table = pd.DataFrame(rows).assign(label=np.arange(len(rows)) // 2 % 3)
        table.replace({"label": dict(enumerate("abc"))}).to_csv("audio/clips.csv", index=False)
        write_params(overrides)
        run_stages(*(name for name in load_stages() if name not in ("package", "score_robustness", "report")))
        run_stages("package", "score_robustness")
        return json.loads(paths.ROBUSTNESS.read_bytes())

    yield run
    sources._get_reader().close()


def test_clean_scores_equal_cross_validation_on_band_levels(run_pipeline):
    result = run_pipeline({"augmentation.enabled": False, "robustness.clips": 100}, is_band_levels=True)
    rows = pd.read_csv(paths.METRICS / "predictions.csv").query("system == 'ensemble' and split != 'eval'")
    assert list(result) == ["clean", "enclosure", "noise", "low_gain", "short_window"]
    assert result["clean"]["clip_count"] == len(rows) == 36
    assert result["clean"]["accuracy"] == pytest.approx((rows.label == rows.predicted).mean(), abs=1e-6)
    assert result["clean"]["accuracy"] < 0.7  # the model of the `full` split would have memorized the labels
    assert result["clean"]["mean_confidence"] == pytest.approx(rows.confidence.mean(), abs=1e-3)


def test_audio_gets_all_conditions_and_result_is_independent_of_worker_count(run_pipeline):
    result = run_pipeline({"robustness.clips": 4})
    assert list(result) == list(DESCRIPTIONS)
    assert {metrics["clip_count"] for metrics in result.values()} == {4}
    assert len({metrics["mean_confidence"] for metrics in result.values()}) > len(result) / 2
    expected = paths.ROBUSTNESS.read_bytes()
    run_stage_in_subprocess(SCENETREE_JOBS="2")
    assert paths.ROBUSTNESS.read_bytes() == expected


@pytest.mark.parametrize("is_enabled", [False, True])
def test_writes_empty_result_without_heavy_imports(tmp_path, monkeypatch, is_enabled):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "dvc.yaml", tmp_path)
    write_params({"robustness.enabled": is_enabled})
    hdf5.write_file(paths.PACKAGE, {} if is_enabled else {"labels": ["a"]})
    imports = run_stage_in_subprocess(PYTHONPROFILEIMPORTTIME="1")
    assert json.loads(paths.ROBUSTNESS.read_bytes()) == {}
    assert "h5py" in imports
    assert not any(name in imports for name in ("pandas", "numba", "scipy"))


@given(st.integers(0, 999), st.integers(1, 80), st.floats(1, 400))
def test_sample_is_bounded_and_stratified(seed, clip_limit, seconds_limit):
    rng = np.random.default_rng(seed)
    labels, durations = rng.choice(4, 70, p=[0.7, 0.2, 0.08, 0.02]), rng.uniform(1, 10, 70)
    config = RobustnessConfig(enabled=True, clips=clip_limit, seconds=seconds_limit)
    sample = sample_clips(labels, durations, config, rng)
    assert 1 <= len(set(sample)) == len(sample) <= clip_limit
    assert len(sample) == 1 or durations[sample].sum() <= seconds_limit
    assert len(sample) == min(clip_limit, 70) or durations[sample].sum() > seconds_limit - 10
    counts, totals = np.bincount(labels[sample], minlength=4), np.bincount(labels, minlength=4)
    assert (counts >= np.minimum(totals, counts.max() - 1)).all()
