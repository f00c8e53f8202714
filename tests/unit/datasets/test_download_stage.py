import os
import shutil

import pytest

from scenetree.datasets.provenance import match_training_names
from scenetree.pipeline import paths
from scenetree.pipeline.sources import load_clip_sources
from scenetree.storage import hdf5
from stages import download
from tests.support.helpers import make_params, write_classes, write_noise


@pytest.fixture
def run_download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = {"dataset.name": "custom", "dataset.path": "audio"}
    return lambda **extra: download.main(make_params(overrides | extra))


def test_latin1_names_are_readable_and_printable(tmp_path, run_download):
    directory = write_classes(tmp_path / "audio")
    shutil.copy(directory / "bus/0.wav", directory / os.fsdecode(b"bus/caf\xe9.wav"))
    (directory / "bus/1.wav").rename(directory / os.fsdecode(b"bus/caf\xe8.wav"))
    (directory / "park").rename(directory / os.fsdecode(b"for\xeat"))
    (directory / os.fsdecode(b"bus/r\xe9sum\xe9.pdf")).touch()
    run_download()
    manifest = hdf5.read_file(paths.MANIFEST)
    assert len({row["path"] for row in manifest["rows"]}) == 9
    texts = [
        *manifest["classes"],
        *manifest["notes"],
        *(cell for row in manifest["rows"] for cell in row.values()),
    ]
    assert all(str(text).replace("\n", "").isprintable() for text in texts)
    assert [source.location.is_file() for source in load_clip_sources()] == [True] * 9


def test_provenance_covers_only_full_training_set(tmp_path, run_download):
    for label in ("bus", "park"):
        for part, site in (("train", "a"), ("train", "b"), ("train", "c"), ("test", "d")):
            write_noise(tmp_path / "audio" / part / label / site / "0.wav")
    run_download()
    provenance = hdf5.read_file(paths.PROVENANCE)
    assert len(provenance["content_hashes"]) == 6
    assert match_training_names(provenance, ["a", "d"]).tolist() == [True, False]
    assert hdf5.read_file(paths.MANIFEST, "grouping") == "held out by site"


def test_provenance_is_empty_without_full_split(tmp_path, run_download):
    write_classes(tmp_path / "audio")
    run_download(**{"package.enabled": False})
    assert len(hdf5.read_file(paths.PROVENANCE, "content_hashes")) == 0
