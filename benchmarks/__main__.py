"""Time scenetree against the alternatives, with the same input, the same cores, and an empty cache."""

import argparse
import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measure import (
    Cost,
    configure_workspace,
    print_comparison,
    print_header,
    run_module,
    run_stages,
)
from scenetree.config.devices import ONEDNN_ENV_VARS
from scenetree.execution.workers import SINGLE_THREAD_ENV_VARS
from scenetree.pipeline import paths
from scenetree.pipeline.recipes import write_overrides
from scenetree.storage import hdf5

REPEATS = 3
REFERENCE_CLIPS = 10
PREDICT_SECONDS, REFERENCE_PREDICT_SECONDS = 3600, 300
PARTS = (
    "cold-start",
    "predict",
    "compact",
    "features",
    "networks",
    "quick",
    "pretrained",
    "forests",
    "stages",
)


def parse_printed_costs(cost: Cost) -> list[Cost]:
    """Return the times that a process measured and printed, one on each line."""
    return [Cost(float(line), cost.megabytes) for line in cost.output.split()]


def benchmark_features(scratch: Path, scale: float) -> str:
    """Compare denoise, featurize and the MFCCs with the alternatives. Return a note on storage size."""
    recordings = max(round(30 * scale), 4)
    audio = data.write_audio(
        scratch / "audio", classes=4, recordings=recordings, files=2, seconds=30, stereo=True
    )
    files, directory = sorted(audio.rglob("*.wav")), configure_workspace(scratch / "features", audio)
    # Both sides keep compiled code on disk after their first run, so neither is timed compiling.
    run_stages("download", directory=directory, cores=2)
    run_module("benchmarks.reference_features", files[0], directory=directory, cores=1)
    costs, reference_costs = [], []
    for repeat in range(REPEATS):
        costs.append(run_stages("denoise", "featurize", directory=directory, cores=1))
        sample_files = files[repeat :: len(files) // REFERENCE_CLIPS]
        total = run_module("benchmarks.reference_features", *sample_files, directory=directory, cores=1)
        warm_seconds = [cost.seconds for cost in parse_printed_costs(total)][1:]
        reference_costs.append(
            Cost(
                total.seconds + sum(warm_seconds) / len(warm_seconds) * (len(files) - len(sample_files)),
                total.megabytes,
            )
        )
    print_comparison(
        f"denoise + featurize, {len(files) / 2:g} min, one core (alternative: a sample, scaled)",
        costs,
        reference_costs,
    )

    costs, reference_costs = (
        parse_printed_costs(run_module("benchmarks.mfcc_time", side, files[0], directory=directory, cores=1))
        for side in ("scenetree", "reference")
    )
    print_comparison("MFCCs of 30 s, one core (scenetree with deltas)", costs, reference_costs)
    feature_bytes, audio_bytes = (
        sum(path.stat().st_size for path in paths) for paths in ((directory / "data").glob("*.h5"), files)
    )
    return f"The stored features take {feature_bytes / audio_bytes:.1%} of the audio as 24-bit stereo WAV."


def prepare_folds(directory: Path, levels: Path, folds: int, overrides: Mapping[str, Any]) -> None:
    """Run the download stage, and keep only `folds` splits. Splits are independent tasks."""
    run_stages("download", directory=configure_workspace(directory, levels, overrides), cores=2)
    hdf5.write_file(
        directory / paths.SPLITS, dict(list(hdf5.read_file(directory / paths.SPLITS).items())[:folds])
    )


def benchmark_forests(directory: Path, levels: Path) -> None:
    """Compare fit_label_tree and embed_lte with scikit-learn's forests, and two cores with one."""
    stages = ("fit_label_tree", "embed_lte")
    prepare_folds(directory, levels, 1, {})
    fit, embed = (run_stages(stage, directory=directory, cores=2) for stage in stages)
    reference_costs = [
        parse_printed_costs(
            run_module("benchmarks.reference_forests", channel, directory=directory, cores=2)
        )[0]
        for channel in ("gam0", "log1")
    ]
    title = "fit_label_tree + embed_lte, one fold (alternative: 2 trees a node, scaled)"
    print_comparison(title, [fit + embed], reference_costs)
    for stage, two_core_costs in zip(stages, (fit, embed), strict=True):
        compare_core_counts(stage, [two_core_costs], directory)


def benchmark_training_stages(directory: Path, levels: Path) -> None:
    """Compare two cores with one. With few epochs, the serial start-up weighs more than in a full run."""
    overrides = {"label_tree.trees": 2, "cnn.epochs": 5, "densenet.epochs": 2, "gmm.frames_per_class": 10_000}
    prepare_folds(directory, levels, 2, overrides)
    run_stages("fit_label_tree", "embed_lte", "cull", directory=directory, cores=2)
    for stage in ("train_cnn_lte", "train_densenet", "train_gmm"):
        compare_core_counts(stage, [run_stages(stage, directory=directory, cores=2)], directory)


def compare_core_counts(stage: str, two_core_costs: Sequence[Cost], directory: Path) -> None:
    """Run `stage` on one core, and print it against `two_core_costs`."""
    print_comparison(
        f"{stage}, two cores against one", two_core_costs, [run_stages(stage, directory=directory, cores=1)]
    )


def benchmark_networks(directory: Path) -> None:
    """Compare the training time of the networks with that of standard Keras layers."""

    def train_in_parallel(side: str, network: str) -> list[Cost]:
        """Train one network on each core, as the stages do."""

        def run_training(_: int) -> Cost:
            return run_module(
                "benchmarks.training_time",
                side,
                network,
                directory=directory,
                cores=2,
                **SINGLE_THREAD_ENV_VARS | ONEDNN_ENV_VARS,
            )

        with ThreadPoolExecutor(2) as pool:
            one, other = map(parse_printed_costs, pool.map(run_training, range(2)))
        return [
            Cost(1 / (1 / a.seconds + 1 / b.seconds), a.megabytes + b.megabytes)
            for a, b in zip(one, other, strict=True)
        ]

    for network, name in (
        ("1-mix", "1-mix CNN-LTE, a clip"),
        ("1-max", "1-max CNN-LTE, a clip"),
        ("densenet", "DenseNet, a patch"),
    ):
        costs = train_in_parallel("scenetree", network)
        reference = run_module("benchmarks.training_time", "reference", network, directory=directory, cores=2)
        print_comparison(f"training {name}", costs, parse_printed_costs(reference))
        if network == "densenet":  # much of its ratio comes from running one split on each core
            print_comparison(
                "the same, with two reference networks in parallel",
                costs,
                train_in_parallel("reference", network),
            )


def benchmark_pretrained(directory: Path) -> None:
    """Compare the encoders with Transformers' feature extractor and forward pass."""
    for model in ("openai/whisper-tiny", "laion/clap-htsat-fused"):
        timings = parse_printed_costs(
            run_module("benchmarks.encoder_time", model, directory=directory, cores=1)
        )
        print_comparison(f"embedding 5 s with {model}, one core", timings[::2], timings[1::2])


def run_predict(model: Path, recording: Path) -> list[Cost]:
    """Time `scenetree predict` in new processes."""
    arguments = ("scenetree", "predict", model, recording)
    return [run_module(*arguments, directory=recording.parent, cores=2) for _ in range(REPEATS)]


def benchmark_cold_start(directory: Path, model: Path) -> None:
    """Compare the prediction of one clip with the import of TensorFlow, both as whole processes."""
    arguments = ("timeit", "--number=1", "--repeat=1", "import tensorflow")
    # The first import reads the libraries from the disk, so it is left out.
    _, *reference_costs = (run_module(*arguments, directory=directory, cores=2) for _ in range(1 + REPEATS))
    costs = run_predict(model, data.write_long_file(directory / "clip.wav", 10))
    print_comparison("one clip from a cold start (alternative: importing TensorFlow)", costs, reference_costs)


def benchmark_predict(directory: Path, models: Mapping[str, Path], scale: float) -> None:
    """Compare `scenetree predict` with pyAudioAnalysis, for each of `models` by its description."""
    seconds, part_seconds = (
        10 * math.ceil(scale * full / 10) for full in (PREDICT_SECONDS, REFERENCE_PREDICT_SECONDS)
    )
    recording = data.write_long_file(directory / "long.wav", seconds)
    part = data.write_long_file(directory / "part.wav", part_seconds)
    reference = run_module("benchmarks.reference_predict", part, directory=directory, cores=2)
    reference_costs = [
        Cost(cost.seconds * seconds / part_seconds, cost.megabytes) for cost in parse_printed_costs(reference)
    ]
    for name, model in models.items():
        title = f"predict, {seconds / 60:g} min, {name} (alternative: a part without its start-up, scaled)"
        print_comparison(title, run_predict(model, recording), reference_costs)


def create_workspace(directory: Path, dataset: Path, recipe: str) -> Path:
    """Create a workspace for `dataset` as a user does, and apply `recipe`."""
    run_module("scenetree", "init", directory, "--data", dataset, directory=directory.parent, cores=2)
    run_module("scenetree", "use", recipe, directory=directory, cores=2)
    return directory


def train_compact_model(scratch: Path) -> Path:
    """Return a model of the recipe `compact`, whose speed does not depend on the number of training clips."""
    audio = data.write_audio(scratch / "compact-audio", classes=2, recordings=4, files=1, seconds=10)
    directory = create_workspace(scratch / "compact", audio, "compact")
    write_overrides(directory / paths.PARAMS, {"dataset.folds": 2})
    run_module("dvc", "repro", "package", directory=directory, cores=2)
    return directory / paths.PACKAGE


def benchmark_quick(scratch: Path, manifest: Path | None, scale: float) -> str:
    """Compare the recipe `quick` with pyAudioAnalysis's training. Return a note on CPU time."""
    audio = scratch / "quick-audio"
    if manifest:
        dataset = data.convert_to_wav(manifest, audio)
    else:
        dataset = data.write_clips_like_esc10(audio, clips_per_class=max(round(40 * scale), 5))
    directory, costs, cpu_seconds = create_workspace(scratch / "quick", dataset, "quick"), [], []
    for arguments in (("dvc", "repro", "package"), ("benchmarks.reference_training", audio)):
        start = os.times()
        costs.append(run_module(*arguments, directory=directory, cores=2))
        end = os.times()
        cpu_seconds.append(
            end.children_user + end.children_system - start.children_user - start.children_system
        )
    title = (
        f"from {'ESC-10' if manifest else 'synthetic clips'} to a model, recipe quick (alternative: an SVM)"
    )
    print_comparison(title, costs[:1], costs[1:])
    remainder = run_module(
        "dvc", "repro", "--single-item", "score_robustness", "report", directory=directory, cores=2
    )
    return (
        f"The recipe quick takes {cpu_seconds[0]:.0f} s of CPU time, and pyAudioAnalysis "
        f"{cpu_seconds[1]:.0f} s. score_robustness and report take another {remainder.seconds:.1f} s."
    )


def parse_options() -> argparse.Namespace:
    """Return the validated command-line options."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--tut", type=Path, help="the manifest of TUT 2016's development part")
    parser.add_argument("--esc10", type=Path, help="the manifest of ESC-10, for quick")
    parser.add_argument(
        "--model", type=Path, default=paths.PACKAGE, help="for cold-start and predict; `make run` writes it"
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="the fraction of the synthetic audio to use, for a short trial"
    )
    options = parser.parse_args()
    if {"cold-start", "predict"} & set(options.only) and not options.model.exists():
        parser.error(f"there is no {options.model}: run `make run` first, or select other parts with --only")
    if not options.scale > 0:
        parser.error(f"--scale must be positive; got {options.scale}")
    return options


def main() -> None:
    """Print the table of the selected parts."""
    options, notes = parse_options(), []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_module("scenetree.inference.precompile", directory=scratch, cores=2)
        print_header("work", "scenetree: time, peak memory", "alternative", "ratio (range)")
        if "cold-start" in options.only:
            benchmark_cold_start(scratch, options.model.absolute())
        models = {"default ensemble": options.model.absolute()} if "predict" in options.only else {}
        if "compact" in options.only:
            models["compact"] = train_compact_model(scratch)
        if models:
            benchmark_predict(scratch, models, options.scale)
        if "features" in options.only:
            notes.append(benchmark_features(scratch, options.scale))
        if "networks" in options.only:
            benchmark_networks(scratch)
        if "quick" in options.only:
            notes.append(benchmark_quick(scratch, options.esc10, options.scale))
        if "pretrained" in options.only:
            benchmark_pretrained(scratch)
        if {"forests", "stages"} & set(options.only):
            levels = options.tut.absolute() if options.tut else data.write_levels_like_tut(scratch / "levels")
            notes.append(
                f"Forests and stages ran on {'TUT 2016' if options.tut else 'synthetic levels of TUT size'}."
            )
            directory = configure_workspace(scratch / "tut", levels)
            run_stages("download", "denoise", "featurize", directory=directory, cores=2)
            if "forests" in options.only:
                benchmark_forests(directory, levels)
            if "stages" in options.only:
                benchmark_training_stages(directory, levels)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
