"""Decoding with libsndfile."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from scenetree.audio.channels import ChannelWeights, compute_channel_weights, compute_covariance, mix_channels
from scenetree.audio.fileview import FileView
from scenetree.audio.pcm import decode_pcm_bytes, mix_stereo_bytes
from scenetree.audio.report import BLOCK_FRAMES, Block, DecodeReport
from scenetree.config.limits import validate_header
from scenetree.errors import DataError

UNKNOWN_LENGTH = (1 << 63) - 1
# The subtypes that libsndfile seeks exactly, with their bytes per sample. FLAC's subtypes are among them.
SAMPLE_BYTES = {
    **{"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1},
    **{"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8},
}
FILE_CHANGED = "file has changed since it was inspected"


class _SequentialFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise `read` seeks after each block, which is inexact in MP3 and fails in some FLAC files.
        return False


def open_sound_file(source: FileView | io.RawIOBase) -> soundfile.SoundFile | None:
    """Open `source` by its content and not the file's suffix; return None if libsndfile cannot."""
    file: Any = source
    if isinstance(source, FileView):
        # A descriptor is faster than Python callbacks. libsndfile closes it, also on failure.
        file = os.open(source.file.name, os.O_RDONLY) if source.is_whole_file() else source.open()
    try:
        return _SequentialFile(file, "r")
    except soundfile.LibsndfileError:
        return None


def decode_sound_file(
    file: soundfile.SoundFile, report: DecodeReport, max_length: int = UNKNOWN_LENGTH
) -> Iterator[Block]:
    """Yield up to `max_length` samples of `file`, and close it. Record any loss in `report`.

    Raises:
        DataError: If the header exceeds a limit.
    """
    with file:
        stated_length = min(file.frames, max_length)
        is_stated = stated_length != UNKNOWN_LENGTH
        validate_header(file.channels, file.samplerate, stated_length / file.samplerate if is_stated else 0)
        report.codec = report.codec or file.subtype
        report.is_seekable = file.subtype in SAMPLE_BYTES
        remaining = stated_length
        try:
            while len(samples := _read_block(file, min(BLOCK_FRAMES, remaining))):
                remaining -= len(samples)
                yield samples, file.samplerate
        except soundfile.LibsndfileError:
            report.is_damaged = True
        else:
            # libsndfile only estimates the length of MP3.
            report.is_damaged |= is_stated and remaining > 0 and file.format != "MP3"


def _read_block(file: soundfile.SoundFile, length: int) -> np.ndarray:
    if file.subtype == "PCM_16":  # NumPy converts to the same floats several times as fast as libsndfile
        return file.read(length, "int16", always_2d=True) * np.float32(2**-15)
    return file.read(length, "float32", always_2d=True)


class SeekableFile:
    """A file in which libsndfile seeks exactly.

    Raises:
        soundfile.LibsndfileError: If libsndfile cannot open or decode the file.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb", buffering=0) as raw:
            self._file = _SequentialFile(os.dup(raw.fileno()), "r")
            self._raw = io.FileIO(os.dup(raw.fileno()))  # shares its offset with libsndfile

    def read_mono(self, start: int, stop: int, channel_weights: ChannelWeights | None) -> np.ndarray:
        """Return `mix_channels` of samples `start` to `stop`; raise DataError if the file ends earlier."""
        file, length = self._file, stop - start
        file.seek(start)
        is_little_endian_wav = file.format in ("WAV", "WAVEX") and file.endian != "BIG"
        if not is_little_endian_wav or file.subtype not in ("PCM_16", "PCM_24"):
            if len(samples := file.read(length, "float32", always_2d=True)) < length:
                raise DataError(FILE_CHANGED)
            return mix_channels(samples, channel_weights)
        # libsndfile's conversion to float would take longer than the STFT.
        width = SAMPLE_BYTES[file.subtype]
        if file.channels == 2 and not channel_weights:
            mono = np.empty(length, np.float32)
            moments = np.sum(
                [mix_stereo_bytes(data, block, width) for data, block in self._read_blocks(mono)], axis=0
            )
            if channel_weights == () or not compute_channel_weights(compute_covariance(moments, length)):
                return mono
            file.seek(start)
        samples = np.empty((length, file.channels), np.float32)
        for data, block in self._read_blocks(samples):
            decode_pcm_bytes(data, block.ravel(), width)
        return samples[:, 0] if file.channels == 1 else mix_channels(samples, channel_weights)

    def close(self) -> None:
        """Close the file."""
        self._file.close()
        self._raw.close()

    def _read_blocks(self, output: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the PCM bytes for each block of `output`, from libsndfile's offset on, and that block."""
        stride = self._file.channels * SAMPLE_BYTES[self._file.subtype]
        buffer = np.empty(BLOCK_FRAMES * stride + 4, np.uint8)
        for start in range(0, len(output), BLOCK_FRAMES):
            block = output[start : start + BLOCK_FRAMES]
            if self._raw.readinto(buffer[: len(block) * stride].data) < len(block) * stride:
                raise DataError(FILE_CHANGED)
            yield buffer, block


def can_seek(path: Path, length: int) -> bool:
    """Return whether libsndfile reaches `length` samples in the file at `path` with its header as it is."""
    try:
        with soundfile.SoundFile(os.open(path, os.O_RDONLY)) as file:
            return length <= file.frames < UNKNOWN_LENGTH
    except soundfile.LibsndfileError:
        return False
