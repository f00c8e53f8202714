"""Parameters and small synthetic data sets for tests."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import soundfile
from ruamel.yaml import YAML

from scenetree.audio.bands import BandGrid
from scenetree.config.schema import parse_params
from scenetree.datasets.corpus import make_corpus
from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.datasets.recordings import load_recordings
from scenetree.sampling import seeds
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import TrainingSet
from scenetree.systems.registry import list_builtin_systems

ROOT = Path(__file__).parents[2]
RATE = 16000


def make_param_values(overrides):
    values = YAML(typ="safe", pure=True).load(ROOT / "params.yaml")
    for name, value in overrides.items():
        section, _, key = name.rpartition(".")
        (values[section] if section else values)[key] = value
    return values


def make_params(overrides=()):
    return parse_params(make_param_values(dict(overrides)))


def make_system_config(system, overrides=()):
    spec = list_builtin_systems()[system]
    return make_params(overrides).get_section(spec.section, spec.config_type)


def make_training_set(features, labels, indices):
    """Select the clips at `indices` from lists of arrays by feature name. Each clip is its own group."""
    features = select_features(features, indices)
    return TrainingSet("1", features, labels[indices], np.arange(len(indices)), labels.max() + 1)


def select_features(features, indices):
    return {name: RaggedArray.from_arrays(list(arrays)).select(indices) for name, arrays in features.items()}


def load_custom_corpus(path, **dataset_values):
    overrides = {f"dataset.{name}": value for name, value in dataset_values.items()}
    return load_corpus(make_params({"dataset.name": "custom", "dataset.path": str(path)} | overrides).dataset)


def load_corpus(config, evaluation=False):
    """Return the attributes of the recordings and of their corpus in one namespace."""
    recordings = load_recordings(config, evaluation=evaluation)
    return SimpleNamespace(**vars(recordings) | vars(make_corpus(recordings, config, packaged=False)))


def write_noise(path, seconds=0.3, rate=8000, channels=1, **options):
    """Write white noise that is seeded by the end of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = seeds.make_rng(0, *path.parts[-3:])
    soundfile.write(path, rng.normal(0, 0.1, (round(seconds * rate), channels)), rate, **options)
    return path


def write_classes(directory, classes=("bus", "park"), files=4):
    for label in classes:
        for number in range(files):
            write_noise(directory / label / f"{number}.wav")
    return directory


def convert_to_band_levels(directory, rows):
    """Write band levels for the `rows` of `write_scenes`, and update their paths."""
    grid = BandGrid(hop_seconds=0.02, centres_hz=tuple(np.arange(1, 21) * 400.0))
    (directory / "bands.json").write_text(grid.model_dump_json())
    for row in rows:
        levels = compute_band_levels(soundfile.read(directory / row["path"])[0])
        row["path"] = row["path"].replace(".flac", ".npy")
        np.save(directory / row["path"], levels)


def compute_band_levels(samples):
    """Return the levels of 20 equal bands in dB, shape (bands, frames), for frames of 320 `samples`."""
    frames = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    power = np.abs(np.fft.rfft(frames)[:, 1:]) ** 2
    return 10 * np.log10(power.reshape(-1, 20, 8).mean(axis=2).T + 1e-9)


def permute_first_fold_labels(manifest_path, rng):
    """Permute the labels of fold 1. A recording's clips change together, so each class keeps its groups."""
    manifest = pd.read_csv(manifest_path, dtype=str)
    recordings = manifest[manifest.fold == "1"].drop_duplicates("group")
    permuted = dict(zip(recordings.group, rng.permutation(recordings.label), strict=True))
    manifest["label"] = manifest.group.map(permuted).fillna(manifest.label)
    manifest.to_csv(manifest_path, index=False)


def write_scenes(directory):
    """Write three scenes of unequal clip lengths, in two folds and an evaluation part. Return the rows."""
    directory.mkdir(parents=True)
    rows = []
    for scene in ("cafe", "park", "street"):
        for recording, fold in enumerate(["1", "1", "1", "2", "2", "2", "eval"]):
            group = f"{scene}{recording}"
            samples = synthesize_scene(SCENES[scene], 0.8 + recording, seeds.make_rng(0, group), RATE)
            for number, clip in enumerate(np.array_split(samples, 2)):
                soundfile.write(directory / f"{group}-{number}.flac", clip, RATE)
                rows.append({"path": f"{group}-{number}.flac", "label": scene, "group": group, "fold": fold})
    return rows
