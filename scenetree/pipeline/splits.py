"""The splits that the download stage stored."""

from scenetree.datasets.splits import Split
from scenetree.pipeline import paths
from scenetree.storage import hdf5


def load_splits() -> list[Split]:
    """Return the splits by descending training size, so that parallel workers finish together."""
    splits = [Split(**fields) for fields in hdf5.read_file(paths.SPLITS).values()]
    return sorted(splits, key=lambda split: -len(split.train))
