"""The synthetic demo: scenes made of a background and sparse events.

All scenes use the same event types, and each recording draws its spectrum, level and event rates at random.
So the clips of one recording are more similar than those of one class, as in real data.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy import fft

from scenetree.config.environment import get_cache_directory
from scenetree.execution.executors import run_tasks
from scenetree.execution.fingerprints import compute_fingerprint
from scenetree.sampling import seeds
from scenetree.storage.files import write_atomically, write_text

RATE = 44100
RECORDINGS_PER_SCENE, CLIPS_PER_RECORDING, CLIP_SECONDS = 5, 3, 8
OCTAVES_HZ = 62.5 * 2.0 ** np.arange(9)
EVENTS = ("chirp", "knock", "voice", "engine", "beep")


class Scene(NamedTuple):
    """A synthetic scene's background spectrum and event rates."""

    octave_db: tuple[float, ...]  # at OCTAVES_HZ
    events_per_minute: tuple[float, ...]  # in the order of EVENTS


SCENES = {
    "cafe": Scene((0, 0, 0, -3, -8, -14, -20, -26, -34), (1, 20, 34, 1, 5)),
    "office": Scene((0, -1, -3, -7, -12, -17, -22, -27, -34), (1, 22, 10, 1, 16)),
    "park": Scene((0, -3, -7, -11, -14, -17, -21, -26, -33), (30, 3, 10, 4, 1)),
    "station": Scene((0, 0, -2, -5, -9, -15, -22, -29, -37), (2, 8, 18, 12, 14)),
    "street": Scene((0, -2, -5, -8, -10, -15, -22, -30, -38), (10, 4, 8, 20, 4)),
}


def generate_demo(seed: int) -> Path:
    """Generate the demo's missing audio for `seed` in the cache, and return the path of its manifest."""
    directory = get_cache_directory() / "demo" / f"{seed}-{compute_fingerprint(__name__)[:12]}"
    manifest = directory / "clips.csv"
    recordings = [
        (scene, f"{scene}{number}") for scene in SCENES for number in range(1, RECORDINGS_PER_SCENE + 1)
    ]
    missing = [
        (directory, seed, scene, name)
        for scene, name in recordings
        if not all((directory / path).exists() for path in _list_clip_paths(scene, name))
    ]
    list(run_tasks(_write_recording, missing, "generating the demo"))
    rows = [
        f"{path},{scene},{name}\n" for scene, name in recordings for path in _list_clip_paths(scene, name)
    ]
    write_text(manifest, "path,label,group\n" + "".join(rows))
    return manifest


def synthesize_scene(scene: Scene, seconds: float, rng: np.random.Generator, rate: int = RATE) -> np.ndarray:
    """Return `seconds` of synthetic mono audio of `scene` at `rate` Hz, shape (sample_count,)."""
    length = round(seconds * rate)
    spectrum_db = np.array(scene.octave_db) + rng.normal(0, 1.2, len(OCTAVES_HZ))
    samples = _synthesize_noise(length, spectrum_db, rate, rng)
    samples *= np.interp(np.arange(length), np.linspace(0, length, 12), rng.lognormal(0, 0.15, 12))
    for kind, per_minute in zip(EVENTS, scene.events_per_minute, strict=True):
        gain, pitch = rng.lognormal(0.3, 0.4), rng.lognormal(0, 0.1)
        for _ in range(rng.poisson(per_minute * rng.lognormal(0, 0.4) * seconds / 60)):
            start = rng.integers(length)
            event = _synthesize_event(kind, pitch * rng.lognormal(0, 0.08), rate, rng)[: length - start]
            samples[start : start + len(event)] += gain * rng.lognormal(0, 0.4) * event
    return samples * min(0.01 * rng.lognormal(0, 0.4), 0.99 / np.abs(samples).max())


def _list_clip_paths(scene: str, recording: str) -> list[str]:
    return [f"{scene}/{recording}-{clip}.wav" for clip in range(1, CLIPS_PER_RECORDING + 1)]


def _write_recording(directory: Path, seed: int, scene: str, name: str) -> None:
    samples = synthesize_scene(
        SCENES[scene], CLIPS_PER_RECORDING * CLIP_SECONDS, seeds.make_rng(seed, "demo", name)
    )
    for path, clip in zip(_list_clip_paths(scene, name), np.split(samples, CLIPS_PER_RECORDING), strict=True):
        with write_atomically(directory / path) as temporary:
            soundfile.write(temporary, clip, RATE, "PCM_16", format="WAV")


def _synthesize_noise(length: int, octave_db: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    gains_db = np.interp(np.log(fft.rfftfreq(length, 1 / rate) + 1), np.log(OCTAVES_HZ), octave_db)
    noise = fft.irfft(fft.rfft(rng.standard_normal(length)) * 10 ** (gains_db / 20), length)
    return noise / noise.std()


def _synthesize_event(kind: str, pitch: float, rate: int, rng: np.random.Generator) -> np.ndarray:
    seconds = {"chirp": 0.4, "knock": 0.15, "voice": 0.8, "engine": 2.5, "beep": 0.3}[kind]
    t = np.arange(round(seconds * rate)) / rate
    envelope = np.sin(np.pi * t / seconds)

    def synthesize_tone(hz: np.ndarray, harmonic_count: int) -> np.ndarray:
        phase = 2 * np.pi * np.cumsum(pitch * hz) / rate
        return np.sum([np.sin(k * phase) / k for k in range(1, harmonic_count + 1)], axis=0)

    match kind:
        case "chirp":
            return 0.8 * synthesize_tone(3000 + 1200 * (t * 10 % 1), 1) * envelope
        case "knock":
            return (
                3
                * (rng.standard_normal(len(t)) / 2 + synthesize_tone(np.full(len(t), 900), 2))
                * np.exp(-40 * t)
            )
        case "voice":
            return 1.5 * synthesize_tone(170 + 25 * np.sin(9 * t), 10) * envelope * np.sin(12 * t) ** 2
        case "engine":
            return 1.2 * (synthesize_tone(80 - 8 * t, 8) + rng.standard_normal(len(t)) / 5) * envelope**2
        case _:
            return 0.6 * synthesize_tone(np.full(len(t), 1400), 2) * np.minimum(10 * envelope, 1)
