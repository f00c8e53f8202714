"""Execution of tasks on a Dask cluster whose workers share this file system.

A Dask worker outlives experiments and runs several threads. So it passes each task to a child process that
has the experiment's working directory and code, and its own Keras state.
"""

import logging
import multiprocessing
import os
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, KilledWorker, get_worker
from distributed.client import FutureCancelledError
from loky import ProcessPoolExecutor

from scenetree.errors import ParameterError, ScenetreeError
from scenetree.execution.workers import get_gpu_env_vars

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 5
IDLE_TIMEOUT_SECONDS = 5  # an idle child process exits, which frees its memory
MIN_CAPACITY = 16  # leaves tasks for the workers that join later


class _TaskContext(NamedTuple):
    run_id: str  # prevents the reuse of a child process that has imported outdated code
    working_directory: str
    import_path: tuple[str, ...]
    env_vars: tuple[tuple[str, str], ...]


class _ClusterExecutor(Executor):
    def __init__(self, client: Client, context: _TaskContext) -> None:
        self._client, self._context = client, context

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        pickled_call = cloudpickle.dumps(partial(function, *args, **kwargs))
        return self._client.submit(_run_in_child, self._context, pickled_call, pure=False)


@contextmanager
def open_cluster(address: str, env_vars: Mapping[str, str]) -> Iterator[tuple[Executor, int]]:
    """Yield an executor whose tasks run with `env_vars`, and the number of tasks that can run at once.

    Raises:
        ParameterError: If no scheduler answers at `address`.
        ScenetreeError: If the cluster loses a task.
    """
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ParameterError(
            f"no Dask scheduler answers at {address} ({error}): start one with `dask scheduler`, "
            "or unset SCENETREE_SCHEDULER"
        ) from None
    context = _TaskContext(uuid.uuid4().hex, str(Path.cwd()), tuple(sys.path), tuple(env_vars.items()))
    with client:
        if not (thread_count := sum(client.nthreads().values())):
            logger.warning("waiting for a worker: start one with `dask worker %s`", address)
        try:
            yield _ClusterExecutor(client, context), max(thread_count, MIN_CAPACITY)
        except (KilledWorker, FutureCancelledError) as error:
            raise ScenetreeError(f"the cluster failed ({error}). Run `dvc repro` to resume") from None


def _run_in_child(context: _TaskContext, pickled_call: bytes) -> Any:
    """Only the child unpickles the call, because the experiment's code may differ from the worker's."""
    return _get_child_pool(context).submit(lambda: cloudpickle.loads(pickled_call)()).result()


@lru_cache(4)
def _get_child_pool(context: _TaskContext) -> ProcessPoolExecutor:
    working_directory, import_path = context.working_directory, context.import_path

    def initialize_child() -> None:
        os.chdir(working_directory)
        sys.path[:] = import_path
        from scenetree.execution.workers import configure_worker  # from the experiment's import path

        configure_worker()

    multiprocessing.current_process().daemon = False  # a daemon process cannot have children
    return ProcessPoolExecutor(
        get_worker().state.nthreads,
        timeout=IDLE_TIMEOUT_SECONDS,
        initializer=initialize_child,
        env=dict(context.env_vars) | get_gpu_env_vars(),
    )
