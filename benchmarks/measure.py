"""Measurement and comparison of whole processes on fixed cores."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from ruamel.yaml import YAML

from scenetree.pipeline.recipes import write_overrides

ROOT = Path(__file__).parent.parent
CORES = sorted(os.sched_getaffinity(0))[:2]


@dataclass(frozen=True)
class Cost:
    """The wall time, peak memory and standard output of a run."""

    seconds: float
    megabytes: float  # the peak of all its processes together
    output: str = ""

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes))


def get_resident_megabytes(process: psutil.Process) -> float:
    """Return the resident memory of `process` and its descendants."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6


def build_environment(directory: Path, cores: int) -> dict[str, str]:
    """Return the environment of a run that uses `cores` workers and a cache in `directory`."""
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # DVC runs `python`
        "PYTHONPATH": str(ROOT),
        "SCENETREE_CACHE": str(directory / "cache"),
        "SCENETREE_JOBS": str(cores),
    }
    # Some machines force an old OpenBLAS kernel, which users would not have.
    return {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | variables


def run_module(module: str, *arguments: object, directory: Path, cores: int, **variables: str) -> Cost:
    """Run `python -m module` in `directory` on `cores` cores. Exit if it fails."""
    os.sync()  # so that flushing earlier writes is not timed
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_time, peak = time.perf_counter(), 0.0
        process = psutil.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=directory,
            env=build_environment(directory, cores) | variables,
            stdout=output,
            stderr=errors,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        )
        while process.poll() is None:
            peak = max(peak, get_resident_megabytes(process))
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{module} failed:\n{errors.read()}")
        return Cost(seconds, peak, output.read())


def run_stages(*stages: str, directory: Path, cores: int) -> Cost:
    """Run `stages` with an empty cache, after removing their outputs as DVC does. Return their total cost."""
    shutil.rmtree(directory / "cache", ignore_errors=True)
    run_module("stages.fingerprint", directory=directory, cores=cores)
    pipeline = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    for stage in stages:
        for output in pipeline[stage]["outs"]:
            (directory / output).unlink(missing_ok=True)
    return sum(
        (run_module(f"stages.{stage}", directory=directory, cores=cores) for stage in stages), Cost(0, 0)
    )


def configure_workspace(directory: Path, data: Path, overrides: Mapping[str, Any] | None = None) -> Path:
    """Write the default pipeline and parameters for `data`, with `overrides`, into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copyfile(ROOT / name, directory / name)
    write_overrides(
        directory / "params.yaml", {"dataset.name": "custom", "dataset.path": str(data), **(overrides or {})}
    )
    return directory


def print_header(*names: str) -> None:
    """Print the header of a Markdown table."""
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_ratio(ratio: float) -> str:
    """Format `ratio` with about three significant digits."""
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}" if ratio >= 10 else f"{ratio:.2f}"


def print_comparison(work: str, costs: Sequence[Cost], reference_costs: Sequence[Cost]) -> None:
    """Print the median costs, and the median and range of the ratio over all pairs of repeats."""

    def format_costs(costs: Sequence[Cost]) -> str:
        seconds = median(cost.seconds for cost in costs)
        duration = f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.1f} s"
        return f"{duration}, {max(cost.megabytes for cost in costs):,.0f} MB"

    ratios = [reference.seconds / cost.seconds for cost in costs for reference in reference_costs]
    ratio_range = (
        f"{format_ratio(min(ratios))} to {format_ratio(max(ratios))}" if len(ratios) > 1 else "one run"
    )
    print_row(
        work,
        format_costs(costs),
        format_costs(reference_costs),
        f"**{format_ratio(median(ratios))}x** ({ratio_range})",
    )
