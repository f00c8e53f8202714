"""Upgrades of workspaces built from the recorded template of layout 1."""

import re
import subprocess
from pathlib import Path

import pytest

from scenetree.cli import main as cli
from scenetree.config.yaml_text import update_yaml
from scenetree.pipeline import layout_history, upgrade
from scenetree.pipeline.layout_history import read_workspace_files
from scenetree.pipeline.recipes import RECIPES, flatten_values, resolve_overrides, set_values
from scenetree.storage.files import write_text
from tests.support.helpers import ROOT
from tests.support.layouts import read_flat_params, read_yaml, replace_text, write_files

CURRENT_TEMPLATE = read_workspace_files(ROOT)
USER_STAGE = """\
  # comment on my stage
  train_knn:
    cmd: python -m stages.train_knn
    deps:
    - data/code/train_knn
    params:
    - knn
    outs:
    - models/systems/knn.h5
"""


@pytest.fixture(autouse=True)
def enter_old_workspace(tmp_path, monkeypatch):
    write_files(tmp_path / "work", layout_history.read_template(1))
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def future_template(tmp_path, monkeypatch):
    """The current template, with a new stage, a new section, a changed default and a changed command."""
    root = tmp_path / "template"
    write_files(root, CURRENT_TEMPLATE)
    replace_text(
        root / "dvc.yaml", "\n  report:", "\n  future:\n    cmd: python -m stages.future\n\n  report:"
    )
    replace_text(root / "dvc.yaml", "stages.denoise", "stages.denoise --future")
    replace_text(root / "params.yaml", "\naudio:", "\nfuture:\n  enabled: true\n  count: 2\n\naudio:")
    replace_text(root / "params.yaml", "\n  trees: ", "\n  trees: 300  # ")
    replace_text(root / "recipes/parts/common.yaml", "set:\n", "set:\n  future.enabled: false\n")
    monkeypatch.setattr(layout_history, "get_template_directory", lambda: root)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def run_upgrade(capsys):
    """Return the output of an upgrade, after checking that a second one changes nothing."""
    cli.main(["upgrade"])
    output, files = "".join(capsys.readouterr()), read_all_files()
    cli.main(["upgrade"])
    assert "up to date" in capsys.readouterr().out
    assert read_all_files() == files
    return output


def use_old_recipe(name):
    """Write a recipe into params.yaml without recording it, as `use` did in layout 1."""
    write_params(resolve_overrides(RECIPES, name))


def write_params(overrides):
    values = read_yaml("params.yaml")
    set_values(values, overrides)
    Path("params.yaml").write_text(update_yaml(Path("params.yaml").read_text(), values, "params.yaml"))


def edit_workspace():
    replace_text("params.yaml", "filters: 500", "filters: 64  # comment on a value")
    replace_text("params.yaml", "\nscore:", "\n# comment on a section\nknn:\n  neighbours: 5\n\nscore:")
    replace_text("dvc.yaml", "\nmetrics:", f"{USER_STAGE}\nmetrics:")
    replace_text(
        "dvc.yaml",
        "data/code/denoise, data/clips.h5]",
        "data/code/denoise, data/clips.h5, notes.txt]  # comment on deps",
    )
    replace_text("dvc.yaml", "cmd: python -m stages.denoise", "cmd: nice python -m stages.denoise")
    replace_text("recipes/parts/common.yaml", "mel_bands: 128", "mel_bands: 64  # comment in a recipe")
    replace_text(".gitignore", "*.partial\n", "*.partial\n/private\n")


def test_unedited_workspace_becomes_current_template(capsys):
    old_params = read_flat_params()
    output = run_upgrade(capsys)
    files = read_workspace_files(Path())
    assert files | {"params.yaml": ""} == CURRENT_TEMPLATE | {"params.yaml": ""}
    assert read_flat_params() == flatten_values(read_yaml(ROOT / "params.yaml")) | old_params
    assert "dvc.yaml: added vars" in output
    assert "data/.gitignore: created" in output
    assert re.search(r"change the method of `densenet`.*densenet\.texture: false", output)
    assert not Path(".scenetree").exists()


@pytest.mark.parametrize(
    ("old", "new", "is_fitted"),
    [
        ("  transfer: 8", "  transfer: 3", False),
        ("ensemble:\n  enabled: true", "ensemble:\n  enabled: false", True),
    ],
)
def test_edited_ensemble_weights_stay_fixed(capsys, old, new, is_fitted):
    replace_text("params.yaml", old, new)
    assert ("`ensemble` section is edited" not in run_upgrade(capsys)) == is_fitted
    assert read_flat_params()["ensemble.fit_weights"] is is_fitted


def test_user_edits_are_preserved(capsys):
    edit_workspace()
    before, old_params = read_workspace_files(Path()), read_flat_params()
    output = run_upgrade(capsys)

    assert old_params.items() <= read_flat_params().items()
    for name, text in before.items():
        for comment in re.findall("# comment .*", text):
            assert comment in Path(name).read_text()
    assert USER_STAGE in Path("dvc.yaml").read_text()
    expected, actual = read_yaml(ROOT / "dvc.yaml"), read_yaml("dvc.yaml")
    del actual["stages"]["train_knn"]
    actual["stages"]["denoise"]["deps"].remove("notes.txt")
    expected["stages"]["denoise"]["cmd"] = "nice python -m stages.denoise"
    assert normalize_pipeline(actual) == normalize_pipeline(expected)
    assert resolve_overrides(RECIPES, "phan2016-gmm") == resolve_overrides(ROOT / RECIPES, "phan2016-gmm") | {
        "features.mel_bands": 64
    }
    assert set(Path(".gitignore").read_text().splitlines()) == {
        *CURRENT_TEMPLATE[".gitignore"].splitlines(),
        "/private",
    }
    assert re.search(r"note: your stage 'train_knn'.*add-system.*docs/extending\.md", output)
    (backup,) = upgrade.BACKUPS.glob("*/dvc.yaml.orig")
    assert backup.read_text() == before["dvc.yaml"]


def normalize_pipeline(pipeline):
    for stage in pipeline["stages"].values():
        for key in stage.keys() & {"deps", "outs", "params"}:
            stage[key].sort(key=str)
    return pipeline


def test_conflicts_keep_user_values(future_template, capsys):
    edit_workspace()
    output = run_upgrade(capsys)
    params, stages = read_flat_params(), read_yaml("dvc.yaml")["stages"]
    assert (params["future.enabled"], params["future.count"], params["label_tree.trees"]) == (True, 2, 200)
    assert stages["future"] == {"cmd": "python -m stages.future"}
    assert stages["denoise"]["cmd"] == "nice python -m stages.denoise"
    assert "stages.denoise.cmd keeps your edit" in output
    assert "label_tree.trees remains 200; its new default is 300" in output


@pytest.mark.parametrize("recipe", ["quick", "phan2016-1-max-cpu"])
def test_active_recipe_is_inferred_and_reverted(capsys, recipe):
    defaults = read_flat_params()
    use_old_recipe(recipe)
    dataset = {"dataset.name": read_flat_params()["dataset.name"]}
    assert f"holds the recipe {recipe}\n" in run_upgrade(capsys)
    cli.main(["use", "best"])
    assert read_flat_params()["cnn.logit"]
    assert (defaults | dataset | {"densenet.epochs": 120}).items() <= read_flat_params().items()


@pytest.mark.parametrize(
    ("recipe", "section", "edits"),
    [
        ("phan2016-1-max", "cnn", {}),
        ("phan2016-1-mix-cpu", "cnn", {"stats.enabled": True}),
        ("feng-multi-cull1", "densenet", {}),
        ("feng-multi-cull1-cpu", "densenet", {"densenet.epochs": 5}),
    ],
)
def test_paper_recipe_keeps_paper_settings(capsys, recipe, section, edits):
    """An edit of one of the recipe's values prevents its recognition, and must not change the method."""
    use_old_recipe(recipe)
    write_params(edits)
    run_upgrade(capsys)
    expected = flatten_values(read_yaml(ROOT / "params.yaml")) | resolve_overrides(ROOT / RECIPES, recipe)
    expected, actual = expected | edits, read_flat_params()
    prefixes = (f"{section}.", "audio.", "features.", "cull.", "label_tree." if section == "cnn" else "gmm.")
    names = [name for name in expected if name.startswith(prefixes)]
    assert {name: actual[name] for name in names} == {name: expected[name] for name in names}
    assert upgrade.LEGACY_VALUES[section].items() <= read_yaml("params.yaml")[section].items()
    assert edits or not actual["augmentation.enabled"]


def test_paper_recipes_do_not_depend_on_network_defaults():
    defaults = flatten_values(read_yaml(ROOT / "params.yaml"))
    for path in [*(ROOT / RECIPES).glob("phan*.yaml"), *(ROOT / RECIPES).glob("feng*.yaml")]:
        overrides = resolve_overrides(ROOT / RECIPES, path.stem)
        prefixes = tuple(
            f"{name}." for name in ("label_tree", "cnn", "densenet") if overrides[f"{name}.enabled"]
        )
        unset = {name for name in defaults if name.startswith(prefixes)} - overrides.keys()
        assert unset <= {"cnn.precision", "densenet.precision"}, path.name


def test_every_new_network_parameter_has_legacy_value():
    old, new = read_yaml("params.yaml"), read_yaml(ROOT / "params.yaml")
    for section in ("cnn", "densenet"):
        assert new[section].keys() - old[section].keys() == upgrade.LEGACY_VALUES[section].keys()


def test_new_parameters_follow_active_recipe(future_template, capsys):
    use_old_recipe("phan2016-gmm")
    run_upgrade(capsys)
    assert (read_flat_params()["future.enabled"], read_flat_params()["future.count"]) == (False, 2)


def test_user_recipes_keep_their_effect(capsys):
    unaffected = "about: test\nextends: [quick]\nset: {seed: 3}\n"
    Path("recipes/seeded.yaml").write_text(unaffected)
    Path("recipes/trees.yaml").write_text("about: test\nextends: [quick]\nset:\n  label_tree.enabled: true\n")
    Path("recipes/draft.yaml").write_text("about: [")
    replace_text("recipes/pretrained.yaml", "  gmm.enabled: false\n", "")
    run_upgrade(capsys)
    assert Path("recipes/seeded.yaml").read_text() == unaffected
    assert resolve_overrides(RECIPES, "trees")["cnn.enabled"]
    assert resolve_overrides(RECIPES, "pretrained")["gmm.enabled"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("dvc.yaml", "\n  report:", "\n  future:\n    cmd: ls\n  report:", "your stage 'future'"),
        ("params.yaml", "\nscore:", "\nfuture: {mine: 1}\nscore:", "your section 'future'"),
        ("params.yaml", "seed: 0", "seed: [", r"params\.yaml is not valid YAML"),
        ("dvc.yaml", "stages:", "vars: [{workspace_layout: 99}]\nstages:", "install a newer release"),
    ],
)
def test_rejected_upgrade_writes_nothing(future_template, name, old, new, message):
    replace_text(name, old, new)
    files = read_all_files()
    with pytest.raises(SystemExit, match=message):
        cli.main(["upgrade"])
    assert read_all_files() == files


def test_dry_run_writes_nothing(capsys):
    files = read_all_files()
    cli.main(["upgrade", "--dry-run"])
    assert "dvc.yaml: added vars" in capsys.readouterr().out
    assert read_all_files() == files


def test_interrupted_upgrade_resumes(future_template, monkeypatch, capsys):
    edit_workspace()
    use_old_recipe("phan2016-gmm")
    expected = upgrade.plan_upgrade().merged

    def fail_on_pipeline(path, text):
        if path.name == "dvc.yaml":
            raise OSError("disk full")
        write_text(path, text)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="disk full"):
        patch.setattr(upgrade, "write_text", fail_on_pipeline)
        cli.main(["upgrade"])
    run_upgrade(capsys)
    assert {name: Path(name).read_text() for name in expected} == expected


def test_clone_reads_template_from_git(monkeypatch, capsys):
    """In a clone, the template directory is the workspace, where the user kept the old files in a merge."""
    monkeypatch.setattr(layout_history, "get_template_directory", Path.cwd)
    edit_workspace()
    edited = {name: Path(name).read_text() for name in ("dvc.yaml", "params.yaml")}
    with pytest.raises(SystemExit, match="no recent commit"):
        cli.main(["upgrade"])
    subprocess.run(["git", "init", "--quiet"], check=True)
    for files in (CURRENT_TEMPLATE, edited):
        write_files(Path(), files)
        subprocess.run(["git", "add", "--all"], check=True)
        subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Save"], check=True
        )
    run_upgrade(capsys)
    assert read_yaml("dvc.yaml")["stages"].keys() == {*read_yaml(ROOT / "dvc.yaml")["stages"], "train_knn"}
    assert read_flat_params()["cnn.filters"] == 64


@pytest.mark.parametrize("command", [["use", "quick"], ["table", "phan-table3"]])
def test_commands_require_current_layout(command):
    with pytest.raises(SystemExit, match="scenetree upgrade"):
        cli.main(command)
