"""Inputs of stated shapes, most of them synthetic. They are used for timing only."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from scenetree.datasets.demo import EVENTS, OCTAVES_HZ, RATE, SCENES, Scene, synthesize_scene
from scenetree.execution.executors import run_tasks
from scenetree.sampling import seeds
from scenetree.storage.files import (
    write_json,
)


def write_audio(
    directory: Path, *, classes: int, recordings: int, files: int, seconds: float, stereo: bool = False
) -> Path:
    """Write a tree of class/recording/file. Stereo files have 24 bits, and mono files 16."""
    tasks = [
        (directory, label, number, files, seconds, stereo)
        for label in range(classes)
        for number in range(recordings)
    ]
    list(run_tasks(_write_recording, tasks, "synthesizing"))
    return directory


def _write_recording(
    directory: Path, label: int, number: int, files: int, seconds: float, stereo: bool
) -> None:
    rng = seeds.make_rng(0, "scene", label)
    scene = Scene(
        tuple(-np.cumsum(rng.uniform(1, 7, len(OCTAVES_HZ)))), tuple(rng.uniform(0, 20, len(EVENTS)))
    )
    samples = synthesize_scene(scene, files * seconds, seeds.make_rng(0, label, number))
    (site := directory / f"class{label}" / f"site{label}-{number}").mkdir(parents=True)
    for index, part in enumerate(np.array_split(samples, files)):
        channels = np.column_stack([part, np.roll(part, 9)]) if stereo else part
        soundfile.write(site / f"{index}.wav", channels, RATE, "PCM_24" if stereo else "PCM_16")


def write_noise_clips(directory: Path, *, classes: int, recordings: int, files: int) -> Path:
    """Write a tree like that of `write_audio`, of 1 s clips of colored noise, which is faster to make."""
    rng, bin_count = seeds.make_rng(0, "noise"), RATE // 2 + 1
    for label, class_levels in enumerate(-rng.uniform(1, 7, (classes, len(OCTAVES_HZ))).cumsum(axis=1)):
        for number in range(recordings):
            levels = np.interp(np.arange(bin_count), OCTAVES_HZ, rng.normal(class_levels, 2))
            spectra = rng.standard_normal((files, 2 * bin_count), np.float32).view(np.complex64)
            clips = np.fft.irfft(spectra * (10 ** (1 + levels / 20)).astype(np.float32))
            (site := directory / f"class{label}" / f"site{label}-{number}").mkdir(parents=True)
            for index, samples in enumerate(clips):
                soundfile.write(site / f"{index}.wav", samples, RATE, "PCM_16")
    return directory


def write_clips_like_esc10(directory: Path, clips_per_class: int) -> Path:
    """Write ten class directories of 5 s clips, and return their manifest, which has five folds."""
    write_audio(directory, classes=10, recordings=clips_per_class, files=1, seconds=5)
    rows = []
    for index, path in enumerate(sorted(directory.glob("*/*/*.wav"))):
        site = path.parent
        rows.append((path.rename(site.with_suffix(".wav")), site.parent.name, site.name, index % 5 + 1))
        site.rmdir()
    pd.DataFrame(rows, columns=["path", "label", "group", "fold"]).to_csv(
        directory / "clips.csv", index=False
    )
    return directory / "clips.csv"


def convert_to_wav(manifest: Path, directory: Path) -> Path:
    """Copy the clips of `manifest` to class directories of 16-bit WAV files, and return the new manifest.

    pyAudioAnalysis needs this layout, and cannot read Ogg with the current NumPy.
    """
    table = pd.read_csv(manifest)
    for index, row in table.iterrows():
        samples, rate = soundfile.read(manifest.parent / row["path"], dtype="float32")
        (path := directory / row["label"] / f"{index}.wav").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples.clip(-1, 1), rate, "PCM_16")
        table.loc[index, "path"] = str(path)
    table.to_csv(directory / "clips.csv", index=False)
    return directory / "clips.csv"


def write_long_file(path: Path, seconds: int) -> Path:
    """Write `seconds` of audio by repeating a 10 s scene."""
    samples = synthesize_scene(SCENES["cafe"], 10, seeds.make_rng(0, "long"))
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for _ in range(seconds // 10):
            file.write(samples)
    return path


def write_levels_like_tut(directory: Path) -> Path:
    """Write 1,170 clips of 60 bands by 1,501 frames in 15 classes, as in TUT 2016's development part."""
    rng = seeds.make_rng(0, "levels")
    write_json(
        directory / "bands.json", {"hop_seconds": 0.02, "centres_hz": np.geomspace(40, 20000, 60).tolist()}
    )
    for label, spectrum in enumerate(rng.normal(0, 1, (15, 60)).cumsum(axis=1)):
        for number in range(13):
            (site := directory / f"class{label}" / f"site{label}-{number}").mkdir(parents=True)
            site_spectrum = spectrum + rng.normal(0, 1, 60).cumsum()
            for index in range(6):
                np.save(
                    site / f"{index}.npy",
                    (site_spectrum[:, None] + rng.normal(0, 4, (60, 1501))).astype(np.float32),
                )
    return directory
