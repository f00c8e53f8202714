"""Parallel execution of tasks: in this process, in worker processes, or on a Dask cluster.

Each task runs on one thread, so the order of floating-point sums, and with it every result, is independent of
the number of workers.
"""

import operator
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from loky import get_reusable_executor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from scenetree.config.environment import load_environment
from scenetree.errors import ParameterError, ScenetreeError
from scenetree.execution.workers import (
    SINGLE_THREAD_ENV_VARS,
    configure_worker,
    get_gpu_env_vars,
)

FORWARDED_ENV_VARS = (
    "DVC_EXP_NAME",
    "DVC_ROOT",
    "KERAS_BACKEND",
    "TF_CPP_MIN_LOG_LEVEL",
    "TF_ENABLE_ONEDNN_OPTS",
    "XLA_FLAGS",
)
PENDING_TASKS_PER_WORKER = 3  # bounds the memory of results that wait for an earlier task
IDLE_TIMEOUT_SECONDS = 300


def run_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    title: str,
    max_workers: int | None = None,
) -> Iterator[Result]:
    """Yield `function(*task)` for each task, in order.

    Args:
        function: A function that cloudpickle can serialize.
        tasks: The positional arguments of each call.
        title: The title of the progress bar.
        max_workers: A limit on the number of local workers, in addition to SCENETREE_JOBS.

    Raises:
        ParameterError: If the scheduler in SCENETREE_SCHEDULER cannot be used.
        ScenetreeError: If a worker dies.
    """
    if not tasks:
        return
    environment = load_environment()
    worker_count = min(environment.job_count, len(tasks), max_workers or len(tasks))
    calls = [partial(function, *task) for task in tasks]
    if worker_count == 1 and not environment.scheduler_address:
        results = _run_in_this_process(calls)
    else:
        results = _run_in_workers(calls, worker_count, environment.scheduler_address)
    with closing(results):
        yield from tqdm(results, title, total=len(calls), mininterval=1)


def _run_in_this_process(calls: Iterable[Callable[[], Any]]) -> Generator[Any]:
    os.environ.update(SINGLE_THREAD_ENV_VARS)
    configure_worker()
    with threadpool_limits(1):
        yield from map(operator.call, calls)


def _run_in_workers(
    calls: Iterable[Callable[[], Any]], worker_count: int, scheduler_address: str | None
) -> Generator[Any]:
    forwarded = {name: os.environ[name] for name in FORWARDED_ENV_VARS if name in os.environ}
    env_vars = SINGLE_THREAD_ENV_VARS | forwarded
    if not scheduler_address:
        pool = _open_process_pool(worker_count, env_vars)
    elif find_spec("distributed"):
        from scenetree.execution.cluster import open_cluster

        pool = open_cluster(scheduler_address, env_vars)
    else:
        raise ParameterError("SCENETREE_SCHEDULER requires the `dask` extra: pip install 'dask[distributed]'")
    try:
        with pool as (executor, capacity):
            # loky overrides `map` with a version that has no `buffersize`.
            buffer_size = PENDING_TASKS_PER_WORKER * capacity
            yield from Executor.map(executor, operator.call, calls, buffersize=buffer_size)
    except BrokenExecutor:
        raise ScenetreeError(
            "a worker died, possibly for lack of memory. Run again with fewer workers (SCENETREE_JOBS, or "
            "Dask's --nthreads); finished tasks are kept"
        ) from None


@contextmanager
def _open_process_pool(worker_count: int, env_vars: dict[str, str]) -> Iterator[tuple[Executor, int]]:
    # loky replaces a worker that has grown by 300 MB and warns, although no task is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    executor = get_reusable_executor(
        worker_count,
        timeout=IDLE_TIMEOUT_SECONDS,
        initializer=configure_worker,
        env=env_vars | get_gpu_env_vars(),
    )
    try:
        yield executor, worker_count
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise


def make_batches(sizes: Sequence[float], budget: float) -> list[range]:
    """Split the indices of `sizes` into consecutive ranges, each ending once its total reaches `budget`."""
    batches, start, total = [], 0, 0.0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= budget or stop == len(sizes):
            batches.append(range(start, stop))
            start, total = stop, 0.0
    return batches
