"""Grouping rules, their fallbacks, and given folds, on synthetic noise."""

import shutil
from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
import soundfile

from scenetree.errors import DataError, ParameterError
from tests.support.helpers import load_custom_corpus, write_classes, write_noise

CLASSES = ("bus", "park")


def write_files(directory, names, seconds=0.3, classes=CLASSES):
    for label, name in product(classes, names):
        write_noise(directory / label / name, seconds)
    return directory


def write_manifest(directory, **columns):
    """Write a row for each `label/INDEX.wav`. `columns` maps a name to a function of (label, index)."""
    rows = [
        {"path": f"{path.parent.name}/{path.name}", "label": path.parent.name}
        | {name: get_cell(path.parent.name, int(path.stem)) for name, get_cell in columns.items()}
        for path in sorted(directory.glob("*/*.wav"))
    ]
    pd.DataFrame(rows).to_csv(directory / "clips.csv", index=False)
    return directory / "clips.csv"


def write_flac_copy(path):
    soundfile.write(path.with_suffix(".flac"), *soundfile.read(path, dtype="int16"))


def make_timestamped_names(days, minutes):
    return [f"202405{day:02}_05{minute:02}00.WAV" for day, minute in product(days, minutes)]


def get_paths(corpus, indices):
    return sorted(corpus.entries[index].path for index in indices)


def get_grouped_paths(corpus):
    members = defaultdict(set)
    for group, entry in zip(corpus.groups, corpus.entries, strict=True):
        members[group].add(entry.path)
    return sorted(map(sorted, members.values()))


def count_test_runs(corpus, label):
    """Return the number of runs of equal test folds among the clips of `label`, in time order."""
    clips = [
        (corpus.entries[index].path, corpus.clips[index].start, split.name)
        for split in corpus.splits
        for index in split.test
        if corpus.entries[index].label == label
    ]
    return len(list(groupby(fold for *_, fold in sorted(clips))))


def test_site_directory_is_one_group_across_classes(tmp_path):
    corpus = load_custom_corpus(write_files(tmp_path, [f"{site}/{n}.wav" for site in "abcd" for n in "01"]))
    sites = np.array([entry.path.split("/")[1] for entry in corpus.entries])
    assert (corpus.grouping, [split.name for split in corpus.splits]) == ("held out by site", ["1", "2", "3"])
    for split in corpus.splits:
        assert not set(sites[split.train]) & set(sites[split.test])


def test_site_column_makes_groups(tmp_path):
    manifest = write_manifest(write_classes(tmp_path, files=6), site=lambda _, index: f"s{index // 2}")
    corpus = load_custom_corpus(manifest)
    assert (corpus.groups.max() + 1, corpus.grouping) == (3, "held out by site")


def test_site_directory_groups_annotated_files(tmp_path):
    for index in range(6):
        path = write_noise(tmp_path / f"site{index // 2}" / f"{index}.wav", 2)
        path.with_suffix(".txt").write_text("0\t1\tbus\n1\t2\tpark\n")
    corpus = load_custom_corpus(tmp_path)
    assert (corpus.classes, corpus.groups.max() + 1) == (["bus", "park"], 3)


def test_group_column_takes_precedence_over_site(tmp_path):
    write_classes(tmp_path)
    corpus = load_custom_corpus(write_manifest(tmp_path, group=lambda *key: str(key), site=lambda *_: "s"))
    assert (corpus.groups.max() + 1, corpus.grouping) == (8, "within-site; held out by recording")


def test_blank_groups_fall_back_to_files(tmp_path):
    manifest = write_manifest(write_classes(tmp_path), group=lambda label, index: label if index < 2 else "")
    corpus = load_custom_corpus(manifest)
    assert corpus.groups.max() + 1 == 6
    assert corpus.grouping == "files were taken as independent where they have no group"


def test_consecutive_files_are_one_group(tmp_path):
    corpus = load_custom_corpus(write_files(tmp_path, make_timestamped_names([1, 2, 3], [0, 1])))
    expected = [
        [f"{label}/{name}" for name in make_timestamped_names([day], [0, 1])]
        for label, day in product(CLASSES, [1, 2, 3])
    ]
    assert (get_grouped_paths(corpus), corpus.grouping) == (expected, "held out by session")


def test_long_file_is_one_group(tmp_path):
    corpus = load_custom_corpus(write_files(tmp_path, ["0.wav", "1.wav", "2.wav"], 4), clip_seconds=1)
    assert (corpus.groups.max() + 1, corpus.grouping) == (6, "files were taken as independent")
    assert [len(split.test) for split in corpus.splits] == [8, 8, 8]


def test_copies_merge_groups(tmp_path):
    shutil.copy(write_classes(tmp_path) / "bus/0.wav", tmp_path / "bus/9.wav")
    corpus = load_custom_corpus(write_manifest(tmp_path, group=lambda *key: str(key)))
    assert corpus.groups.max() + 1 == 8
    assert "bus/0.wav and bus/9.wav" in corpus.notes[0]


def test_reencoded_copies_are_one_group(tmp_path):
    for path in list(write_classes(tmp_path).glob("*/*.wav")):
        write_flac_copy(path)
    expected = [[f"{label}/{n}.flac", f"{label}/{n}.wav"] for label, n in product(CLASSES, range(4))]
    assert get_grouped_paths(load_custom_corpus(tmp_path)) == expected


def test_single_site_falls_back_to_sessions(tmp_path):
    for label in CLASSES:
        names = [f"{label}-site/{name}" for name in make_timestamped_names([1, 2, 3], [0, 1])]
        write_files(tmp_path, names, classes=[label])
    corpus = load_custom_corpus(tmp_path)
    assert (corpus.groups.max() + 1, corpus.grouping) == (6, "within-site; held out by session")
    assert corpus.notes[0].startswith("the cross-validation scores are within-site for bus, park")


def test_fallback_affects_only_small_classes(tmp_path):
    write_files(tmp_path, [f"{site}/{n}.wav" for site in "abc" for n in "01"])
    corpus = load_custom_corpus(write_files(tmp_path, [f"a/{n}.wav" for n in "012"], classes=["tram"]))
    assert sorted(map(len, get_grouped_paths(corpus))) == [1, 1, 1, 4, 4, 4]
    assert corpus.grouping.startswith("within-site for 1 of 3 classes; held out by site")


def test_rare_class_in_shared_files_falls_back_to_files(tmp_path):
    for site, index in product("abc", range(3)):
        path = write_noise(tmp_path / site / f"{index}.wav", 4)
        path.with_suffix(".txt").write_text(
            f"0\t1.1\tbus\n1\t2.1\tpark\n2\t4\t{'tram' if site == 'a' else 'bus'}\n"
        )
    corpus = load_custom_corpus(tmp_path, clip_seconds=1)
    assert corpus.grouping.startswith("within-site for 1 of 3 classes; held out by site")
    assert [len(split.test) for split in corpus.splits] in ([8, 14, 14], [14, 8, 14], [14, 14, 8])


@pytest.mark.parametrize(("fold_count", "block_count"), [(2, 4), (3, 3), (6, 6)])
def test_single_session_falls_back_to_blocks_of_files(tmp_path, fold_count, block_count):
    names = make_timestamped_names([1], range(12))
    corpus = load_custom_corpus(write_files(tmp_path, names), folds=fold_count)
    blocks = np.split(np.array(names), block_count)
    assert get_grouped_paths(corpus) == [
        [f"{c}/{name}" for name in block] for c in CLASSES for block in blocks
    ]
    assert corpus.grouping == "within-session; held out by contiguous block of time"


def test_single_file_falls_back_to_blocks_of_clips(tmp_path):
    corpus = load_custom_corpus(write_files(tmp_path, ["0.wav"], 12), clip_seconds=1)
    assert [len(split.test) for split in corpus.splits] == [8, 8, 8]
    assert [count_test_runs(corpus, label) for label in CLASSES] == [3, 3]
    assert corpus.grouping.startswith("within-session")


@pytest.mark.parametrize(("names", "seconds"), [(["0.wav"], 4), (make_timestamped_names([1], range(4)), 1)])
def test_blocks_keep_copies_together(tmp_path, names, seconds):
    for path in list(write_files(tmp_path, names, seconds).glob("*/*")):
        write_flac_copy(path)
    corpus = load_custom_corpus(tmp_path, clip_seconds=1)
    sources = np.array(
        [f"{e.path.split('.')[0]} {c.start}" for e, c in zip(corpus.entries, corpus.clips, strict=True)]
    )
    assert len(corpus.splits) == 3
    for split in corpus.splits:
        assert not set(sources[split.train]) & set(sources[split.test])


def test_class_with_two_clips_is_refused(tmp_path):
    write_classes(write_classes(tmp_path), ["tram"], 2)
    with pytest.raises(DataError, match="tram: 1 in split"):
        load_custom_corpus(tmp_path)


def test_too_few_explicit_groups_are_refused_unless_overridden(tmp_path):
    manifest = write_manifest(write_classes(tmp_path), group=lambda label, _: label)
    with pytest.raises(DataError, match="two training groups"):
        load_custom_corpus(manifest)
    corpus = load_custom_corpus(manifest, split_by="session")
    assert corpus.grouping == "within-site; files were taken as independent"


@pytest.mark.parametrize(
    ("split_by", "group_count", "grouping"),
    [
        ("group", 3, "held out by site"),
        ("site", 3, "held out by site, in folds by site"),
        ("Session", 12, "within-site; held out by session"),
        ("file", 48, "within-session; files were taken as independent"),
        ("block", 36, "within-session; held out by contiguous block of time"),
    ],
)
def test_split_by_overrides_rule(tmp_path, split_by, group_count, grouping):
    names = [f"{site}/{name}" for site in "abc" for name in make_timestamped_names([1, 2], range(4))]
    corpus = load_custom_corpus(write_files(tmp_path, names), split_by=split_by)
    assert (corpus.groups.max() + 1, corpus.grouping) == (group_count, grouping)


@pytest.mark.parametrize(
    ("split_by", "message"), [("city", "rules .*'session'.* got 'city'"), ("site", "no site")]
)
def test_invalid_split_by_is_refused(tmp_path, split_by, message):
    with pytest.raises(ParameterError, match=message):
        load_custom_corpus(write_classes(tmp_path), split_by=split_by)


def test_column_folds_test_unseen_values_and_keep_groups_whole(tmp_path):
    manifest = write_manifest(
        write_classes(tmp_path, files=6),
        group=lambda label, index: f"{label}{index % 5}",  # both devices recorded group 0
        Device=lambda _, index: "ab"[index % 2],
    )
    corpus = load_custom_corpus(manifest, split_by="Device")
    devices = np.array([entry.columns["device"] for entry in corpus.entries])
    assert [(len(split.train), len(split.test)) for split in corpus.splits] == [(4, 6), (4, 6)]
    assert corpus.grouping == "held out by recording, in folds by device"
    for split in corpus.splits:
        assert not set(devices[split.train]) & set(devices[split.test])


def test_given_folds_that_divide_explicit_group_are_refused(tmp_path):
    manifest = write_manifest(
        write_classes(tmp_path),
        group=lambda label, index: f"{label}{max(index, label == 'bus'):d}",
        fold=lambda _, index: index + 1,
    )
    with pytest.raises(DataError, match=r"trains on bus/1\.wav and tests on bus/0\.wav"):
        load_custom_corpus(manifest)


@pytest.mark.parametrize("link", ["site", "copy", "identical"])
def test_given_folds_leave_out_inferred_groups(tmp_path, link):
    write_classes(tmp_path, files=6)
    columns = {"fold": lambda _, index: index // 2 + 1}
    if link == "site":
        columns["site"] = lambda label, index: (
            "shared" if label == "bus" and index in (0, 5) else f"{label}{index}"
        )
    else:
        samples = soundfile.read(tmp_path / "bus/0.wav", dtype="int16")
        soundfile.write(tmp_path / "bus/5.wav", *samples, "PCM_16" if link == "identical" else "PCM_24")
    corpus = load_custom_corpus(write_manifest(tmp_path, **columns))
    assert corpus.excluded_counts == {"1": 1, "2": 0, "3": 1}
    assert get_paths(corpus, corpus.splits[0].test) == ["bus/0.wav", "bus/1.wav", "park/0.wav", "park/1.wav"]
    assert "bus/5.wav" not in get_paths(corpus, corpus.splits[0].train)
    assert "split 1 leaves out 1 training clips, because it tests their groups" in corpus.notes


def test_given_folds_with_all_sites_in_all_folds_are_within_site(tmp_path):
    manifest = write_manifest(
        write_classes(tmp_path, files=9),
        site=lambda _, index: index // 3,
        fold=lambda _, index: index % 3 + 1,
    )
    corpus = load_custom_corpus(manifest)
    assert [(len(split.train), len(split.test)) for split in corpus.splits] == [(12, 6)] * 3
    assert corpus.grouping.startswith("within-site")


def test_given_folds_within_one_file_are_within_session(tmp_path):
    write_files(tmp_path, ["0.wav"], 4)
    rows = [f"{label}/0.wav,{label},{2 * n},{2 * n + 2},{n + 1}\n" for label, n in product(CLASSES, range(2))]
    (tmp_path / "clips.csv").write_text("path,label,start,end,fold\n" + "".join(rows))
    corpus = load_custom_corpus(tmp_path / "clips.csv", clip_seconds=1)
    assert [(len(split.train), len(split.test)) for split in corpus.splits] == [(4, 4)] * 2
    assert corpus.grouping.startswith("within-session")


@pytest.mark.parametrize(("column", "values"), [("fold", ("", "eval")), ("split", ("train", "test"))])
def test_evaluation_rows_are_never_trained_on(tmp_path, column, values):
    corpus = load_custom_corpus(
        write_manifest(write_classes(tmp_path), **{column: lambda _, n: values[n == 3]})
    )
    assert get_paths(corpus, corpus.splits[-1].test) == ["bus/3.wav", "park/3.wav"]
    assert not any(np.isin(corpus.splits[-1].test, split.train).any() for split in corpus.splits)


def test_test_directory_leaves_out_its_session(tmp_path):
    write_files(tmp_path / "train", make_timestamped_names([1, 2, 3, 4], [0]))
    write_files(tmp_path / "test", make_timestamped_names([4], [1]))
    corpus = load_custom_corpus(tmp_path)
    assert (corpus.excluded_counts["full"], corpus.grouping) == (2, "held out by session")
    assert not any("20240504" in path for path in get_paths(corpus, corpus.splits[-1].train))


def test_evaluation_part_falls_back_separately(tmp_path):
    manifest = write_manifest(
        write_classes(tmp_path, files=9),
        site=lambda _, index: index // 3,
        fold=lambda _, index: "" if index % 3 else "eval",
    )
    corpus = load_custom_corpus(manifest)
    assert corpus.grouping == "held out by site; the evaluation part is within-site"
    assert (len(corpus.splits[-1].train), len(corpus.splits[-1].test)) == (12, 6)


def test_class_only_in_evaluation_part_is_refused(tmp_path):
    write_classes(write_classes(tmp_path), ["tram"], 1)
    manifest = write_manifest(tmp_path, fold=lambda label, _: "eval" if label == "tram" else "")
    with pytest.raises(DataError, match="tram: no training clips"):
        load_custom_corpus(manifest)
