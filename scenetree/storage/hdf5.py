"""HDF5 files that are written atomically, and have the same bytes for the same content."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scenetree.storage.files import write_atomically

type State = Mapping[str, Any]


@contextmanager
def create_file(path: Path) -> Iterator[h5py.File]:
    """Yield a new HDF5 file that replaces `path` on success. Raises OSError if a write fails."""
    with write_atomically(path) as temporary_path, _DeferredErrorFile(temporary_path, "w+") as output:
        try:
            # Without a chunk cache, rows are written at once, while an error can still be raised.
            with h5py.File(output, "w", rdcc_nbytes=0) as file:
                try:
                    yield file
                finally:
                    output.is_closing = True
        finally:
            if output.error:
                raise OSError(output.error.errno, output.error.strerror, str(path))


class _DeferredErrorFile(FileIO):
    """Records write errors, and raises none while HDF5 closes the file, because HDF5 would crash."""

    error: OSError | None = None
    is_closing = False

    def write(self, content: Any) -> int:
        remaining = memoryview(content)
        with self._record_error():
            while remaining:
                remaining = remaining[super().write(remaining) :]
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        with self._record_error():
            return super().truncate(size)
        return 0

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_first, self.error = not self.error, error
            if is_first and not self.is_closing:
                raise


def open_file(path: Path) -> h5py.File:
    """Open `path` for reading, without a lock: locks fail on NFS, and files are replaced atomically."""
    return h5py.File(path, "r", locking=False)


def write_group(group: h5py.Group, state: State, **filters: Any) -> None:
    """Write nested mappings to `group`: an array as a data set, and any other value as a JSON string.

    `filters` are passed to `h5py.Group.create_dataset`.
    """
    for name, value in state.items():
        if isinstance(value, Mapping):
            write_group(group.require_group(name), value, **filters)
        else:
            data = value if isinstance(value, np.ndarray) else np.array([json.dumps(value).encode()])
            group.create_dataset(name, data=data, **filters)


def read_node(node: h5py.Group | h5py.Dataset) -> Any:
    """Return the value that `write_group` stored at `node`, with keys in alphabetical order."""
    if isinstance(node, h5py.Group):
        # HDF5 crashes when it sorts the links of a corrupt group, so they are listed in native order.
        names: list[bytes] = []
        node.id.links.iterate(names.append, order=h5py.h5.ITER_NATIVE)
        return {name.decode(): read_node(node[name]) for name in sorted(names)}
    return json.loads(node[0]) if h5py.check_string_dtype(node.dtype) else node[...]


def write_file(path: Path, state: State) -> None:
    """Replace `path` with an HDF5 file that holds `state`."""
    with create_file(path) as file:
        write_group(file, state)


def read_file(path: Path, key: str = "/") -> Any:
    """Return the value at `key` in the file at `path`. Raises KeyError if there is none."""
    with open_file(path) as file:
        return read_node(file[key])


def list_keys(path: Path, key: str = "/") -> list[str]:
    """Return the names in the group `key` of the file at `path`, in alphabetical order."""
    with open_file(path) as file:
        return list(file[key])
