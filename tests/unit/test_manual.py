"""The manual against the code."""

import inspect
import re
from dataclasses import fields
from pkgutil import resolve_name

import pytest
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from scenetree import Model, Prediction
from scenetree.cli.main import COMMANDS, build_parser
from scenetree.config.schema import NonNegative, Params
from scenetree.features.names import SYSTEM_FEATURES
from scenetree.pipeline.recipes import flatten_values
from scenetree.systems.registry import list_builtin_systems
from tests.support.helpers import ROOT, make_param_values

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("outside/*.md")]
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPE_NAMES = {"integer": "int", "number": "float", "boolean": "bool", "string": "str", "null": "null"}


def format_type(schema):
    if "anyOf" in schema:
        return " or ".join(map(format_type, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema["type"] == "array":
        return f"list of {format_type(schema['items'])}"
    bounds = ", ".join(f"{sign} {schema[key]:g}" for key, sign in BOUNDS.items() if key in schema)
    return f"{TYPE_NAMES[schema['type']]} {bounds}".strip()


def get_parameter_type(name):
    section, _, key = name.rpartition(".")
    config_types = {spec.section: spec.config_type for spec in list_builtin_systems().values()}
    config_types |= {"": Params} | {key: field.annotation for key, field in Params.model_fields.items()}
    properties = config_types[section].model_json_schema()["properties"]
    return format_type(properties.get(key) or TypeAdapter(NonNegative).json_schema())  # an ensemble weight


def test_parameter_tables_match_types_and_defaults():
    rows = re.findall(
        r"(?m)^\| `([a-z_.0-9]+)` \| (.*?) \| `(.*?)` \|", (ROOT / "docs/parameters.md").read_text()
    )
    documented = {
        name: (type_text, YAML(typ="safe", pure=True).load(default)) for name, type_text, default in rows
    }
    defaults = flatten_values(make_param_values({}))
    assert documented == {name: (get_parameter_type(name), value) for name, value in defaults.items()}


def format_signature(function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def test_api_reference_matches_signatures():
    page = (ROOT / "docs/api.md").read_text()
    documented = dict(re.findall(r"(?m)^### `(scenetree[\w.]+)(\(.*\))`$", page))
    assert documented == {name: format_signature(resolve_name(name)) for name in documented}
    methods = {f"scenetree.Model.{name}" for name in vars(Model) if not name.startswith("_")}
    assert methods <= documented.keys()
    assert all(f"| `{field.name}` |" in page for field in fields(Prediction))


def test_features_are_documented():
    assert all(f"`{name}`" in (ROOT / "docs/extending.md").read_text() for name in SYSTEM_FEATURES)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_options_are_documented(command, capsys):
    with pytest.raises(SystemExit):
        build_parser([command]).parse_args([command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help", "--set-param"}
    manual = "".join(page.read_text() for page in PAGES)
    assert {text for text in (f"scenetree {command}", *options) if text not in manual} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, f"{path}#{anchor}"
