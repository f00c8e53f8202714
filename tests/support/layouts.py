"""Workspaces that hold only the template files of a layout, for commands that run no stage."""

from pathlib import Path

from scenetree.config.yaml_text import parse_yaml
from scenetree.pipeline.recipes import flatten_values
from scenetree.storage.files import write_text


def write_files(directory, files):
    for name, text in files.items():
        write_text(directory / name, text)


def read_yaml(name):
    return parse_yaml(Path(name).read_text(), name)


def read_flat_params():
    return flatten_values(read_yaml("params.yaml"))


def replace_text(name, old, new):
    """Replace the first occurrence of `old` in the file `name`, as a user's editor would."""
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))
