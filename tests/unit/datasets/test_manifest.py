import os
from datetime import time, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenetree.datasets.listing import read_listing
from scenetree.datasets.table import parse_number, read_table
from scenetree.datasets.times import parse_time
from scenetree.errors import DataError
from scenetree.storage.spreadsheets import escape_formula, unescape_formula

CLEAN = "path,label,group,fold,device\na/1.wav,NA,001,1,x\na/2.wav,café/bar,002,eval,y\n"
RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8", name="clips.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_listing(tmp_path / name)

    return read_text


def create_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def create_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def read_workbook(tmp_path, workbook):
    workbook.save(tmp_path / "clips.xlsx")
    return read_listing(tmp_path / "clips.xlsx")


def get_regions(listing):
    return [(entry.location.name, entry.start, entry.end, entry.label) for entry in listing.entries]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16")),
        ("\ufeff" + CLEAN, "utf-16-be"),
        *(
            (text, "utf-8")
            for text in (
                CLEAN.replace(",", ";"),
                CLEAN.replace(",", "\t"),
                CLEAN.replace(",", " , "),
                CLEAN.replace("\n", "\r\n"),
                CLEAN.replace("\n", "\r"),
                CLEAN.replace("\n", ",,\n"),
                CLEAN.replace("\n", "\n\n,,,,\n"),
                CLEAN.replace("a/", "a\\"),
                CLEAN.replace("é", "e\u0301"),
                CLEAN.replace("path,label", '"Path",LABEL').replace("eval", "Test").replace(",1,", ",1.0,"),
                CLEAN.replace("path,label", "File name,Class"),
                CLEAN.replace("x\n", "x\n\ufeffpath,label,group,fold,device\n"),
                "My recordings, spring\n\n" + CLEAN,
                "sep=;\n" + CLEAN.replace(",", ";"),
            )
        ),
    ],
)
def test_dialects_and_encodings_give_same_entries(tmp_path, read_text, text, encoding):
    entries = read_text(text, encoding).entries
    assert [(entry.location, entry.label, entry.group, entry.fold, entry.columns) for entry in entries] == [
        (tmp_path / "a/1.wav", "NA", "001", "1", {"device": "x"}),
        (tmp_path / "a/2.wav", "café/bar", "002", "eval", {"device": "y"}),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("label", ["Töölö", "Å", "ÉCOLE à €", "œuf ½"])
def test_short_text_is_decoded_exactly(read_text, encoding, label):
    assert read_text(f"path,label\na.wav,{label}\n", encoding).entries[0].label == label


def test_mixed_encodings_are_rejected(read_text):
    with pytest.raises(DataError, match="save it as UTF-8"):
        read_text("path,label\na.wav,caf\xe9\nb.wav,caf\xc3\xa9\n", "latin-1")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start;end", "1,5;63"),
        ("onset;offset", "1.5;63"),
        ("start_time;end_time", "1.5;63"),
        ("StartTime;EndTime", "1.5;63"),
        ("Start (s);End [sec]", "1.5;63"),
        ("segment_start_ms;segment_end_ms", "1500;63000"),
        ("begin (min);stop (min)", "0.025;1.05"),
        ("from;to", "1.5 s;63 s"),
        ("start;duration", "1.5;61.5"),
        ("offset;duration", "1.5;61.5"),
        ("start;end;duration", "1.5;63;600"),
        ("start;end;onset", "1.5;63;7"),
        ("start_sample;start_s;end_s", "12000;1.5;63"),
        ("start;end", "0:01.5;1:03"),
        ("Start (hh:mm:ss);End (hh:mm:ss)", "00:00:01,500;00:01:03"),
        ("start;end", "1,500;63,0"),
    ],
)
def test_time_columns_select_region(read_text, header, cells):
    (entry,) = read_text(f"path;label;{header}\na.wav;bus;{cells}\n").entries
    assert (entry.start, entry.end) == pytest.approx((1.5, 63))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("duration", "10"),
        ("start_time,duration", "2024-05-01 10:30:00,10"),
        ("start_time,end_time", "1/5/2024 10:30,1/5/2024 10:31"),
        ("start_time", "14:30"),
        ("stop", "12"),
        ("source_start", "4"),
        ("train_flag", "1"),
    ],
)
def test_unused_time_and_split_columns_are_reported(read_text, header, cells):
    listing = read_text(f"path,label,{header}\na.wav,bus,{cells}\n")
    assert get_regions(listing) == [("a.wav", 0, None, "bus")]
    assert list(listing.entries[0].columns) == header.split(",")
    assert [note.split("'")[1] for note in listing.notes] == header.split(",")


@given(st.integers(0, 10**8))
def test_clock_time_equals_timedelta(milliseconds):
    duration = timedelta(milliseconds=milliseconds % 86_400_000)
    assert parse_time(str(duration)) == pytest.approx(duration.total_seconds())


@pytest.mark.parametrize("text", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\xa0234,5", "1.2345E+03"])
def test_number_formats(text):
    assert parse_number(text) == 1234.5


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("split", ["train", "val", "test"], ["", "", "eval"]),
        ("split", ["train", "val"], ["", "eval"]),
        ("split", ["development", "evaluation"], ["", "eval"]),
        ("split", ["fold1", "Fold 2"], ["1", "2"]),
        ("subset", ["", "Test"], ["", "eval"]),
        ("role", ["Training set", "Testing"], ["", "eval"]),
        ("is_test", ["FALSE", "TRUE"], ["", "eval"]),
        ("is_train", ["1", "0"], ["", "eval"]),
        ("fold", ["train", "test"], ["", "eval"]),
        ("fold,split", ["1,train", "2,val", "1,test"], ["1", "2", "eval"]),
        ("vehicle", ["train", "bus"], ["", ""]),
        ("comment", ["", "test"], ["", ""]),
    ],
)
def test_test_rows_become_evaluation_part(read_text, header, cells, expected):
    rows = "".join(f"{index}.wav,bus,{cell}\n" for index, cell in enumerate(cells))
    assert [entry.fold for entry in read_text(f"path,label,{header}\n{rows}").entries] == expected


def test_blank_labels_are_counted(read_text):
    listing = read_text("path,label\na.wav,bus\nb.wav,\nc.wav\n")
    assert (len(listing.entries), listing.unlabeled_count) == (1, 2)
    assert "line 3, line 4" in listing.notes[0]


def test_site_column_sets_site_and_stays_metadata(read_text):
    listing = read_text("path,label,Location,class\na.wav,bus,Harbor,x\nb.wav,bus,harbor,y\n")
    assert [(entry.label, entry.group, entry.site) for entry in listing.entries] == [
        ("bus", "", "Harbor")
    ] * 2
    assert listing.entries[1].columns == {"location": "harbor", "class": "y"}
    assert listing.column_roles == {"path": "path", "label": "label", "location": "site", "class": "metadata"}


def test_tau_header(read_text):
    (entry,) = read_text("filename\tscene_label\tidentifier\tsource_label\na.wav\tbus\toslo-1\tb\n").entries
    assert (entry.label, entry.site, entry.columns["device"]) == ("bus", "oslo-1", "b")


def test_esc50_layout(tmp_path, read_text):
    location = create_file(tmp_path / "audio/2-7-A-3.wav")
    text = "filename,fold,target,category,esc10,src_file,take\n2-7-A-3.wav,2,3,cow,False,7,A\n"
    (entry,) = read_text(text, name="meta/esc50.csv").entries
    assert (entry.location.resolve(), entry.label, entry.fold, entry.site) == (location, "cow", "2", "7")


def test_urbansound8k_offsets_are_not_applied(tmp_path, read_text):
    location = create_file(tmp_path / "audio/fold4/7-8-0-1.wav")
    text = "slice_file_name,fsID,start,end,salience,fold,classID,class\n7-8-0-1.wav,7,50.5,54.5,1,4,8,siren\n"
    listing = read_text(text, name="metadata/UrbanSound8K.csv")
    assert get_regions(listing) == [(location.name, 0, None, "siren")]
    assert listing.entries[0].location.resolve() == location
    assert listing.column_roles["start"] == "not used"


def test_missing_file_is_not_replaced_from_another_directory(tmp_path, read_text):
    create_file(tmp_path / "a.wav")
    create_file(tmp_path / "audio/b.wav")
    assert read_text("path,label\na.wav,bus\nb.wav,bus\n").entries[1].location == tmp_path / "b.wav"


@pytest.mark.parametrize(
    ("file_name", "path"),
    [
        ("caf\xe9/\xe9.wav", "cafe\u0301/e\u0301.wav"),
        ("cafe\u0301/e\u0301.wav", "caf\xe9\\\xe9.wav"),
        (os.fsdecode(b"caf\xe9.wav"), "caf\xe9.wav"),
        ("Audio/A.WAV", "audio/a.wav"),
        ("home/a.wav", "~/a.wav"),
    ],
    ids=["nfd_path", "nfd_file", "latin1_file", "letter_case", "home"],
)
def test_equivalent_path_finds_file(tmp_path, read_text, monkeypatch, file_name, path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    location = create_file(tmp_path / file_name)
    assert read_text(f"path,label\n{path},bus\n").entries[0].location.samefile(location)


def test_prediction_csv_is_a_manifest(read_text):
    listing = read_text("path,start,end,label,confidence,status\n'=a.wav,0.0,2.5,'+bus,0.9,ok\n")
    assert (get_regions(listing), listing.notes) == ([("=a.wav", 0, 2.5, "+bus")], [])


def test_workbook_cells(tmp_path):
    workbook = create_workbook(
        [
            ["Recordings"],
            ["File", "Label", "Start", "End", "Fold"],
            ["a.wav", 7, 1.5, time(0, 1, 3), 1],
            ["b.wav", None, None, timedelta(hours=25, seconds=1.5), 2],
        ]
    )
    workbook.active.merge_cells("B3:B4")
    workbook.create_sheet("Notes", 0).append(["windy"])
    listing = read_workbook(tmp_path, workbook)
    assert get_regions(listing) == [("a.wav", 1.5, 63, "7"), ("b.wav", 0, 90001.5, "7")]
    assert [(entry.fold, entry.source_location) for entry in listing.entries] == [
        ("1", "line 3"),
        ("2", "line 4"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["a.wav", "bus", time(0, 1), time(0, 3)], "typed as minutes:seconds"),
        (["a.wav", "#N/A"], "error #N/A"),
    ],
)
def test_workbook_conversion_errors_are_rejected(tmp_path, row, message):
    with pytest.raises(DataError, match=message):
        read_workbook(tmp_path, create_workbook([["path", "label", "start", "end"], row]))


def test_two_sheets_with_tables_are_rejected(tmp_path):
    workbook = create_workbook([["path", "label"], ["a.wav", "bus"]])
    workbook.copy_worksheet(workbook.active).title = "test"
    with pytest.raises(DataError, match=r"\['Sheet', 'test'\]"):
        read_workbook(tmp_path, workbook)


def test_corrupt_workbook_is_rejected(read_text):
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        read_text(CLEAN, name="clips.xlsx")


def test_oversized_tables_are_rejected(tmp_path, read_text, monkeypatch):
    monkeypatch.setattr("scenetree.datasets.manifest.MAX_CLIPS", 1)
    with pytest.raises(DataError, match="2 rows or more; the limit is 1"):
        read_text(CLEAN + "a/3.wav,bus,3,1,x\n")
    monkeypatch.setattr("scenetree.datasets.text.MAX_TABLE_BYTES", 50_000)
    with pytest.raises(DataError, match="the limit for a table"):
        read_workbook(tmp_path, create_workbook([["path", "label"], *[["a.wav", "bus"]] * 1000]))


def test_raven_table_finds_recording_and_merges_views(tmp_path, read_text):
    create_file(tmp_path / "walk.flac")
    rows = "".join(f"1\t{view} 1\t1\t1.5\t3\t0\t4000\tbus\n" for view in ("Waveform", "Spectrogram"))
    listing = read_text(f"{RAVEN_HEADER}\tHabitat\n{rows}", name="walk.Table.1.selections.txt")
    assert (get_regions(listing), listing.notes) == ([("walk.flac", 1.5, 3, "bus")], [])
    assert listing.entries[0].columns == {}


def test_raven_sequence_uses_file_offsets(tmp_path, read_text):
    locations = [create_file(tmp_path / name) for name in ("a.wav", "b.wav")]
    listing = read_text(
        f"{RAVEN_HEADER}\tBegin Path\tFile Offset (s)\tAnnotation\n"
        "1\tSpectrogram 1\t1\t2\t4\t0\t4000\tD:\\field\\a.wav\t2\tbus\n"
        "2\tSpectrogram 1\t1\t61\t63.5\t0\t4000\tD:\\field\\b.wav\t1\tpark\n"
    )
    assert get_regions(listing) == [("a.wav", 2, 4, "bus"), ("b.wav", 1, 3.5, "park")]
    assert [entry.location for entry in listing.entries] == locations


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header with the columns path, label"),
        ("name,kind\na.wav,bus\n", "starts 'name,kind'"),
        ("path,label\n", "no rows"),
        ("path,label,Label\na,b,c\n", "more than one column named 'label'"),
        ("file,class,category\na.wav,bus,vehicle\n", "'class' and 'category' could each be the label"),
        ("file,class,category\na.wav,1,indoor\nb.wav,2,indoor\n", "'class' and 'category'"),
        ("path,label\n\n,bus\n", "line 3: the path is empty"),
        ("path,label\na.wav,bus\nTotal,\n", "line 3: expected a file and its label"),
        ("path,label\na.wav,cafe, bar\n", "line 2: more cells than the header"),
        ('path,label\na.wav,"bus\nb.wav,park\n', "quote"),
        ("path,label\nC:\\sound\\a.wav,bus\n", "line 2: C:\\sound\\a.wav is not on this computer"),
        ("path,label,confidence\na.wav,unknown,0.3\n", "line 2: 'unknown' marks a rejected prediction"),
        ("path,label,split\na.wav,bus,extra\n", "line 2: a fold or split must be"),
        ("path,label,fold,split\na.wav,bus,eval,train\n", "line 2: the fold 'eval' contradicts"),
        ("path,label,fold\na.wav,bus,1\nb.wav,bus,\n", "line 3: no fold"),
        ("path,label,start,end\na.wav,bus,5,2\n", "line 2: start and end"),
        ("path,label,start,offset\na.wav,bus,1,2\n", "'offset' is ambiguous"),
        ("path,label,start_sample,end_sample\na.wav,bus,0,8000\n", "convert it to seconds"),
        ("path,label,start (mm:ss),end (mm:ss)\na.wav,bus,1.30,2.00\n", "expected a time as mm:ss"),
        ("path;label;start\na.wav;bus;1,234\n", "thousands separator"),
        ("path;label;start;end\na.wav;bus;0,5;1.234\n", "thousands separator"),
        ("path,label\na.wav,Park\nb.wav,park\n", "line 2: label 'Park' and line 3: label 'park'"),
        ("path,label,start,end\na.wav,bus,0,9\na.wav,park,5,12\n", "line 2 and line 3: overlapping regions"),
        ("path,label\na.wav,bus\n\na.wav,park\n", "line 2 and line 4: overlapping regions"),
        (f"{RAVEN_HEADER}\tCall\tNotes\n1\tW\t1\t0\t1\t0\t9\ta\tb\n", "got ['call', 'notes']"),
        (f"{RAVEN_HEADER}\tTag\n1\tW\t1\t\t1\t0\t9\ta\n", "line 2: the selection's begin or end time"),
        (
            f"{RAVEN_HEADER}\tBegin File\tTag\n"
            "1\tW\t1\t0\t1\t0\t9\ta.wav\tx\n2\tW\t1\t7\t8\t0\t9\tb.wav\tx\n",
            "'File Offset (s)'",
        ),
    ],
)
def test_invalid_or_ambiguous_table_names_cause(read_text, text, message):
    with pytest.raises(DataError) as error:
        read_text(text)
    assert message in str(error.value)


def test_read_table_keeps_column_names(tmp_path):
    (tmp_path / "scores.csv").write_text("Path;Class\na.wav;0,5\n")
    assert list(read_table(tmp_path / "scores.csv", ["path"])) == [(2, {"path": "a.wav", "class": "0,5"})]


@given(st.text("'=+-@ a1", max_size=4))
def test_formula_escaping_round_trip(text):
    assert not escape_formula(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unescape_formula(escape_formula(text)) == text
