import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenetree.config.yaml_text import parse_yaml, update_yaml
from scenetree.errors import ParameterError

TEXT = """\
# comment 1
a:
    x: 1  # comment 2
    y: [1, 2,  # comment 3
        3]
    # comment 4
    z:
    - p  # comment 5
    # comment 6
    - q:
        cache: false

# comment 7
b: {x: "not # a comment"}
c: 'text'  # comment 8
# comment 9
"""
SCALARS = st.none() | st.booleans() | st.sampled_from([2, 1e-5, "p", "", "1", "é (1), ~: #x", "it's", "a\nb"])
KEYS = st.sampled_from("abcxyzq")
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))


@settings(max_examples=150)
@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES), st.booleans())
def test_update_gives_values_and_keeps_all_comments(values, section, keep_list):
    values = values | {"a": section | ({"z": ["new", "p"]} if keep_list else {})}
    updated = update_yaml(TEXT, values, "test.yaml")
    assert parse_yaml(updated, "test.yaml") == values
    assert sorted(re.findall(r"# comment (\d)", updated)) == list("123456789")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_update_changes_only_affected_lines(newline):
    values = parse_yaml(TEXT, "test.yaml")
    values["a"] |= {"x": 1e-5, "z": ["p", "r", {"q": {"cache": False}}], "w": True}
    expected = TEXT.replace("x: 1 ", "x: 1e-05 ").replace("5\n    # c", "5\n    - r\n    # c")
    expected = expected.replace("false\n", "false\n    w: true\n")
    assert update_yaml(TEXT.replace("\n", newline), values, "test.yaml") == expected.replace("\n", newline)


def test_editing_an_alias_leaves_its_anchor():
    values = {"a": {"x": 1}, "b": {"x": 2}}
    assert update_yaml("a: &shared\n  x: 1\nb: *shared\n", values, "f") == "a: &shared\n  x: 1\nb:\n  x: 2\n"


def test_edit_that_would_change_an_alias_is_rejected():
    with pytest.raises(ParameterError, match="anchors"):
        update_yaml("a: &shared\n  x: 1\nb: *shared\n", {"a": {"x": 2}, "b": {"x": 1}}, "test.yaml")
