import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from scenetree.cli import main as cli
from scenetree.config.recipes import Table, list_document_names, load_document
from scenetree.pipeline import recipes
from scenetree.pipeline.layout_history import read_workspace_files
from scenetree.systems.registry import list_builtin_systems
from tests.support.helpers import ROOT
from tests.support.layouts import read_flat_params, replace_text, write_files

RECIPE_NAMES = list_document_names(ROOT / "recipes")
PAPER_RECIPES = [name.removesuffix("-cpu") for name in RECIPE_NAMES if name.endswith("-cpu")]


@pytest.fixture(autouse=True)
def enter_workspace(tmp_path, monkeypatch):
    write_files(tmp_path, read_workspace_files(ROOT))
    monkeypatch.chdir(tmp_path)


def use_recipes(*names):
    for name in names:
        cli.main(["use", name])
    return read_flat_params()


def test_list_starts_with_everyday_recipes_and_ends_with_the_papers(capsys):
    Path("recipes/aaa.yaml").write_text("about: Mine")
    cli.main(["use"])
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert names[:5] == ["quick", "pretrained", "compact", "best", "aaa"]
    assert sorted(names) == ["aaa", *RECIPE_NAMES]
    assert {name.removesuffix("-cpu") for name in names[-2 * len(PAPER_RECIPES) :]} == set(PAPER_RECIPES)


def test_recipe_writes_published_values_and_keeps_comments():
    replace_text("params.yaml", "pooling: 1-mix", "pooling: 1-mix  # my comment")
    params = use_recipes("phan2013-1-max")
    expected = {"widths": [3, 5, 7], "filters": 500, "learning_rate": 0.0001, "dropout": 0.5, "l2": 0.001}
    expected |= {"epochs": 200, "batch_size": 30, "runs": 5}
    assert {name: params[f"cnn.{name}"] for name in expected} == expected
    assert "pooling: 1-max  # my comment" in Path("params.yaml").read_text()


def test_result_is_independent_of_previous_recipes():
    defaults = read_flat_params()
    for name in ["quick", "quick", "best", "pretrained", *RECIPE_NAMES[::4], "best"]:
        assert use_recipes(name) == defaults | recipes.resolve_overrides(recipes.RECIPES, name)


def test_user_edits_survive_recipe_changes():
    edits = {"dataset.name": "custom", "dataset.path": "données (1)", "cnn.epochs": 7, "gmm.enabled": False}
    recipes.write_overrides(Path("params.yaml"), edits)
    expected = read_flat_params()
    assert use_recipes("phan2016-1-max")["cnn.epochs"] == 500
    replace_text("params.yaml", "parts: 10", "parts: 6")
    assert use_recipes("quick", "best") == expected | {"label_tree.parts": 6, "densenet.epochs": 120}


def test_systems_key_covers_new_builtin_systems_only(monkeypatch):
    specs = list_builtin_systems() | {"added": SimpleNamespace(section="added_section")}
    monkeypatch.setattr(recipes, "list_builtin_systems", lambda: specs)
    for name in ("quick", "pretrained", *PAPER_RECIPES):
        assert recipes.resolve_overrides(recipes.RECIPES, name)["added_section.enabled"] is False
    Path("recipes/svm.yaml").write_text("about: test\nsystems: [lte_fusion]\nset: {gmm.enabled: true}\n")
    overrides = recipes.resolve_overrides(recipes.RECIPES, "svm")
    assert overrides.keys() == {f"{spec.section}.enabled" for spec in specs.values()}
    assert {name for name, value in overrides.items() if value} == {"svm.enabled", "gmm.enabled"}


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("extends: [phan]", "phan2016-1-mix-cpu"),
        ("extends: [invalid]", "extends itself"),
        ("systems: [cnn]", "must list built-in systems .*cnn_lte"),
        ("set: {cnn.pooling: max}", r"cnn\.pooling must"),
        ("set: {cnm.epochs: 1}", r"cnm\.epochs is unknown"),
        ("sets: {}", "sets: Extra inputs"),
    ],
)
def test_invalid_recipe_changes_nothing(recipe, message):
    expected = use_recipes("quick")
    record = recipes.ACTIVE_RECIPE.read_text()
    Path("recipes/invalid.yaml").write_text(f"about: test\n{recipe}\n")
    with pytest.raises(SystemExit, match=message):
        use_recipes("invalid")
    assert (read_flat_params(), recipes.ACTIVE_RECIPE.read_text()) == (expected, record)


def test_paper_recipes_override_each_other_completely():
    """`table` applies them over params.yaml, which may hold another paper's recipe."""

    def select_effective(params):
        return {
            key: value for key, value in params.items() if params.get(f"{key.split('.')[0]}.enabled", True)
        }

    defaults = read_flat_params()
    names = [name + suffix for name in PAPER_RECIPES for suffix in ("", "-cpu")]
    all_overrides = [recipes.resolve_overrides(recipes.RECIPES, name) for name in names]
    for later in all_overrides:
        for earlier in all_overrides:
            assert select_effective(defaults | earlier | later) == select_effective(defaults | later)


def test_tables_cover_all_paper_recipes():
    directory = recipes.RECIPES / "tables"
    tables = [load_document(Table, directory, name) for name in list_document_names(directory)]
    assert {row.recipe for table in tables for row in table.rows.values()} == set(PAPER_RECIPES)
    for table in tables:
        for row in table.rows.values():
            assert recipes.resolve_overrides(recipes.RECIPES, row.recipe)["dataset.name"] == table.dataset
        assert {label for claim in table.claims for label in claim} <= set(table.rows)


def test_closed_pipe_exits_silently():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        command = [sys.executable, "-m", "scenetree", "use"]
        process = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr) == (141, "")
