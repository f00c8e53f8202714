"""Runs DVC experiments and reads their results."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import dvc.api
import h5py
import pandas as pd
from dvc.exceptions import DvcException

from scenetree.errors import DataError, ScenetreeError
from scenetree.pipeline import paths
from scenetree.storage import hdf5

WORKSPACE = "workspace"  # DVC's name for the working tree as a revision


def run_experiment(prefix: str, overrides: Mapping[str, Any]) -> str:
    """Run an experiment with `overrides` in a temporary directory, leaving params.yaml unchanged.

    Returns:
        The experiment's name: `prefix` and a timestamp, so that no earlier experiment is replaced.

    Raises:
        ScenetreeError: DVC exits with a non-zero status.
    """
    flags = [f"-S{name}={json.dumps(value, ensure_ascii=False)}" for name, value in overrides.items()]
    name = f"{prefix}-{time.strftime('%y%m%d-%H%M%S')}"
    command = [sys.executable, "-m", "dvc", "exp", "run", "--temp", "--name", name, *flags]
    if exit_status := subprocess.run(command, stdout=sys.stderr).returncode:
        raise ScenetreeError(f"experiment {name} failed with exit status {exit_status}")
    return name


def read_scores(revision: str) -> Any:
    """Return the contents of scores.json at `revision`. Raise DataError if it is unavailable."""
    return json.loads(_read_output(paths.SCORES, revision))


def read_predictions(revision: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the prediction table and the classes at `revision`. Raise DataError if they are unavailable."""
    with h5py.File(BytesIO(_read_output(paths.SCORED, revision))) as file:
        scored = hdf5.read_node(file)
    return pd.DataFrame(scored["table"]), scored["classes"]


def _read_output(path: Path, revision: str) -> bytes:
    try:
        if revision == WORKSPACE:
            return path.read_bytes()
        return dvc.api.read(path.as_posix(), rev=revision, mode="rb")
    except (DvcException, OSError) as error:
        raise DataError(
            f"cannot read {path} of {revision!r} ({error}). Expected a scored system, an experiment, or a "
            "Git revision whose results were computed here or pulled. To record results at HEAD, run "
            "`dvc repro`, `git add dvc.lock metrics` and `git commit`"
        ) from None
