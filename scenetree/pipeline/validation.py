"""Validation of the parameters that involve the system registry."""

from typing import Any

from scenetree.config.schema import Params, parse_params
from scenetree.errors import ParameterError
from scenetree.systems.base import SystemSpec
from scenetree.systems.registry import list_system_modules


def validate_params(values: Any) -> Params:
    """Validate all sections of `values`, the systems' included. Raises ParameterError if one is invalid."""
    params = parse_params(values)
    list_enabled_systems(params)
    return params


def list_enabled_systems(params: Params) -> dict[str, SystemSpec]:
    """Return the systems that will be trained, by name.

    Raises:
        ParameterError: A system's section is invalid, or `ensemble` or `package` names an unavailable system.
    """
    specs = {spec.name: spec for module in list_system_modules(params).values() for spec in module}
    enabled = {
        name: spec
        for name, spec in specs.items()
        if params.get_section(spec.section, spec.config_type).enabled
        and (params.label_tree.enabled or "lte" not in spec.required_features)
    }
    if unknown_names := sorted(params.ensemble.weights.keys() - specs.keys()):
        raise ParameterError(
            f"ensemble.{unknown_names[0]} is unknown; expected one of {', '.join(sorted(specs))}"
        )
    packaged = params.package.systems
    if params.package.enabled and packaged != "all" and not enabled.keys() >= set(packaged):
        raise ParameterError(f"package.systems must be among the enabled {sorted(enabled)}; got {packaged}")
    for name, spec in enabled.items():
        if "pretrained" in spec.required_features and not params.transfer.enabled:
            raise ParameterError(f"transfer.enabled must be true, because {name} requires `pretrained`")
    return enabled
