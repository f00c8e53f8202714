"""Seeded descriptions of the augmented copies that a system trains on."""

from collections.abc import Sequence

import numpy as np

from scenetree.audio.segmentation import Clip
from scenetree.augmentation.band_limit import BandLimit
from scenetree.augmentation.chain import Transform, TransformChain
from scenetree.augmentation.codec import Codec
from scenetree.augmentation.compression import Compressor
from scenetree.augmentation.crop import Crop
from scenetree.augmentation.edges import SilentEdges
from scenetree.augmentation.gain import Gain
from scenetree.augmentation.microphone import Microphone
from scenetree.augmentation.noise import Noise
from scenetree.augmentation.room import Room
from scenetree.sampling.seeds import make_rng

CODECS = (
    *(Codec("aac", bit_rate, 44100) for bit_rate in (32_000, 48_000, 96_000)),
    *(Codec("libmp3lame", bit_rate, 44100) for bit_rate in (32_000, 56_000, 96_000)),
    *(Codec("libopus", bit_rate, 48000) for bit_rate in (16_000, 32_000)),
)
SILENT_EDGES_PROBABILITY = 0.2
MIN_CROP_SECONDS = 0.2
MAX_CROP_FRACTION = 0.6
MAX_SOURCE_CLIPS = 2000  # the copies estimate one covariance for all classes, which more would not improve


def select_source_clips(clips: Sequence[Clip], seed: int) -> np.ndarray:
    """Return the sorted indices of the clips that get copies. Adding a clip replaces at most one of them."""
    ranks = [make_rng(seed, "augment", clip.content_hash, clip.start).random() for clip in clips]
    return np.sort(np.argsort(ranks, kind="stable")[:MAX_SOURCE_CLIPS])


def draw_clip_chains(clip: Clip, copy_count: int, seed: int) -> list[TransformChain]:
    """Return the chain of the crop of `clip`, followed by those of `copy_count` simulated recorders."""
    rngs = [
        make_rng(seed, "augment", clip.content_hash, clip.start, index) for index in range(1 + copy_count)
    ]
    return [draw_crop_chain(clip.seconds, rngs[0]), *map(draw_recorder_chain, rngs[1:])]


def draw_recorder_chain(rng: np.random.Generator) -> TransformChain:
    """Draw a simulated recorder, in signal order: room, microphone, self-noise, gain control, storage."""
    # Each transform with its probability. All are drawn, so that one probability does not affect the others.
    candidates: list[tuple[float, Transform]] = [
        (0.4, Room(_draw_log_uniform(rng, 0.02, 0.6), rng.uniform(-3, 15), _draw_seed(rng))),
        (0.9, Microphone(rng.normal(0, 1.5), rng.uniform(1, 7), _draw_seed(rng))),
        (0.6, BandLimit(_draw_log_uniform(rng, 40, 600), int(rng.integers(1, 5)), high_pass=True)),
        (0.3, BandLimit(_draw_log_uniform(rng, 3000, 16000), int(rng.integers(1, 7)))),
        (0.6, Noise(rng.uniform(12, 50), rng.uniform(-5, 1), _draw_seed(rng))),
        (0.4, Compressor(rng.uniform(-20, 3), rng.uniform(1.5, 6), _draw_log_uniform(rng, 0.005, 0.5))),
        (1.0, Gain(rng.uniform(-20, 20))),
        (0.3, BandLimit(_draw_log_uniform(rng, 3000, 18000), order=100)),  # a lower sample rate
        (0.3, CODECS[rng.integers(len(CODECS))]),
    ]
    transforms = [transform for chance, transform in candidates if rng.random() < chance]
    if rng.random() < SILENT_EDGES_PROBABILITY:
        transforms.append(SilentEdges(rng.uniform(0.01, 0.08), rng.uniform(0, 0.06), rng.uniform(-120, -30)))
    return TransformChain(tuple(transforms))


def draw_crop_chain(clip_seconds: float, rng: np.random.Generator) -> TransformChain:
    """Draw a window of log-uniform duration, from 0.2 s to 60% of `clip_seconds`."""
    max_seconds = MAX_CROP_FRACTION * clip_seconds
    seconds = _draw_log_uniform(rng, MIN_CROP_SECONDS, max(max_seconds, MIN_CROP_SECONDS))
    return TransformChain((Crop(seconds, rng.random()),))


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))
