"""The errors that scenetree raises. Their messages are written for the user."""

from collections.abc import Sequence


class ScenetreeError(Exception):
    """Base class of all errors that scenetree raises deliberately."""


class ParameterError(ScenetreeError):
    """A parameter is missing, unknown or out of range."""


class DataError(ScenetreeError):
    """An input file or array is invalid."""


def format_bullet_list(heading: str, items: Sequence[str]) -> str:
    """Return `heading`, followed by one indented line for each of `items`."""
    return "\n  ".join([f"{heading}:", *items])
