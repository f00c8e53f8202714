"""The types that all decoders share."""

from dataclasses import dataclass

import numpy as np

BLOCK_FRAMES = 1 << 16
STREAM_BLOCK_FRAMES = 1024  # a block of a live stream delays its first sample by this length

type Block = tuple[np.ndarray, int]  # float32 of shape (samples, channels), and the sample rate


@dataclass
class DecodeReport:
    """What the decoders learn about a file. It is complete once all blocks have been consumed.

    Attributes:
        codec: The name of the first stream's codec.
        track_count: The number of audio tracks, of which one is decoded.
        is_truncated: Whether the end of a stream is missing.
        is_damaged: Whether audio within a stream was skipped because it cannot be decoded.
        is_seekable: Whether libsndfile decoded all blocks, from one stream that it can seek exactly.
    """

    codec: str = ""
    track_count: int = 1
    is_truncated: bool = False
    is_damaged: bool = False
    is_seekable: bool = False

    def describe_loss(self, seconds: float) -> str:
        """Return a statement of what was lost, or "", given that `seconds` of audio were decoded."""
        if self.is_damaged:
            state = "damaged and truncated" if self.is_truncated else "damaged"
            return f"file is {state}: part of it cannot be decoded, and {seconds:.1f} s remain"
        return f"file is truncated after {seconds:.1f} s" if self.is_truncated else ""
