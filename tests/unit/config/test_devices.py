"""The GPUs are simulated by CUDA_VISIBLE_DEVICES and a mock nvidia-smi."""

import os
from unittest import mock

import pytest

from scenetree.config.devices import configure_frameworks, list_gpus, warn_if_gpu_unused


@pytest.fixture(autouse=True)
def empty_environment(tmp_path):
    list_gpus.cache_clear()
    with mock.patch.dict(os.environ, {"PATH": str(tmp_path)}, clear=True):
        yield
    list_gpus.cache_clear()
    warn_if_gpu_unused.cache_clear()


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, ("GPU-a", "GPU-b")), ("2, 0", ("2", "0")), ("", ()), ("-1", ())]
)
def test_visible_devices_override_nvidia_smi(tmp_path, visible, expected):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    if visible is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible
    assert list_gpus() == expected


def test_cpu_machine_gets_no_determinism_flags_or_warning(caplog):
    configure_frameworks()
    warn_if_gpu_unused("Keras", "cpu:0")
    assert os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3"
    assert "XLA_FLAGS" not in os.environ
    assert not caplog.records


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--xla_dump_to=dump", "--xla_dump_to=dump --xla_gpu_deterministic_ops=true"),
        ("--xla_gpu_deterministic_ops=false", "--xla_gpu_deterministic_ops=false"),
    ],
)
def test_gpu_machine_gets_determinism_and_keeps_user_flags(flags, expected):
    os.environ.update(CUDA_VISIBLE_DEVICES="0", XLA_FLAGS=flags)
    configure_frameworks()
    assert (os.environ["XLA_FLAGS"], os.environ["TF_CPP_MIN_LOG_LEVEL"]) == (expected, "1")


def test_cpu_fallback_warns_once(caplog):
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    for device in ("gpu:0", "cpu:0", "cpu:0"):
        warn_if_gpu_unused("Keras", device)
    assert [message[:21] for message in caplog.messages] == ["Keras runs on the CPU"]


@pytest.mark.parametrize(("variables", "expected"), [({}, "1"), ({"TF_ENABLE_ONEDNN_OPTS": "0"}, "0")])
def test_onednn_is_enabled_unless_user_disables_it(variables, expected):
    os.environ.update(variables)
    configure_frameworks()
    assert os.environ["TF_ENABLE_ONEDNN_OPTS"] == expected
