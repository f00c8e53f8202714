"""The division of a recording or a stream into prediction windows."""

from collections.abc import Iterable, Iterator

from scenetree.audio.inspection import AudioInfo
from scenetree.audio.segmentation import MIN_CLIP_SECONDS, Clip, cut_clips
from scenetree.errors import DataError, ParameterError

MIN_WINDOW_SECONDS = 0.25
MIN_LAST_WINDOW_SECONDS = 1


def validate_window(window: float | None) -> None:
    """Raise ParameterError unless `window` is None or at least MIN_WINDOW_SECONDS."""
    if window is not None and not window >= MIN_WINDOW_SECONDS:
        raise ParameterError(f"window must be at least {MIN_WINDOW_SECONDS} s; got {window}")


def cut_windows(
    prefixes: Iterable[AudioInfo], window: float | None, clip_seconds: float
) -> Iterator[list[Clip]]:
    """Yield the clips of each window, as soon as later audio cannot change them.

    A last window under both MIN_LAST_WINDOW_SECONDS and half of `window` is merged into its predecessor.

    Args:
        prefixes: The properties of a stream after each of its blocks, or those of one whole recording.
        window: The window length in seconds, or None for one window.
        clip_seconds: The target duration of a clip.

    Raises:
        DataError: There is less than MIN_CLIP_SECONDS of audio.
    """
    audio_info, index, start = None, 0, 0.0
    for audio_info in prefixes:
        if window is None:
            continue
        step = max(window, 1 / audio_info.rate)
        min_remainder = max(min(MIN_LAST_WINDOW_SECONDS, step / 2), MIN_CLIP_SECONDS, 1 / audio_info.rate)
        while index < (audio_info.length / audio_info.rate - min_remainder) // step:
            index += 1
            yield cut_clips(audio_info, start, index * step, clip_seconds)
            start = index * step
    if audio_info is None:
        raise DataError("stream holds no audio samples")
    yield cut_clips(audio_info, start, None, clip_seconds)
