"""Accuracy, rejection and confidence under field conditions, with the models of the last `dvc repro`."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
import soundfile
import soxr
from sklearn.metrics import roc_auc_score

from benchmarks.measure import print_header, print_row
from scenetree.augmentation.codec import Codec
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.config.schema import load_params
from scenetree.datasets.splits import FULL
from scenetree.evaluation.scores import compute_calibration_error
from scenetree.model import Model, Recording
from scenetree.pipeline import paths
from scenetree.pipeline.packaging import build_artifact, build_input_spec
from scenetree.pipeline.sources import load_clip_sources
from scenetree.pipeline.splits import load_splits
from scenetree.storage import hdf5

RATE = 44100
MIN_HIGH_CONFIDENCE = 0.8
FAULTS = "synthetic faults"


class Outcome(NamedTuple):
    """One prediction. `is_correct` refers to the most probable class, even if the label is "unknown"."""

    is_correct: bool
    is_labeled: bool
    confidence: float


def quantize_samples(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as int16."""
    return np.round(samples.clip(-1, 1) * 32767).astype(np.int16)


def simulate_phone(samples: np.ndarray) -> np.ndarray:
    """Apply a 250 Hz to 7 kHz band-pass, a resonance at 2.8 kHz, noise at 30 dB SNR and MP3 at 48 kbit/s."""
    noise = np.random.default_rng(0).normal(size=len(samples))
    band_pass = scipy.signal.butter(2, [250, 7000], "band", fs=RATE, output="sos")
    filtered = scipy.signal.sosfilt(band_pass, samples + 1e-9 * noise)  # the noise avoids subnormal numbers
    filtered = 0.4 * (filtered + 1.5 * scipy.signal.lfilter(*scipy.signal.iirpeak(2800, 1.5, RATE), filtered))
    noisy = filtered + noise * filtered.std() * 10 ** (-30 / 20)
    buffer = BytesIO()
    options = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.945}
    soundfile.write(buffer, noisy.clip(-1, 1), RATE, **options)
    buffer.seek(0)
    return soundfile.read(buffer, dtype="float32")[0]


class Condition(NamedTuple):
    """A transform of samples at RATE, the sample rate of its output, and the window of the predictions."""

    transform: Callable[[np.ndarray], np.ndarray]
    sample_rate: int = RATE
    window: float | None = None


CONDITIONS = {
    "clean": Condition(np.asarray),
    "8 kHz": Condition(lambda samples: quantize_samples(soxr.resample(samples, RATE, 8000)), 8000),
    "AAC, 64 kbit/s": Condition(lambda samples: Codec("aac", 64_000, RATE).apply_to_samples(samples, RATE)),
    "simulated phone": Condition(simulate_phone),
    "0.5 s windows": Condition(np.asarray, window=0.5),
}


def generate_faults() -> Iterator[np.ndarray]:
    """Yield zeros, a constant, a dead microphone's noise, mains hum and test tones, of 1, 5 and 10 s."""
    for seconds in (1, 5, 10):
        phase = 2 * np.pi * np.arange(seconds * RATE) / RATE
        noise = np.random.default_rng(seconds).normal(size=len(phase))
        yield from (0 * noise, 0.3 + 0 * noise)
        yield from (noise * 10 ** (level_db / 20) for level_db in (-90, -70, -60))
        for hz in (50, 60):
            yield 0.05 * np.sum([np.sin(k * hz * phase) / k for k in range(1, 9)], axis=0) + 3e-4 * noise
        yield from (0.5 * np.sin(1000 * phase), 0.05 * np.sin(440 * phase) + 1e-3 * noise)


def predict_outcomes(
    model: Model,
    recordings: Iterable[tuple[Recording, str]],
    sample_rate: int | None = None,
    window: float | None = None,
) -> list[Outcome]:
    """Classify `recordings`, each with its label. The other arguments are those of `Model.stretches`."""
    labeled = [
        (stretch, label)
        for recording, label in recordings
        for stretch in model.stretches(recording, sample_rate, window)
    ]
    predictions = model.answer(stretch for stretch, _ in labeled)
    return [
        Outcome(
            max(each.probabilities, key=each.probabilities.__getitem__) == label,
            each.label != UNKNOWN_LABEL,
            each.confidence,
        )
        for each, (_, label) in zip(predictions, labeled, strict=True)
    ]


def predict_faults(model: Model) -> list[Outcome]:
    """Classify the synthetic faults."""
    return predict_outcomes(model, ((quantize_samples(samples), "") for samples in generate_faults()), RATE)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of the CSV file at `path`."""
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def measure_esc10(step: int, unknown_directory: Path | None) -> dict[str, list[Outcome]]:
    """Classify each test clip with its fold's model, and each clip of another class with one fold's model."""
    params, sources = load_params(paths.PARAMS), load_clip_sources()
    input_spec = build_input_spec(params.audio, params.denoise, params.features)
    labels = [row["label"] for row in hdf5.read_file(paths.MANIFEST, "rows")]
    splits = [split for split in load_splits() if split.name != FULL]
    unknown = defaultdict[str, list[Path]](list)
    if unknown_directory:
        for row in read_rows(unknown_directory / "meta/esc50.csv"):
            if row["esc10"] == "False":
                name = "other classes, " + ("fold 5" if row["fold"] == "5" else "folds 1 to 4")
                unknown[name].append(unknown_directory / "audio" / row["filename"])
    outcomes = defaultdict[str, list[Outcome]](list)
    for split_index, split in enumerate(splits):
        model = Model(build_artifact(input_spec, split.name))
        clips = [
            (soxr.resample(sources[index].read_signal(), sources[index].clip.rate, RATE), labels[index])
            for index in split.test[::step]
        ]
        for name, (transform, sample_rate, window) in CONDITIONS.items():
            recordings = ((transform(samples), label) for samples, label in clips)
            outcomes[name] += predict_outcomes(model, recordings, sample_rate, window)
        outcomes[FAULTS] += predict_faults(model)
        for name, files in unknown.items():
            selected = files[::step][split_index :: len(splits)]
            outcomes[name] += predict_outcomes(model, ((path, "") for path in selected))
    return outcomes


def measure_devices(step: int, manifest: Path) -> dict[str, list[Outcome]]:
    """Classify the clips of each device in `manifest` with the packaged model."""
    model, recordings = Model.load(paths.PACKAGE), defaultdict[str, list[tuple[Path, str]]](list)
    for row in read_rows(manifest):
        recordings[f"device {row['device']}"].append((manifest.parent / row["path"], row["label"]))
    outcomes = {name: predict_outcomes(model, recordings[name][::step]) for name in sorted(recordings)}
    return outcomes | {FAULTS: predict_faults(model)}


def print_outcomes(outcomes: dict[str, list[Outcome]]) -> None:
    """Print percentages, with the mean confidence, and its AUROC for clean clips against other classes."""
    print_header(
        "condition", "clips", "accuracy", "labeled", "confidently wrong", "confidence", "ECE", "AUROC"
    )
    for name, rows in outcomes.items():
        is_correct, is_labeled, confidence = map(np.array, zip(*rows, strict=True))
        is_confidently_wrong = is_labeled & ~is_correct & (confidence >= MIN_HIGH_CONFIDENCE)
        auroc = ""
        if name.startswith("other classes"):
            known = [outcome.confidence for outcome in outcomes["clean"]]
            auroc = f"{roc_auc_score([1] * len(known) + [0] * len(rows), [*known, *confidence]):.3f}"
        shares = [column.mean() for column in (is_correct, is_labeled, is_confidently_wrong, confidence)]
        shares.append(compute_calibration_error(confidence, is_correct))
        print_row(name, len(rows), *(f"{100 * share:.1f}" for share in shares), auroc)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    esc10 = commands.add_parser("esc10", help="after a run on ESC-10")
    esc10.add_argument("--unknown", type=Path, metavar="ESC50_DIRECTORY", help="adds the other 40 classes")
    airports = commands.add_parser("airports", help="after a run on one device")
    airports.add_argument("manifest", type=Path, help="a CSV file with the columns path, label and device")
    for command in (esc10, airports):
        command.add_argument("--step", type=int, default=1, metavar="N", help="use every Nth clip")
    options = parser.parse_args()
    if options.step < 1:
        parser.error(f"--step must be at least 1; got {options.step}")
    if options.command == "esc10":
        print_outcomes(measure_esc10(options.step, options.unknown))
    else:
        print_outcomes(measure_devices(options.step, options.manifest))


if __name__ == "__main__":
    main()
