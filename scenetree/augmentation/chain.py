"""The transform interfaces, and the description of an augmented copy."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.augmentation.response import FilterCascade, LinearFilter

MIN_POWER = 1e-20  # -200 dB, the floor of band-level input


class Transform(Protocol):
    """A frozen dataclass whose fields determine its output."""

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the transformed mono waveform, shape (sample_count,), without modifying `samples`."""


@runtime_checkable
class PowerTransform(Protocol):
    """A transform that also applies to band-level data."""

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return the transformed band powers, shape (frame_count, band_count), without modifying `power`."""


@dataclass(frozen=True)
class TransformChain:
    """Transforms in order of application. Its `repr` names each type and parameter, seeds included."""

    transforms: tuple[Transform, ...]

    @property
    def supports_power(self) -> bool:
        """Whether every transform applies to band-level data."""
        return all(isinstance(transform, PowerTransform) for transform in self.transforms)

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the float32 result of all transforms on a mono waveform, shape (sample_count,)."""
        for transform in self._merge_adjacent_filters():
            samples = transform.apply_to_samples(samples, sample_rate).astype(np.float32, copy=False)
        return samples

    def apply_to_power(self, power: np.ndarray, grid: BandGrid) -> np.ndarray:
        """Return positive float32 band powers, shape (frame_count, band_count).

        Transforms that require a waveform are skipped.
        """
        for transform in self.transforms:
            if isinstance(transform, PowerTransform):
                power = transform.apply_to_power(power, grid)
        return np.maximum(power, MIN_POWER, dtype=np.float32)

    def _merge_adjacent_filters(self) -> list[Transform]:
        merged: list[Transform] = []
        for transform in self.transforms:
            if (
                merged
                and isinstance(last := merged[-1], LinearFilter)
                and isinstance(transform, LinearFilter)
            ):
                merged[-1] = FilterCascade((last, transform))
            else:
                merged.append(transform)
        return merged
