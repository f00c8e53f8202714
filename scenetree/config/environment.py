"""The SCENETREE_* environment variables. They control resources and locations, never results."""

import os
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scenetree.errors import ParameterError
from scenetree.storage.files import resolve_user_path


def _count_cpus() -> int:
    from loky import cpu_count  # unlike os.process_cpu_count, it respects a container's CPU quota

    return cpu_count()


class Environment(BaseModel):
    """Validated environment variables. The description of a constrained field states its valid values."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    job_count: int = Field(
        default_factory=_count_cpus, alias="SCENETREE_JOBS", ge=1, description="an integer, 1 or more"
    )
    cache_path: str | None = Field(None, alias="SCENETREE_CACHE")
    cache_gigabytes: float = Field(20, alias="SCENETREE_CACHE_GB", ge=0, description="a number, 0 or more")
    scheduler_address: str | None = Field(None, alias="SCENETREE_SCHEDULER")
    catalog_path: str | None = Field(None, alias="SCENETREE_CATALOGUE")


def load_environment() -> Environment:
    """Read the variables from `os.environ`. An empty variable counts as unset.

    Raises:
        ParameterError: If a variable has an invalid value.
    """
    fields = {field.alias: field for field in Environment.model_fields.values() if field.alias}
    values = {name: value for name in fields if (value := os.environ.get(name))}
    try:
        return Environment.model_validate(values)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise ParameterError(f"{name} must be {fields[name].description}; got {values[name]!r}") from None


def get_cache_directory() -> Path:
    """Return the directory for downloads and cached results, which all experiments share."""
    cache_path = load_environment().cache_path
    return resolve_user_path(cache_path) if cache_path else user_cache_path("scenetree")
