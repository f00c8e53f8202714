"""The exported graph against `Model.predict`, with a compact network that is trained on synthetic scenes."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile

from scenetree import Model
from scenetree.audio.bands import BandGrid
from scenetree.audio.pcm import remove_offset
from scenetree.audio.reader import resample
from scenetree.cli.main import main
from scenetree.datasets.demo import SCENES, synthesize_scene
from scenetree.errors import DataError
from scenetree.features.activity import measure_activity
from scenetree.features.mel import build_mel_filters
from scenetree.features.stft import Stft
from scenetree.inference.artifact import EnsembleMember, InputSpec
from scenetree.inference.export import silence, spectrogram
from scenetree.inference.export.expressions import ExpressionBuilder, Tensor
from scenetree.inference.export.graph import export_model
from scenetree.inference.model_file import read_model, write_model
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.base import CopySet, TrainingSet
from scenetree.systems.compact import train_compact
from scenetree.systems.graphs.counting import count_macs, count_parameters
from scenetree.systems.graphs.session import OnnxGraph
from scenetree.systems.silence import fit_silence_rule
from tests.support.helpers import ROOT, make_params

pytestmark = pytest.mark.xdist_group("compact")

PARAMS = make_params()
STFT = Stft.from_params(PARAMS.audio)
RATE, BAND_COUNT = STFT.sample_rate, PARAMS.features.mel_bands
LABELS = tuple(f'{name} "é" {index}' for index, name in zip(range(10), [*SCENES] * 10, strict=False))
STORED_MODEL = ROOT / "tests/stored/version-1.h5"
ESC10 = ROOT.parent / "shared/data/esc10"
MANUAL = (ROOT / "docs/export.md").read_text()


def make_scene(label, seconds, seed=0):
    """Return a synthetic scene. Classes that share one differ in level only, so probabilities are spread."""
    scene, rng = SCENES[LABELS[label].split()[0]], np.random.default_rng([label, seed])
    return (synthesize_scene(scene, seconds, rng, RATE) * 0.8**label).astype(np.float32)


def compute_reference_log_mel(samples, stft=STFT, band_count=BAND_COUNT):
    remove_offset(samples := samples.copy())
    power = stft.compute_power(samples) @ build_mel_filters(stft, band_count).log_mel.T
    return (10 * np.log10(power)).astype(np.float16)


@pytest.fixture(scope="module")
def artifact():
    labels, rng = np.arange(60) % len(LABELS), np.random.default_rng(0)
    clips = [compute_reference_log_mel(make_scene(label, 1, 1 + index)) for index, label in enumerate(labels)]
    copies = [rows[:10] for rows in clips] + [rows + rng.normal(-3, 2, BAND_COUNT) for rows in clips]
    copy_set = CopySet({"log_mel": RaggedArray.from_arrays(copies)}, np.arange(120) % 60, np.arange(120) < 60)
    training = TrainingSet(
        "1", {"log_mel": RaggedArray.from_arrays(clips)}, labels, np.arange(60), len(LABELS), copy_set
    )
    member = EnsembleMember(
        "compact", 1.0, ("log_mel",), (train_compact(None, training, rng),), is_robust=True
    )
    activity = np.array([measure_activity(rows, STFT.hop_seconds) for rows in clips])
    return replace(
        read_model(STORED_MODEL),
        labels=LABELS,
        input_spec=InputSpec(STFT, build_mel_filters(STFT, BAND_COUNT), 1.0, 1.536, 0.5, 0.25),
        members=(member,),
        inverse_temperature=0.6,
        monitor=member,
        silence_rule=fit_silence_rule(activity, labels, is_band_levels=False),
        embeddings={},
        sample_dropout=None,
    )


@pytest.fixture(scope="module")
def model_path(artifact, tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("export") / "scenetree.h5", artifact)
    return path


@pytest.fixture(scope="module")
def graph_path(model_path):
    main(["export", str(model_path), str(path := model_path.with_suffix(".onnx"))])
    return path


@pytest.fixture(scope="module")
def session(graph_path):
    return onnxruntime.InferenceSession(graph_path)


def assert_matches_prediction(session, artifact, batch):
    probabilities, confidences = session.run(["probabilities", "confidence"], {"waveform": batch})
    expected = [Model(artifact).predict(samples, RATE) for samples in batch]
    np.testing.assert_allclose(
        probabilities, [list(row.probabilities.values()) for row in expected], atol=1e-3
    )
    np.testing.assert_allclose(confidences, [row.confidence for row in expected], atol=1e-3)
    return confidences


def test_network_is_within_dcase_limits(artifact):
    network = artifact.members[0].predictors[0].describe_network(1 + RATE // STFT.hop_samples)
    assert 4 * count_parameters(network.graph) <= 128_000
    assert count_macs(*network) <= 30e6


def test_graph_has_documented_interface(graph_path, session):
    model = onnx.load(graph_path)
    assert graph_path.stat().st_size < 2e6
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert {item.name: item.shape for item in (*session.get_inputs(), *session.get_outputs())} == {
        "waveform": ["batch", "samples"],
        "probabilities": ["batch", len(LABELS)],
        "confidence": ["batch"],
    }
    metadata = session.get_modelmeta().custom_metadata_map
    assert (json.loads(metadata["labels"]), metadata["sample_rate"]) == (list(LABELS), str(RATE))


# 1.5 s and 2.5 s are ties in the number of clips, and the clips of 7.3 s differ in length.
@pytest.mark.parametrize("seconds", [0.1, 0.6, 1, 1.5, 2.5, 7.3])
def test_graph_matches_prediction_at_any_length(session, artifact, seconds):
    batch = np.array([make_scene(label, seconds) for label in (0, 3, 7)])
    assert assert_matches_prediction(session, artifact, batch).max() > 0.1


def test_graph_matches_prediction_with_offset_and_silence(session, artifact):
    scene, time = make_scene(2, 3), np.arange(3 * RATE) / RATE
    noise = np.random.default_rng(0).normal(size=len(time))
    active = [scene + 0.2, (scene + 0.1) * (time > 1.4), scene * (time < 1)]
    inactive = [0 * time, 0 * time + 0.3, 1e-5 * noise, 0.1 * np.sin(2 * np.pi * 50 * time) + 1e-4 * noise]
    confidences = assert_matches_prediction(session, artifact, np.array(active + inactive, np.float32))
    assert (confidences > 0).tolist() == [True] * len(active) + [False] * len(inactive)


@pytest.mark.skipif(not ESC10.is_dir(), reason="ESC-10 is not available")
def test_graph_matches_prediction_on_real_clips(session, artifact):
    for path in sorted(ESC10.rglob("*.ogg"))[::80]:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        assert_matches_prediction(session, artifact, resample(samples.mean(axis=1), rate, RATE)[None])


def test_graph_applies_class_exemptions(artifact):
    exemptions = np.ones_like(artifact.silence_rule.exemptions)
    artifact = replace(
        artifact,
        silence_rule=replace(artifact.silence_rule, thresholds=np.array([50.0, 50.0]), exemptions=exemptions),
    )
    batch = np.array([make_scene(label, 1) for label in (0, 1)])
    exemptions[LABELS.index(Model(artifact).predict(batch[0], RATE, reject=False).label), 1] = False
    session = onnxruntime.InferenceSession(export_model(artifact))
    assert (assert_matches_prediction(session, artifact, batch) > 0).tolist() == [False, True]


@pytest.mark.parametrize("stft", [STFT, Stft(8000, 4000, 333), Stft(16000, 512, 512), Stft(22050, 441, 100)])
@pytest.mark.parametrize("sample_count", [1, 2, 800, 5 * 1024, 30_001])
def test_front_end_matches_features(stft, sample_count):
    def build_graph(compute_output, shape):
        builder = ExpressionBuilder()
        samples = Tensor(builder, builder.add_input("waveform", ["batch", "samples"]))
        mel_matrix = spectrogram.build_mel_matrix(builder, build_mel_filters(stft, 24).log_mel)
        builder.add_output(
            "output", compute_output(spectrogram.compute_log_mel(samples, stft, mel_matrix)).name, shape
        )
        return OnnxGraph(builder.serialize())

    samples = make_scene(0, 1)[:sample_count] + np.float32(0.01)
    (log_mel,) = build_graph(lambda levels: levels, ["batch", "frames", 24]).run(samples[None])
    expected = compute_reference_log_mel(samples, stft, 24)
    np.testing.assert_allclose(log_mel, expected, atol=0.07 if sample_count > 2 else 2)  # one float16 step
    assert sample_count <= 2 or np.mean(log_mel == expected) > 0.98
    graph = build_graph(lambda levels: silence.measure_activity(levels, stft.hop_seconds), ["batch", 2])
    np.testing.assert_allclose(
        graph.run(samples[None])[0], measure_activity(log_mel, stft.hop_seconds)[:2], atol=1e-3
    )


def test_mix_exports_compact_alone_with_warning(artifact, caplog):
    mix = replace(artifact, members=(*read_model(STORED_MODEL).members[:1], *artifact.members))
    assert export_model(mix) == export_model(replace(artifact, inverse_temperature=1.0))
    assert "only compact is exported" in caplog.text


def test_model_without_compact_is_refused_with_instructions(tmp_path):
    with pytest.raises(SystemExit, match=r"version-1\.h5: .*`scenetree use compact` and `dvc repro`"):
        main(["export", str(STORED_MODEL), str(tmp_path / "model.onnx")])
    assert not list(tmp_path.glob("*.onnx"))


def test_band_level_model_is_refused(artifact):
    grid = BandGrid(hop_seconds=0.02, centres_hz=(100, 200, 400, 800))
    with pytest.raises(DataError, match="takes band levels"):
        export_model(
            replace(artifact, input_spec=replace(artifact.input_spec, analysis=grid, mel_filters=None))
        )


def test_output_is_replaced_only_with_force(model_path, graph_path, tmp_path):
    (output := tmp_path / "model.onnx").write_text("previous")
    with pytest.raises(SystemExit, match="pass --force"):
        main(["export", str(model_path), str(output)])
    assert output.read_text() == "previous"
    for protected in (model_path, tmp_path):
        with pytest.raises(SystemExit, match="a file other than the model"):
            main(["export", str(model_path), str(protected), "--force"])
    main(["export", str(model_path), str(output), "--force"])
    assert output.read_bytes() == graph_path.read_bytes()


def run_command(directory, *command):
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_example_matches_prediction(output, artifact, samples):
    label, confidence = output.strip().rsplit(" ", 1)
    expected = Model(artifact).predict(samples, RATE, reject=False)
    assert (label, float(confidence)) == (expected.label, pytest.approx(expected.confidence, abs=2e-3))


def test_prediction_and_export_do_not_import_tensorflow(model_path, tmp_path):
    soundfile.write(tmp_path / "recording.wav", make_scene(1, 1), RATE)
    commands = [["predict", str(model_path), "recording.wav"], ["export", str(model_path), "model.onnx"]]
    script = (
        f"import sys; from scenetree.cli.main import main; list(map(main, {commands})); print(*sys.modules)"
    )
    modules = run_command(
        ROOT, sys.executable, "-c", f"import os, scenetree; os.chdir({str(tmp_path)!r}); {script}"
    )
    assert not {"keras", "tensorflow", "librosa", "sklearn", "pandas"} & set(modules.split())


def test_python_example_runs_as_printed(artifact, graph_path, tmp_path):
    (tmp_path / "classify.py").write_text(re.search(r"(?s)```python\n(.*?)```", MANUAL)[1])
    soundfile.write(tmp_path / "recording.wav", samples := make_scene(1, 2), RATE, "FLOAT")
    output = run_command(tmp_path, sys.executable, "classify.py", graph_path, "recording.wav")
    assert_example_matches_prediction(output, artifact, samples)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed")
def test_node_example_runs_as_printed(artifact, graph_path, tmp_path):
    (tmp_path / "classify.mjs").write_text(re.search(r"(?s)```js\n(.*?)```", MANUAL)[1])
    (samples := make_scene(1, 2)).tofile(tmp_path / "recording.f32")
    install_command = re.search(r"(?m)^npm install .*", MANUAL)[0].split()
    run_command(tmp_path, *install_command, "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund")
    output = run_command(tmp_path, "node", "classify.mjs", graph_path, "recording.f32")
    assert_example_matches_prediction(output, artifact, samples)
