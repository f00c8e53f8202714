"""`scenetree summarize`, on synthetic predictions."""

import csv
import io
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.colors import to_rgba
from PIL import Image

from scenetree.cli.main import main
from scenetree.datasets.predicted_windows import SiteWindows
from scenetree.datasets.sites import infer_sites
from scenetree.reporting.time_share_plot import CLASS_COLORS, UNKNOWN_COLOR
from scenetree.reporting.time_shares import compute_site_hours

HEADER = "path,start,end,label,confidence,timestamp"
ROWS = [
    "pond/a.wav,0.0,60.0,birds,0.9,2024-05-01T23:59:30+02:00",
    "pond/a.wav,60.0,150.0,unknown,0.1,2024-05-02T00:00:30+02:00",
]


@pytest.fixture
def run_summarize(tmp_path, capsys):
    def run_command(rows, *arguments, header=HEADER):
        (path := tmp_path / "predictions.csv").write_text("\n".join([header, *rows, ""]), encoding="utf-8")
        main(["summarize", str(path), *map(str, arguments)])
        output, errors = capsys.readouterr()
        return list(csv.reader(io.StringIO(output))), errors

    return run_command


def select_recorded(table):
    return [",".join(row) for row in table[1:] if row[2] != "0"]


def test_window_is_split_at_midnight(run_summarize):
    table, errors = run_summarize(ROWS, "--by", "hour")
    assert table[0] == ["site", "hour", "recorded_seconds", "unrecorded_seconds", "birds", "unknown"]
    assert table[1] == ["pond", "2024-05-01T00:00:00+02:00", "0", "3600", "", ""]
    assert select_recorded(table) == [
        "pond,2024-05-01T23:00:00+02:00,30,3570,1.0000,0.0000",
        "pond,2024-05-02T00:00:00+02:00,120,3480,0.2500,0.7500",
    ]
    assert (len(table), errors) == (49, "")
    assert select_recorded(run_summarize(ROWS, "--by", "day")[0]) == [
        "pond,2024-05-01,30,86370,1.0000,0.0000",
        "pond,2024-05-02,120,86280,0.2500,0.7500",
    ]


def test_repeated_rows_count_once(run_summarize):
    table, errors = run_summarize([*ROWS, HEADER, *reversed(ROWS)])
    assert table == run_summarize(ROWS)[0]
    assert "overlap for 150 s" in errors


@given(
    st.lists(
        st.tuples(st.integers(0, 3000), st.integers(1, 300), st.integers(0, 2)), min_size=1, max_size=12
    ),
    st.sampled_from(
        [
            ("Europe/Berlin", "2024-03-30"),
            ("Europe/Berlin", "2024-10-26"),
            ("Asia/Kathmandu", "2024-12-31"),
            ("Australia/Lord_Howe", "2024-04-06"),
            ("America/Santiago", "2024-09-07"),  # skips midnight
            ("America/Havana", "2024-11-02"),  # repeats midnight
        ]
    ),
)
def test_hours_match_minute_by_minute_count(windows, calendar):
    zone, origin = ZoneInfo(calendar[0]), datetime.fromisoformat(calendar[1]).replace(tzinfo=UTC)
    labels_by_minute, expected, actual = defaultdict(list), Counter(), Counter()
    for start, length, label in windows:
        for minute in range(start, start + length):
            labels_by_minute[minute].append(label)
    for minute, labels in labels_by_minute.items():
        time = (origin + timedelta(minutes=minute)).astimezone(zone)
        for label in labels:
            expected[time.date(), time.hour, time.utcoffset(), label] += 60 / len(labels)

    minutes, lengths, label_indices = np.array(windows).T
    starts = 1000 * int(origin.timestamp()) + 60_000 * minutes
    site = SiteWindows("", starts, starts + 60_000 * lengths, label_indices, [timedelta()])
    hours = compute_site_hours(site, 3, zone)
    for index, label in np.argwhere(hours.label_seconds):
        time = hours.starts[index]
        actual[time.date(), time.hour, time.utcoffset(), label] += hours.label_seconds[index, label]
    assert dict(actual) == pytest.approx(dict(expected))
    assert np.all(hours.label_seconds.sum(1) <= hours.durations + 1e-6)


@pytest.mark.parametrize(("day", "hour_count"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_daylight_saving_changes_day_length(run_summarize, tmp_path, day, hour_count):
    rows, arguments = [f"a.wav,0,10800,birds,1,{day}T00:00:00Z"], ["--timezone", "Europe/Berlin"]
    assert len(run_summarize(rows, *arguments, "--plot", tmp_path / "day.pdf")[0]) == 1 + hour_count
    assert run_summarize(rows, *arguments, "--by", "day")[0][1][2:4] == [
        "10800",
        str(3600 * (hour_count - 3)),
    ]


def test_mixed_offsets_are_converted_and_naive_times_are_separate(run_summarize):
    rows = [
        *ROWS,
        "pond/b.wav,0,10,birds,1,2024-05-02T10:00:00Z",
        "pond/c.wav,0,10,birds,1,2024-05-02T10:00:00",
    ]
    table, errors = run_summarize(rows)
    assert select_recorded(table)[2:] == [
        "pond,2024-05-02T12:00:00+02:00,10,3590,1.0000,0.0000",
        "pond (no UTC offset),2024-05-02T10:00:00,10,3590,1.0000,0.0000",
    ]
    assert "UTC+02:00 and UTC" in errors
    table, errors = run_summarize(rows, "--timezone", "UTC-3:30")
    assert [row.split(",")[1] for row in select_recorded(table)[1:]] == [
        "2024-05-02T06:00:00-03:30",
        "2024-05-02T10:00:00",
    ]
    assert "not converted" in errors


def test_unset_clock_adds_one_day(run_summarize, tmp_path):
    rows = [*ROWS, "pond/b.wav,0,10,birds,1,1970-01-01T00:00:00+02:00", "pond/c.wav,0,10,birds,1,"]
    table, errors = run_summarize(rows, "--by", "day", "--plot", tmp_path / "week.png")
    assert [row[1] for row in table[1:]] == ["1970-01-01", "2024-05-01", "2024-05-02"]
    assert "omitted the days between 1970-01-01 and 2024-05-01" in errors
    assert "without a timestamp, of 1 files: pond/c.wav" in errors
    with Image.open(tmp_path / "week.png") as image:
        assert image.height < image.width


@pytest.mark.parametrize(
    "expected",
    [
        {"/data/pond/a.wav": "pond", "/data/pond/b.wav": "pond"},
        {"a.wav": ".", "pond/a.wav": "pond"},
        {"r/pond/2024-05-01/a.wav": "pond", "r/pond/20240502/a.wav": "pond", "r/01/2024/05/01/a.wav": "01"},
        {r"D:\r\pond\Data\a.wav": "pond", r"D:\r\wood\Data\a.wav": "wood"},
        {"north/pond/a.wav": "north/pond", "south/pond/a.wav": "south/pond", "south/x/a.wav": "south/x"},
        {"r/A1_20240501_053000.wav": "r/A1", "r/B2_20240501_053000.wav": "r/B2"},
        {"r/001_20240501_053000.wav": "r", "r/002_20240501_063000.wav": "r"},
        {"r/A1_20240501_053000_dawn.wav": "r", "r/A1_20240501_193000_dusk.wav": "r"},
    ],
)
def test_sites_from_paths(expected):
    assert infer_sites(expected) == expected


def test_site_column_precedes_path(run_summarize):
    table, _ = run_summarize([f"{ROWS[0]},=north", f"{ROWS[1]},"], "--by", "day", header=f"{HEADER},Station")
    assert [row[0] for row in table[1:]] == ["'=north", "'=north", "pond"]


def test_spreadsheet_formats_give_same_table(run_summarize, tmp_path, capsys):
    expected, _ = run_summarize(
        ["a.wav,0,10.5,NA,1,2024-05-01T00:00:00", "a.wav,10.5,20.125,,1,2024-05-01T00:00:10.5"]
    )
    assert select_recorded(expected) == [".,2024-05-01T00:00:00,20.125,3579.875,0.5217,0.4783"]
    rows = ["a.wav;0;10,5;NA;1;2024/05/01 0:00", "a.wav;10,5;20,125;unknown;1;2024-05-01 00:00:10,5", ";;;;;"]
    assert run_summarize(rows, header="\ufeff" + HEADER.replace(",", ";").title())[0] == expected
    workbook = openpyxl.Workbook()
    workbook.active.append(HEADER.split(","))
    workbook.active.append(["a.wav", 0, 10.5, "NA", 1, datetime(2024, 5, 1)])
    workbook.active.append(["a.wav", 10.5, 20.125, None, 1, datetime(2024, 5, 1, 0, 0, 10, 500_000)])
    workbook.save(tmp_path / "predictions.xlsx")
    main(["summarize", str(tmp_path / "predictions.xlsx")])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.wav,0,10,birds,1,01/05/2024 05:30:00", "line 2: expected a timestamp"),
        ("a.wav,0,10,birds,1,2024-05-01", "line 2: expected a timestamp"),
        ("a.wav,0,10,birds,1,2024-05-01 5:30:00 PM", "line 2: expected a timestamp"),
        ("a.wav,10,20,birds,1,2024-05-01 05:30", "line 2: the timestamp has no seconds"),
        ("a.wav,10,5,birds,1,2024-05-01T05:30:00", "line 2: start and end"),
        ("a.wav,0,1e12,birds,1,2024-05-01T05:30:00", "line 2: start and end"),
        ("a.wav,0,,birds,1,2024-05-01T05:30:00", "line 2: start and end"),
        ("a.wav,0,10,#NAME?,1,2024-05-01T05:30:00", "line 2: the label is the spreadsheet error"),
        ("a.wav,0,10,birds,1,", "no row with a timestamp"),
        ("", "no rows"),
    ],
)
def test_invalid_row(run_summarize, row, message):
    with pytest.raises(SystemExit, match=message):
        run_summarize([row])


def test_spelling_variants_are_reported(run_summarize):
    assert "'Birds.', 'birds'" in run_summarize([ROWS[0], ROWS[1].replace("unknown", "Birds.")])[1]


def test_table_without_timestamps_names_option(run_summarize):
    with pytest.raises(SystemExit, match="predict --timestamps"):
        run_summarize(["a.wav,0,10,birds,1"], header=HEADER.removesuffix(",timestamp"))


def test_labels_remain_text(run_summarize, tmp_path):
    labels = ["'=1+1", "$\\frac$", "<b>&", "_hidden", "day"]
    rows = [f"$x^$/a.wav,0,1,{label},1,2024-05-01T05:30:0{index}" for index, label in enumerate(labels)]
    with rc_context({"svg.fonttype": "none"}):
        table, _ = run_summarize(rows, "--by", "day", "--plot", tmp_path / "day.svg")
    assert table[0][4:] == ["$\\frac$", "<b>&", "'=1+1", "_hidden", "label:day", "unknown"]
    texts = set(ElementTree.parse(tmp_path / "day.svg").getroot().itertext())
    assert {"=1+1", *labels[1:], "$x^$", "unknown", "no recording"} <= texts


def test_plot_areas_follow_shares(run_summarize, tmp_path):
    rows = [f"a.wav,0,1,rare{index},1,2024-05-01T00:00:{index:02}" for index in range(20)]
    rows += ["a.wav,0,21600,birds,1,2024-05-01T01:00:00", "a.wav,0,7200,unknown,1,2024-05-01T12:00:00"]
    run_summarize(rows, "--plot", tmp_path / "day.png")
    with Image.open(tmp_path / "day.png") as image:
        panel = np.array(image)[:, : int(0.75 * image.width)] / 255
    birds, unknown = (
        np.all(panel == to_rgba(color), axis=-1).sum() for color in (CLASS_COLORS[0], UNKNOWN_COLOR)
    )
    assert birds / unknown == pytest.approx(3, rel=0.1)
