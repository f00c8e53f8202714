"""Band-level data: `.npy` arrays of power in dB, bands by frames, and the `bands.json` beside them."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError, field_validator

from scenetree.audio.inspection import AudioInfo
from scenetree.config.limits import validate_duration
from scenetree.errors import DataError, format_bullet_list

MIN_LEVEL_DB, MAX_LEVEL_DB = -200, 200


class BandGrid(BaseModel, frozen=True, allow_inf_nan=False):
    """The frame hop and the band center frequencies of band-level data, as stored in `bands.json`."""

    hop_seconds: Annotated[float, Field(ge=0.001, le=10)]
    centres_hz: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=4, max_length=240)]

    @field_validator("centres_hz")
    @classmethod
    def _require_ascending(cls, centers: tuple[float, ...]) -> tuple[float, ...]:
        if (np.diff(centers) <= 0).any():
            raise ValueError("must ascend")
        return centers

    @property
    def frequencies(self) -> np.ndarray:
        """The center frequencies in Hz, shape (bands,)."""
        return np.array(self.centres_hz)

    def compute_power(self, levels: np.ndarray) -> np.ndarray:
        """Return linear power of shape (frames, bands), given `levels` in dB of shape (bands, frames)."""
        frames = levels.T.astype(np.float32, order="C")
        return np.exp(np.maximum(frames, MIN_LEVEL_DB) * np.float32(np.log(10) / 10))


def read_band_grid(path: Path) -> BandGrid:
    """Read the `bands.json` at `path`; raise DataError if it is missing or invalid."""
    if not path.is_file():
        raise DataError(f'band levels need {path}, such as {{"hop_seconds": 0.02, "centres_hz": [...]}}')
    try:
        return BandGrid.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        messages = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
        raise DataError(format_bullet_list(f"{path} is invalid", messages)) from None


def open_levels(path: Path) -> np.ndarray:
    """Memory-map the `.npy` file at `path`; raise DataError if it is truncated or not an array."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise DataError(f"file is not a complete .npy array: {error}") from None


def inspect_levels(levels: np.ndarray, grid: BandGrid) -> AudioInfo:
    """Return the properties of `levels`, shape (bands, frames); raise DataError unless they fit `grid`."""
    bands = len(grid.centres_hz)
    if levels.ndim != 2 or len(levels) != bands or levels.dtype.kind not in "fiu":
        raise DataError(
            f"array must hold {bands} bands x frames of numbers; got {levels.shape}, {levels.dtype}"
        )
    validate_duration(levels.shape[1] * grid.hop_seconds)
    if levels.size and not levels.max() <= MAX_LEVEL_DB:
        raise DataError(f"array has levels that are NaN or above {MAX_LEVEL_DB} dB")
    return AudioInfo(levels.shape[1], 1 / grid.hop_seconds, f"{bands} band levels")


def require_same_grid(path: Path, grid: BandGrid) -> None:
    """Raise DataError if the nearest `bands.json` in the parent directories of `path` differs from `grid`."""
    candidates = (directory / "bands.json" for directory in path.absolute().parents)
    grid_path = next(filter(Path.is_file, candidates), None)
    if grid_path and read_band_grid(grid_path) != grid:
        raise DataError(f"the bands or the hop in {grid_path} differ from the model's")
