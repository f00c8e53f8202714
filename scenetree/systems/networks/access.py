"""Access to Keras at prediction time, where it may be missing, and where threads share a network."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from scenetree.config.installation import require_package

_LOCK = Lock()


@contextmanager
def lock_keras() -> Iterator[None]:
    """Serialize the construction and the calls of networks. Raises ScenetreeError if Keras is missing."""
    remedy = "Convert the file to ONNX networks with `scenetree upgrade MODEL OUTPUT`"
    require_package("keras", "a network in model format version 1", remedy)
    with _LOCK:
        yield
