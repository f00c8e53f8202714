"""Checks for the packages that scenetree-runtime, the prediction-only distribution, lacks."""

from importlib.util import find_spec

from scenetree.errors import ScenetreeError

INSTALL_COMPLETE_PACKAGE = (
    "Install the complete distribution, scenetree, in another environment: run `pip install .` in the "
    "repository's root directory"
)


def require_package(module: str, requester: str, remedy: str = INSTALL_COMPLETE_PACKAGE) -> None:
    """Raise ScenetreeError, with the sentence `remedy`, if `module`, which `requester` needs, is missing."""
    if not find_spec(module):
        raise ScenetreeError(f"{requester} requires the package {module}, which is not installed. {remedy}")
