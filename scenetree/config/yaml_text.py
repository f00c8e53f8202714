"""Edits of YAML text that rewrite only the changed entries, and preserve every comment."""

import re
from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from scenetree.errors import ParameterError

MAX_LINE_LENGTH = 110
QUOTED_OR_COMMENT = re.compile(r"""(?<!\w)'[^']*'|"(?:[^"\\]|\\.)*"|(?<!\S)(#.*)""")


def parse_yaml(text: str, source: Path | str) -> dict[str, Any]:
    """Parse a YAML 1.2 mapping. Raise ParameterError, naming the file `source`, if `text` is not one."""
    try:
        values = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ParameterError(f"{source} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise ParameterError(f"{source} must hold a YAML mapping; got {values!r}")
    return values


def update_yaml(text: str, values: Mapping[str, Any], source: Path | str) -> str:
    """Return `text`, edited so that it parses to `values`.

    A new key is inserted after the key that precedes it in `values`.

    Raises:
        ParameterError: The file `source` is invalid, or an edit would also change an alias of the entry.
    """
    previous = parse_yaml(text, source)
    if previous == values:
        return text
    root, lines = YAML(typ="safe", pure=True).compose(text), re.split(r"\r?\n", text.rstrip("\r\n"))
    if root.flow_style:
        lines = [*_extract_comments(lines, 0), *_format_entries(values, 0)]
    else:
        lines = _update_mapping(lines, 0, root, previous, values)
    newline = "\r\n" if "\r\n" in text else "\n"
    updated = newline.join(lines) + newline
    try:
        if parse_yaml(updated, source) == values:
            return updated
    except ParameterError:
        pass
    raise ParameterError(f"cannot edit {source} in place: replace its YAML anchors and aliases with values")


def format_value(value: Any) -> str:
    """Return `value` as one line of flow-style YAML."""
    yaml, stream = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style, yaml.width = True, 1 << 30
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump([value], stream)
    return stream.getvalue().strip()[1:-1]


def _update_mapping(
    lines: list[str], start: int, node: Node, previous: Mapping[str, Any], values: Mapping[str, Any]
) -> list[str]:
    """Return the edited `lines[start:]`, which hold the block mapping `node`."""
    keys = [key for key, _ in node.value]
    names, indent = {key.value for key in keys}, keys[0].start_mark.column
    insertions: dict[str | None, dict[str, Any]] = {}
    predecessor = None
    for name, value in values.items():
        if name in names:
            predecessor = name
        elif name not in previous or previous[name] != value:
            insertions.setdefault(predecessor, {})[name] = value

    output = [*lines[start : keys[0].start_mark.line], *_format_entries(insertions.get(None, {}), indent)]
    for (key, child), (first, end, limit) in zip(node.value, _find_spans(lines, keys), strict=True):
        name, entry = key.value, lines[first:end]
        is_block = child.start_mark.line > first and not getattr(child, "flow_style", True)
        if name not in previous or (name in values and previous[name] == values[name]):
            output += entry
        elif name not in values:
            output += _extract_comments(entry, indent)
        elif is_block and isinstance(child, MappingNode) and isinstance(values[name], dict) and values[name]:
            output += _update_mapping(lines[:end], first, child, previous[name], values[name])
        elif is_block and isinstance(child, SequenceNode) and isinstance(values[name], list) and values[name]:
            output += _update_sequence(lines[:end], first, child, previous[name], values[name])
        else:
            replacement = _format_entries({name: values[name]}, indent)
            comments = _extract_comments(entry, indent)
            if len(entry) == len(comments) == 1:
                replacement[0] += "  " + comments.pop().lstrip()
            output += comments + replacement
        for inserted_name, value in insertions.get(name, {}).items():
            if isinstance(value, dict):
                output.append("")
            output += _format_entries({inserted_name: value}, indent)
        output += lines[end:limit]
    return output


def _update_sequence(
    lines: list[str], start: int, node: Node, previous: list[Any], items: list[Any]
) -> list[str]:
    """Return the edited `lines[start:]`: a key, then the block sequence `node`."""
    ends = [end for _, end, _ in _find_spans(lines, node.value)]
    # Each item's block includes the comment lines above it.
    blocks = [lines[first:end] for first, end in zip([start + 1, *ends], ends, strict=False)]
    output, unused, indent = [lines[start]], list(previous), node.start_mark.column
    for item in items:
        if item in unused:
            output += blocks.pop(unused.index(item))
            unused.remove(item)
        else:
            output.append(f"{' ' * indent}- {format_value(item)}")
    return output + [comment for block in blocks for comment in _extract_comments(block, indent)]


def _find_spans(lines: list[str], nodes: list[Node]) -> Iterator[tuple[int, int, int]]:
    """Yield each sibling's first line index, the end of its content, and the next sibling's first index."""
    starts = [node.start_mark.line for node in nodes]
    for first, limit in zip(starts, [*starts[1:], len(lines)], strict=True):
        end = limit
        while end > first + 1 and lines[end - 1].strip()[:1] in ("", "#"):
            end -= 1
        yield first, end, limit


def _extract_comments(lines: list[str], indent: int) -> list[str]:
    return [
        " " * indent + comment for line in lines for comment in QUOTED_OR_COMMENT.findall(line) if comment
    ]


def _format_entries(values: Mapping[str, Any], indent: int) -> list[str]:
    """Format mappings in block style, and lists of scalars in flow style where they fit on one line."""
    lines = []
    for name, value in values.items():
        prefix = f"{' ' * indent}{format_value(name)}:"
        line = f"{prefix} {format_value(value)}"
        if isinstance(value, dict) and value:
            lines += [prefix, *_format_entries(value, indent + 2)]
        elif isinstance(value, list) and value and (len(line) > MAX_LINE_LENGTH or dict in map(type, value)):
            lines += [prefix, *(f"{' ' * indent}  - {format_value(item)}" for item in value)]
        else:
            lines.append(line)
    return lines
