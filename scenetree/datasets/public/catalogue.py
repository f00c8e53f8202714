"""The URLs and checksums of the public data sets. Field aliases are the keys of catalogue.yaml."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field
from ruamel.yaml import YAML, YAMLError

from scenetree.config.environment import load_environment
from scenetree.errors import ParameterError
from scenetree.storage.files import resolve_user_path


class Archive(NamedTuple):
    """A zip file, with its size in bytes and its MD5 where they are published."""

    name: str
    size: int | None
    md5: str | None


class Part(BaseModel):
    """The development or the evaluation part of a data set.

    Attributes:
        url_template: The URL of each archive, in which `{name}` stands for its name.
        disk_gb: The size of the archives and their extracted files.
        archives: The archives, in download order.
        list_md5: The MD5 of each list file, for an archive whose host generates it on request.
    """

    url_template: str = Field(alias="address")
    disk_gb: float
    archives: list[Archive]
    list_md5: dict[str, str] = {}


class PublicDataset(BaseModel):
    """One entry of the catalog."""

    title: str
    license: str = Field(alias="licence")
    parts: dict[str, Part]


def load_catalog_entry(name: str) -> PublicDataset:
    """Return the entry `name` of the built-in catalog, or of the one that SCENETREE_CATALOGUE names.

    Raises:
        ParameterError: If the catalog is unreadable or has no valid entry `name`.
    """
    catalog_path = load_environment().catalog_path
    path = resolve_user_path(catalog_path) if catalog_path else Path(__file__).with_suffix(".yaml")
    try:
        return PublicDataset.model_validate(YAML(typ="safe").load(path)[name])
    except (OSError, YAMLError, KeyError, TypeError, ValueError) as error:
        raise ParameterError(
            f"SCENETREE_CATALOGUE must name a catalog with a valid entry {name!r}; got {path} ({error})"
        ) from None
