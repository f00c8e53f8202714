"""Acoustic scene classification: tells where a recording was made."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenetree.errors import DataError, ParameterError, ScenetreeError
from scenetree.version import __version__

if TYPE_CHECKING:
    from scenetree.model import Model, Prediction

__all__ = ["DataError", "Model", "ParameterError", "Prediction", "ScenetreeError", "__version__"]


def __getattr__(name: str) -> Any:
    """Import the prediction API on first use, so that the stages do not load it."""
    if name in ("Model", "Prediction"):
        return getattr(import_module("scenetree.model"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
