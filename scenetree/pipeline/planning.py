"""The content of data/code/: each stage's code fingerprint and requested features, and the system lists."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from scenetree.config.schema import Params
from scenetree.errors import ParameterError
from scenetree.execution.fingerprints import compute_fingerprint
from scenetree.pipeline import paths
from scenetree.pipeline.feature_store import STORED_FEATURES, add_stored_inputs
from scenetree.pipeline.skipping import EMPTY_OUTPUTS_KEY
from scenetree.pipeline.validation import list_enabled_systems
from scenetree.systems.base import SystemSpec
from scenetree.systems.registry import list_builtin_modules, list_system_modules, list_user_modules

USER_STAGE_MODULE = "stages.train_user_system"
# Besides the feature and training stages, these read a feature file only if it is not empty.
OPTIONAL_READERS = ("fit_label_tree", "package", "report", "score_robustness")


class Stage(NamedTuple):
    """What dvc.yaml declares for one stage."""

    deps: set[Path]
    outs: set[Path]
    params: list[Any]


def load_stages() -> dict[str, Stage]:
    """Return the stages of dvc.yaml, by name."""

    def parse_paths(entries: Sequence[Any]) -> set[Path]:
        return {Path(entry if isinstance(entry, str) else next(iter(entry))) for entry in entries}

    return {
        name: Stage(
            parse_paths(stage.get("deps", ())), parse_paths(stage.get("outs", ())), stage.get("params", [])
        )
        for name, stage in YAML(typ="safe").load(paths.PIPELINE)["stages"].items()
    }


def plan_pipeline(params: Params) -> dict[str, Any]:
    """Return the JSON content of each file in data/code/, by file name.

    Raises:
        ParameterError: A parameter is invalid, or dvc.yaml lacks a dependency of an enabled system.
    """
    stages, modules, enabled = load_stages(), list_system_modules(params), list_enabled_systems(params)
    members = {spec.name: name for name, specs in modules.items() for spec in specs if spec.name in enabled}
    for system, module in members.items():
        _validate_stage(module, enabled[system], stages)

    features = {
        "log_mel",
        "activity",
        *(name for spec in enabled.values() for name in spec.required_features),
    }
    if params.label_tree.enabled:
        features.add("lte")
    known_stages = {*OPTIONAL_READERS, *(f"train_{name}" for name in modules)}
    known_stages.update(feature.stage for feature in STORED_FEATURES.values())
    custom_deps = {dep for name, stage in stages.items() if name not in known_stages for dep in stage.deps}
    features.update(name for name, feature in STORED_FEATURES.items() if feature.path in custom_deps)
    features = add_stored_inputs(features)

    # The systems come from dvc.yaml and not from the directory, where another branch may have left a file.
    system_files = sorted(
        out.name for stage in stages.values() for out in stage.outs if out.parent == paths.SYSTEMS
    )
    plan: dict[str, Any] = {
        paths.SYSTEM_LIST.name: system_files,
        paths.MEMBER_LIST.name: {system: f"{module}.h5" for system, module in members.items()},
    }
    requests = {
        name: [item for item in sorted(features) if STORED_FEATURES[item].stage == name] for name in stages
    }
    if params.augmentation.enabled:
        requests["augment"] = sorted(
            {name for spec in enabled.values() if spec.uses_copies for name in spec.required_features}
        )
    user_stages = {f"train_{name}": module for name, module in list_user_modules(params).items()}
    optional_stages = (known_stages | {"augment"}) - {"report", "score_robustness"}
    active_stages = {f"train_{module}" for module in members.values()} | set(filter(requests.get, stages))
    active_stages.update(["fit_label_tree"] if params.label_tree.enabled else [])
    active_stages.update(["package"] if params.package.enabled else [])
    code_names = {dep.name for stage in stages.values() for dep in stage.deps if dep.parent == paths.CODE}
    for name in code_names - plan.keys():
        code: tuple[str, ...] = (
            (USER_STAGE_MODULE, user_stages[name]) if name in user_stages else (f"stages.{name}",)
        )
        if name == "score_robustness":  # it runs predictors, which the registry imports dynamically
            code += tuple(f"scenetree.systems.{module}" for module in list_builtin_modules())
        plan[name] = {
            "code": compute_fingerprint(*code),
            "features": requests.get(name, []),
        }
        outputs = stages[name].outs if name in stages and name in optional_stages - active_stages else set()
        if {path.suffix for path in outputs} == {".h5"}:  # only its script can write a user's other outputs
            plan[name][EMPTY_OUTPUTS_KEY] = sorted(map(str, outputs))
    return plan


def _validate_stage(module: str, spec: SystemSpec, stages: Mapping[str, Stage]) -> None:
    """Raise ParameterError if an undeclared input could leave a stale result of `spec` in place."""
    name, output = f"train_{module}", paths.SYSTEMS / f"{module}.h5"
    if name not in stages or output not in stages[name].outs:
        raise ParameterError(f"dvc.yaml must have a stage {name} with the output {output}, for {spec.name}")
    stage = stages[name]
    inputs = {
        paths.CODE / name,
        paths.SPLITS,
        *(STORED_FEATURES[item].path for item in spec.required_features),
    }
    if spec.uses_copies:
        inputs.add(paths.AUGMENTED)
    if missing := sorted(map(str, inputs - stage.deps - stage.outs)):
        raise ParameterError(f"deps of stage {name} in dvc.yaml must include {', '.join(missing)}")
    if missing := [section for section in ("seed", spec.section) if section not in stage.params]:
        raise ParameterError(f"params of stage {name} in dvc.yaml must include {', '.join(missing)}")
    if "ensemble" in stages and output not in stages["ensemble"].deps:
        raise ParameterError(f"deps of stage ensemble in dvc.yaml must include {output}")
