import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loky import get_reusable_executor

from scenetree.config.devices import list_gpus
from scenetree.errors import ScenetreeError
from scenetree.execution.executors import PENDING_TASKS_PER_WORKER, make_batches, run_tasks


@pytest.fixture
def two_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENETREE_JOBS", "2")
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # separates the workers' slot locks from other tests'
    list_gpus.cache_clear()
    yield
    list_gpus.cache_clear()
    get_reusable_executor(1).shutdown()


def test_workers_get_separate_gpus(two_workers, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")

    def get_gpu_settings():
        (tmp_path / f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 60
        while len(list(tmp_path.glob("*.pid"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return tuple(map(os.getenv, ("CUDA_VISIBLE_DEVICES", "TF_FORCE_GPU_ALLOW_GROWTH", "XLA_FLAGS")))

    expected = {(gpu, "true", "--xla_gpu_deterministic_ops=true") for gpu in "35"}
    assert set(run_tasks(get_gpu_settings, [(), ()], "")) == expected


def test_results_are_ordered_and_pending_tasks_bounded(two_workers, tmp_path):
    def record_task(index):
        (tmp_path / f"{index}.task").touch()
        return index

    results = run_tasks(record_task, [(index,) for index in range(30)], "")
    assert next(results) == 0
    time.sleep(0.3)
    assert len(list(tmp_path.glob("*.task"))) <= 2 * PENDING_TASKS_PER_WORKER + 1
    assert list(results) == list(range(1, 30))


def test_max_workers_limits_process_count(two_workers):
    assert set(run_tasks(os.getpid, [()] * 4, "", max_workers=1)) == {os.getpid()}


def test_dead_worker_is_reported(two_workers):
    with pytest.raises(ScenetreeError, match="a worker died"):
        list(run_tasks(os._exit, [(1,), (1,)], ""))


@given(st.lists(st.floats(0, 50)), st.floats(1, 100))
def test_batches_partition_indices(sizes, budget):
    batches = make_batches(sizes, budget)
    assert [index for batch in batches for index in batch] == list(range(len(sizes)))
    assert all(sum(sizes[index] for index in batch[:-1]) <= budget * 1.001 for batch in batches)
