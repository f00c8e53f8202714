import os
from collections import namedtuple
from dataclasses import field, make_dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import create_model

from scenetree.config.environment import get_cache_directory
from scenetree.execution.cache import DiskCache, compute_cache_key, evict_entries, evict_periodically
from scenetree.storage.files import write_text

MODULE = "scenetree.sampling.seeds"
VALUE = {"b": np.arange(6, dtype=np.float16).reshape(2, 3), "a": {"empty": {}, "more": [np.ones(0), "café"]}}


def is_cache_miss(cache, *arguments):
    calls = []
    np.testing.assert_equal(cache(lambda *_: calls.append(1) or VALUE, *arguments), VALUE)
    return bool(calls)


def make_distinct_values():
    zeros = np.zeros(5000)
    values = [
        zeros,
        zeros.astype(int),
        zeros.reshape(2, -1),
        np.eye(1, 5000, 2500)[0],
        np.array(["a"], object),
    ]
    values += [6, 6.0, "6", b"6", np.int64(6), np.float64(6), [6], (6,), {6}, {6: 6}, {"6": 6}, range(6)]
    values += [1, True, None, Path("6"), min, max, partial(min, 6), Path("a").exists, Path("b").exists]
    for name in ("Gain", "Noise"):
        model = create_model(f"{name}Config", level=object)
        values += [make_dataclass(name, ["level"])(6), namedtuple(f"{name}Tuple", "level")(6), model(level=6)]
        values += [create_model("Outer", inner=object)(inner=model(level=6))]
    return values


def test_value_round_trip_keeps_dtype_and_order():
    cache = DiskCache.for_module(MODULE)
    assert [is_cache_miss(cache), is_cache_miss(cache)] == [True, False]
    cache.put("key", VALUE)
    assert list(cache.get("key")) == ["b", "a"]
    assert cache.get("key")["b"].dtype == np.float16


def test_key_depends_on_content_and_type_only():
    keys = [compute_cache_key({"nested": [value]}) for value in make_distinct_values()]
    assert len(set(keys)) == len(keys)
    assert keys == [compute_cache_key({"nested": [value]}) for value in make_distinct_values()]


def test_key_ignores_fields_excluded_from_comparison():
    source = make_dataclass("Source", ["digest", ("path", str, field(compare=False))])
    assert compute_cache_key(source("1", "a")) == compute_cache_key(source("1", "b"))


def test_key_refuses_object_without_stable_description():
    with pytest.raises(TypeError, match="type object"):
        compute_cache_key([object()])


def test_entries_are_separate_by_module_inputs_and_arguments():
    assert is_cache_miss(DiskCache.for_module(MODULE), 1)
    assert is_cache_miss(DiskCache.for_module(MODULE), 2)
    assert is_cache_miss(DiskCache.for_module("scenetree.storage.hdf5"), 1)
    assert is_cache_miss(DiskCache.for_module(MODULE, "input"), 1)
    DiskCache.for_module(MODULE, "input").clear()
    assert is_cache_miss(DiskCache.for_module(MODULE, "input"), 1)
    assert not is_cache_miss(DiskCache.for_module(MODULE), 1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10_000), st.integers(0, 7), st.booleans())
def test_corrupt_entry_is_recomputed(offset, bit, truncate):
    cache = DiskCache.for_module(MODULE)
    is_cache_miss(cache)
    (entry,) = cache.directory.iterdir()
    content = bytearray(entry.read_bytes())
    content[offset % len(content)] ^= 1 << bit
    entry.write_bytes(content[: offset % len(content)] if truncate else content)
    assert [is_cache_miss(cache), is_cache_miss(cache)] == [True, False]


def test_unwritable_cache_is_not_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCENETREE_CACHE", str(tmp_path / "file/cache"))
    assert all(evict_periodically(is_cache_miss(DiskCache.for_module(MODULE)) for _ in range(2)))


def test_eviction_removes_least_recently_used_and_keeps_downloads(monkeypatch):
    downloads = [get_cache_directory() / name for name in ("datasets/tut2016/a.zip", "demo/0/a.wav")]
    for path in downloads:
        write_text(path, "x" * 50_000)
        os.utime(path, (0, 0))
    cache = DiskCache.for_module(MODULE)
    for mtime, key in enumerate("abcd", 1):
        cache.put(key, np.zeros(10_000, np.uint8))
        os.utime(cache.directory / key, (mtime, mtime))
    cache.get("a")
    monkeypatch.setenv("SCENETREE_CACHE_GB", "0.000025")
    evict_entries()
    assert sorted(path.name for path in cache.directory.iterdir()) == ["a", "d"]
    assert all(path.exists() for path in downloads)
