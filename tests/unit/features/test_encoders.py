"""Whisper is the real whisper-tiny. AST and CLAP are small models with random weights."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from scenetree.errors import ParameterError
from scenetree.features.encoders.checkpoint import find_checkpoint, verify_checkpoint
from scenetree.features.encoders.pooling import compute_pooled_states, load_encoder
from scenetree.model import Model
from scenetree.storage import hdf5
from tests.support.helpers import ROOT, convert_to_band_levels, permute_first_fold_labels, write_scenes
from tests.support.workspace import STATS_ONLY, TINY, Workspace

pytestmark = [
    pytest.mark.xdist_group("pretrained"),
    pytest.mark.filterwarnings("ignore:At least one mel filter"),
]
WHISPER = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    torch.manual_seed(0)
    ast, clap = tmp_path_factory.mktemp("ast"), tmp_path_factory.mktemp("clap")
    small_config = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    network = transformers.ASTForAudioClassification(transformers.ASTConfig(**small_config))
    torch.nn.init.normal_(network.audio_spectrogram_transformer.embeddings.position_embeddings)
    network.save_pretrained(ast)
    transformers.ASTFeatureExtractor().save_pretrained(ast)
    audio = {
        "patch_embeds_hidden_size": 8,
        "hidden_size": 64,
        "depths": [1] * 4,
        "num_attention_heads": [2] * 4,
    }
    config = transformers.ClapConfig(
        text_config=small_config | {"vocab_size": 9},
        audio_config=audio | {"enable_fusion": True},
        projection_dim=8,
    )
    transformers.ClapModel(config).save_pretrained(clap)
    transformers.ClapFeatureExtractor().save_pretrained(clap)
    return {"ast": ast, "clap": clap, "whisper": verify_checkpoint(find_checkpoint(WHISPER, "main"))}


@pytest.mark.parametrize(
    ("kind", "rate", "seconds"), [("whisper", 16000, 30), ("ast", 16000, 10.255), ("clap", 48000, 4)]
)
@torch.inference_mode()
def test_full_length_input_matches_reference(directories, rng, kind, rate, seconds):
    encoder, samples = (
        load_encoder(directories[kind]),
        rng.normal(0, 0.1, round(rate * seconds)).astype(np.float32),
    )
    encoder.compute_states(samples[:rate])  # must not affect the next call
    inputs = transformers.AutoFeatureExtractor.from_pretrained(directories[kind])(
        samples, sampling_rate=rate, return_tensors="pt"
    )
    reference = transformers.AutoModel.from_pretrained(directories[kind])
    if kind == "whisper":
        expected = reference.encoder(inputs.input_features, output_hidden_states=True).hidden_states
    elif kind == "ast":
        expected = [reference(**inputs).pooler_output[None]]
    else:
        pooled = reference.audio_model(inputs.input_features, torch.tensor([[False]])).pooler_output
        expected = [reference.audio_projection(pooled)[None]]
    assert encoder.rate == rate
    for actual, expected_states in zip(
        encoder.compute_states(samples)[-len(expected) :], expected, strict=True
    ):
        np.testing.assert_allclose(actual, expected_states[0], atol=1e-3)


@pytest.mark.parametrize("kind", ["whisper", "ast", "clap"])
def test_pooled_states_are_finite_for_any_length_and_silence(directories, rng, kind):
    encoder = load_encoder(directories[kind])
    clips = [rng.normal(0, 0.1, length) for length in (encoder.rate // 10, encoder.max_samples + 1)] + [
        np.zeros(9999)
    ]
    states = np.array([compute_pooled_states(encoder, clip.astype(np.float32)) for clip in clips])
    assert states.ndim == 2
    assert np.isfinite(states).all()


@pytest.mark.parametrize(("kind", "positions"), [("whisper", 100), ("ast", 12 * 19)])
def test_short_clip_is_not_padded(directories, kind, positions):
    assert len(load_encoder(directories[kind]).compute_states(np.zeros(32000, np.float32))[0]) == positions


@pytest.mark.parametrize("kind", ["whisper", "ast"])
def test_threads_can_share_encoder(directories, rng, kind):
    encoder = load_encoder(directories[kind])
    clips = [rng.normal(0, 0.1, 4000 * length).astype(np.float32) for length in range(1, 9)]
    expected = [compute_pooled_states(encoder, clip) for clip in clips]
    # The pause lets another thread run between the replacement of the position embeddings and their use.
    with (
        encoder.network.register_forward_pre_hook(lambda *_: time.sleep(0.02)),
        ThreadPoolExecutor(4) as pool,
    ):
        actual = list(pool.map(lambda clip: compute_pooled_states(encoder, clip), clips))
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_pooling_matches_numpy_statistics(directories, rng):
    encoder, samples = load_encoder(directories["ast"]), rng.normal(0, 0.1, 16000).astype(np.float32)
    layers = [layer.numpy() for layer in encoder.compute_states(samples)]
    expected = [layer.mean(axis=0) for layer in layers] + [layer.std(axis=0) for layer in layers[:-1]]
    np.testing.assert_allclose(compute_pooled_states(encoder, samples), np.concatenate(expected), atol=1e-5)


def test_modified_pickled_and_unsupported_models_are_refused(directories, tmp_path):
    directory = shutil.copytree(directories["ast"], tmp_path / "copy")
    checkpoint = find_checkpoint(str(directory), "main")
    assert verify_checkpoint(checkpoint, str(directories["ast"])) == directories["ast"]
    with (directory / "model.safetensors").open("ab") as weights:
        weights.write(b" ")
    with pytest.raises(ParameterError, match="checksum mismatch"):
        verify_checkpoint(checkpoint)
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(ParameterError, match=r"no model\.safetensors"):
        find_checkpoint(str(directory), "main")
    (directory / "config.json").write_text('{"model_type": "wav2vec2"}')
    with pytest.raises(ParameterError, match=r"is 'wav2vec2'.*needs a waveform"):
        find_checkpoint(str(directory), "main")


def test_missing_extra_is_reported(monkeypatch):
    monkeypatch.setattr("scenetree.features.encoders.checkpoint.find_spec", lambda name: None)
    with pytest.raises(ParameterError, match="make pretrained"):
        find_checkpoint(WHISPER, "main")


@pytest.mark.parametrize(("is_reachable", "message"), [(True, "Check its spelling"), (False, "the network")])
def test_unknown_model_and_network_failure_have_distinct_messages(tmp_path, is_reachable, message):
    class HubHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            if is_reachable:
                self.send_response(404)
                self.send_header("X-Error-Code", "RepoNotFound")
                self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), HubHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    env_vars = {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path),
        "no_proxy": "127.0.0.1",
    }
    code = "from scenetree.features.encoders.checkpoint import *; find_checkpoint('no/model', 'main')"
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | env_vars, cwd=ROOT, capture_output=True, text=True
    )
    server.shutdown()
    server.server_close()
    assert message in result.stderr.splitlines()[-1]


def test_download_stage_refuses_bands_outside_reference_range(tmp_path, rng):
    for label in ("bus", "park"):
        (tmp_path / "levels" / label).mkdir(parents=True)
        for number in range(3):
            np.save(tmp_path / "levels" / label / f"{number}.npy", rng.normal(size=(4, 50)))
    (tmp_path / "levels/bands.json").write_text('{"hop_seconds": 0.1, "centres_hz": [1, 2, 3, 4]}')
    overrides = {"dataset.name": "custom", "dataset.path": "../levels", "transfer.enabled": True}
    output = Workspace.create(tmp_path / "project", overrides).run(
        "python", "-m", "stages.download", expect_failure=True
    )
    assert "requires a band between 250 and 4000 Hz" in output


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_band_levels", [False, True])
def test_packaged_transfer_system_matches_scores_and_weights_ignore_test_labels(
    tmp_path, rng, is_band_levels
):
    rows = write_scenes(tmp_path / "audio")
    if is_band_levels:
        convert_to_band_levels(tmp_path / "audio", rows)
    pd.DataFrame(rows).to_csv(tmp_path / "audio/clips.csv", index=False)
    overrides = {"dataset.name": "custom", "dataset.path": "../audio/clips.csv", "pretrained.model": WHISPER}
    workspace = Workspace.create(
        tmp_path / "project", TINY | STATS_ONLY | overrides | {"transfer.enabled": True}
    )
    workspace.run("dvc", "repro", "score_robustness")
    assert "noise" in json.loads((workspace.root / "metrics/robustness.json").read_bytes())
    model_path = workspace.root / "models/scenetree.h5"
    assert len(hdf5.read_file(model_path, "encoder/revision")) == 40
    before = hdf5.read_file(ensemble_path := workspace.root / "models/systems/ensemble.h5", "ensemble")
    weights = hdf5.read_file(model_path, "ensemble/weights")
    assert weights == before["full"]["1"]["weights"]["systems"] != {"stats": 2, "transfer": 8}
    assert hdf5.read_file(model_path, "members/transfer/is_robust")
    assert model_path.stat().st_size < 5e6  # the encoder's weights take 150 MB

    model = Model.load(model_path)
    model.clip_seconds = 4  # each test file is then one clip, as it was when it was scored
    rows = hdf5.read_file(workspace.root / "data/manifest.h5", "rows")
    test_clips = hdf5.read_file(workspace.root / "data/splits.h5", "full/test")
    predictions = [model.predict(tmp_path / "audio" / rows[clip]["path"]) for clip in test_clips]
    actual = [list(prediction.probabilities.values()) for prediction in predictions]
    np.testing.assert_allclose(actual, before["full"]["1"]["probabilities"], atol=1e-3)

    permute_first_fold_labels(tmp_path / "audio/clips.csv", rng)
    workspace.run("dvc", "repro", "ensemble")
    after = hdf5.read_file(ensemble_path, "ensemble")
    np.testing.assert_array_equal(after["1"]["1"]["predicted"], before["1"]["1"]["predicted"])
    assert after["1"]["1"]["weights"]["systems"] == before["1"]["1"]["weights"]["systems"]
    assert after["2"]["1"]["weights"]["systems"] != before["2"]["1"]["weights"]["systems"]
