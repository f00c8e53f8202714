import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import CopySet


@given(st.lists(st.integers(0, 9), min_size=1), st.lists(st.integers(0, 9), min_size=1, unique=True))
def test_copies_follow_their_source_clips(sources, indices):
    sources, indices = np.array(sources), np.array(indices)
    features = {"source": RaggedArray.from_arrays(list(sources[:, None, None]))}
    copies = CopySet(features, sources, sources % 2 == 0).select_sources(indices)
    expected = sources[np.isin(sources, indices)]
    if not len(expected):
        assert copies is None
        return
    np.testing.assert_array_equal(indices[copies.sources], expected)
    np.testing.assert_array_equal(copies.features["source"].concatenate()[:, 0], expected)
    np.testing.assert_array_equal(copies.is_crop, expected % 2 == 0)
