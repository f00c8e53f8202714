"""Streams, batches, in-memory files and threads, with the `stats` member of the stored model."""

import gc
import io
import json
import signal
import subprocess
import sys
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import repeat

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from scenetree import DataError, Model, ParameterError, Prediction
from scenetree.audio.bands import BandGrid
from scenetree.cli.main import main
from scenetree.cli.predict import write_timelines
from scenetree.inference.model_file import read_model, write_model
from scenetree.inference.stretches import cut_stream
from scenetree.inference.threads import map_in_threads
from scenetree.systems.silence import make_default_silence_rule
from tests.support.helpers import ROOT
from tests.unit.audio.synthesis import encode

SAMPLES, RATE = soundfile.read(ROOT / "tests/stored/scenes.flac", dtype="float32")  # 4.5 s, synthetic
WAV = encode(SAMPLES, "WAV", "PCM_16", RATE)
LIVE_WAV = WAV[:40] + b"\xff" * 4 + WAV[44:]


@cache
def load_artifact(version):
    artifact = read_model(ROOT / "tests/stored/version-1.h5")
    return replace(
        artifact,
        input_spec=replace(artifact.input_spec, clip_seconds=1.0),
        members=tuple(member for member in artifact.members if member.name == "stats"),
        embeddings={},
        sample_dropout=None,
        silence_rule=make_default_silence_rule(artifact.labels, is_band_levels=False)
        if version == 2
        else None,
    )


@pytest.fixture(scope="module")
def model():
    return Model(load_artifact(2))


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("model") / "model.h5", load_artifact(2))
    return path


@pytest.fixture
def run_predict(model_path, tmp_path, capsys, monkeypatch):
    def run_command(content, *arguments):
        (tmp_path / "input").write_bytes(content)
        with (tmp_path / "input").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            try:
                main(["predict", str(model_path), *map(str, arguments)])
            except SystemExit as error:
                return error.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run_command


def assert_same_predictions(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        assert (first.start, first.end, first.label, first.status) == (
            second.start,
            second.end,
            second.label,
            second.status,
        )
        # Logarithms keep the comparison sensitive where a probability is near 0.
        np.testing.assert_allclose(
            *(np.log(list(item.probabilities.values())) for item in (first, second)), atol=1e-3
        )


@settings(max_examples=15)
@given(st.floats(0.1, 4.5), st.floats(0.25, 5), st.integers(50, 30_000), st.booleans())
def test_stream_matches_timeline(model, seconds, window, block_size, has_faulty_channel):
    samples = SAMPLES[: int(seconds * RATE) + 1]
    if has_faulty_channel:
        samples = np.column_stack([samples, samples * np.resize(np.repeat([1, -1, 0], RATE), len(samples))])
    blocks = (samples[start : start + block_size] for start in range(0, len(samples), block_size))
    assert_same_predictions(
        model.predict_stream(blocks, RATE, window=window), model.timeline(samples, RATE, window=window)
    )


def test_row_waits_only_for_minimum_remainder(model):
    consumed = []
    blocks = (consumed.append(block) or block for block in np.split(SAMPLES, 45))
    assert [(row.end, len(consumed)) for row in model.predict_stream(blocks, RATE, window=1)] == [
        *((1, 15), (2, 25), (3, 35), (4, 45), (4.5, 45))
    ]


def test_blocks_may_be_reused_transposed_or_integers(model):
    integers = np.round(SAMPLES * 32768).astype(np.int16)
    buffer = np.empty(len(SAMPLES) // 9, np.float32)
    for blocks in (
        (np.copyto(buffer, block) or buffer for block in np.split(SAMPLES, 9)),
        np.split(np.array([SAMPLES, SAMPLES]), [999, 1000, 1000], axis=1),
        np.split(np.column_stack([integers, integers]), [1, 999]),
    ):
        assert_same_predictions(
            model.predict_stream(blocks, RATE, window=2), model.timeline(SAMPLES, RATE, window=2)
        )


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, OSError])
def test_source_error_is_raised_after_last_row(model, error_type):
    def generate_blocks():
        yield SAMPLES
        raise error_type

    predictions = model.predict_stream(generate_blocks(), RATE, window=3)
    assert [next(predictions).end, next(predictions).end] == [3, 4.5]
    with pytest.raises(error_type):
        next(predictions)


def test_invalid_stream_raises(model):
    for blocks, message in (
        ([], "no audio"),
        ([SAMPLES[:9]], "minimum"),
        ([SAMPLES, SAMPLES * np.nan], "NaN"),
        ([SAMPLES, np.zeros((99, 2))], "1 channels"),
        ([WAV], "NumPy arrays"),
    ):
        with pytest.raises(DataError, match=message):
            list(model.predict_stream(blocks, RATE, window=3))
    for arguments in ({"window": 0}, {"sample_rate": None}, {"threshold": 2}):
        with pytest.raises(ParameterError, match=next(iter(arguments))):
            model.predict_stream([], **{"sample_rate": RATE, "window": 1} | arguments)


def test_stream_memory_is_flat(model):
    predictions, sizes = model.predict_stream(repeat(SAMPLES, 30), RATE, window=4.5), []
    tracemalloc.start()
    sizes.extend(tracemalloc.get_traced_memory()[0] for _ in predictions)
    tracemalloc.stop()
    assert sizes[-2] - sizes[5] < 2 * SAMPLES.nbytes


@pytest.mark.parametrize("version", [1, 2])
def test_channel_mix_is_per_clip_since_version_2(version):
    model = Model(load_artifact(version))
    stereo = np.column_stack([SAMPLES, np.where(np.arange(len(SAMPLES)) < 1.5 * RATE, 0, SAMPLES)])
    expected = model.timeline(stereo.mean(axis=1) if version == 1 else SAMPLES, RATE, window=1.5)
    for recording in (stereo, *(encode(stereo, name, "PCM_16", RATE) for name in ("WAV", "FLAC"))):
        assert_same_predictions(model.timeline(recording, RATE, window=1.5), expected)


def test_version_1_stream_corrects_inverted_channel():
    model = Model(load_artifact(1))
    actual = model.predict_stream([np.column_stack([SAMPLES, -SAMPLES])], RATE, window=2)
    assert_same_predictions(actual, model.timeline(SAMPLES, RATE, window=2))


def test_band_level_stream_is_cut_along_frames(rng):
    grid, levels = BandGrid(hop_seconds=0.125, centres_hz=(1, 2, 3, 4)), rng.random((4, 36))
    stretches = list(cut_stream(np.split(levels, [1, 1, 20], axis=1), 8, 2, grid=grid, clip_seconds=1))
    assert [stretch.span for stretch in stretches] == [(0, 2), (2, 4.5)]
    np.testing.assert_array_equal(np.hstack([stretch.source for stretch in stretches]), levels)


def test_bytes_and_file_objects_leave_no_temporary_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    recordings = [WAV, bytearray(WAV), io.BytesIO(WAV), encode(SAMPLES, "ipod", "alac", RATE)]
    assert_same_predictions(map(model.predict, recordings), [model.predict(SAMPLES, RATE)] * 4)
    with pytest.raises(DataError, match="input: cannot be decoded"):
        model.predict(b"text")
    with pytest.raises(ParameterError, match="binary file object; got StringIO"):
        model.predict(io.StringIO())
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_batch_keeps_order_and_reports_errors(model, tmp_path):
    recordings, errors = [SAMPLES[:RATE], tmp_path / "missing.wav", WAV], []
    actual = model.predict_batch(recordings, RATE, on_error=errors.append)
    assert_same_predictions(actual, [model.predict(SAMPLES[:RATE], RATE), model.predict(WAV)])
    assert ["missing.wav" in str(error) for error in errors] == [True]
    with pytest.raises(DataError, match=r"missing\.wav"):
        list(model.predict_batch(recordings, RATE))
    with pytest.raises(ParameterError, match="one recording"):
        model.predict_batch("a.wav")


@pytest.mark.parametrize("has_networks", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_threads_share_unused_model(has_networks):
    model = Model.load(ROOT / "tests/stored/version-1.h5") if has_networks else Model(load_artifact(2))
    recordings = [encode(samples, "FLAC", "PCM_16", RATE) for samples in np.split(SAMPLES, 6)] * 2
    with ThreadPoolExecutor(6) as executor:
        actual = list(executor.map(model.predict, recordings))
    assert_same_predictions(actual, map(model.predict, recordings))


def test_overlapping_calls_restore_blas_thread_count():
    first_started, second_started = threading.Event(), threading.Event()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as executor:
        expected = threadpool_info()
        first = executor.submit(map_in_threads, lambda _: first_started.set() or second_started.wait(60), [0])
        first_started.wait(60)
        map_in_threads(lambda _: second_started.set() or first.result(), [0])
        assert threadpool_info() == expected


@pytest.mark.parametrize("window", [(), ("--window", 2)])
def test_standard_input_gives_rows_of_file(run_predict, tmp_path, window):
    for content in (LIVE_WAV[:-4001], encode(SAMPLES, "opus", "libopus")):
        expected = run_predict(content, tmp_path / "input", *window)[1].replace(str(tmp_path / "input"), "-")
        assert run_predict(content, "-", *window)[:2] == (0, expected)
        assert len(expected.splitlines()) > 1


def test_invalid_standard_input_gives_message_and_valid_json(run_predict):
    for content, message in ((b"", "no audio"), (b"text", "unsupported")):
        status, output, _ = run_predict(content, "-", "--window", 1, "--format", "json")
        assert message in status
        assert json.loads(output) == []
    assert "only recording" in run_predict(WAV, "-", "a.wav")[0]


def test_rows_appear_live_and_interrupt_gives_last_row(model_path):
    command = [sys.executable, "-m", "scenetree", "predict", model_path, "-", "--window=3", "--format=jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as process:
        timer = threading.Timer(300, process.kill)
        timer.start()
        try:
            process.stdin.write(LIVE_WAV)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["end"] == 3
            process.send_signal(signal.SIGINT)  # standard input stays open
            assert [json.loads(line)["end"] for line in process.stdout] == [4.5]
            assert process.wait() == 0
        finally:
            timer.cancel()


def test_upsampled_files_are_counted_once(run_predict, tmp_path):
    for name, rate in (("a.wav", RATE // 2), ("b.wav", RATE // 4), ("c.wav", 48000)):
        soundfile.write(tmp_path / name, SAMPLES, rate)
    errors = run_predict(b"", tmp_path)[2]
    assert errors.count("note: upsampled") == errors.count("upsampled 2 of 3 recordings") == 1


@pytest.mark.parametrize(("reject", "expected"), [(True, [(0, 1), (2, 3)]), (False, [(0, 3)])])
def test_timeline_separates_class_unknown_from_rejection(tmp_path, reject, expected):
    predictions = [
        Prediction("a", start, start + 1, "unknown", 0.9, {"park": 0.1, "unknown": 0.9}, status)
        for start, status in enumerate(["ok", "silent", "shifted"])
    ]
    list(write_timelines(predictions, {"a": tmp_path / "a"}, reject))
    lines = (tmp_path / "a.txt").read_text().splitlines()
    assert [tuple(map(float, line.split()[:2])) for line in lines] == expected
