"""Numba compilation that also works when the package and the home directory are read-only.

Import this module before using librosa, whose kernels also require a writable cache directory.
"""

import atexit
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

from numba import njit
from numba.core.caching import CacheImpl, InTreeCacheLocator


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `numba.njit(cache=True, nogil=True, **options)`."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # raised if no directory is writable; each process then compiles
            kernel.enable_caching()
        return kernel

    return decorate


@cache
def _get_temporary_directory() -> TemporaryDirectory[str]:
    """Return a directory that is private to this process, because Numba unpickles its cache files."""
    directory = TemporaryDirectory(prefix="scenetree-numba-")
    atexit.register(directory.cleanup)
    return directory


class _TemporaryCacheLocator(InTreeCacheLocator):
    """The last locator that Numba tries, so it applies only where Numba would otherwise raise."""

    def get_cache_path(self) -> str:
        return f"{_get_temporary_directory().name}/{self.get_suitable_cache_subpath(self._py_file)}"


CacheImpl._locator_classes.append(_TemporaryCacheLocator)
