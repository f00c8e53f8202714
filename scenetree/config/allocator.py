"""Configuration of the memory allocator. Only entry points and workers apply it."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from malloc.h


@cache
def configure_allocator() -> None:
    """Make glibc keep freed blocks: faulting them in again costs a quarter of feature extraction's time."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_TRIM_THRESHOLD, 1 << 30), (M_MMAP_MAX, 0), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
