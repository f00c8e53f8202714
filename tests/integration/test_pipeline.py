"""The whole pipeline through DVC, on a tiny synthetic data set that lies outside Git."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import networkx
import numpy as np
import pandas as pd
import pytest
from dvc.repo import Repo
from ruamel.yaml import YAML
from sklearn.metrics import accuracy_score, log_loss

from scenetree.storage import hdf5
from tests.support.helpers import ROOT, permute_first_fold_labels
from tests.support.workspace import MARKUP, USER_SYSTEM, parse_executed_stages

ALWAYS = {"fingerprint", "download"}
FINAL = {"score", "score_robustness", "report", "package"}
JOINT = {"ensemble"} | FINAL
USER_STAGE = f"train_{USER_SYSTEM}"
LTE = {"fit_label_tree", "embed_lte", "train_cnn_lte", "train_lte_svm", USER_STAGE} | JOINT
PATCH_SYSTEMS = {"train_densenet", "train_gmm"} | JOINT
COPIES = {"augment", "train_stats", "train_compact", USER_STAGE} | JOINT
FEATURES = {"featurize", "cull"} | COPIES | LTE | PATCH_SYSTEMS
EVERYTHING = {"download", "denoise", "embed_pretrained", "train_transfer"} | FEATURES


@pytest.fixture
def workspace(trained_workspace, tmp_path):
    return trained_workspace.copy(tmp_path)


def load_results(workspace):
    """Return the results of all systems in the pipeline, by system, split and run."""
    files = (workspace.root / "models/systems").glob("*.h5")
    return {system: splits for path in files for system, splits in hdf5.read_file(path).items()}


def compute_reference_log_loss(labels, probabilities):
    """In float64 and with scenetree's floor, because scikit-learn's floor depends on the dtype."""
    floored = np.maximum(probabilities.astype(float), 1e-15)
    return log_loss(labels, floored / floored.sum(axis=1, keepdims=True))


def test_scores_match_scikit_learn(trained_workspace):
    predictions = pd.read_csv(trained_workspace.root / "metrics/predictions.csv", dtype={"split": str})
    assert (
        ",".join(predictions)
        == "system,split,run,path,start,end,label,predicted,confidence,label_probability"
    )
    manifest, splits = (
        hdf5.read_file(trained_workspace.root / f"data/{name}.h5") for name in ("manifest", "splits")
    )
    labels = np.array([row["label"] for row in manifest["rows"]])
    for system, results in load_results(trained_workspace).items():
        system_rows = predictions[predictions.system == system]
        assert len(system_rows) == len(labels)
        for part, names in (("cv", {"1": "1", "2": "2"}), ("eval", {"full": "eval"})):
            losses = [
                compute_reference_log_loss(labels[splits[name]["test"]], results[name]["1"]["probabilities"])
                for name in names
            ]
            accuracies = [
                accuracy_score(rows.label, rows.predicted)
                for rows in (system_rows[system_rows.split == s] for s in names.values())
            ]
            scores = trained_workspace.read_scores()[system][part]
            assert scores["accuracy"] == pytest.approx(np.mean(accuracies), abs=1e-4)
            assert scores["log_loss"] == pytest.approx(np.mean(losses), abs=1e-3)


def test_progress_bar_names_device(trained_workspace):
    for network in ("CNN-LTE", "DenseNet"):
        assert any(
            f"{network}, split 1 on {device}:0" in trained_workspace.first_output for device in ("cpu", "gpu")
        )


def test_moved_workspace_reruns_no_cached_stage(workspace):
    assert parse_executed_stages(workspace.run("dvc", "repro")) == ALWAYS
    assert workspace.run("git", "status", "--porcelain") == ""


def test_plots_render(workspace):
    assert "WARNING" not in workspace.run("dvc", "plots", "show")
    page = (workspace.root / "dvc_plots/index.html").read_text()
    assert all(word in page for word in ("cnn_lte_cv", "densenet_eval", "epoch"))


def test_pooling_experiment_reruns_cnn_and_changes_its_metrics(workspace):
    output = workspace.run("dvc", "exp", "run", "-S", "cnn.pooling=1-max")
    assert parse_executed_stages(output) == ALWAYS | {"train_cnn_lte"} | JOINT
    changes = json.loads(workspace.run("dvc", "metrics", "diff", "--json"))["metrics/scores.json"]
    assert "cnn_lte.cv.log_loss" in changes
    assert all(name.startswith(("cnn_lte.", "ensemble.")) for name in changes)

    (name,) = workspace.run("dvc", "exp", "list", "--name-only").split()
    compared = workspace.run("scenetree", "compare", "HEAD", name)
    assert f"{name}: {workspace.read_scores()['cnn_lte']['cv']['accuracy']:.1%} in only one run" in compared
    assert "over 2 runs" in workspace.run("scenetree", "compare", f"HEAD,{name}:cnn_lte", "gmm")
    assert "cannot read" in workspace.run("scenetree", "compare", "cnn", "gmm", expect_failure=True)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ({"seed": 1}, {"train_transfer"} | COPIES | LTE | PATCH_SYSTEMS),
        ({"dataset.seed": 1}, EVERYTHING),
        ({"audio.hop_seconds": 0.02}, {"denoise"} | FEATURES),
        ({"denoise.window_seconds": 2}, {"denoise"} | FEATURES),
        ({"features.mel_bands": 20}, FEATURES),
        ({"augmentation.copies": 1}, COPIES),
        ({"label_tree.trees": 9}, LTE),
        ({"cull.ratio": 0}, {"cull", USER_STAGE} | PATCH_SYSTEMS),
        ({"cnn.epochs": 1}, {"train_cnn_lte"} | JOINT),
        ({"densenet.multi_scale": False}, {"train_densenet"} | JOINT),
        ({"gmm.components": 3}, {"train_gmm"} | JOINT),
        ({"svm.costs": [2]}, {"train_lte_svm"} | JOINT),
        ({"stats.enabled": False}, {"train_stats", USER_STAGE} | JOINT),
        ({"ensemble.gmm": 0}, JOINT),
        ({"package.systems": ["stats"]}, JOINT),
        ({"score.by": ["group"]}, FINAL),
        ({"densenet.patch_frames": 16}, {"cull", USER_STAGE} | PATCH_SYSTEMS),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_parameter_change_invalidates_expected_stages(workspace, override, expected):
    workspace.set_params(override)
    with Repo(str(workspace.root)) as repo:
        changed = [stage for stage in repo.index.stages if any(dep.status() for dep in stage.params)]
        downstream = [later for stage in changed for later in networkx.ancestors(repo.index.graph, stage)]
    assert {stage.name for stage in changed + downstream} == expected


@pytest.mark.exhaustive
def test_forced_run_with_one_worker_is_byte_identical(workspace, tmp_path):
    output = workspace.run("dvc", "repro", "--force", SCENETREE_CACHE=str(tmp_path / "empty"))
    assert parse_executed_stages(output) == set(YAML().load(workspace.root / "dvc.yaml")["stages"])
    assert workspace.run("git", "diff") == ""


def test_forced_stages_are_byte_identical(workspace):
    """A subset of the previous test, which fits the CI time budget."""
    fast_stages = ("download", "featurize", "fit_label_tree", "train_stats", "package", "score")
    output = workspace.run(
        "dvc",
        "repro",
        "--force",
        "--single-item",
        *fast_stages,
        SCENETREE_CACHE="../empty",
    )
    assert parse_executed_stages(output) == set(fast_stages)
    assert workspace.run("git", "diff") == ""


@pytest.mark.parametrize("has_compact", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_predictions_are_invariant_to_test_labels(workspace, rng, has_compact):
    if has_compact:  # a second member with a holdout, so that the ensemble's weights are fitted
        workspace.set_params({"compact.enabled": True})
        workspace.run("dvc", "repro", "ensemble")
    before = load_results(workspace)
    permute_first_fold_labels(workspace.root / "../audio/clips.csv", rng)

    assert not parse_executed_stages(workspace.run("dvc", "repro")) & {"denoise", "featurize", "augment"}
    after = load_results(workspace)
    assert "shift" in after["stats"]["1"]["1"]
    assert set(after) == set(workspace.read_scores()) - {"data"}
    weights = [
        {name: results["ensemble"][name]["1"]["weights"]["systems"] for name in "12"}
        for results in (before, after)
    ]
    assert weights[0]["1"] == weights[1]["1"]
    assert (weights[0]["2"] != weights[1]["2"]) == has_compact
    for system, splits in before.items():
        # The ensemble's temperature comes from the other folds, whose models have seen these labels.
        # Every other system's whole result is compared: its state, calibration, novelty and shift too.
        for key in ("predicted",) if system == "ensemble" else splits["1"]["1"]:
            np.testing.assert_equal(after[system]["1"]["1"][key], splits["1"]["1"][key], system)
        assert not np.array_equal(after[system]["2"]["1"]["probabilities"], splits["2"]["1"]["probabilities"])


@pytest.mark.exhaustive
def test_temporary_experiment_finds_untracked_data_and_omits_disabled_systems(workspace):
    overrides = ("denoise.window_seconds=1", "label_tree.enabled=false", "densenet.enabled=false")
    workspace.run("dvc", "exp", "run", "--temp", "-n", "trial", *(f"-S{override}" for override in overrides))
    workspace.run("dvc", "exp", "apply", "trial")
    assert "ensemble" in workspace.read_scores()
    assert "cnn_lte" not in workspace.read_scores()


def test_invalid_parameter_fails_first_stage(workspace):
    output = workspace.run("dvc", "exp", "run", "-S", "cnn.pooling=max", expect_failure=True)
    assert parse_executed_stages(output) == {"fingerprint"}
    assert "cnn.pooling must be '1-max', '1-mean' or '1-mix'; got 'max'" in output


def test_invalid_files_fail_download_stage(workspace):
    (workspace.root / "../audio/cafe1-0.flac").write_text("damaged")
    (workspace.root / "../audio/park2-1.flac").unlink()
    output = workspace.run("dvc", "repro", expect_failure=True)
    assert parse_executed_stages(output) == ALWAYS
    assert re.search(r"cafe1-0\.flac: .*(decoded|unsupported)", output)
    assert "park2-1.flac: file does not exist" in output
    assert not list(workspace.root.rglob("*.partial"))


def test_stage_scripts_do_not_import_keras():
    modules = ", ".join(f"stages.{path.stem}" for path in (ROOT / "stages").glob("[!_]*.py"))
    script = f"import sys, {modules}; sys.exit('keras' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_report_is_self_contained_and_escapes_labels(trained_workspace):
    texts, sources = [], []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda _, attributes: sources.extend(
        value for name, value in attributes if name in ("src", "href")
    )
    parser.feed((trained_workspace.root / "metrics/report.html").read_text())
    assert MARKUP in texts
    assert "park" not in texts
    assert {"Label trees", "LTE images", "culled", "lte_fusion"} <= set(texts)
    assert sources and all(source.startswith("data:image/png") for source in sources)


@pytest.mark.exhaustive
def test_external_predictions_are_scored(workspace):
    manifest = pd.read_csv(workspace.root / "../audio/clips.csv")
    oracle = pd.get_dummies(manifest.set_index("path").label, dtype=float)
    oracle.to_csv(workspace.root / "outside/oracle.csv")
    assert parse_executed_stages(workspace.run("dvc", "repro")) == ALWAYS | FINAL
    assert workspace.read_scores()["oracle"]["cv"]["accuracy"] == 1
    assert "outside/oracle.csv: 100.0%" in workspace.run("scenetree", "compare", "outside/oracle.csv", "gmm")


def test_user_system_is_scored_reported_and_weighted(trained_workspace):
    assert trained_workspace.read_scores()[USER_SYSTEM]["cv"]["accuracy"] > 0.6  # chance is 1/3
    assert USER_SYSTEM in (trained_workspace.root / "metrics/report.html").read_text()
    assert load_results(trained_workspace)["ensemble"]["1"]["1"]["weights"]["systems"][USER_SYSTEM] == 1
