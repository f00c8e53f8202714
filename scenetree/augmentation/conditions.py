"""The test conditions of the stage `score_robustness`.

Apart from `Crop`, they use transforms that training does not, or parameters outside the training ranges.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soxr

from scenetree.augmentation.chain import Transform, TransformChain
from scenetree.augmentation.codec import Codec
from scenetree.augmentation.crop import Crop
from scenetree.augmentation.gain import Gain
from scenetree.augmentation.noise import Noise
from scenetree.augmentation.response import ZeroPhaseFilter

MU = 255
MU_LAW_LEVELS = 127
CLEAN = "clean"
DESCRIPTIONS = {
    CLEAN: "as recorded",
    "telephone": "8 kHz, 8-bit mu-law",
    "enclosure": "a comb filter, and no bass",
    "echo": "a flutter echo of 60 ms",
    "clipping": "10% of the samples clipped",
    "mp2_codec": "MP2 at 48 kbit/s",
    "noise": "pink noise at 10 dB SNR",
    "low_gain": "25 dB lower level",
    "short_window": "a random window of 0.5 s",
}


@dataclass(frozen=True)
class Telephone:
    """Resampling to 8 kHz, and 8-bit mu-law quantization relative to the clip's peak."""

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the degraded waveform, with the length and sample rate of `samples`."""
        narrow = soxr.resample(np.pad(samples, (0, sample_rate // 100)), sample_rate, 8000)
        peak = float(np.abs(narrow).max()) or 1.0
        codes = np.round(np.log1p(MU * np.abs(narrow) / peak) / np.log1p(MU) * MU_LAW_LEVELS)
        decoded = np.sign(narrow) * np.expm1(codes / MU_LAW_LEVELS * np.log1p(MU)) * peak / MU
        return soxr.resample(decoded, 8000, sample_rate)[: len(samples)]


@dataclass(frozen=True)
class Enclosure(ZeroPhaseFilter):
    """A microphone in a case: a comb filter from one reflection after `delay_seconds`, and no bass."""

    delay_seconds: float
    reflection: float

    def compute_gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the gain in dB at each of the positive `frequencies`, in Hz."""
        comb = np.abs(1 + self.reflection * np.exp(-2j * np.pi * frequencies * self.delay_seconds))
        return 20 * np.log10(comb * frequencies / (frequencies + 800))


@dataclass(frozen=True)
class Clipping:
    """An overloaded input, which clips at the `percentile` of the absolute sample values."""

    percentile: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the clipped waveform. Digital silence does not count toward the percentile."""
        magnitudes = np.abs(samples[samples != 0])
        limit = np.percentile(magnitudes, self.percentile) if len(magnitudes) else 0
        return samples.clip(-limit, limit)


@dataclass(frozen=True)
class Echo:
    """A flutter echo, which repeats every `delay_seconds` and is scaled by `feedback` each time."""

    delay_seconds: float
    feedback: float

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the waveform with its echoes, of the same shape as `samples`."""
        delay = round(self.delay_seconds * sample_rate)
        rows = np.pad(samples, (0, -len(samples) % delay)).reshape(-1, delay)
        for previous_row, row in pairwise(rows):  # avoids the slow import of scipy.signal
            row += self.feedback * previous_row
        return rows.ravel()[: len(samples)]


def build_test_conditions(seed: int) -> dict[str, TransformChain]:
    """Return the conditions by name, for one clip. Band-level data takes those with `supports_power`."""
    transforms: dict[str, Transform] = {
        "telephone": Telephone(),
        "enclosure": Enclosure(delay_seconds=0.0004, reflection=0.7),
        "echo": Echo(delay_seconds=0.06, feedback=0.5),
        "clipping": Clipping(percentile=90),
        "mp2_codec": Codec("mp2", 48_000, 32000),
        "noise": Noise(snr_db=10, tilt_db_per_octave=-3, seed=seed),
        "low_gain": Gain(-25),
        "short_window": Crop(seconds=0.5, position=np.random.default_rng(seed).random()),
    }
    return {name: TransformChain((transform,)) for name, transform in transforms.items()}
