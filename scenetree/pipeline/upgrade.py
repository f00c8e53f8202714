"""Migrates the workspace in the working directory to the current layout."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scenetree.config.yaml_text import format_value, parse_yaml, update_yaml
from scenetree.errors import ParameterError, ScenetreeError
from scenetree.pipeline import paths
from scenetree.pipeline.layout_history import read_template, read_workspace_files
from scenetree.pipeline.merging import Merger
from scenetree.pipeline.recipe_migration import find_active_recipe, preserve_recipe_effects, resolve_recipes
from scenetree.pipeline.recipes import ACTIVE_RECIPE, flatten_values, make_recipe_record, set_values
from scenetree.pipeline.validation import validate_params
from scenetree.pipeline.workspace import CURRENT_LAYOUT, parse_layout
from scenetree.storage.files import write_text

BACKUPS = Path(".scenetree/backups")
PARAMS, PIPELINE = paths.PARAMS.name, paths.PIPELINE.name
# By section, the new parameters whose defaults change its method, with the values that keep layout 1's.
LEGACY_VALUES: dict[str, dict[str, Any]] = {
    "cnn": {"dynamics_frames": [], "logit": False, "crop_segments": "all", "node_dropout": 0},
    "densenet": {"texture": False},
    "ensemble": {"fit_weights": False},
}


@dataclass
class Upgrade:
    """A three-way merge of a workspace. Each dictionary of files maps relative paths to text.

    Attributes:
        base: The template from which the workspace was created.
        template: The current template.
        original: The workspace's files.
        merged: The files after the upgrade.
        changes: A description of each change.
        notes: What the user must review or do.
    """

    base: dict[str, str]
    template: dict[str, str]
    original: dict[str, str]
    merged: dict[str, str]
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plan_upgrade() -> Upgrade:
    """Compute the upgrade of the workspace without writing anything.

    Raises:
        ScenetreeError: dvc.yaml or params.yaml is missing or invalid, the layout is too new, or a stage or
            section of the user's has the name of a new built-in one.
    """
    original = read_workspace_files(Path())
    if missing := [name for name in (PIPELINE, PARAMS) if name not in original]:
        raise ScenetreeError(
            f"{missing[0]} not found: run `scenetree upgrade` in the workspace's root directory"
        )
    layout, template = parse_layout(original[PIPELINE]), read_template(CURRENT_LAYOUT)
    base = read_template(layout) if layout < CURRENT_LAYOUT else template
    upgrade = Upgrade(base, template, original, dict(original))
    _check_stages(upgrade)
    for name in template:
        if name != PARAMS:
            _merge_file(upgrade, name)

    old_recipes, defaults = resolve_recipes(original), flatten_values(parse_yaml(base[PARAMS], PARAMS))
    edited = {name: overrides for name, overrides in old_recipes.items() if original[name] != base.get(name)}
    for name, overrides in preserve_recipe_effects(upgrade.merged, edited, defaults).items():
        upgrade.changes.append(f"{name}: added {format_value(overrides)} to preserve the recipe's effect")
    _merge_params(upgrade, old_recipes if layout == 1 else {})
    return upgrade


def apply_upgrade(upgrade: Upgrade) -> Path | None:
    """Write the files of `upgrade`, each atomically. An interrupted upgrade can be run again.

    Returns:
        The directory with a backup of each rewritten file that the user had edited, if there is one.
    """
    changed = [name for name, text in upgrade.merged.items() if text != upgrade.original.get(name)]
    edited = [name for name in changed if upgrade.original.get(name) not in (None, upgrade.base.get(name))]
    backup_directory = BACKUPS / time.strftime("%Y%m%d-%H%M%S")
    for name in edited:
        write_text(backup_directory / f"{name}.orig", upgrade.original[name])
    # dvc.yaml goes last, because it declares the layout.
    for name in sorted(changed, key=lambda name: (name == PIPELINE, name)):
        write_text(Path(name).resolve(), upgrade.merged[name])
    return backup_directory if edited else None


def _check_stages(upgrade: Upgrade) -> None:
    """Raise ScenetreeError if a user's stage has a new built-in name, and note stages that need porting."""
    base, template, user = (
        parse_yaml(files[PIPELINE], PIPELINE).get("stages") or {}
        for files in (upgrade.base, upgrade.template, upgrade.original)
    )
    for name, stage in user.items():
        if name in base:
            continue
        if name in template and stage.get("cmd") != template[name]["cmd"]:
            raise ScenetreeError(
                f"your stage {name!r} in {PIPELINE} has the name of a new built-in stage: rename it and its "
                "outputs, then run `scenetree upgrade` again. No file was changed"
            )
        if name not in template and upgrade.base != upgrade.template and "stages" in str(stage.get("cmd")):
            upgrade.notes.append(
                f"your stage {name!r} and its script are unchanged, but the scenetree modules that a script "
                "imports have moved. To port a system, run `scenetree add-system NAME`, move its code into "
                "systems/NAME.py and remove the old stage and section; see docs/extending.md"
            )


def _merge_file(upgrade: Upgrade, name: str) -> None:
    base, template, user = upgrade.base.get(name), upgrade.template[name], upgrade.original.get(name)
    if template in (base, user) or (user is None and base is not None):
        return
    merger = Merger(merge_lists=not name.startswith("recipes/"))
    if name == PIPELINE:
        _merge_yaml(upgrade, name, merger)  # also for an unedited file, to list each change
        if user == base:
            upgrade.merged[name] = template
    elif user is None or user == base:
        upgrade.merged[name] = template
        merger.changes.append("created" if user is None else "updated")
    elif name.endswith("ignore"):
        lines = merger.merge_values(
            (base or "").splitlines(), template.splitlines(), user.splitlines(), "line"
        )
        if merger.changes:
            upgrade.merged[name] = "\n".join(lines) + "\n"
    elif name.endswith(".yaml") and base is not None:
        try:
            _merge_yaml(upgrade, name, merger)
        except ParameterError as error:
            merger = Merger(False, conflicts=[f"not updated, because {error}"])
    else:
        merger.conflicts.append("your file is kept, although this release has a different one")
    upgrade.changes += [f"{name}: {change}" for change in merger.changes]
    upgrade.notes += [f"{name}: {conflict}" for conflict in merger.conflicts]


def _merge_yaml(upgrade: Upgrade, name: str, merger: Merger) -> None:
    base, template, user = (
        parse_yaml(files[name], name) for files in (upgrade.base, upgrade.template, upgrade.original)
    )
    _store_values(upgrade, name, merger.merge_values(base, template, user))


def _store_values(upgrade: Upgrade, name: str, values: dict[str, Any]) -> None:
    """Set the merged file `name` to `values`. An unedited file also gets the new template's comments."""
    is_edited = upgrade.original[name] != upgrade.base[name]
    upgrade.merged[name] = update_yaml(
        (upgrade.original if is_edited else upgrade.template)[name], values, name
    )


def _merge_params(upgrade: Upgrade, candidate_recipes: dict[str, dict[str, Any]]) -> None:
    """Add the missing parameters to params.yaml. No existing value changes, even if its default did.

    A new parameter takes its value in the active recipe, or its value in LEGACY_VALUES if its section is
    edited, or else its default. `candidate_recipes` are the overrides from which to infer the active recipe,
    by file name, if the workspace has no record of it.
    """
    base, template, user = (
        parse_yaml(files[PARAMS], PARAMS) for files in (upgrade.base, upgrade.template, upgrade.original)
    )
    old_defaults, defaults, current = map(flatten_values, (base, template, user))
    for parameter in current.keys() - defaults.keys():
        if (section := parameter.partition(".")[0]) in template and section not in base:
            raise ScenetreeError(
                f"your section {section!r} in {PARAMS} has the name of a new built-in section: rename it, "
                "then run `scenetree upgrade` again. No file was changed"
            )

    record, overrides = None, dict[str, Any]()
    if ACTIVE_RECIPE.exists():
        with suppress(ValueError):
            record = json.loads(ACTIVE_RECIPE.read_bytes())
    elif record := find_active_recipe(candidate_recipes, old_defaults, current):
        upgrade.changes.append(f"{ACTIVE_RECIPE}: recorded that {PARAMS} holds the recipe {record['name']}")
    if record:
        overrides = resolve_recipes(upgrade.merged).get(f"recipes/{record['name']}.yaml", {})
        overrides = {
            name: value for name, value in overrides.items() if name in defaults.keys() - current.keys()
        }
        set_values(template, overrides)
        if overrides or not ACTIVE_RECIPE.exists():
            record["changes"] |= make_recipe_record(record["name"], defaults, overrides)["changes"]
            upgrade.merged[ACTIVE_RECIPE.as_posix()] = json.dumps(record, indent=2) + "\n"

    for section, section_values in LEGACY_VALUES.items():
        legacy = flatten_values({section: section_values})
        legacy = {name: value for name, value in legacy.items() if name not in current | overrides}
        if legacy and _is_section_edited(section, old_defaults, current):
            set_values(template, legacy)
            upgrade.notes.append(
                f"{PARAMS}: your `{section}` section is edited, so {format_value(legacy)} keeps its earlier "
                f"method; the new defaults are {format_value({name: defaults[name] for name in legacy})}"
            )
        elif legacy and current.get(f"{section}.enabled"):
            upgrade.notes.append(
                f"{PARAMS}: the new defaults change the method of `{section}`; to keep the earlier one, set "
                f"{format_value(legacy)}"
            )

    merger = Merger(merge_lists=False)  # with an empty base, the merge only adds keys
    values = merger.merge_values({}, template, user)
    _store_values(upgrade, PARAMS, values)
    upgrade.changes += [f"{PARAMS}: {change}" for change in merger.changes]
    upgrade.notes += [
        f"{PARAMS}: {name} remains {format_value(value)}; its new default is {format_value(defaults[name])}"
        for name, value in old_defaults.items()
        if current.get(name) == value != defaults.get(name, value)
    ]
    try:
        validate_params(values)
    except ScenetreeError as error:
        upgrade.notes.append(f"{PARAMS} needs an edit: {error}")


def _is_section_edited(section: str, defaults: dict[str, Any], current: dict[str, Any]) -> bool:
    """Return whether a `current` value of `section`, other than `enabled`, differs from `defaults`."""
    names = (name for name in current if name.startswith(f"{section}.") and name != f"{section}.enabled")
    return any(current[name] != defaults.get(name) for name in names)
