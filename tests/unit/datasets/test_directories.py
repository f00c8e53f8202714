import os

import pytest

from scenetree.datasets.listing import read_listing
from scenetree.errors import DataError
from scenetree.reporting.timeline import format_label_file

LABELS = "0.000000\t1.000000\tbus\n1.000000\t2.000000\tpark\n"
RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)"


@pytest.fixture
def read_tree(tmp_path):
    """Create empty `recordings` and the `text_files`, and read the directory."""

    def read_tree(recordings, text_files=None, encoding="utf-8"):
        for name, text in (dict.fromkeys(recordings.split(), "") | (text_files or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode(encoding))
        return read_listing(tmp_path)

    return read_tree


def get_regions(listing):
    return [(entry.path, entry.start, entry.end, entry.label) for entry in listing.entries]


@pytest.mark.parametrize(
    ("recordings", "expected"),
    [
        ("bus/a.wav train/b.WAV", [("bus", "", ""), ("train", "", "")]),
        ("train/north/a.wav", [("train", "north", "")]),
        ("bus/north/may/a.wav park/south/b.wav", [("bus", "north", ""), ("park", "south", "")]),
        ("test/train/a.wav train/train/b.wav", [("train", "", "eval"), ("train", "", "")]),
        ("Test/bus/north/a.wav Training/bus/south/b.wav", [("bus", "north", "eval"), ("bus", "south", "")]),
        ("test/bus/a.wav train/bus/b.wav val/bus/c.wav", [("bus", "", "eval"), *[("bus", "", "")] * 2]),
        ("train/bus/a.wav val/bus/b.wav", [("bus", "", ""), ("bus", "", "eval")]),
        ("bus/test/a.wav park/train/b.wav", [("bus", "", "eval"), ("park", "", "")]),
        ("audio/test/bus/a.wav audio/train/park/b.wav", [("bus", "", "eval"), ("park", "", "")]),
        ("fold1/bus/a.wav fold2/bus/b.wav", [("bus", "", "1"), ("bus", "", "2")]),
        ("1/a.wav 2/b.wav", [("1", "", ""), ("2", "", "")]),
    ],
)
def test_directories_give_label_site_and_fold(read_tree, recordings, expected):
    assert [(entry.label, entry.site, entry.fold) for entry in read_tree(recordings).entries] == expected


def test_partition_beside_class_directories_is_rejected(read_tree):
    with pytest.raises(DataError, match="partition directory 'test' beside bus"):
        read_tree("bus/a.wav test/bus/b.wav")


def test_hidden_files_are_ignored_and_other_files_reported(read_tree):
    listing = read_tree("bus/a.wav bus/._a.wav __MACOSX/bus/a.wav bus/photo.jpg")
    assert get_regions(listing) == [("bus/a.wav", 0, None, "bus")]
    assert listing.notes == ["skipped 1 files that are not recordings or labels: bus/photo.jpg"]


def test_directory_names_are_decoded_and_normalized(read_tree):
    listing = read_tree(" ".join([os.fsdecode(b"caf\xe9/\xe9.wav"), "cafe\u0301/b.wav"]))
    assert {entry.label for entry in listing.entries} == {"caf\xe9"}
    assert all(entry.location.is_file() and entry.path.encode() for entry in listing.entries)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("0\t1,5\tNA\r\n\\\t20\t900\r\n\r\n2.0\t3.0\tcafé bar\r\n", "utf-8-sig"),
        ("0\t1.5\tNA\t\n2\t3\tcafé bar\t\n", "utf-16"),
        ("0;1,5;NA\n;;\n2;3;café bar\n", "cp1252"),
        ('"0","1.5","NA"\n2,3.0E+00,café bar\n', "utf-8"),
        ("0,1.5,NA\n2,3,café bar\n", "utf-8"),
        ("0 1.5 NA\n0:02  0:03 café bar\n", "utf-8"),
        ("# walk\n0:00-0:01.5 NA\n0:02 - 0:03 café bar\n", "utf-8"),
        ("Label,Start,End\nNA,0,1.5\ncafé bar,2,3\n", "utf-8"),
        (f"{RAVEN_HEADER}\tAnnotation\n1\tW\t1\t0\t1.5\tNA\n2\tW\t1\t2\t3\tcafé bar\n", "utf-16"),
    ],
)
def test_label_file_formats_give_same_regions(read_tree, text, encoding):
    listing = read_tree("site/a.wav", {"site/a.txt": text}, encoding)
    assert get_regions(listing) == [("site/a.wav", 0, 1.5, "NA"), ("site/a.wav", 2, 3, "café bar")]


@pytest.mark.parametrize("name", ["a.txt", "a.wav.txt", "A.TXT", "a_labels.txt", "a.Table.1.selections.txt"])
def test_label_file_names(read_tree, name):
    assert [entry.label for entry in read_tree("a.wav", {name: LABELS}).entries] == ["bus", "park"]


@pytest.mark.parametrize(
    "text", ["12 birds, windy", "2024-05-13 windy", "Zoom H4\n48000 24 stereo\ngain 7\n", "gain\t7\n", ""]
)
def test_field_notes_are_not_labels(read_tree, text):
    assert get_regions(read_tree("bus/a.wav", {"bus/a.txt": text})) == [("bus/a.wav", 0, None, "bus")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LABELS + "2\t2\thorn\n", "line 3: start and end are both 2"),
        (LABELS + "#REF!\t3\tbus\n", "line 3: expected start, end and label"),
        (LABELS + "2\t3\tbus\tloud\n", "line 3: expected start, end and label"),
        ("0 1 bus\n1 park\n", "line 2: expected start, end and label"),
        ("bus\t0\t1\n", "line 1: expected start, end and label"),
    ],
)
def test_invalid_label_lines_are_rejected(read_tree, text, message):
    with pytest.raises(DataError, match=message):
        read_tree("site/a.wav", {"site/a.txt": text})


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        ("north south", [("north", ""), ("south", "")]),
        ("north/may south/may", [("north", ""), ("south", "")]),
        ("audio/north audio/south", [("north", ""), ("south", "")]),
        ("test/north train/south", [("north", "eval"), ("south", "")]),
        ("test train", [("", "eval"), ("", "")]),
        ("north park south", [("north", ""), ("park", ""), ("south", "")]),
        ("audio", [("", "")]),
    ],
)
def test_directory_of_annotated_recordings_is_site(read_tree, directories, expected):
    recordings = " ".join(f"{name}/a.wav" for name in directories.split())
    listing = read_tree(recordings, {f"{name}/a.txt": LABELS for name in directories.split()})
    assert [(entry.site, entry.fold) for entry in listing.entries[::2]] == expected


def test_recordings_without_label_files_are_counted(read_tree):
    listing = read_tree("day1/a.wav day1/b.wav day2/c.wav d.wav", {"day1/a.txt": LABELS + "2\t3\t\n"})
    assert ([entry.label for entry in listing.entries], listing.unlabeled_count) == (["bus", "park"], 4)


def test_recordings_outside_class_directories_are_counted(read_tree):
    listing = read_tree("bus/a.wav bus/b.wav unlabeled/c.wav d.wav", {"bus/b.txt": "0\t1\t\n"})
    assert (get_regions(listing), listing.unlabeled_count) == ([("bus/a.wav", 0, None, "bus")], 3)


def test_directory_without_labels_is_rejected(read_tree):
    with pytest.raises(DataError, match=r"(?s)a subdirectory for each class.*not named after a recording"):
        read_tree("a.wav", {"Label Track.txt": LABELS})


def test_class_directories_mix_with_label_files(read_tree):
    listing = read_tree(
        "bus/north/a.wav tram/b.wav walks/c.wav d.wav",
        {"bus/north/a.txt": "1\t2\tbus\n", "walks/c.txt": "0\t1\tpark\n"},
    )
    assert [(entry.label, entry.end, entry.site) for entry in listing.entries] == [
        ("bus", 2, "north"),
        ("tram", None, ""),
        ("park", 1, ""),
    ]
    assert listing.unlabeled_count == 1


def test_raven_tables_of_one_recording_add_up(read_tree):
    tables = {
        f"a.Table.{number}.selections.txt": f"{RAVEN_HEADER}\tTag\n1\tW\t1\t{number}\t{number + 1}\t{label}\n"
        for number, label in ((1, "bus"), (2, "park"))
    }
    assert get_regions(read_tree("a.wav", tables)) == [("a.wav", 1, 2, "bus"), ("a.wav", 2, 3, "park")]


def test_raven_table_labels_several_recordings(read_tree):
    table = f"{RAVEN_HEADER}\tBegin File\tFile Offset (s)\tTag\n"
    table += "1\tW\t1\t1\t2\ta.wav\t1\tbus\n2\tW\t1\t63\t64\tb.wav\t3\tpark\n"
    listing = read_tree("a.wav b.wav", {"survey.selections.txt": table})
    assert get_regions(listing) == [("a.wav", 1, 2, "bus"), ("b.wav", 3, 4, "park")]


@pytest.mark.parametrize(
    "timeline",
    [
        {"bus/a.wav.txt": format_label_file([(0, 2, "park")])},
        {"bus/a.wav.txt": "0.000000\t2.000000\tpark\n", "bus/a.wav.png": ""},
    ],
    ids=["without_plot", "six_decimals_with_plot"],
)
def test_predicted_timeline_is_not_a_label_source(read_tree, timeline):
    listing = read_tree("bus/a.wav", timeline)
    assert get_regions(listing) == [("bus/a.wav", 0, None, "bus")]
    assert "rename it from NAME.wav.txt to NAME.txt" in listing.notes[0]
    assert get_regions(read_tree("", {"bus/a.txt": "0\t1\tbus\n"})) == [("bus/a.wav", 0, 1, "bus")]


def test_renamed_timeline_is_a_label_file(read_tree):
    listing = read_tree("a.wav a.wav.png", {"a.txt": format_label_file([(0, 2.5, "city\tpark")])})
    assert get_regions(listing) == [("a.wav", 0, 2.5, "city park")]


@pytest.mark.parametrize(
    ("recordings", "text_files", "message"),
    [
        ("bus/a.wav", {"bus/a.wav.txt": LABELS}, "line 2: label 'park' in the class directory 'bus'"),
        ("bus/a.wav bus/b.wav park/c.wav", {"bus/a.txt": "0\t1\tpark\n"}, "in the class directory 'bus'"),
        ("a.wav", {"a.txt": "0\t1\tbus\n", "a.wav.txt": LABELS}, "a.txt and a.wav.txt give different labels"),
    ],
)
def test_conflicting_label_sources_are_rejected(read_tree, recordings, text_files, message):
    with pytest.raises(DataError, match=message):
        read_tree(recordings, text_files)


def test_equal_label_files_count_once(read_tree):
    assert len(read_tree("a.wav", {"a.txt": LABELS, "a.wav.txt": LABELS}).entries) == 2
