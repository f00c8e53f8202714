"""Preserves the effect of a workspace's recipes across an upgrade."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scenetree.config.yaml_text import parse_yaml, update_yaml
from scenetree.errors import ParameterError
from scenetree.pipeline.recipes import RECIPES, make_recipe_record, resolve_overrides
from scenetree.storage.files import write_text

type Overrides = dict[str, Any]

LABEL_TREE_SWITCHES = ("cnn.enabled", "svm.enabled")  # without effect unless label_tree.enabled is true
DATA_PARAMETERS = ("dataset.name", "dataset.path")


def resolve_recipes(files: Mapping[str, str]) -> dict[str, Overrides]:
    """Return the overrides of each valid top-level recipe among the workspace `files`, by relative path."""
    resolved = {}
    with TemporaryDirectory() as directory:
        for name, text in files.items():
            write_text(Path(directory, name), text)
        for path in map(Path, files):
            if path.parent == RECIPES:
                with suppress(ParameterError):
                    resolved[path.as_posix()] = resolve_overrides(directory / RECIPES, path.stem)
    return resolved


def preserve_recipe_effects(
    files: dict[str, str], old_recipes: Mapping[str, Overrides], old_defaults: Mapping[str, Any]
) -> dict[str, Overrides]:
    """Edit each recipe in `files` whose effect on an existing parameter would change with its bases.

    Args:
        files: The merged workspace files; modified in place.
        old_recipes: The overrides before the upgrade of the recipes to preserve, by relative path.
        old_defaults: The defaults before the upgrade, by dotted parameter name.

    Returns:
        The overrides that were added, by relative path.
    """
    additions, new_recipes = {}, resolve_recipes(files)
    for name, old_overrides in old_recipes.items():
        expected = {**old_defaults, **old_overrides}
        pinned = {
            parameter: expected[parameter]
            for parameter, value in new_recipes.get(name, {}).items()
            if expected.get(parameter, value) != value
            and (parameter not in LABEL_TREE_SWITCHES or expected["label_tree.enabled"])
        }
        if pinned:
            recipe = parse_yaml(files[name], name)
            files[name] = update_yaml(files[name], recipe | {"set": recipe.get("set", {}) | pinned}, name)
            additions[name] = pinned
    return additions


def find_active_recipe(
    recipes: Mapping[str, Overrides], defaults: Mapping[str, Any], current: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Infer the record of the active recipe for layout 1, in which `scenetree use` kept none.

    The result is the recipe that changes the most `defaults`, among the `recipes` whose overrides all match
    the `current` values. The data set is ignored, because users run recipes on their own data.
    """
    records = []
    for name, all_overrides in recipes.items():
        overrides = {key: value for key, value in all_overrides.items() if key not in DATA_PARAMETERS}
        record = make_recipe_record(Path(name).stem, defaults, overrides)
        if record["changes"] and all(current.get(key) == value for key, value in overrides.items()):
            records.append(record)
    return max(records, key=lambda record: len(record["changes"]), default=None)
