import csv
import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from scenetree.datasets.corrections import COLUMNS, format_checksum, read_corrections
from scenetree.errors import DataError
from scenetree.pipeline import paths
from scenetree.pipeline.splits import load_splits
from scenetree.reporting import text
from scenetree.storage import hdf5
from stages import download
from tests.support.helpers import make_params, write_classes, write_noise


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_download(rows=None, columns=COLUMNS, **settings):
    if rows is not None:
        with Path("corrections.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *rows])
        settings["corrections"] = "corrections.csv"
    settings = {"name": "custom", "path": "audio"} | settings
    download.main(make_params({f"dataset.{name}": value for name, value in settings.items()}))
    manifest, splits = hdf5.read_file(paths.MANIFEST), load_splits()
    keys = [(row["path"], row["start"]) for row in manifest["rows"]]
    return SimpleNamespace(
        **manifest,
        labels={key: row["label"] for key, row in zip(keys, manifest["rows"], strict=True)},
        train={split.name: {keys[index] for index in split.train} for split in splits},
        test={split.name: {keys[index] for index in split.test} for split in splits},
        splits=splits,
        clip_bytes=paths.CLIPS.read_bytes(),
        split_bytes=paths.SPLITS.read_bytes(),
    )


def compute_checksum(path):
    return format_checksum(hashlib.sha256(Path(path).read_bytes()).hexdigest())


def find_training_splits(result, key):
    return {name for name, keys in result.train.items() if key in keys}


def find_untested_splits(result, key):
    return {name for name, keys in result.test.items() if key not in keys}


def write_manifest(rows, header="path,label"):
    Path("audio/clips.csv").write_text("\n".join([header, *rows]))
    return "audio/clips.csv"


@pytest.mark.parametrize("seed", range(3))
def test_relabeling_and_exclusion_keep_clips_and_folds(seed):
    write_classes(Path("audio"), files=9)
    before = run_download(seed=seed)
    rows = [
        ("bus/0.wav", 0, 0.3, "relabel", "park", compute_checksum("audio/bus/0.wav")),
        ("bus\\1.wav", "", "", "Exclude"),
        ("park/0.wav", "", "", "accept", "park"),
    ]
    after = run_download(rows, seed=seed)
    assert after.clip_bytes == before.clip_bytes
    assert after.labels == before.labels | {("bus/0.wav", 0): "park", ("bus/1.wav", 0): ""}
    for actual, expected in ((after.train, before.train), (after.test, before.test)):
        assert actual == {name: keys - {("bus/1.wav", 0)} for name, keys in expected.items()}
    for split in after.splits:
        assert [after.classes[label] for label in split.labels] == [
            after.rows[i]["label"] for i in split.train
        ]
    summary = text.format_summary({"data": text.describe_data(vars(after))})
    assert "Corrected test clips: 2 (1 relabeled, 1 excluded)" in summary


def test_last_row_applies_and_acceptance_changes_no_split():
    write_classes(Path("audio"))
    before = run_download()
    after = run_download([("bus/0.wav", "", "", action, "bus") for action in ("exclude", "accept")])
    assert (after.split_bytes, after.groups.tolist()) == (before.split_bytes, before.groups.tolist())
    assert set(after.correction_counts.values()) == {0}


@pytest.mark.parametrize(
    ("start", "end", "expected"), [(1, 2, [1]), (0.8, 2.3, [1]), (1, "", [1, 2]), ("", "", [0, 1, 2])]
)
def test_span_selects_clips_of_a_long_file(start, end, expected):
    write_noise(write_classes(Path("audio")) / "bus/long.wav", 3)
    labels = run_download([("bus/long.wav", start, end, "relabel", "park")], clip_seconds=1).labels
    assert [second for second in range(3) if labels["bus/long.wav", second] == "park"] == expected


def test_exact_span_selects_one_of_two_overlapping_regions():
    write_noise(write_classes(Path("audio")) / "long.wav", 3)
    rows = [f"{label}/{number}.wav,{label},," for label in ("bus", "park") for number in range(4)]
    path = write_manifest([*rows, "long.wav,bus,0,2", "long.wav,bus,0.5,2"], "path,label,start,end")
    labels = run_download([("long.wav", 0, 2, "exclude")], path=path).labels
    assert (labels["long.wav", 0], labels["long.wav", 0.5]) == ("", "bus")


def test_each_inapplicable_row_is_reported_by_line():
    write_classes(Path("audio"))
    for name in ("a", "b"):
        write_noise(Path(f"new/{name}.wav"), 4)
    np.save("new/levels.npy", np.zeros((4, 40)))
    stale_checksum = compute_checksum("audio/park/0.wav")
    cases = [
        (("bus/0.wav", "", "", "relabel", "park", stale_checksum), "the file has changed"),
        (("bus/1.wav", "", "", "exclude", "", stale_checksum), "the file has changed"),
        (("new/a.wav", 0, 1, "add", "bus", stale_checksum), "the file has changed"),
        (("bus/gone.wav", "", "", "accept", "bus"), "no such file"),
        (("new/gone.wav", 0, 1, "add", "bus"), "exists neither"),
        (("bus/2.wav", 0, 0.1, "relabel", "park"), "no clip lies mostly"),
        (("bus/2.wav", 0, 0.14, "exclude"), "overlaps a clip"),
        (("bus/3.wav", "", "", "relabel", "Park"), "differ only in letter case"),
        (("park/1.wav", "", "", "relabel", "unknown"), "marks a rejected prediction"),
        (("audio/park/2.wav", "", "", "add", "bus"), "overlaps a clip"),
        (("new/a.wav", 3, 9, "add", "bus"), "recording lasts 4.00 s"),
        (("new/levels.npy", "", "", "add", "bus"), "cannot be mixed"),
        (("new/b.wav", 0, 2, "add", "bus"), None),
        (("new/b.wav", 1, 3, "add", "park"), "overlaps the window of line 14"),
    ]
    with pytest.raises(DataError) as error:
        run_download([row for row, _ in cases])
    expected = [(line, row[0], message) for line, (row, message) in enumerate(cases, 2) if message]
    for actual, (line, path, message) in zip(str(error.value).splitlines()[1:], expected, strict=True):
        assert actual.startswith(f"  line {line}: {path}: ")
        assert message in actual


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",,,accept,bus,", "path is empty"),
        ("a.wav,,,delete,,", "action must be one of"),
        ("a.wav,,,add,,", "requires a label"),
        ("a.wav,2,1,add,bus,", "start < end"),
        ("a.wav,,,add,#N/A,", "spreadsheet error"),
        ("a.wav,,,add,bus,1.2E+15", "checksum must be"),
    ],
)
def test_malformed_row_is_refused(row, message):
    Path("table.csv").write_text(f"{','.join(COLUMNS)}\n{row}\n")
    with pytest.raises(DataError, match=f"line 2: .*{message}"):
        read_corrections(Path("table.csv"))


def test_spreadsheet_dialect_is_read():
    content = "Label;Action;Path;Start;End;Note\r\n'=café;add;a.wav;1,5;5,001;wind\r\n"
    Path("table.csv").write_bytes(content.encode("windows-1252"))
    expected = ("a.wav", 1.5, 5.001, "add", "=café", "", {"note": "wind"}, 2)
    assert read_corrections(Path("table.csv")) == [expected]
    with pytest.raises(DataError, match=r"dataset\.corrections must"):
        read_corrections(Path("missing.csv"))


def test_window_of_an_unrelated_file_trains_every_split_and_is_never_tested():
    write_classes(Path("audio"))
    write_noise(Path("new/a.wav"), 4)
    before = run_download(clip_seconds=1)
    rows = [
        ("new/a.wav", 0, 2, "add", "bus"),
        *(("new/a.wav", 3, 4, verb, "park") for verb in ("add", "exclude")),
    ]
    after = run_download(rows, clip_seconds=1)
    assert after.test == before.test
    assert after.train == {
        name: keys | {("new/a.wav", 0), ("new/a.wav", 1)} for name, keys in before.train.items()
    }
    assert after.correction_counts["added_clips"] == 2
    assert len(hdf5.read_file(paths.PROVENANCE, "content_hashes")) == 9


def test_window_is_left_out_where_its_file_copy_session_site_or_group_is_tested():
    rows = []
    for day in range(1, 7):
        write_noise(Path(f"audio/2024050{day}_060000.wav"), 3)
        rows.append(f"2024050{day}_060000.wav,{'bus' if day % 2 else 'park'},0,1,site{day}")
    path = write_manifest(rows, "path,label,start,end,site")
    for name in ("audio/20240503_060500.wav", "new/Site4/a.wav", "new/b.wav", "new/c.wav"):
        write_noise(Path(name), 3)
    shutil.copy("audio/20240502_060000.wav", "new/copy.wav")
    windows = {
        "20240501_060000.wav": 1,
        "new/copy.wav": 2,
        str(Path("new/../audio/20240503_060500.wav").absolute()): 3,
        "new/Site4/a.wav": 4,
        "new/b.wav": 5,
    }
    rows = [(name, 2, 3, "add", "bus", "", "SITE5" if day == 5 else "") for name, day in windows.items()]
    result = run_download([*rows, ("new/c.wav", 2, 3, "add", "bus")], (*COLUMNS, "site"), path=path)
    for name, day in windows.items():
        expected = find_untested_splits(result, (f"2024050{day}_060000.wav", 0))
        assert find_training_splits(result, (name, 2)) == expected != set(result.train)
    assert any(note.startswith("2 new clips have no site") for note in result.notes)


@pytest.mark.parametrize(("column", "split_by"), [("group", "group"), ("device", "device")])
def test_window_follows_its_group_or_split_column(column, split_by):
    write_classes(Path("audio"), files=6)
    write_noise(Path("new/a.wav"))
    rows = [f"{label}/{n}.wav,{label},value{n % 3}" for label in ("bus", "park") for n in range(6)]
    path = write_manifest(rows, f"path,label,{column}")
    row = ("new/a.wav", "", "", "add", "bus", "", "value1")
    result = run_download([row], (*COLUMNS, column), path=path, split_by=split_by)
    assert find_training_splits(result, ("new/a.wav", 0)) == find_untested_splits(result, ("bus/1.wav", 0))


def test_window_of_an_evaluation_file_does_not_train_the_packaged_model():
    write_noise(write_classes(Path("audio")) / "long.wav", 3)
    rows = [f"{label}/{number}.wav,{label},,,train" for label in ("bus", "park") for number in range(4)]
    path = write_manifest([*rows, "long.wav,bus,0,1,test"], "path,label,start,end,split")
    assert ("long.wav", 2) not in run_download([("long.wav", 2, 3, "add", "bus")], path=path).train["full"]


@pytest.mark.parametrize(("window_count", "classes"), [(1, ["bus", "park"]), (2, ["bus", "owl", "park"])])
def test_new_class_trains_from_two_windows_of_one_file(window_count, classes):
    write_classes(Path("audio"))
    write_noise(Path("new/a.wav"), 3)
    result = run_download([("new/a.wav", start, start + 1, "add", "owl") for start in range(window_count)])
    assert result.classes == classes
    assert any("'owl' is left out" in note for note in result.notes) == (window_count == 1)
    for split in result.splits:
        assert all(len(set(split.groups[split.labels == label])) >= 2 for label in range(len(classes)))


def test_folds_change_only_if_a_class_needs_it():
    write_classes(Path("audio"), files=12)
    before = run_download()
    first_clip_paths = [min(before.test[name])[0] for name in "123"]
    assert run_download([(path, "", "", "relabel", "owl") for path in first_clip_paths]).test == before.test
    result = run_download([(path, "", "", "relabel", "owl") for path, _ in sorted(before.test["1"])[:3]])
    assert [sum(result.labels[key] == "owl" for key in result.test[name]) for name in "123"] == [1, 1, 1]
    assert any("the folds differ" in note for note in result.notes)
    result = run_download([(first_clip_paths[0], "", "", "relabel", "owl")])
    assert (result.classes, result.correction_counts["excluded_test_clips"]) == (["bus", "park"], 1)


def test_class_is_merged_or_else_must_stay_large_enough():
    write_classes(Path("audio"), ("bus", "park", "tram"))
    rows = [(f"tram/{number}.wav", "", "", "relabel", "bus") for number in range(4)]
    assert run_download(rows).classes == ["bus", "park"]
    with pytest.raises(DataError, match="tram: "):
        run_download(rows[1:])


def test_band_levels_are_relabeled_and_added(rng):
    for name in [*(f"audio/{label}/{n}.npy" for label in ("bus", "park") for n in range(6)), "new/a.npy"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.save(name, rng.normal(50, 5, (8, 40)))
    grid = {"centres_hz": [125 * 2**index for index in range(8)], "hop_seconds": 0.1}
    Path("audio/bands.json").write_text(json.dumps(grid))
    result = run_download([("bus/0.npy", "", "", "relabel", "park"), ("new/a.npy", 1, 3, "add", "bus")])
    assert (result.labels["bus/0.npy", 0], result.labels["new/a.npy", 1]) == ("park", "bus")


def test_public_data_keeps_its_official_folds(mirror):
    mirror.publish("tut2016")
    before = run_download(name="tut2016", path="")
    relabeled, excluded = min(before.test["1"]), min(before.test["2"])
    label = next(name for name in before.classes if name != before.labels[relabeled])
    write_noise(Path("new/a.wav"))
    rows = [(relabeled[0], "", "", "relabel", label), (excluded[0], "", "", "exclude")]
    after = run_download([*rows, ("new/a.wav", "", "", "add", label)], name="tut2016", path="")
    assert after.labels[relabeled] == label
    assert after.test == {name: keys - {excluded} for name, keys in before.test.items()}
    assert after.train == {
        name: keys - {excluded} | {("new/a.wav", 0)} for name, keys in before.train.items()
    }
