"""Inspection of one recording file, audio or band levels."""

import logging
from contextlib import closing
from pathlib import Path

from scenetree.audio.bands import BandGrid, inspect_levels, open_levels
from scenetree.audio.decoding import decode_file
from scenetree.audio.inspection import AudioInfo, BlockCallback, SampleStatistics
from scenetree.audio.report import DecodeReport
from scenetree.audio.sndfile import can_seek
from scenetree.config.limits import validate_duration
from scenetree.errors import DataError

logger = logging.getLogger(__name__)

RECORDING_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".flac", ".wv", ".ape", ".tta", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2", ".aac", ".adts"),
    *(".m4a", ".m4b", ".m4r", ".qta", ".wma", ".amr", ".awb", ".3ga", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".ogv", ".mts"),
    *(".m2ts", ".npy"),
}


def inspect_file(path: Path, grid: BandGrid | None, on_block: BlockCallback | None = None) -> AudioInfo:
    """Decode the whole file in one pass, and return its properties.

    A truncated or partly undecodable file does not raise: `AudioInfo.length` is its readable part, and
    `AudioInfo.loss` states what was lost.

    Args:
        path: An audio or video file, or a `.npy` file of band levels.
        grid: The bands of a band-level file; None for audio.
        on_block: Called with each float32 block of shape (samples, channels) and its sample rate, both
            constant within a file. It must not modify the block. Band levels do not call it.

    Raises:
        DataError: If the file is missing, unreadable, unsupported or beyond a limit. The message does not
            name the file.
    """
    try:
        if not path.is_file():
            raise DataError("path is a directory" if path.is_dir() else "file does not exist")
        return inspect_levels(open_levels(path), grid) if grid else _inspect_audio(path, on_block)
    except OSError as error:
        raise DataError(f"file cannot be read: {error.strerror}") from None


def _inspect_audio(path: Path, on_block: BlockCallback | None) -> AudioInfo:
    report, statistics = DecodeReport(), None
    with closing(decode_file(path, report)) as blocks:
        for samples, rate in blocks:
            statistics = statistics or SampleStatistics(rate, samples.shape[1])
            statistics.add_block(samples)
            validate_duration(statistics.length / rate)
            if on_block:
                on_block(samples, rate)
    if not statistics:
        raise DataError(report.describe_loss(0) or "file holds no audio samples")
    if report.track_count > 1:
        logger.warning(
            "%s has %d audio tracks; only the first decodable one is used", path, report.track_count
        )
    return statistics.summarize(report.codec)._replace(
        loss=report.describe_loss(statistics.length / statistics.rate),
        is_seekable=report.is_seekable and can_seek(path, statistics.length),
    )
