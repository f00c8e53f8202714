import csv
import logging
import os
import re
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest

from scenetree.config.environment import get_cache_directory
from scenetree.datasets.public import lists
from scenetree.datasets.public.catalogue import load_catalog_entry
from scenetree.errors import DataError, ParameterError
from tests.support import miniatures
from tests.support.helpers import ROOT, load_corpus, make_params

AUDIO, META = "tut2016-development.audio.1.zip", "tut2016-development.meta.zip"
REAL_LISTS = ROOT.parent / "shared/data/lists"
TUT_LISTS = os.environ.get("TUT2016_LISTS")
requires_real_lists = pytest.mark.skipif(
    not REAL_LISTS.is_dir(), reason="the real list files are not available"
)


def load_dataset(name="tut2016", evaluation=False, **config):
    overrides = {f"dataset.{key}": value for key, value in (config | {"name": name}).items()}
    return load_corpus(make_params(overrides).dataset, evaluation=evaluation)


def get_split_sizes(corpus):
    return {split.name: (len(split.train), len(split.test)) for split in corpus.splits}


def get_offsets(mirror, file=AUDIO):
    return [offset for name, offset in mirror.requests if name == file]


@pytest.fixture
def tut(mirror):
    mirror.publish("tut2016")
    return mirror


@pytest.mark.parametrize(
    ("name", "classes", "expected"),
    [
        ("dcase2013", ["bus", "busystreet"], dict.fromkeys("12345", (20, 4))),
        ("tut2016", ["cafe/restaurant", "park"], dict.fromkeys("1234", (12, 4)) | {"full": (16, 4)}),
        ("tut2017", ["cafe/restaurant", "park"], dict.fromkeys("1234", (12, 4)) | {"full": (16, 4)}),
        ("tau2019", ["park", "street"], {"1": (8, 4), "full": (16, 3)}),
        ("tau2020", ["park", "street"], {"1": (8, 4), "full": (16, 3)}),
        ("tau2022", ["park", "street"], {"1": (16, 8), "full": (32, 3)}),
        ("esc10", ["park", "street"], dict.fromkeys("145", (10, 2)) | dict.fromkeys("23", (9, 3))),
        ("esc50", ["cafe", "park", "street"], dict.fromkeys("145", (14, 3)) | dict.fromkeys("23", (13, 4))),
    ],
)
def test_official_folds_and_license(mirror, caplog, name, classes, expected):
    mirror.publish(name.replace("esc10", "esc50"))
    caplog.set_level(logging.INFO, "scenetree")
    corpus = load_dataset(name, evaluation=True)
    assert (corpus.classes, get_split_sizes(corpus)) == (classes, expected)
    assert "License: synthetic" in caplog.text


def test_archives_download_once_with_lists_first_and_no_evaluation_part(tut):
    assert "full" not in get_split_sizes(load_dataset())
    load_dataset()
    assert [name.split(".")[1] for name, _ in tut.requests] == ["meta", "error", "audio", "audio"]
    assert not any("evaluation" in name for name, _ in tut.requests)


@pytest.mark.parametrize(("remove", "expected"), [(True, ((0.2, 0.5),)), (False, ())])
def test_error_spans_follow_remove_errors(tut, remove, expected):
    corpus = load_dataset(remove_errors=remove)
    index = next(index for index, entry in enumerate(corpus.entries) if entry.path.endswith("a001_0_30.wav"))
    assert corpus.entries[index].excluded == expected


def test_interrupted_download_resumes_while_it_progresses(tut):
    tut.failures[AUDIO] = ["truncate"] * 8 + [503]
    load_dataset()
    assert len(get_offsets(tut)) == 10
    assert get_offsets(tut)[:9] == sorted(set(get_offsets(tut)))


def test_download_restarts_without_range_support(tut):
    tut.failures[AUDIO] = ["truncate", "ignore_range"]
    assert len(load_dataset().clips) == 16
    assert len(get_offsets(tut)) == 2


def test_next_run_resumes_failed_download(tut):
    tut.failures[AUDIO] = ["truncate"] + [503] * 5
    with pytest.raises(DataError, match=r"could not download .*503"):
        load_dataset()
    load_dataset()
    assert get_offsets(tut)[-1] > 0


def test_not_found_is_not_retried(tut):
    tut.failures[AUDIO] = [404]
    with pytest.raises(DataError, match="404"):
        load_dataset()
    assert len(get_offsets(tut)) == 1


def test_checksum_mismatch_is_retried_once_and_discarded(tut):
    tut.failures[AUDIO] = ["corrupt"] * 3
    with pytest.raises(DataError, match="expected MD5"):
        load_dataset()
    assert not list(get_cache_directory().rglob("*audio.1*"))
    assert len(load_dataset().clips) == 16


@pytest.mark.parametrize(
    "member", ["../escaped.wav", "audio/../../escaped.wav", "..\\escaped.wav", "{}/escaped.wav"]
)
def test_member_outside_directory_is_refused(tut, member):
    tut.replace_archive("tut2016", AUDIO, miniatures.make_zip({member.format(get_cache_directory()): "text"}))
    with pytest.raises(DataError, match="points outside its directory"):
        load_dataset()
    assert not list(get_cache_directory().rglob("*escaped*"))


@pytest.mark.parametrize("failure", ["corrupt", "truncate"])
def test_generated_archive_is_downloaded_again_if_invalid(tut, failure):
    tut.replace_archive("tut2016", AUDIO, tut.files[AUDIO])
    tut.sends_content_length, tut.failures[AUDIO] = False, [failure]
    assert len(load_dataset().clips) == 16
    assert get_offsets(tut) == [0, 0]


def test_crc_mismatch_is_refused_without_md5(tut):
    content = tut.files[AUDIO]
    tut.replace_archive("tut2016", AUDIO, content[:5000] + bytes(100) + content[5100:])
    with pytest.raises(DataError, match=r"zip member .*\.wav is corrupt"):
        load_dataset()
    assert not list(get_cache_directory().rglob("*audio.1*"))


@pytest.mark.parametrize(
    ("status", "retry_after", "expected"),
    [
        (429, "59", 59),
        (503, "120", 120),
        (403, "7", 7),
        (429, "date", 300),
        (429, None, 60),
        (429, "soon", 60),
    ],
)
def test_retry_after_is_honored(tut, monkeypatch, status, retry_after, expected):
    delays = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=delays.append))
    value = formatdate(time.time() + expected, usegmt=True) if retry_after == "date" else retry_after
    tut.failures[META] = [(status, {"Retry-After": value} if value else {})]
    load_dataset()
    assert delays == [pytest.approx(expected, rel=0.05)]


def test_excessive_retry_after_is_reported(tut):
    tut.failures[META] = [(429, {"Retry-After": "7200"})]
    with pytest.raises(DataError, match="Run again after 7200 s"):
        load_dataset()
    assert len(tut.requests) == 1


def test_missing_catalog_entry_is_reported(tut):
    with pytest.raises(ParameterError, match=r"SCENETREE_CATALOGUE .* 'tau2019'"):
        load_dataset("tau2019")


def test_list_checksum_mismatch_is_refused(mirror):
    mirror.publish("esc50")
    mirror.datasets["esc50"]["parts"]["development"]["list_md5"] = {"esc50.csv": "0" * 32}
    mirror.write_catalog()
    with pytest.raises(DataError, match="not the published list"):
        load_dataset("esc50")


def test_empty_fold_is_reported_before_audio_download(tut):
    members = miniatures.build_tut("tut2016")["development"][META]
    members["TUT/evaluation_setup/fold2_evaluate.txt"] = ""
    tut.replace_archive("tut2016", META, miniatures.make_zip(members))
    with pytest.raises(DataError, match="fold 2 is empty"):
        load_dataset()
    assert not get_offsets(tut)


def test_insufficient_space_is_reported_before_any_request(tut):
    tut.datasets["tut2016"]["parts"]["development"]["disk_gb"] = 1e9
    tut.write_catalog()
    with pytest.raises(DataError, match="SCENETREE_CACHE"):
        load_dataset()
    assert not tut.requests


def test_user_archives_are_used_and_not_modified(tut, tmp_path):
    (tmp_path / AUDIO).write_bytes(b"another file")
    with pytest.raises(DataError, match="expected MD5"):
        load_dataset(path=str(tmp_path))
    assert (tmp_path / AUDIO).read_bytes() == b"another file"
    (tmp_path / AUDIO).write_bytes(tut.files[AUDIO])
    assert len(load_dataset(path=str(tmp_path)).clips) == 16
    assert not get_offsets(tut)
    assert list(tmp_path.iterdir()) == [tmp_path / AUDIO]


def test_known_leaks_are_reported_and_others_refused(mirror, monkeypatch):
    mirror.publish("esc50")
    assert "3-131943-A-0.wav" in load_dataset("esc50").notes[0]
    monkeypatch.setattr(lists, "ESC_SOURCES_IN_TWO_FOLDS", frozenset())
    with pytest.raises(DataError, match="the folds leak"):
        load_dataset("esc50")


def test_catalog_entries_are_pinned_and_verifiable(monkeypatch):
    monkeypatch.delenv("SCENETREE_CATALOGUE")
    for name in miniatures.BUILDERS:
        for part in load_catalog_entry(name).parts.values():
            assert part.disk_gb * 1e9 > sum(archive.size or 0 for archive in part.archives)
            assert all(archive.md5 or archive.size or part.list_md5 for archive in part.archives)
            assert not re.search(r"/(master|main|latest)\b", part.url_template)


@pytest.mark.skipif(
    not TUT_LISTS, reason="TUT2016_LISTS is not set to the directory of the real development lists"
)
def test_real_tut_lists(tmp_path):
    (tmp_path / "error.txt").touch()
    files = {
        path.name: path for directory in (tmp_path, Path(TUT_LISTS)) for path in directory.rglob("*.txt")
    }
    listing = lists.parse_tut({"development": files})
    group = {entry.path: entry.group for entry in listing.entries}
    assert [tuple(map(len, subsets)) for subsets in listing.folds.values()] == [
        (880, 290),
        (880, 290),
        (872, 298),
        (878, 292),
    ]
    for train, test in listing.folds.values():
        assert not {group[path] for path in train} & {group[path] for path in test}


def find_real_lists(directory):
    return {"development": {path.name: path for path in (REAL_LISTS / directory).rglob("*.csv")}}


@requires_real_lists
def test_real_tau_lists():
    listing = lists.parse_tau(find_real_lists("tau2019-dev"))
    group = {entry.path: entry.group for entry in listing.entries}
    train, test = listing.folds["1"]
    assert (len(group), len(train), len(test)) == (14400, 9185, 4185)
    assert not {group[path] for path in train} & {group[path] for path in test}


@requires_real_lists
def test_real_esc_list():
    listing = lists.parse_esc(find_real_lists("esc50"), only_esc10=False)
    fold = {entry.group: entry.fold for entry in listing.entries}
    assert {
        entry.group for entry in listing.entries if entry.fold != fold[entry.group]
    } == listing.known_leaks
    assert (
        len(listing.entries),
        len(lists.parse_esc(find_real_lists("esc50"), only_esc10=True).entries),
    ) == (2000, 400)


@requires_real_lists
def test_real_dcase2013_folds():
    with find_real_lists("dcase2013")["development"]["dcase2013_task1_filenamekey.csv"].open() as file:
        key = {row["decodedname"]: row["fold"][4] for row in csv.DictReader(file)}
    folds = lists.parse_dcase2013({"private": {name: Path(name) for name in key}}).folds
    assert {path.removeprefix("private/"): fold for fold, (_, test) in folds.items() for path in test} == key
