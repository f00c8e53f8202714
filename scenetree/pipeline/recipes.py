"""Resolves recipes to parameter overrides, and applies them to params.yaml."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scenetree.config.recipes import Recipe, load_document
from scenetree.config.yaml_text import parse_yaml, update_yaml
from scenetree.errors import ParameterError
from scenetree.pipeline import paths
from scenetree.pipeline.validation import validate_params
from scenetree.storage.files import write_json, write_text
from scenetree.systems.registry import list_builtin_systems

RECIPES = paths.TABLES.parent
# The last recipe's `name`, and `changes`: the `previous` and `applied` value of each changed parameter.
ACTIVE_RECIPE = Path(".scenetree/recipe.json")


def resolve_overrides(directory: Path, name: str, descendants: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the overrides of recipe `name` in `directory`, by dotted parameter name.

    Raises:
        ParameterError: A recipe is missing or invalid, names an unknown system, or extends one of its
            `descendants`.
    """
    if name in descendants:
        raise ParameterError(f"recipe {name} extends itself: {' -> '.join((*descendants, name))}")
    recipe, overrides = load_document(Recipe, directory, name), dict[str, Any]()
    for base_name in recipe.extends:
        overrides |= resolve_overrides(directory, base_name, (*descendants, name))
    if recipe.systems is not None:
        specs = list_builtin_systems()
        if not set(recipe.systems) <= specs.keys():
            raise ParameterError(
                f"`systems` of recipe {name} must list built-in systems ({', '.join(specs)}); got "
                f"{recipe.systems}. Enable any other system under `set`"
            )
        overrides |= {f"{spec.section}.enabled": system in recipe.systems for system, spec in specs.items()}
    return overrides | recipe.set


def flatten_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed params.yaml `values` by dotted parameter name, such as `cnn.epochs`."""
    flattened: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flattened |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flattened[name] = value
    return flattened


def set_values(values: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Write `overrides` into the parsed params.yaml `values`. Raise ParameterError for an unknown section."""
    for name, value in overrides.items():
        section_name, _, key = name.rpartition(".")
        section = values.get(section_name) if section_name else values
        if not isinstance(section, dict):
            raise ParameterError(f"parameter {name} is unknown; the sections are {', '.join(values)}")
        section[key] = value


def apply_overrides(path: Path, overrides: Mapping[str, Any]) -> str:
    """Return the text of the parameter file `path` with `overrides` applied and its comments preserved.

    Raises:
        ParameterError: The resulting parameters are invalid.
    """
    text = path.read_bytes().decode()
    values = parse_yaml(text, path)
    set_values(values, overrides)
    validate_params(values)
    return update_yaml(text, values, path)


def write_overrides(path: Path, overrides: Mapping[str, Any]) -> None:
    """Replace the parameter file `path` atomically with the result of `apply_overrides`."""
    write_text(path, apply_overrides(path, overrides))


def make_recipe_record(
    name: str, previous: Mapping[str, Any], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the contents of ACTIVE_RECIPE for recipe `name`, whose `overrides` replace `previous` values."""
    changes = {
        parameter: {"previous": previous[parameter], "applied": value}
        for parameter, value in overrides.items()
        if parameter in previous and previous[parameter] != value
    }
    return {"name": name, "changes": changes}


def use_recipe(name: str) -> dict[str, tuple[Any, Any]]:
    """Revert the workspace's previous recipe, and apply recipe `name` to params.yaml.

    A parameter that the user has edited since the previous recipe set it is not reverted.

    Returns:
        The old and new value of each parameter that changed.

    Raises:
        ParameterError: The recipe or the resulting parameters are invalid. Nothing is written.
    """
    current = flatten_values(parse_yaml(paths.PARAMS.read_text(encoding="utf-8"), paths.PARAMS))
    reverted = _read_revertible_values(current)
    overrides = resolve_overrides(RECIPES, name)
    write_overrides(paths.PARAMS, reverted | overrides)
    write_json(ACTIVE_RECIPE, make_recipe_record(name, current | reverted, overrides))
    return {
        parameter: (current.get(parameter), value)
        for parameter, value in (reverted | overrides).items()
        if current.get(parameter) != value
    }


def _read_revertible_values(current: Mapping[str, Any]) -> dict[str, Any]:
    """Return the previous value of each parameter that still has the value set by the active recipe."""
    if not ACTIVE_RECIPE.exists():
        return {}
    try:
        changes = json.loads(ACTIVE_RECIPE.read_bytes())["changes"]
    except (ValueError, KeyError) as error:
        raise ParameterError(f"{ACTIVE_RECIPE} is invalid ({error}): restore or delete it") from None
    return {
        parameter: change["previous"]
        for parameter, change in changes.items()
        if parameter in current and current[parameter] == change["applied"]
    }
