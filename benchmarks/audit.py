"""Measures the copy audit. docs/leakage.md gives the commands and their results."""

import csv
import os
import resource
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure
from scipy import signal

from scenetree.datasets.provenance import build_provenance, match_training_files
from scenetree.datasets.recordings import read_recordings

CLIP_SECONDS = 10
MAX_TRIM_FRACTION = 0.1  # at each end of a copy
TIMING_REPEATS = 3
CHECK_WITH_AUDIT = "from scenetree.cli.main import main; main()"
CHECK_WITHOUT_AUDIT = (
    "from scenetree.datasets import copies, scan; copies.match_fingerprints = lambda _: []; "
    f"scan.FingerprintBuilder.add_block = lambda *_: None; {CHECK_WITH_AUDIT}"
)


def measure_recall(source: Path, output_directory: Path) -> None:
    """Write a trimmed MP3 copy of each file, and count the copies that `check` and `evaluate` find.

    `originals.csv` and `with_copies.csv` in `output_directory` are manifests without a group column.
    """
    rng = np.random.default_rng(0)
    originals = sorted(
        (entry.location, entry.label) for entry in read_recordings(source, CLIP_SECONDS).listing.entries
    )
    copies = [(output_directory / f"copy-{index}.mp3", label) for index, (_, label) in enumerate(originals)]
    output_directory.mkdir(parents=True, exist_ok=True)
    for (original, _), (copy, _) in zip(originals, copies, strict=True):
        samples, rate = soundfile.read(original)
        start, end_margin = rng.integers(1, int(MAX_TRIM_FRACTION * len(samples)), 2)
        if not copy.exists():
            soundfile.write(copy, samples[start:-end_margin], rate)
    write_manifest(output_directory / "originals.csv", originals)
    write_manifest(output_directory / "with_copies.csv", originals + copies)

    recordings = read_recordings(output_directory / "with_copies.csv", CLIP_SECONDS)
    original_scans, copy_scans = (
        [recordings.files[path] for path, _ in rows] for rows in (originals, copies)
    )
    pairs = set(map(frozenset, recordings.copies))
    found_count = sum(
        {original.content_hash, copy.content_hash} in pairs
        for original, copy in zip(original_scans, copy_scans, strict=True)
    )
    provenance = build_provenance(original_scans, [])
    print(f"check pairs {found_count} of {len(copies)} copies with their originals")
    print(f"evaluate leaves out {match_training_files(provenance, copy_scans).sum()} of {len(copies)} copies")
    print(
        f"provenance: {sum(array.nbytes for array in provenance.values()) // len(originals)} bytes per file"
    )


def write_manifest(path: Path, rows: Iterable[tuple[Path, str]]) -> None:
    """Write `rows` of path and label as a CSV file."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *rows])


def inspect_merges(source: Path, output_directory: Path) -> None:
    """Print the correlation of each matched pair from different groups, and plot it in `merges.png`."""
    recordings = read_recordings(source, CLIP_SECONDS)
    entries = {
        clip.content_hash: entry for clip, entry in zip(recordings.clips, recordings.entries, strict=True)
    }
    pairs = [
        sorted((entries[first].location, entries[second].location))
        for first, second in recordings.copies
        if entries[first].group != entries[second].group or not entries[first].group
    ]
    print(
        f"{len(recordings.files)} files, {len(recordings.copies)} matched pairs, {len(pairs)} across groups"
    )
    figure = Figure(figsize=(16, 1.5 * max(len(pairs), 1)), layout="constrained")
    for row, paths in enumerate(sorted(pairs)):
        (first, rate), (second, _) = (soundfile.read(path, always_2d=True) for path in paths)
        first, second = align_signals(first.mean(axis=1), second.mean(axis=1))
        correlation = np.corrcoef(first, second)[0, 1]
        print(
            f"{paths[0].name} {paths[1].name}: correlation {correlation:.3f} over {len(first) / rate:.2f} s"
        )
        dither = np.random.default_rng(0).normal(0, 1e-9, len(first))  # keeps the logarithm finite
        for column, (path, samples) in enumerate(zip(paths, (first, second), strict=True), 1):
            axes = figure.add_subplot(len(pairs), 2, 2 * row + column, title=path.name)
            axes.specgram(samples + dither[: len(samples)], NFFT=1024, Fs=rate, noverlap=512, vmin=-130)
    output_directory.mkdir(parents=True, exist_ok=True)
    figure.savefig(output_directory / "merges.png")


def align_signals(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the overlap of two signals at the lag of their highest absolute cross-correlation."""
    lag = signal.correlation_lags(len(first), len(second))[np.abs(signal.correlate(first, second)).argmax()]
    first, second = first[max(lag, 0) :], second[max(-lag, 0) :]
    return first[: len(second)], second[: len(first)]


def measure_overhead(source: Path) -> None:
    """Print the CPU time of a first `scenetree check` of `source`, with and without the audit."""
    times = [
        [time_check(code, source) for code in (CHECK_WITHOUT_AUDIT, CHECK_WITH_AUDIT)]
        for _ in range(TIMING_REPEATS)
    ]
    baseline, total = np.min(times, axis=0)
    print(f"{baseline:.2f} s without the audit, {total:.2f} s with it: {total / baseline - 1:+.0%}")


def time_check(code: str, source: Path) -> float:
    """Return the CPU seconds of `check`, run through the Python `code` in one process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"SCENETREE_CACHE": cache_directory, "SCENETREE_JOBS": "1"}
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-c", code, "check", source], env=environment, check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def measure_scaling(file_counts: Sequence[int]) -> None:
    """Run `measure_overhead` on synthetic files of 1 s, of which a tenth are copies."""
    for file_count in file_counts:
        rng = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as directory:
            os.environ["SCENETREE_CACHE"] = directory
            rows = [
                (Path(directory, f"{index}.wav"), f"class{index // 10 % 2}") for index in range(file_count)
            ]
            samples = np.empty(0)
            for index, (path, _) in enumerate(rows):
                samples = 0.5 * samples[101:] if index % 10 == 9 else rng.normal(0, 0.1, 8000)
                soundfile.write(path, samples, 8000)
            write_manifest(manifest := Path(directory, "clips.csv"), rows)
            print(f"{file_count} files, {len(read_recordings(manifest, CLIP_SECONDS).copies)} matched pairs")
            measure_overhead(manifest)


def main() -> None:
    """Run the measurement that the command line names."""
    parser = ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, function in (
        ("recall", measure_recall),
        ("merges", inspect_merges),
        ("overhead", measure_overhead),
    ):
        command = commands.add_parser(name)
        command.set_defaults(function=function)
        command.add_argument(
            "source", type=lambda text: Path(text).absolute(), help="a directory or manifest"
        )
        if function is not measure_overhead:
            command.add_argument("output_directory", type=lambda text: Path(text).absolute())
    command = commands.add_parser("scaling")
    command.set_defaults(function=measure_scaling)
    command.add_argument("file_counts", type=int, nargs="+")
    options = vars(parser.parse_args())
    options.pop("function")(**options)


if __name__ == "__main__":
    main()
