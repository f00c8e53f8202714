"""Configuration of a process that runs tasks: thread counts, its GPU and the memory allocator."""

import itertools
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from scenetree.config.allocator import configure_allocator
from scenetree.config.devices import configure_frameworks, list_gpus

# Each library reads its variable when it is first imported.
SINGLE_THREAD_ENV_VARS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


def get_gpu_env_vars() -> dict[str, str]:
    """Return the variables that give a child process this process's GPUs, so that it need not query them."""
    return {"CUDA_VISIBLE_DEVICES": ",".join(list_gpus())} if list_gpus() else {}


def configure_worker() -> None:
    """Prepare this process to run tasks, on at most one GPU. Call it before importing Keras or PyTorch."""
    if len(gpus := list_gpus()) > 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[_acquire_worker_slot()[0] % len(gpus)]
    configure_frameworks()
    configure_allocator()


@cache
def _acquire_worker_slot() -> tuple[int, Any]:
    """Return the lowest slot index that no other worker on this machine holds, and its lock.

    The lock lasts as long as the process. So a replacement worker takes over its predecessor's GPU, and
    concurrent experiments are balanced together.
    """
    from filelock import FileLock, Timeout

    for index in itertools.count():
        lock_path = Path(gettempdir(), f"scenetree-{os.getuid()}-worker-{index}.lock")
        lock = FileLock(lock_path, blocking=False, thread_local=False)
        with suppress(Timeout):
            lock.acquire()
            break
    return index, lock
