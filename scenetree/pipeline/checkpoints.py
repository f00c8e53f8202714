"""Checkpoints of finished tasks, kept outside DVC, which deletes a stage's outputs before it runs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scenetree.execution.cache import DiskCache, evict_periodically
from scenetree.execution.executors import run_tasks
from scenetree.pipeline import paths
from scenetree.storage.files import resolve_user_path


@contextmanager
def checkpoint_tasks(
    stage: str, input_paths: Sequence[Path], function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
) -> Iterator[Iterator[Any]]:
    """Yield the results of `function(*task)`, in order. They are kept until the context exits without error.

    Args:
        stage: The stage's name. Its code fingerprint is part of the checkpoints' key.
        input_paths: All files that `function` reads. Their hashes are part of the key.
        function: Must return arrays and JSON values.
        tasks: The arguments of each call.
    """
    if not tasks:
        yield iter(())
        return
    # The workspace and params.yaml identify the experiment, so that it clears no other's checkpoints.
    hashes = [_hash_file(path) for path in (paths.PARAMS, paths.CODE / stage, *input_paths)]
    cache = DiskCache.for_module(__name__, hashes, resolve_user_path("."))
    yield evict_periodically(run_tasks(cache, [(function, *task) for task in tasks], stage))
    cache.clear()


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
