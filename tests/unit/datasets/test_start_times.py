"""Start times of synthetic files, whose metadata follows the recorders' published formats."""

import struct
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from scenetree.audio.metadata import read_metadata_times
from scenetree.datasets.start_times import read_start_times

RATE = 8000


def make_chunk(chunk_id, body):
    return chunk_id + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def make_comment(text):
    return make_chunk(b"LIST", b"INFO" + make_chunk(b"ICMT", text.encode().ljust(384, b"\0")))


def make_guano(timestamp):
    text = f"GUANO|Version: 1.0\nUser|Timestamp: 2001-01-01T00:00:00\nTimestamp: {timestamp}\nNote: é\n"
    return make_chunk(b"guan", text.encode())


def make_bext(date, time, seconds=0):
    fields = struct.pack("<320x10s8sQ", date.encode(), time.encode(), round(seconds * RATE))
    return make_chunk(b"bext", fields.ljust(602, b"\0"))


def make_wav(before=b"", after=b"", samples=None, stated_size=None):
    audio = b"\x01\x02\x83" * 200 if samples is None else (samples * 32767).astype("<i2").tobytes()
    header = make_chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, RATE, 2 * RATE, 2, 16))
    size = struct.pack("<I", len(audio) if stated_size is None else stated_size)
    return make_chunk(b"RIFF", b"WAVE" + header + before + b"data" + size + audio + after)


@pytest.fixture
def read_start(tmp_path):
    def read_start_text(name="take.wav", content=b"", **options):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        time = read_start_times([str(path)], **options).get(str(path))
        return time and time.isoformat()

    return read_start_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("by AudioMoth 0FE081F80FE081F0 at gain setting 2", "+00:00"),
        ("(UTC) by AudioMoth 0FE081F80FE081F0 at gain setting 2", "+00:00"),
        ("(UTC+10) by AudioMoth 0FE081F80FE081F0 at medium gain", "+10:00"),
        ("(UTC-3:30) by AudioMoth 0FE081F80FE081F0 at medium gain", "-03:30"),
        ("(UTC-0:30) by AudioMoth 0FE081F80FE081F0 at medium gain", "-00:30"),
        ("(UTC+5:45) during deployment 0123456789ABCDEF at medium gain", "+05:45"),
    ],
)
def test_audiomoth_comment_is_day_first(read_start, text, expected):
    content = make_wav(make_comment(f"Recorded at 05:30:07 01/05/2024 {text}"))
    assert read_start(content=content) == f"2024-05-01T05:30:07{expected}"


def test_audiomoth_comment_in_flac(read_start, tmp_path):
    with soundfile.SoundFile(tmp_path / "source.flac", "w", RATE, 1) as file:
        file.comment = "Recorded at 05:30:07 01/05/2024 (UTC+2) by AudioMoth 0FE081F80FE081F0"
        file.write(np.zeros(100))
    assert read_start("a.flac", (tmp_path / "source.flac").read_bytes()) == "2024-05-01T05:30:07+02:00"


@pytest.mark.parametrize("stated_size", [None, 0, 0xFFFF_FFFF])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-05-01T05:30:07", "2024-05-01T05:30:07"),
        ("2024-05-01T05:30:07.250Z", "2024-05-01T05:30:07.250000+00:00"),
        (" 2024-05-01 05:30:07+0100\r", "2024-05-01T05:30:07+01:00"),
        ("2024-05-01 05:30:07-4:00", "2024-05-01T05:30:07-04:00"),
        ("2024-05-01", None),
        ("01/05/2024 05:30:07", None),
    ],
)
def test_guano_after_audio(read_start, text, expected, stated_size):
    assert read_start(content=make_wav(after=make_guano(text), stated_size=stated_size)) == expected


@pytest.mark.parametrize(
    ("date", "time", "seconds", "expected"),
    [
        ("2024-05-01", "05:30:07", 0, "2024-05-01T05:30:07"),
        ("2024:05:01", "05-30-07", 19807.5, "2024-05-01T05:30:07.500000"),
        ("2024-05-01", "05:30:07", 3600, "2024-05-01T05:30:07"),  # timecode that is not the time of day
        ("2024-05-01", "05:30:07", 2**50, "2024-05-01T05:30:07"),
        ("2024-05-01", "", 19807, "2024-05-01T05:30:07"),
        ("2024-05-01", "", 0, None),
        ("0000-00-00", "00:00:00", 19807, None),
    ],
)
def test_broadcast_wav(read_start, date, time, seconds, expected):
    assert read_start(content=make_wav(make_bext(date, time, seconds))) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240501_053007.WAV", "2024-05-01T05:30:07"),
        ("SMU01234_0+1_20240501$053007.wav", "2024-05-01T05:30:07"),
        ("20240501T053007+1000_REC.flac", "2024-05-01T05:30:07+10:00"),
        ("20240501T053007.123456-0330.flac", "2024-05-01T05:30:07.123456-03:30"),
        ("20240501_053007Z.wav", "2024-05-01T05:30:07+00:00"),
        ("2024-05-01-05-30-07-UTC.wav", "2024-05-01T05:30:07+00:00"),
        ("20240501_053007_UTC-5.wav", "2024-05-01T05:30:07-05:00"),
        ("20240501_053007Zoo.wav", "2024-05-01T05:30:07"),
        ("20240501_053007-0001.wav", "2024-05-01T05:30:07"),
        ("20240501_0530-0600.wav", "2024-05-01T05:30:00"),
        ("20240501_053007-20240501_063007.wav", "2024-05-01T05:30:07"),
        ("2024-05-01 at 5.30.07\u202fPM.m4a", "2024-05-01T17:30:07"),
        ("2024-05-01 12.30.07 AM.m4a", "2024-05-01T00:30:07"),
        ("20240501_123007_AM.wav", "2024-05-01T12:30:07"),
        ("2024-05-01/05-30-07.flac", "2024-05-01T05:30:07"),
        ("6631D358.WAV", "2024-05-01T05:30:00+00:00"),
        ("6631D358.flac", "2024-05-01T05:30:00+00:00"),
        ("node7_1714541400250.wav", "2024-05-01T05:30:00.250000+00:00"),
        ("1677778970.240501053007.wav", "2024-05-01T05:30:07"),
        ("13-05-2024_05-10-07.wav", "2024-05-13T05:10:07"),
        ("05132024_053007.wav", "2024-05-13T05:30:07"),
        ("05.05.2024 05.30.07.wav", "2024-05-05T05:30:07"),
    ],
)
def test_names(read_start, caplog, name, expected):
    assert read_start(name) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "date_order", "expected"),
    [
        ("01-05-2024_05-30-07.wav", "dmy", "2024-05-01"),
        ("01-05-2024_05-30-07.wav", "mdy", "2024-01-05"),
        ("240501_053007.WAV", "ymd", "2024-05-01"),
        ("240501_053007.WAV", "dmy", "2001-05-24"),
    ],
)
def test_ambiguous_date_requires_order(read_start, caplog, name, date_order, expected):
    assert read_start(name) is None
    assert "ambiguous: pass --date-order" in caplog.text
    assert read_start(name, date_order=date_order) == f"{expected}T05:30:07"


def test_metadata_precedes_name(read_start, caplog):
    content = make_wav(make_bext("2024-05-01", "05:30:07"))
    assert read_start("240501_0530.wav", content) == "2024-05-01T05:30:07"
    assert read_start("20240501T053007+1000.wav", content) == "2024-05-01T05:30:07+10:00"
    assert not caplog.text
    assert read_start("20230101_000000.wav", content) == "2024-05-01T05:30:07"
    assert "different times" in caplog.text


def test_unset_clock_gives_no_time(read_start, caplog):
    content = make_wav(make_comment("Recorded at 00:00:10 01/01/1970 (UTC) by AudioMoth 0FE081F80FE081F0"))
    assert read_start("19700101_000010.WAV", content) is None
    assert "clock was not set" in caplog.text
    assert read_start("20240501_053007.WAV", content) == "2024-05-01T05:30:07"


def test_triggered_recording_is_reported(read_start, caplog):
    assert read_start("20240501_053007T.WAV")
    assert "omits silence" in caplog.text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240101_023000.wav", "2024-01-01T02:30:00+01:00"),
        ("20240501_023000.wav", "2024-05-01T02:30:00+02:00"),
        ("20240501_023000Z.wav", "2024-05-01T02:30:00+00:00"),
        ("20240331_023000.wav", None),
        ("20241027_023000.wav", None),
    ],
)
def test_zone_applies_to_naive_times(read_start, caplog, name, expected):
    assert read_start(name, zone=ZoneInfo("Europe/Berlin")) == expected
    assert ("daylight saving" in caplog.text) == (expected is None)


def test_one_warning_for_each_problem(tmp_path, caplog):
    for name in "abc":
        (tmp_path / name).touch()
    assert read_start_times([str(tmp_path / name) for name in "abcd"]) == {}
    assert len(caplog.messages) == 1
    assert "a and 2 more: no timestamp" in caplog.text


@given(st.datetimes(datetime(1990, 1, 1), datetime(2099, 1, 1)), st.integers(-48, 56), st.data())
def test_damaged_file_does_not_raise(tmp_path_factory, time, quarter_hours, data):
    time = time.replace(tzinfo=timezone(timedelta(minutes=15 * quarter_hours)))
    content = bytearray(make_wav(make_bext("2024-05-01", "05:30:07", 5), make_guano(time.isoformat())))
    (path := tmp_path_factory.getbasetemp() / "damaged.wav").write_bytes(content)
    assert read_metadata_times(path)[0].astimezone(UTC) == time
    for index in data.draw(st.lists(st.integers(0, len(content) - 1) | st.integers(0, 50), max_size=8)):
        content[index] = data.draw(st.integers(0, 255))
    path.write_bytes(content[: data.draw(st.integers(0, len(content)))])
    assert len(read_metadata_times(path)) <= 2
