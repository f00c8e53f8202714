"""The HDF5 files in which the stages store the nodes of the feature graph."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from scenetree.features.names import LTE_FEATURE_SETS
from scenetree.pipeline import paths
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray


class StoredFeature(NamedTuple):
    """The stage that computes a feature, the stored features that it needs, and its location."""

    stage: str
    inputs: tuple[str, ...]
    path: Path
    group: str = "/"  # `{split}` stands for the split's name, in a feature that is fitted on each split


STORED_FEATURES = {
    "noise_floor": StoredFeature("denoise", (), paths.NOISE),
    "log_mel": StoredFeature("featurize", (), paths.LOG_MEL),
    "activity": StoredFeature("featurize", (), paths.ACTIVITY),
    "frame_mfcc": StoredFeature("featurize", (), paths.MFCC),
    **{
        name: StoredFeature("featurize", ("noise_floor",) if name.endswith("1") else (), paths.SEGMENTS, name)
        for name in LTE_FEATURE_SETS
    },
    "lte": StoredFeature("embed_lte", LTE_FEATURE_SETS, paths.LTE, "{split}"),
    "patch_mask": StoredFeature("cull", ("log_mel",), paths.CULL, "{split}"),
    "statistics": StoredFeature("train_stats", (*LTE_FEATURE_SETS, "log_mel"), paths.STATISTICS),
    "pretrained": StoredFeature("embed_pretrained", (), paths.PRETRAINED),
}


def add_stored_inputs(names: Iterable[str]) -> set[str]:
    """Return `names` and all stored features that they depend on."""
    return {result for name in names for result in (name, *add_stored_inputs(STORED_FEATURES[name].inputs))}


def load_requested_features(stage: str) -> list[str]:
    """Return the features that `stage` must compute, as the fingerprint stage determined them."""
    return json.loads((paths.CODE / stage).read_bytes())["features"]


def is_stored(name: str) -> bool:
    """Return whether feature `name` was computed. The file of a disabled stage is empty."""
    return bool(hdf5.list_keys(STORED_FEATURES[name].path))


@contextmanager
def open_features(names: Iterable[str], split_name: str = "") -> Iterator[dict[str, RaggedArray]]:
    """Open the features `names` of all clips, for reading on demand."""
    with ExitStack() as stack:
        features = {}
        for name in names:
            file = stack.enter_context(hdf5.open_file(STORED_FEATURES[name].path))
            features[name] = RaggedArray(file[STORED_FEATURES[name].group.format(split=split_name)])
        yield features
