"""Access to the stored features of the augmented copies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scenetree.pipeline import paths
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import CopySet


@contextmanager
def open_copies(names: Sequence[str]) -> Iterator[CopySet | None]:
    """Open the features `names` of all copies, whose sources are clip indices. Yield None without copies."""
    with hdf5.open_file(paths.AUGMENTED) as file:
        if not len(file):
            yield None
            return
        yield CopySet(
            {name: RaggedArray(file[name]) for name in names}, file["sources"][...], file["is_crop"][...]
        )
