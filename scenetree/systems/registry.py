"""Discovery of the built-in systems, and of the users' systems that params.yaml names."""

import pkgutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from scenetree import systems
from scenetree.config.schema import MODULE_KEY, Params
from scenetree.errors import ParameterError
from scenetree.features.names import SYSTEM_FEATURES
from scenetree.systems.base import Predictor, SystemSpec

RESERVED_NAMES = ("data", "enabled", "ensemble", "fit_weights", "package", "workspace")


@cache
def _import_modules() -> dict[str, ModuleType]:
    return {
        info.name: import_module(f"{systems.__name__}.{info.name}")
        for info in pkgutil.iter_modules(systems.__path__)
    }


def list_builtin_modules() -> dict[str, tuple[SystemSpec, ...]]:
    """Return the built-in systems by the name of their module, which stage `train_NAME` trains."""
    return {name: module.SYSTEMS for name, module in _import_modules().items() if hasattr(module, "SYSTEMS")}


def list_builtin_systems() -> dict[str, SystemSpec]:
    """Return the built-in systems by system name."""
    return {spec.name: spec for specs in list_builtin_modules().values() for spec in specs}


def list_predictor_types() -> dict[str, type[Predictor]]:
    """Return the predictor classes that a model file can refer to, by their `kind`."""
    groups = [spec.predictor_types for spec in list_builtin_systems().values()]
    groups += [getattr(module, "PREDICTOR_TYPES", ()) for module in _import_modules().values()]
    return {item.kind: item for group in groups for item in group}


def list_user_modules(params: Params) -> dict[str, str]:
    """Return the module of each user's system, by system name."""
    sections = params.extra_sections.items()
    return {name: str(section[MODULE_KEY]) for name, section in sections if MODULE_KEY in section}


def load_user_system(name: str, params: Params) -> SystemSpec:
    """Import the `SYSTEM` of the module that section `name` of `params` names, from the current directory.

    Raises:
        ParameterError: The module is missing, or does not define a valid system called `name`.
    """
    if not (module_name := list_user_modules(params).get(name)):
        raise ParameterError(f"{name}.{MODULE_KEY} is missing from params.yaml")
    if not Path(*module_name.split(".")).with_suffix(".py").is_file():
        raise ParameterError(
            f"{name}.{MODULE_KEY} must be a module in this workspace, such as systems.{name}; got "
            f"{module_name!r}. `dvc exp run --temp` and `--queue` see only the files that Git tracks"
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    spec = getattr(import_module(module_name), "SYSTEM", None)
    if not isinstance(spec, SystemSpec) or not spec.name == spec.section == name:
        raise ParameterError(f"{module_name} must define SYSTEM, a SystemSpec with the name {name!r}")
    if not spec.required_features or not set(spec.required_features) <= set(SYSTEM_FEATURES):
        raise ParameterError(
            f"required_features of {name} must be a tuple of names among {', '.join(SYSTEM_FEATURES)}; "
            f"got {spec.required_features!r}"
        )
    if spec.uses_copies and (
        fitted := {"lte", "patch_mask", "pretrained"}.intersection(spec.required_features)
    ):
        raise ParameterError(
            f"uses_copies of {name} must be False, because copies lack {', '.join(sorted(fitted))}"
        )
    if not set(spec.predictor_types) <= set(list_predictor_types().values()):
        raise ParameterError(
            f"predictor_type of {name} must be OnnxPredictor or a built-in system's predictor, because a "
            f"model file holds no code; got {spec.predictor_type!r}"
        )
    return spec


def list_system_modules(params: Params) -> dict[str, tuple[SystemSpec, ...]]:
    """Return the built-in and the users' systems, by the NAME of their stage `train_NAME`.

    Raises:
        ParameterError: A user's system is invalid, or has a reserved name.
    """
    user_names = list_user_modules(params)
    if conflicts := sorted(list_reserved_names().intersection(user_names)):
        raise ParameterError(f"the system name {conflicts[0]!r} is reserved: rename its section")
    return list_builtin_modules() | {name: (load_user_system(name, params),) for name in user_names}


def list_reserved_names() -> set[str]:
    """Return the names that a user's system cannot have."""
    builtins = list_builtin_systems()
    sections = (spec.section for spec in builtins.values())
    return {*RESERVED_NAMES, *Params.model_fields, *list_builtin_modules(), *builtins, *sections}
