"""GPU discovery and the environment variables that configure TensorFlow, JAX and PyTorch."""

import logging
import os
import subprocess
from contextlib import suppress
from functools import cache

logger = logging.getLogger(__name__)

NVIDIA_SMI_TIMEOUT_SECONDS = 30
GPU_ID_PREFIXES = ("GPU-", "MIG-", *"0123456789")  # other values, such as -1, hide all GPUs
# TensorFlow enables oneDNN by itself only on recent CPUs. Older ones with AVX-512 gain from it too.
ONEDNN_ENV_VARS = {"TF_ENABLE_ONEDNN_OPTS": "1"}
MEMORY_GROWTH_ENV_VARS = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# TF_DETERMINISTIC_OPS is not among these: it makes Keras disable XLA.
DETERMINISM_ENV_VARS = {"TF_CUDNN_DETERMINISTIC": "1", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
XLA_DETERMINISM_FLAG = "--xla_gpu_deterministic_ops"


@cache
def list_gpus() -> tuple[str, ...]:
    """Return the IDs of the NVIDIA GPUs that this process may use, without initializing CUDA."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return tuple(gpu for gpu in visible.replace(",", " ").split() if gpu.startswith(GPU_ID_PREFIXES))
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        output = subprocess.check_output(
            command, text=True, stderr=subprocess.DEVNULL, timeout=NVIDIA_SMI_TIMEOUT_SECONDS
        )
    except OSError, subprocess.SubprocessError:
        return ()
    return tuple(output.split())


def configure_frameworks() -> None:
    """Enable oneDNN, GPU memory growth and determinism in `os.environ`, keeping the user's values.

    Only entry points and workers call this, before they import Keras or PyTorch.
    """
    # With a GPU, TensorFlow's warnings stay visible, because they name the CUDA library that failed to load.
    log_level = {"TF_CPP_MIN_LOG_LEVEL": "1" if list_gpus() else "3"}
    defaults = ONEDNN_ENV_VARS | MEMORY_GROWTH_ENV_VARS | log_level
    if list_gpus():
        defaults |= DETERMINISM_ENV_VARS
        if XLA_DETERMINISM_FLAG not in (xla_flags := os.environ.get("XLA_FLAGS", "")):
            os.environ["XLA_FLAGS"] = f"{xla_flags} {XLA_DETERMINISM_FLAG}=true".strip()
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


@cache
def warn_if_gpu_unused(framework: str, device: str) -> None:
    """Log one warning if the machine has a GPU but `framework` selected a `device` such as "cpu:0"."""
    if device.startswith("cpu") and list_gpus():
        logger.warning(
            "%s runs on the CPU although this machine has a GPU: its CUDA libraries are not installed, or "
            "do not match the driver. See the GPU section of docs/scale.md",
            framework,
        )


def enable_memory_growth(keras_backend: str) -> None:
    """Keep `keras_backend` from reserving a whole GPU, without changing `os.environ`.

    This has no effect once the backend has initialized its devices.
    """
    if keras_backend == "tensorflow":
        import tensorflow as tf

        for gpu in tf.config.list_physical_devices("GPU"):
            with suppress(RuntimeError, ValueError):  # the application has configured the device
                tf.config.experimental.set_memory_growth(gpu, True)
    elif keras_backend == "jax" and list_gpus() and "XLA_PYTHON_CLIENT_PREALLOCATE" not in os.environ:
        import jax

        jax.config.update("jax_pjrt_client_create_options", {"preallocate": False})


def count_torch_gpus() -> int:
    """Return the number of GPUs that PyTorch can use. It is imported only on a machine that has one."""
    if not list_gpus():
        return 0
    import torch

    return torch.cuda.device_count()
