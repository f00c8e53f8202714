from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenetree.datasets.sessions import RecordedFile, find_sessions, parse_timestamp

START = datetime(2024, 5, 1, 5, 30, tzinfo=UTC)


def make_files(minutes, template="{:%Y%m%d_%H%M%S}.WAV", seconds=60, recorder=()):
    return [
        RecordedFile(Path(template.format(START + timedelta(minutes=offset), index)), seconds, recorder)
        for index, offset in enumerate(minutes)
    ]


def get_session_indices(files):
    sessions, indices = find_sessions(files), {}
    return [indices.setdefault(sessions[file].session, len(indices)) for file in files]


@pytest.mark.parametrize(
    "name",
    [
        "20240501_053000.WAV",
        "24F3190361DA6F8B_20240501_053000T.WAV",
        "SMU01234_20240501_053000.wav",
        "SM3_0+1_20240501$053000.wav",
        "20240501T053000+1000_REC.flac",
        "20240501053000.wav",
        "REC20240501053000123.mp3",
        "2024-05-01T05_30_00.000Z.mp3",
        "Recording 2024-05-01 at 05.30.00.m4a",
        "2024-05-01-birdnet-05:30:00.wav",
        "2024_05_01_05h30m00s.wav",
        "20240501-0530.wav",
        "240501_053000_Tr1.WAV",
        "240501_0530.mp3",
        "2024-05-01/05-30-00.flac",
        "6631D358.WAV",
        "node7_1714541400.wav",
        "1714541400250.wav",
    ],
)
def test_recorder_name_formats(name):
    assert parse_timestamp(Path("data", name)).start_time == START.timestamp()


@pytest.mark.parametrize(
    "name",
    [
        "ZOOM0001.WAV",
        "1-100032-A-0.wav",
        "a001_120_150.wav",
        "airport-barcelona-203-6122-a.wav",
        "20240501.wav",
        "20241301_053000.wav",
        "20240501_253000.wav",
        "61234567.wav",
        "20240501_053000/take.wav",
    ],
)
def test_names_without_timestamp(name):
    assert parse_timestamp(Path("data", name)) is None


@pytest.mark.parametrize(
    ("minutes", "seconds", "expected"),
    [
        ([0, 1, 2, 60, 61, 120, 121], 60, [0, 0, 0, 1, 1, 2, 2]),
        ([0, 60, 150], 3600, [0, 0, 1]),  # the gap is measured from the end of a file
        ([0, 10, 20, 1440, 1450], 60, [0, 0, 0, 1, 1]),
        ([0, 60, 120, 180, 1440, 1500], 60, [0, 0, 0, 0, 1, 1]),  # an hourly duty cycle
        ([0, 50, 135, 300], 60, [0, 1, 2, 3]),
        ([0, 1440, 2880, 4320], 60, [0, 1, 2, 3]),
        ([1105, 1110, 1115], 60, [0, 0, 0]),  # across midnight
    ],
)
def test_session_boundaries(minutes, seconds, expected):
    assert get_session_indices(make_files(minutes, seconds=seconds)) == expected


@given(st.integers(1, 120), st.integers(2, 4), st.randoms(use_true_random=True))
def test_continuous_deployment_splits_by_day(period_minutes, day_count, random):
    files = make_files(range(0, day_count * 1440, period_minutes))
    random.shuffle(files)
    pairs = {(file.location.name[:8], member.session) for file, member in find_sessions(files).items()}
    assert len(pairs) == len({day for day, _ in pairs}) == len({session for _, session in pairs}) >= day_count


@pytest.mark.parametrize(
    "template", ["unit#/{:%Y%m%d_%H%M%S}.wav", "SM#_{:%Y%m%d_%H%M%S}.wav", "{:%Y%m%d_%H%M%S}_AM#.wav"]
)
@pytest.mark.parametrize("file_count", [1, 3])
def test_simultaneous_recorders_are_separate(template, file_count):
    files = [file for unit in "12" for file in make_files(range(file_count), template.replace("#", unit))]
    assert get_session_indices(files) == [0] * file_count + [1] * file_count


def test_annotations_separate_recorders():
    files = make_files([0, 1], recorder=("a",)) + make_files([2, 3], recorder=("b",))
    assert get_session_indices(files) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("template", "minutes"),
    [
        ("rec{1:04}_{0:%Y%m%d_%H%M%S}.wav", [0, 1, 2]),
        ("{:%Y%m%d_%H%M%S}_part{}.wav", [0, 0, 0]),
        ("{:%Y%m%d_%H%M%S}_{:03}.wav", [0, 0, 1]),
        ("fold{1}/bus/{0:%Y%m%d_%H%M%S}.wav", [0, 1, 2]),
        ("{0:%Y-%m-%d}/{0:%Y%m%d_%H%M%S}.wav", [1109, 1110, 1111]),
    ],
)
def test_counters_and_partition_directories_keep_session(template, minutes):
    assert get_session_indices(make_files(minutes, template)) == [0, 0, 0]
