"""Ragged arrays: one array of variable length for each clip, stored concatenated."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import batched
from typing import Any

import h5py
import numpy as np

CHUNK_BYTES = 1 << 17
CLIPS_PER_WRITE = 100


class RaggedWriter:
    """Appends clips' arrays to the data sets `values` and `lengths` of an HDF5 group."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group

    def write_stream(self, arrays: Iterable[np.ndarray]) -> None:
        """Append `arrays`, holding at most CLIPS_PER_WRITE of them in memory."""
        for batch in batched(arrays, CLIPS_PER_WRITE, strict=False):
            self.extend(batch)

    def extend(self, arrays: Sequence[np.ndarray]) -> None:
        """Append `arrays`, which may differ in their first dimension only."""
        values, lengths = np.concatenate(arrays), np.array([len(array) for array in arrays])
        for name, rows in (("values", values), ("lengths", lengths)):
            if name not in self._group:
                shape = rows.shape[1:]
                chunks = (max(1, CHUNK_BYTES // rows[0].nbytes), *shape)
                self._group.create_dataset(
                    name, (0, *shape), rows.dtype, maxshape=(None, *shape), chunks=chunks
                )
            dataset = self._group[name]
            dataset.resize(len(dataset) + len(rows), axis=0)
            dataset[-len(rows) :] = rows


class RaggedArray:
    """A sequence of arrays, one for each clip. If it is backed by HDF5, it reads rows on demand.

    Args:
        group: A mapping or HDF5 group with the concatenated `values` and each clip's row count, `lengths`.
    """

    def __init__(self, group: Any) -> None:
        self.values = group["values"]
        self.lengths: np.ndarray = group["lengths"][...]
        self._offsets = np.cumsum(self.lengths) - self.lengths

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> RaggedArray:
        """Concatenate `arrays` in memory."""
        return cls({"values": np.concatenate(arrays), "lengths": np.array([len(array) for array in arrays])})

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read_window(index, 0, self.lengths[index])

    @property
    def column_count(self) -> int:
        """The size of the second dimension."""
        return self.values.shape[1]

    @cached_property
    def row_means(self) -> np.ndarray:
        """The float64 mean of each clip's rows, shape (clips, columns)."""
        return np.array([rows.mean(axis=0, dtype=float) for rows in self])

    def select(self, indices: np.ndarray) -> RaggedArray:
        """Return a view of the clips at `indices`. No values are copied."""
        view = copy(self)
        vars(view).pop("row_means", None)
        view.lengths, view._offsets = self.lengths[indices], self._offsets[indices]
        return view

    def concatenate(self) -> np.ndarray:
        """Return the rows of all clips as one array, shape (sum of lengths, columns)."""
        rows = np.empty((self.lengths.sum(), *self.values.shape[1:]), self.values.dtype)
        for stop, clip_rows in zip(self.lengths.cumsum(), self, strict=True):
            rows[stop - len(clip_rows) : stop] = clip_rows
        return rows

    def read_range(self, indices: range) -> np.ndarray:
        """Return the concatenated rows of clips that are consecutive in storage, in one read."""
        return self.values[self._offsets[indices[0]] : self._offsets[indices[-1]] + self.lengths[indices[-1]]]

    def read_window(self, index: int, start: int, length: int) -> np.ndarray:
        """Return `length` rows of clip `index` from row `start`, padded circularly if the clip is shorter."""
        offset = self._offsets[index]
        if start + length <= self.lengths[index]:
            return self.values[offset + start : offset + start + length]
        return self[index].take(np.arange(start, start + length), axis=0, mode="wrap")
