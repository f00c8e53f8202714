"""After any failure, the next `dvc repro` gives outputs that are byte-identical to an uninterrupted run's."""

import hashlib
import os
import signal
import subprocess
import time

import pandas as pd
import pytest

from tests.support.helpers import RATE, write_noise
from tests.support.workspace import STATS_ONLY, parse_executed_stages, wait_for_output, wait_until


@pytest.fixture
def workspace(trained_workspace, tmp_path):
    yield from verify_audio_unchanged(trained_workspace.copy(tmp_path))


@pytest.fixture
def clean_workspace(trained_workspace, tmp_path):
    yield from verify_audio_unchanged(trained_workspace.create_clean_clone(tmp_path))


def verify_audio_unchanged(workspace):
    def get_file_states():
        return [(hashlib.sha256(path.read_bytes()).digest(), path.stat().st_ctime_ns) for path in files]

    files = list((workspace.root.parent / "audio").glob("*.flac"))
    before = get_file_states()
    yield workspace
    assert get_file_states() == before


def list_cache_entries(workspace):
    """Include the inodes, which change when an entry is rewritten."""
    return {(path, path.stat().st_ino) for path in workspace.cache.glob("scenetree-work/*/[0-9a-f]*[0-9a-f]")}


def kill_process_group(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def kill_during_stage(workspace, stage):
    """Kill `dvc repro` once `stage` has created an output file, or else during its start-up."""
    process = workspace.start("dvc", "repro", PYTHONUNBUFFERED="1", SCENETREE_JOBS="2")
    assert any(line.startswith(f"Running stage '{stage}'") for line in process.stdout)
    start_time, existing = time.monotonic(), list_partial_files(workspace)
    wait_until(lambda: list_partial_files(workspace) - existing or time.monotonic() - start_time > 0.4)
    kill_process_group(process)


def list_partial_files(workspace):
    directories = ("data", "models", "models/systems")
    return {path for directory in directories for path in (workspace.root / directory).glob("*.h5.*.partial")}


@pytest.mark.exhaustive
def test_recovery_from_kill_in_each_stage(trained_workspace, clean_workspace):
    for output in trained_workspace.first_output.split("Running stage '")[1:]:
        if " is off" not in output:  # such a stage ends before the signal, which would then hit DVC itself
            kill_during_stage(clean_workspace, output.partition("'")[0])
    clean_workspace.run("dvc", "repro")
    assert clean_workspace.read_lock() == trained_workspace.read_lock()
    assert not list_partial_files(clean_workspace)


def test_killed_training_resumes_at_next_split(trained_workspace, workspace):
    before, command = (
        list_cache_entries(workspace),
        ("dvc", "repro", "--force", "--single-item", "train_cnn_lte"),
    )
    process = workspace.start(*command)
    wait_until(lambda: list_cache_entries(workspace) - before)
    kill_process_group(process)
    assert list_partial_files(workspace)
    output = workspace.run(*command)
    assert "split full on" not in output
    assert "split 2 on" in output
    workspace.run("dvc", "repro")
    assert workspace.read_lock() == trained_workspace.read_lock()
    assert not list_partial_files(workspace)
    assert list_cache_entries(workspace) == before


def test_added_files_reuse_cached_features(workspace):
    manifest, before = pd.read_csv(workspace.root / "../audio/clips.csv"), list_cache_entries(workspace)
    names = [write_noise(workspace.root / f"../audio/new{number}.wav", 1, RATE).name for number in range(10)]
    added = pd.DataFrame({"path": names, "label": "cafe", "group": names, "fold": 1})
    pd.concat([manifest, added]).to_csv(workspace.root / "../audio/clips.csv", index=False)
    workspace.run("dvc", "repro", "train_stats")
    assert len(list_cache_entries(workspace) - before) == 10 * len(
        ("denoise", "featurize", "augment", "train_stats")
    )


@pytest.mark.exhaustive
def test_corrupt_cache_entries_are_recomputed(trained_workspace, workspace):
    for number, path in enumerate(sorted(workspace.cache.glob("scenetree-work/*/*"))):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content[: 100 if number % 2 else None])
    workspace.run("dvc", "repro", "--force", "train_stats")
    workspace.run("dvc", "repro")
    assert workspace.read_lock() == trained_workspace.read_lock()


@pytest.mark.parametrize(
    "stage",
    [
        "featurize",
        *(
            pytest.param(stage, marks=pytest.mark.exhaustive)
            for stage in ("fit_label_tree", "train_stats", "package")
        ),
    ],
)
def test_recovery_from_file_size_limit(trained_workspace, workspace, stage):
    """A limit on file sizes fails a write as a full disk does, and needs no privileges."""
    output = workspace.run("bash", "-c", f"ulimit -f 40; python -m stages.{stage}", expect_failure=True)
    assert "error: [Errno 27] File too large" in output
    assert not list(workspace.root.rglob("*.partial"))
    workspace.run("dvc", "repro")
    assert workspace.read_lock() == trained_workspace.read_lock()


@pytest.mark.exhaustive
def test_recovery_from_full_disk(trained_workspace, clean_workspace, tmp_path):
    unshare_command = ("unshare", "--user", "--map-root-user", "--mount")
    if subprocess.run(["sh", "-c", " ".join([*unshare_command, "true"])], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=200m small ../disk && cp -a ../project ../audio ../disk && cd ../disk/project
        export SCENETREE_CACHE=../cache
        for kilobytes in 300 1500 3000; do
            mount -o remount,size=$(($(df -k --output=used . | tail -1) + kilobytes))k ..
            dvc repro && exit 1
        done
        mount -o remount,size=200m .. && dvc repro && cp dvc.lock "$OLDPWD"
    """
    assert clean_workspace.run(*unshare_command, "bash", "-c", script).count("No space left on device") >= 3
    assert clean_workspace.read_lock() == trained_workspace.read_lock()


@pytest.mark.exhaustive
def test_concurrent_experiments_share_cache(trained_workspace, tmp_path):
    workspaces = [trained_workspace.create_clean_clone(tmp_path / name) for name in ("one", "other")]
    for workspace in workspaces:
        workspace.set_params(STATS_ONLY)
    running = [
        workspace.start("dvc", "repro", SCENETREE_CACHE=str(tmp_path / "shared")) for workspace in workspaces
    ]
    for workspace, process in zip(workspaces, running, strict=True):
        assert "featurize" in parse_executed_stages(wait_for_output(process))
        assert workspace.read_scores()["stats"] == trained_workspace.read_scores()["stats"]
        assert workspace.read_lock()["train_stats"] == trained_workspace.read_lock()["train_stats"]
