"""Reading of clips from files and arrays."""

from pathlib import Path
from typing import Self

import numpy as np
import soundfile
import soxr

from scenetree.audio.buffer import SampleBuffer
from scenetree.audio.channels import ChannelWeights, mix_channels
from scenetree.audio.decoding import decode_file
from scenetree.audio.pcm import remove_offset
from scenetree.audio.report import DecodeReport
from scenetree.audio.segmentation import AudioSource, Clip
from scenetree.audio.sndfile import FILE_CHANGED, SeekableFile
from scenetree.errors import DataError


class ClipReader:
    """Reads clips as mono samples, and keeps the last file open. Use an instance in one thread only.

    Clips of one file that are read in ascending order of `start` cost one sequential pass in total. An
    earlier `start` restarts the pass, unless the file is seekable.

    Args:
        mixes_per_file: Apply `clip.channel_weights`, which hold for the whole recording, as model format
            version 1 does. By default, each clip's weights are computed from its samples.
    """

    def __init__(self, *, mixes_per_file: bool = False) -> None:
        self._mixes_per_file = mixes_per_file
        self._file: SeekableFile | _SequentialDecoder | None = None
        self._signature: tuple[object, ...] = ()

    def read(self, source: AudioSource, clip: Clip) -> np.ndarray:
        """Return `clip` as float32 of shape (samples,) at `clip.rate`, without its DC offset.

        Args:
            source: The path of the inspected file, or float32 samples of shape (samples, channels).
            clip: The range to read.

        Raises:
            DataError: If the file cannot be read, or no longer holds the clip.
        """
        channel_weights = clip.channel_weights if self._mixes_per_file else None
        if isinstance(source, Path):
            mono = self._read_file(source, clip, channel_weights)
        else:
            mono = mix_channels(source[clip.start : clip.stop], channel_weights)
        remove_offset(mono)
        return mono

    def close(self) -> None:
        """Close the open file, if any. The reader remains usable."""
        if self._file:
            self._file.close()
        self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read_file(self, path: Path, clip: Clip, channel_weights: ChannelWeights | None) -> np.ndarray:
        try:
            stat = path.stat()
            signature = (
                path,
                clip.is_seekable,
                stat.st_ino,
                stat.st_size,
                stat.st_mtime_ns,
                stat.st_ctime_ns,
            )
            if not self._file or signature != self._signature:
                self.close()
                self._file = SeekableFile(path) if clip.is_seekable else _SequentialDecoder(path)
                self._signature = signature
            try:
                return self._file.read_mono(clip.start, clip.stop, channel_weights)
            except soundfile.LibsndfileError:  # wrong FLAC metadata can prevent seeking but not decoding
                self.close()
                self._file = _SequentialDecoder(path)
                return self._file.read_mono(clip.start, clip.stop, channel_weights)
        except BaseException as error:
            self.close()  # the decoder's position is unknown
            if isinstance(error, OSError):
                raise DataError(f"file cannot be read: {error.strerror}") from error
            if isinstance(error, soundfile.LibsndfileError):
                raise DataError(FILE_CHANGED) from error
            raise


class _SequentialDecoder:
    """Buffers the decoded blocks from the start of the last requested range on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._restart()

    def read_mono(self, start: int, stop: int, channel_weights: ChannelWeights | None) -> np.ndarray:
        if start < self._buffer.start:
            self.close()
            self._restart()
        self._buffer.discard_blocks(start)
        while self._buffer.stop < stop:
            if (block := next(self._blocks, None)) is None:
                raise DataError(FILE_CHANGED)
            self._buffer.append_block(block[0])
            self._buffer.discard_blocks(start)
        return mix_channels(self._buffer.read_samples(start, stop), channel_weights)

    def close(self) -> None:
        self._blocks.close()

    def _restart(self) -> None:
        self._blocks = decode_file(self._path, DecodeReport())
        self._buffer = SampleBuffer()


def resample(samples: np.ndarray, rate: float, target_rate: float) -> np.ndarray:
    """Return `samples`, shape (samples,) or (samples, channels), converted from `rate` to `target_rate`."""
    return samples if rate == target_rate else soxr.resample(samples, rate, target_rate)
