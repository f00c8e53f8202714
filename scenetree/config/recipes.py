"""The schemas of recipes, which are named sets of parameter overrides, and of the papers' tables."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from scenetree.config.yaml_text import parse_yaml
from scenetree.errors import ParameterError, format_bullet_list


class Recipe(BaseModel, extra="forbid"):
    """A file in recipes/. Its overrides apply in the order `extends`, `systems`, `set`.

    Attributes:
        about: A one-line description.
        extends: The names of the base recipes.
        systems: The built-in systems to enable; the other built-in systems are disabled. None changes none.
        set: Values by dotted parameter name.
    """

    about: str
    extends: list[str] = []
    systems: list[str] | None = None
    set: dict[str, Any] = {}


class TableRow(BaseModel, extra="forbid"):
    """The `recipe` and `system` that reproduce a row, and its `published` accuracy in percent, by part."""

    recipe: str
    system: str
    published: dict[str, float]


class Table(BaseModel, extra="forbid"):
    """A file in recipes/tables/. Each of `claims` is a pair of row labels, the better row first."""

    title: str
    dataset: str
    rows: dict[str, TableRow]
    claims: list[tuple[str, str]]


def list_document_names(directory: Path) -> list[str]:
    """Return the sorted names of the recipes or tables in `directory`."""
    return sorted(path.stem for path in directory.glob("[!.]*.yaml"))


def load_document[Document: BaseModel](schema: type[Document], directory: Path, name: str) -> Document:
    """Read the recipe or table `name` in `directory`. Raise ParameterError if it is missing or invalid."""
    path = directory / f"{name}.yaml"
    if not path.is_file():
        available = ", ".join(list_document_names(directory)) or "none"
        raise ParameterError(f"{path} does not exist; the available names are: {available}")
    try:
        return schema.model_validate(parse_yaml(path.read_text(encoding="utf-8"), path))
    except ValidationError as error:
        details = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
        raise ParameterError(format_bullet_list(f"{path} is invalid", details)) from None
