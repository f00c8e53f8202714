"""Circular padding of short clips."""

import numpy as np


def pad_circular(rows: np.ndarray, min_length: int) -> np.ndarray:
    """Repeat `rows` along the first axis until there are `min_length`. Longer input is returned unchanged."""
    return rows if len(rows) >= min_length else rows.take(np.arange(min_length), axis=0, mode="wrap")
