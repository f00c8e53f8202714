"""A sliding buffer over the blocks of a recording."""

from collections import deque

import numpy as np


class SampleBuffer:
    """Holds samples `start` to `stop` of a recording, in blocks of shape (samples, channels)."""

    def __init__(self) -> None:
        self.start = self.stop = 0
        self._blocks: deque[np.ndarray] = deque()

    def append_block(self, block: np.ndarray) -> None:
        """Add the next samples, without copying them."""
        self._blocks.append(block)
        self.stop += len(block)

    def discard_blocks(self, start: int) -> None:
        """Drop the blocks that end at or before sample `start`."""
        while self._blocks and self.start + len(self._blocks[0]) <= start:
            self.start += len(self._blocks.popleft())

    def read_samples(self, start: int, stop: int) -> np.ndarray:
        """Return a copy of samples `start` to `stop`, which the buffer must hold."""
        parts, position = [], self.start
        for block in self._blocks:
            parts.append(block[max(start - position, 0) : max(stop - position, 0)])
            position += len(block)
        return np.concatenate(parts)
