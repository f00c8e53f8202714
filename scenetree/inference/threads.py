"""The threads of feature extraction. Several callers can use them at once."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property

from threadpoolctl import ThreadpoolController

from scenetree.config.environment import load_environment


class _BlasLimit:
    """Limits BLAS to one thread. The limit is process-wide, so the last caller to exit restores the count."""

    def __init__(self) -> None:
        self._lock, self._caller_count, self._limit = threading.Lock(), 0, ExitStack()

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")  # the scan of libraries is slow

    def __enter__(self) -> None:
        with self._lock:
            if not self._caller_count:
                self._limit.enter_context(self._controller.limit(limits=1))
            self._caller_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._caller_count -= 1
            if not self._caller_count:
                self._limit.close()


_BLAS_LIMIT = _BlasLimit()


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` on SCENETREE_JOBS threads, which share the model. `items` is consumed lazily."""
    thread_count = load_environment().job_count
    with _BLAS_LIMIT, ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(function, items, buffersize=2 * thread_count))
