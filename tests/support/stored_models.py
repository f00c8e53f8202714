"""Trains the version 2 files in tests/stored, and records their predictions.

They were written by `python -m tests.support.stored_models tests/stored`. The files of a released format
never change: add new ones under other names.
"""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile

from scenetree.inference.model_file import read_model
from scenetree.model import Model
from tests.support.helpers import RATE, ROOT, compute_band_levels, convert_to_band_levels, write_scenes
from tests.support.workspace import TINY, Workspace

STORED = ROOT / "tests/stored"
SHARED_OVERRIDES = TINY | {
    "dataset.name": "custom",
    "dataset.path": "../audio/clips.csv",
    "features.mel_bands": 16,
    "label_tree.trees": 4,
    "cnn.widths": [3],
    "cnn.filters": 4,
    "cnn.epochs": 8,
    "robustness.enabled": False,
}
# The first has audio input, the default networks and users' systems. The second has band-level input, the
# six-channel CNN, the strided DenseNet, `stats` without augmentation, and `transfer`.
OVERRIDES = {
    "version-2": {
        "augmentation.copies": 1,
        "cnn.dynamics_frames": [16, 32],
        "compact.enabled": True,
        "convolution.patch_frames": 16,
        "convolution.filters": 2,
    },
    "version-2-bands": {
        "augmentation.enabled": False,
        "cnn.dynamics_frames": [],
        "cnn.logit": False,
        "densenet.texture": False,
        "gmm.enabled": False,
        "svm.enabled": False,
        "transfer.enabled": True,
        "pretrained.model": "openai/whisper-tiny",
    },
}


def train_model(name, directory):
    """Run the pipeline in `directory` on 12 synthetic clips, and return the model file's path."""
    rows = [row for row in write_scenes(directory / "audio") if re.search(r"[1-4]-0\.flac", row["path"])]
    workspace = Workspace.create(directory / "project", SHARED_OVERRIDES)
    if name == "version-2-bands":
        convert_to_band_levels(directory / "audio", rows)
    else:
        workspace.run("python", "-m", "scenetree", "add-system", "logistic")
        workspace.run("python", "-m", "scenetree", "add-system", "convolution", "--library", "keras")
    pd.DataFrame(rows).to_csv(directory / "audio/clips.csv", index=False)
    workspace.set_params(OVERRIDES[name])
    workspace.run("dvc", "repro", "package")
    return workspace.root / "models/scenetree.h5"


def create_recordings():
    """Return three scenes, their mix, a filtered copy, a tone and silence; then short clips."""
    scenes = soundfile.read(STORED / "scenes.flac")[0].reshape(3, -1)
    high_pass = np.diff(scenes[0])
    tone = 0.1 * np.sin(np.arange(scenes.shape[1]) / 3) + 0.01 * scenes[1]
    return [*scenes, scenes.mean(axis=0), high_pass, tone, np.zeros_like(tone), *scenes[:2, : RATE * 3 // 10]]


def compute_predictions(path):
    """Return a table of the predictions of the model at `path`, and of each of its members alone."""
    artifact, recordings, rate = read_model(path), create_recordings(), RATE
    if not artifact.input_spec.mel_filters:
        recordings, rate = list(map(compute_band_levels, recordings)), None
    artifacts = {"ensemble": artifact}
    for member in artifact.members:
        # On 12 clips, the SVM's calibration gives nearly equal probabilities, which would hide a change.
        inverse_temperature = 1000 if member.name == "lte_fusion" else 1
        encoder = artifact.encoder if "pretrained" in member.required_features else None
        artifacts[member.name] = replace(
            artifact,
            members=(member,),
            monitor=None,
            inverse_temperature=inverse_temperature,
            encoder=encoder,
        )
    rows = [
        {"system": name, "status": prediction.status, "confidence": prediction.confidence}
        | ({} if prediction.status == "silent" else prediction.probabilities)
        for name, system_artifact in artifacts.items()
        for prediction in Model(system_artifact).predict_batch(recordings, rate)
    ]
    return pd.DataFrame(rows)


def write_stored_model(name, output_directory):
    """Write NAME.h5, and its predictions to NAME.csv."""
    path = output_directory / f"{name}.h5"
    with TemporaryDirectory() as directory:
        shutil.copyfile(train_model(name, Path(directory)), path)
    compute_predictions(path).to_csv(path.with_suffix(".csv"), index=False, float_format="%.4f")


if __name__ == "__main__":
    for model_name in sys.argv[2:] or OVERRIDES:
        write_stored_model(model_name, Path(sys.argv[1]))
