"""The validation of recordings and streams, and their division into the input of predictions."""

import os
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO, TextIOBase
from os import PathLike
from pathlib import Path
from tempfile import mkstemp
from typing import BinaryIO, NamedTuple

import numpy as np

from scenetree.audio.arrays import convert_blocks, inspect_array, validate_sample_rate
from scenetree.audio.bands import BandGrid, inspect_levels, require_same_grid
from scenetree.audio.buffer import SampleBuffer
from scenetree.audio.files import inspect_file
from scenetree.audio.inspection import AudioInfo
from scenetree.audio.segmentation import AudioSource, Clip
from scenetree.errors import DataError, ParameterError
from scenetree.inference.windows import cut_windows

type Recording = str | PathLike[str] | np.ndarray | bytes | bytearray | memoryview | BinaryIO
type ErrorHandler = Callable[[DataError], None]
UNEXPECTED_RATE = "sample_rate must be omitted, because this model takes band levels"


class Stretch(NamedTuple):
    """Consecutive clips of one recording, which get one prediction."""

    name: str
    source: AudioSource
    clips: list[Clip]
    offset: int = 0  # the samples or frames of a stream before `source`, from whose start the clips count

    @property
    def span(self) -> tuple[float, float]:
        """The start and the end in seconds."""
        first, last = self.clips[0], self.clips[-1]
        return (self.offset + first.start) / first.rate, (self.offset + last.stop) / last.rate


def cut_recording(
    recording: Recording,
    sample_rate: float | None,
    window: float | None,
    *,
    grid: BandGrid | None,
    clip_seconds: float,
    on_loss: ErrorHandler,
) -> list[Stretch]:
    """Implement `Model.stretches`, for a model of audio or of band levels on `grid`."""
    name = str(recording) if isinstance(recording, str | PathLike) else ""
    subject = name or ("array" if isinstance(recording, np.ndarray) else "input")
    try:
        source, audio_info = _inspect_recording(recording, sample_rate, grid)
        stretches = [
            Stretch(name, source, clips) for clips in cut_windows([audio_info], window, clip_seconds)
        ]
    except DataError as error:
        raise DataError(f"{subject}: {error}") from None
    if audio_info.loss:
        on_loss(DataError(f"{subject}: {audio_info.loss}"))
    return stretches


def cut_stream(
    blocks: Iterable[np.ndarray], rate: float, window: float, *, grid: BandGrid | None, clip_seconds: float
) -> Iterator[Stretch]:
    """Yield a stretch for each window of `blocks`, and keep only the blocks that later windows need.

    An exception from `blocks`, or for an invalid block, ends the stream. It is raised after the last stretch.

    Args:
        blocks: As in `Model.predict_stream`.
        rate: From `get_stream_rate`.
        window: The window length in seconds.
        grid: The bands of a model of band levels, or None.
        clip_seconds: The target duration of a clip.
    """
    buffer, errors = SampleBuffer(), list[BaseException]()

    def buffer_blocks() -> Iterator[AudioInfo]:
        try:
            for block in _convert_levels(blocks, grid) if grid else convert_blocks(blocks):
                buffer.append_block(block)
                yield AudioInfo(buffer.stop, rate)
        except (Exception, KeyboardInterrupt) as error:
            errors.append(error)

    try:
        for clips in cut_windows(buffer_blocks(), window, clip_seconds):
            start, stop = clips[0].start, clips[-1].stop
            samples = buffer.read_samples(start, stop)
            buffer.discard_blocks(stop)
            clips = [
                clip._replace(start=clip.start - start, stop=clip.stop - start, channel_weights=None)
                for clip in clips
            ]
            yield Stretch("", samples.T if grid else samples, clips, start)
    except DataError as error:
        errors.append(error)
    if errors:
        raise errors[0]


def get_stream_rate(sample_rate: float | None, grid: BandGrid | None) -> float:
    """Return a stream's samples or frames per second; raise ParameterError if `sample_rate` is invalid."""
    if grid and sample_rate:
        raise ParameterError(UNEXPECTED_RATE)
    return 1 / grid.hop_seconds if grid else validate_sample_rate(sample_rate)


def _convert_levels(blocks: Iterable[np.ndarray], grid: BandGrid) -> Iterator[np.ndarray]:
    for levels in map(np.array, blocks):
        if inspect_levels(levels, grid).length:
            yield levels.T


def _inspect_recording(
    recording: Recording, sample_rate: float | None, grid: BandGrid | None
) -> tuple[AudioSource, AudioInfo]:
    if isinstance(recording, np.ndarray):
        if not grid:
            return inspect_array(recording, sample_rate)
        if sample_rate:
            raise DataError(UNEXPECTED_RATE)
        return recording, inspect_levels(recording, grid)
    if isinstance(recording, str | PathLike):
        path = Path(recording)
        if (path.suffix.lower() == ".npy") != bool(grid):
            raise DataError(f"file is not {'band levels' if grid else 'audio'}, which this model takes")
        if grid:
            require_same_grid(path, grid)
    else:
        path = _copy_to_temporary_file(recording)
    return path, inspect_file(path, grid)


class _TemporaryPath(Path):
    """A path that supports weak references, unlike its base class."""


def _copy_to_temporary_file(content: bytes | bytearray | memoryview | BinaryIO) -> Path:
    """Return a file with `content`. It is deleted when the returned object is no longer referenced."""
    source = BytesIO(content) if isinstance(content, bytes | bytearray | memoryview) else content
    if isinstance(source, TextIOBase) or not hasattr(source, "read"):
        raise ParameterError(
            f"recording must be a path, an array, bytes or a binary file object; got {type(source).__name__}"
        )
    descriptor, name = mkstemp(prefix="scenetree-")
    path = _TemporaryPath(name)
    weakref.finalize(path, Path(name).unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as file:
        shutil.copyfileobj(source, file)
    return path
