"""dvc.yaml against the code: an undeclared dependency would leave a stale result in place."""

import ast
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from scenetree.cli.main import main
from scenetree.config.schema import load_params
from scenetree.errors import ParameterError
from scenetree.execution import fingerprints
from scenetree.pipeline.planning import load_stages, plan_pipeline
from scenetree.pipeline.recipes import write_overrides
from scenetree.systems.registry import list_builtin_modules
from tests.support.helpers import ROOT, make_params
from tests.support.workspace import STATS_ONLY

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
CACHED_STAGES = [name for name, stage in STAGES.items() if not stage.get("always_changed")]
TRAINING_STAGES = {f"train_{name}": specs for name, specs in list_builtin_modules().items()}
# It only maps the content hashes of clips.h5 to paths.
EXEMPT_PATHS = {Path("data/locations.json")}


def find_parameter_reads(stage):
    """Return the dotted names that the stage's script reads from `params`."""
    if stage in TRAINING_STAGES:
        return {"seed", *(spec.section for spec in TRAINING_STAGES[stage])}
    source = (ROOT / "stages" / f"{stage}.py").read_text()
    source = source.replace('extra_sections["densenet"]["patch_frames"]', "densenet.patch_frames")
    names = {ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)}
    leaves = {name for name in names if not any(other.startswith(f"{name}.") for other in names)}
    return {name.removeprefix("params.") for name in leaves if name.startswith("params.")}


@pytest.mark.parametrize("stage", CACHED_STAGES)
def test_stage_declares_exactly_the_parameters_that_it_reads(stage):
    declared = STAGES[stage].get("params", [])
    matches = {
        name: [prefix for prefix in declared if f"{name}.".startswith(f"{prefix}.")]
        for name in find_parameter_reads(stage)
    }
    assert all(matches.values()), matches
    assert {prefix for prefixes in matches.values() for prefix in prefixes} == set(declared)


def test_stages_declare_all_files_that_they_open(trained_workspace, monkeypatch):
    monkeypatch.chdir(trained_workspace.root)
    stages, reads = load_stages(), defaultdict(set)
    for line in Path("../reads.log").read_text().splitlines():
        stage, path = line.split(" ", 1)
        if Path(path).parts[0] in ("data", "metrics", "models", "outside", "recipes"):
            reads[stage].add(Path(path))
    assert {Path("data/splits.h5"), Path("data/lte.h5")} <= reads["train_cnn_lte"]
    for name in stages.keys() - {"fingerprint", "download"}:
        declared = stages[name].deps | stages[name].outs
        assert Path("data/code", name) in declared
        undeclared = {path for path in reads[name] if not any(map(path.is_relative_to, declared))}
        prefetch_paths = {Path("data/code/featurize")} if name == "denoise" else set()  # for the cache only
        assert undeclared <= EXEMPT_PATHS | prefetch_paths, name


def test_each_section_belongs_to_a_stage():
    declared = {name.split(".")[0] for stage in STAGES.values() for name in stage.get("params", [])}
    assert declared == set(make_params().model_dump())


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the source with a user's system, as the working directory."""
    for package in fingerprints.PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.setattr(fingerprints, "ROOT", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    main(["add-system", "mine"])
    return tmp_path


@pytest.mark.parametrize(
    ("file", "addition", "expected"),
    [
        (
            "scenetree/systems/networks/pooled_conv.py",
            "MAX_PRODUCTS = 8",
            {"train_cnn_lte", "package", "score", "score_robustness"},
        ),
        ("scenetree/systems/gmm.py", "POOL_FACTOR = 5", {"train_gmm", "score_robustness"}),
        ("scenetree/pipeline/training.py", "TEST_BATCH_CLIPS = 1", {*TRAINING_STAGES, "train_mine"}),
        (
            "scenetree/lte/forest.py",
            "BLOCK_ROWS = 1",
            {"fit_label_tree", "embed_lte", "package", "score_robustness"},
        ),
        ("systems/mine.py", "CHANGED = True", {"train_mine"}),
        ("scenetree/storage/hdf5.py", "CHANGED = True", {*CACHED_STAGES, "train_mine"}),
        ("scenetree/storage/hdf5.py", "# a comment", set()),
        ("scenetree/execution/cluster.py", "CHANGED = True", set()),
    ],
)
def test_code_change_reruns_the_stages_that_import_it(project, file, addition, expected):
    params = load_params(Path("params.yaml"))
    before = plan_pipeline(params)
    with Path(file).open("a") as source:
        source.write(addition + "\n")
    changed = {name for name, content in plan_pipeline(params).items() if content != before[name]}
    assert changed == expected


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (STATS_ONLY, {"denoise", "featurize", "augment", "train_stats"}),
        (STATS_ONLY | {"stats.enabled": False, "densenet.enabled": True}, {"featurize", "cull"}),
    ],
)
def test_only_required_features_are_requested(monkeypatch, overrides, expected):
    monkeypatch.chdir(ROOT)
    plan = plan_pipeline(make_params(overrides))
    assert {name for name in CACHED_STAGES if plan[name]["features"]} == expected
    assert "frame_mfcc" not in plan["featurize"]["features"]


def test_custom_stage_requests_the_features_that_it_depends_on(project):
    with Path("dvc.yaml").open("r+") as file:
        pipeline = YAML().load(file)
        pipeline["stages"]["export"] = {"cmd": "true", "deps": ["data/mfcc.h5"]}
        file.seek(0)
        YAML().dump(pipeline, file)
        file.truncate()
    write_overrides(Path("params.yaml"), STATS_ONLY)
    assert "frame_mfcc" in plan_pipeline(load_params(Path("params.yaml")))["featurize"]["features"]


@pytest.mark.parametrize("dependency", ["data/splits.h5, data/mfcc.h5", "models/systems/gmm.h5\n"])
def test_missing_dependency_of_a_system_is_an_error(project, dependency):
    Path("dvc.yaml").write_text(
        Path("dvc.yaml").read_text().replace(dependency, "other\n" if "\n" in dependency else "other", 1)
    )
    with pytest.raises(ParameterError, match=r"deps of stage \w+ in dvc.yaml must include"):
        plan_pipeline(make_params())
