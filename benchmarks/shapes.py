"""Each stage's time and memory through `dvc repro`, on unusual or large synthetic data."""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from benchmarks.data import write_audio, write_long_file, write_noise_clips
from benchmarks.measure import (
    ROOT,
    Cost,
    build_environment,
    configure_workspace,
    get_resident_megabytes,
    print_header,
    print_row,
    run_module,
)
from scenetree.pipeline import paths
from scenetree.pipeline.recipes import resolve_overrides

SHAPES: dict[str, dict[str, Any]] = {
    "3,000 clips of 1 s": {"classes": 5, "recordings": 20, "files": 30, "seconds": 1},
    "12 files of 10 min": {"classes": 3, "recordings": 4, "files": 1, "seconds": 600},
    "50 classes, 600 clips of 5 s": {"classes": 50, "recordings": 4, "files": 3, "seconds": 5},
}
SCALES: dict[str, dict[str, Any]] = {
    f"{hours} h": {"classes": 5, "recordings": 4 * hours, "files": 6, "seconds": 30} for hours in (2, 20)
}
NEW_AUDIO_RATIO = 10  # of the training audio to the unlabeled audio


def measure_repro(directory: Path) -> dict[str, str]:
    """Return each stage's time and memory, measured until DVC starts the next, so hashing is included."""
    command = [sys.executable, "-m", "dvc", "repro"]
    options = {
        "cwd": directory,
        "env": build_environment(directory, 2) | {"PYTHONUNBUFFERED": "1"},
        "text": True,
    }
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    starts, peaks, log = dict[str, float](), dict[str, float](), list[str]()

    def read_output() -> None:
        for line in process.stdout:
            log.append(line)
            if match := re.match(r"Running stage '(\w+)'", line):
                starts[match[1]] = time.perf_counter()

    threading.Thread(target=read_output).start()
    while process.poll() is None:
        for stage in list(starts)[-1:]:
            peaks[stage] = max(peaks.get(stage, 0), get_resident_megabytes(process))
        time.sleep(0.1)
    if process.returncode:
        sys.exit("".join(log))
    ends = [*list(starts.values())[1:], time.perf_counter()]
    return {
        stage: f"{end - starts[stage]:.1f} s, {peaks.get(stage, 0):,.0f} MB"
        for stage, end in zip(starts, ends, strict=True)
    }


def measure_commands(directory: Path, audio: Path, new_seconds: int) -> dict[str, str]:
    """Return the time and memory of the commands on `audio`, and on `new_seconds` of unlabeled audio."""

    def run_command(*arguments: object) -> Cost:
        return run_module("scenetree", *arguments, directory=directory, cores=2)

    recording = write_long_file(directory / "20240501_060000.wav", new_seconds)
    costs = {
        "`check`, with a warm cache": run_command("check", audio),
        "`review`": run_command("review"),
        "`review --unlabeled`": run_command("review", "--unlabeled", recording),
    }
    costs["`predict --timestamps`"] = prediction = run_command(
        "predict", paths.PACKAGE, recording, "--window", 10, "--timestamps"
    )
    (directory / "new.csv").write_text(prediction.output, encoding="utf-8")
    costs["`summarize --plot`"] = run_command("summarize", "new.csv", "--plot", "new.png")
    return {name: f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB" for name, cost in costs.items()}


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="for both networks, in place of auto")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--scale", action="store_true", help="2 and 20 hours, in place of the three shapes")
    group.add_argument(
        "--low-complexity",
        type=int,
        metavar="CLIPS",
        help="the recipe dcase-low-complexity on this many clips of 1 s, a multiple of 1,000",
    )
    options = parser.parse_args()
    epochs, shapes = options.epochs or "auto", SCALES if options.scale else SHAPES
    overrides = {"cnn.epochs": epochs, "densenet.epochs": epochs}
    if options.low_complexity:
        if (recordings := options.low_complexity // 1000) < 3:
            parser.error(f"--low-complexity must be at least 3000; got {options.low_complexity}")
        shape = {"classes": 10, "recordings": recordings, "files": 100}
        shapes = {f"{recordings * 1000:,} clips of 1 s": shape}
        overrides |= resolve_overrides(ROOT / "recipes", "dcase-low-complexity")
    write_data: Callable[..., Path] = write_noise_clips if options.low_complexity else write_audio
    columns = []
    with tempfile.TemporaryDirectory() as name:
        for number, shape in enumerate(shapes.values()):
            directory, audio = (
                Path(name, f"project{number}"),
                write_data(Path(name, f"audio{number}"), **shape),
            )
            run_module("scenetree", "init", directory, directory=Path(name), cores=2)
            configure_workspace(directory, audio, overrides)
            column = measure_repro(directory)
            column["nothing changed"] = (
                f"{run_module('dvc', 'repro', directory=directory, cores=2).seconds:.1f} s"
            )
            total_seconds = shape["classes"] * shape["recordings"] * shape["files"] * shape.get("seconds", 1)
            columns.append(column | measure_commands(directory, audio, total_seconds // NEW_AUDIO_RATIO))
    print_header("stage", *shapes)
    for stage in columns[0]:
        print_row(stage, *(column[stage] for column in columns))


if __name__ == "__main__":
    main()
