"""Measure the memory and the latency of `scenetree predict MODEL -` on synthetic noise.

python -m benchmarks.streaming memory|latency [MODEL]

The default model is the `stats` member of tests/stored/version-1.h5 at 8 kHz, whose labels are meaningless.
"""

import io
import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import psutil
import soundfile

from scenetree.features.mel import build_mel_filters
from scenetree.features.stft import Stft
from scenetree.inference.model_file import read_model, write_model

WINDOW_SECONDS = 10
MEMORY_HOURS, MEMORY_RATE = 10, 8000
LATENCY_SECONDS, LATENCY_RATE, FRAMES_PER_SECOND = 23, 48000, 50
CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "adts": "aac",
    "opus": "libopus",
    "webm": "libopus",
}
MUXER_OPTIONS = {"opus": {"page_duration": "100000"}, "webm": {"cluster_time_limit": "100"}}


def write_small_model(path: Path) -> Path:
    """Write the stored model's `stats` member, with MEMORY_RATE and one clip for each window."""
    artifact, stft = read_model(Path("tests/stored/version-1.h5")), Stft(MEMORY_RATE, 400, 200)
    mel_filters = artifact.input_spec.mel_filters
    spec = replace(
        artifact.input_spec,
        analysis=stft,
        mel_filters=mel_filters and build_mel_filters(stft, len(mel_filters.log_mel)),
        clip_seconds=WINDOW_SECONDS,
    )
    members = tuple(member for member in artifact.members if member.name == "stats")
    write_model(path, replace(artifact, input_spec=spec, members=members, embeddings={}, sample_dropout=None))
    return path


def start_prediction(model: Path) -> Any:
    """Start the command, with unbuffered standard input."""
    command = [sys.executable, "-m", "scenetree", "predict", str(model), "-", f"--window={WINDOW_SECONDS}"]
    return subprocess.Popen(
        [*command, "--format=jsonl"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )


def measure_memory(model: Path) -> None:
    """Pipe MEMORY_HOURS of WAV as fast as it is read, and print the resident memory after each hour."""
    minute = np.random.default_rng(0).integers(-3000, 3000, 60 * MEMORY_RATE, np.int16)

    def write_audio() -> None:
        soundfile.write(header := io.BytesIO(), minute[:0], MEMORY_RATE, format="WAV")
        with io.BufferedWriter(process.stdin) as pipe:
            pipe.writelines([header.getvalue(), *[minute.tobytes()] * (60 * MEMORY_HOURS + 1)])

    with start_prediction(model) as process, ThreadPoolExecutor() as executor:
        executor.submit(write_audio)
        for line in io.BufferedReader(process.stdout):
            if not (end := json.loads(line)["end"]) % 3600:
                print(f"{end / 3600:.0f} h: {psutil.Process(process.pid).memory_info().rss / 1e6:.1f} MB")


def measure_latency(model: Path, container: str) -> list[float]:
    """Encode noise in real time with FFmpeg, and return each row's delay after its window."""
    rng = np.random.default_rng(0)

    def write_audio() -> None:
        url, options = f"pipe:{process.stdin.fileno()}", MUXER_OPTIONS.get(container, {})
        with process.stdin, av.open(url, "w", container, options) as output:
            stream: Any = output.add_stream(CODECS[container], LATENCY_RATE, layout="mono")
            for index in range(1, LATENCY_SECONDS * FRAMES_PER_SECOND + 1):
                samples = rng.integers(-3000, 3000, (1, LATENCY_RATE // FRAMES_PER_SECOND), np.int16)
                frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
                frame.sample_rate = LATENCY_RATE
                time.sleep(max(start_time + index / FRAMES_PER_SECOND - time.monotonic(), 0))
                output.mux(stream.encode(frame))

    with start_prediction(model) as process, ThreadPoolExecutor() as executor:
        start_time = time.monotonic()
        executor.submit(write_audio)
        return [time.monotonic() - start_time - json.loads(line)["end"] for line in process.stdout][:-1]


def main() -> None:
    """Run the measurement that the command line names."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=["memory", "latency"])
    parser.add_argument("model", nargs="?", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        model = options.model or write_small_model(Path(directory, "model.h5"))
        if options.measurement == "memory":
            measure_memory(model)
        else:
            for container in CODECS:
                print(
                    container,
                    *(f"{seconds:.2f} s" for seconds in measure_latency(model, container)),
                    flush=True,
                )


if __name__ == "__main__":
    main()
