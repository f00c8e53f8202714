"""Dask clusters, DVC's queue and a shared remote, all on this machine."""

import json
import os
import signal
import socket
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.workspace import STATS_ONLY, Workspace, parse_executed_stages, wait_for_output, wait_until


def get_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster(tmp_path):
    """Two workers that start outside the project, one of them with two threads and a nanny."""
    (tmp_path / "elsewhere").mkdir()
    directory, address = Workspace(tmp_path / "elsewhere"), get_free_address()
    loopback_options = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    logged_command = ("bash", "-c", 'exec "$@" >> log 2>&1', "-", "dask")
    processes = [
        directory.start(
            *logged_command, "scheduler", *loopback_options, "--port", address.rpartition(":")[2]
        ),
        directory.start(*logged_command, "worker", address, *loopback_options, "--nthreads", "2"),
        directory.start(
            *logged_command, "worker", address, *loopback_options, "--nthreads", "1", "--no-nanny"
        ),
    ]
    yield address, processes[-1]
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def kill_when_busy(worker, process, stage):
    assert any(line.startswith(f"Running stage '{stage}'") for line in process.stdout)
    existing, deadline = set(psutil.Process(worker.pid).children()), time.monotonic() + 30
    while not set(psutil.Process(worker.pid).children()) - existing:
        assert time.monotonic() < deadline, "the worker got no task"
        time.sleep(0.02)
    os.killpg(worker.pid, signal.SIGKILL)


@pytest.mark.parametrize("target", ["embed_lte", pytest.param("report", marks=pytest.mark.exhaustive)])
def test_cluster_matches_local_run_after_worker_failure(trained_workspace, tmp_path, cluster, target):
    (address, worker), workspace = cluster, trained_workspace.create_clean_clone(tmp_path)
    process = workspace.start("dvc", "repro", target, SCENETREE_SCHEDULER=address, PYTHONUNBUFFERED="1")
    kill_when_busy(worker, process, "fit_label_tree")
    wait_for_output(process)
    assert target in workspace.read_lock()
    assert workspace.read_lock() == {
        stage: trained_workspace.read_lock()[stage] for stage in workspace.read_lock()
    }


@pytest.mark.exhaustive
def test_compact_matches_local_run_after_kill_and_on_cluster(trained_workspace, tmp_path, cluster):
    local, remote = (trained_workspace.create_clean_clone(tmp_path / name) for name in ("local", "remote"))
    for workspace in (local, remote):
        workspace.set_params(STATS_ONLY | {"compact.enabled": True})
    local.run("dvc", "repro", "train_compact")
    process = remote.start("dvc", "repro", "train_compact")
    wait_until(lambda: list((remote.root / "models/systems").glob("*compact.h5.*.partial")))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    output = remote.run("dvc", "repro", "train_compact", SCENETREE_SCHEDULER=cluster[0])
    assert "train_compact" in parse_executed_stages(output)
    assert remote.read_lock() == local.read_lock()


def test_workers_run_current_code_with_gpu_memory_growth(trained_workspace, tmp_path, cluster):
    workspace = trained_workspace.create_clean_clone(tmp_path)
    script = """if True:
        import os
        from scenetree.execution import executors
        from scenetree.sampling import seeds
        names = ("TF_FORCE_GPU_ALLOW_GROWTH", "XLA_PYTHON_CLIENT_PREALLOCATE")
        def get_worker_state():
            return seeds.MARK, os.getpid() != parent, *map(os.getenv, names)
        parent = os.getpid()
        print(set(executors.run_tasks(get_worker_state, [()] * 6, "")))
    """
    for mark, address in enumerate((cluster[0], cluster[0], "")):
        with (workspace.root / "scenetree/sampling/seeds.py").open("a") as source:
            source.write(f"MARK = {mark}\n")
        output = workspace.run("python", "-c", script, SCENETREE_SCHEDULER=address, SCENETREE_JOBS="2")
        assert str({(mark, True, "true", "false")}) in output


def test_unreachable_scheduler_is_reported(trained_workspace, tmp_path):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))  # bound but not listening, so that nothing else can answer
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        output = trained_workspace.create_clean_clone(tmp_path).run(
            "dvc", "repro", expect_failure=True, SCENETREE_SCHEDULER=address
        )
    assert f"no Dask scheduler answers at {address}" in output


def test_pulled_clone_reruns_no_cached_stage(trained_workspace, tmp_path):
    source, clone = (
        trained_workspace.copy(tmp_path / "source"),
        trained_workspace.create_clean_clone(tmp_path / "clone"),
    )
    clone.run("git", "checkout", ".")
    for workspace, command in ((source, "push"), (clone, "pull")):
        workspace.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
        workspace.run("dvc", command)
    assert parse_executed_stages(clone.run("dvc", "repro")) == {"fingerprint", "download"}
    assert clone.read_lock() == trained_workspace.read_lock()
    assert (clone.root / "models/scenetree.h5").read_bytes() == (
        source.root / "models/scenetree.h5"
    ).read_bytes()


@pytest.mark.exhaustive
def test_queued_sweep_with_two_runners(trained_workspace, tmp_path):
    workspace = trained_workspace.copy(tmp_path)
    workspace.set_params(STATS_ONLY)
    workspace.run(
        "dvc", "exp", "run", "--queue", "--name", "sweep", "-S", "denoise.window_seconds=0.5,1,1.536"
    )
    workspace.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    workspace.run("dvc", "queue", "stop")
    scores = []
    for name in ("sweep-1", "sweep-2", "sweep-3"):
        scores.append(
            json.loads(
                workspace.run("git", "show", f"{resolve_experiment(workspace, name)}:metrics/scores.json")
            )
        )
    assert scores[2]["stats"] == trained_workspace.read_scores()["stats"]
    assert len({entry["stats"]["cv"]["log_loss"] for entry in scores}) == 3


def resolve_experiment(workspace, experiment):
    return workspace.run(
        "git", "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{experiment}"
    ).strip()
