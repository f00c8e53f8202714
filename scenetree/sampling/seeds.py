"""Random streams that depend on their purpose, not on the order in which tasks run."""

import hashlib

import numpy as np


def make_rng(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return a generator seeded by the hash of `seed` and `purpose`, such as a system and a split name."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
