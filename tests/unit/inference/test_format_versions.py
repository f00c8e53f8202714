"""Files of released formats must open in all later releases. Never change the stored files."""

import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from scenetree import __version__
from scenetree.cli.main import main
from scenetree.errors import DataError
from scenetree.features.mel import build_mel_filters
from scenetree.features.stft import Stft
from scenetree.inference.format_v1 import MEMBERS, rebuild_mel_filters
from scenetree.inference.model_file import read_model, write_model
from scenetree.model import Model
from scenetree.storage import hdf5
from scenetree.systems.registry import list_builtin_systems, list_predictor_types
from tests.support.helpers import ROOT
from tests.support.stored_models import OVERRIDES, STORED, compute_predictions

SPECIFICATION = (ROOT / "docs/model-file.md").read_text()


def test_version_1_file_built_from_specification_is_read(tmp_path, rng):
    def make_mixture(level):
        # Four bands at one level have a first cepstral coefficient of twice that level, and no other.
        return {
            "weights": np.ones(1),
            "means": np.eye(1, 12) * 2 * level,
            "variances": np.full((1, 12), 400.0),
        }

    gmm = {"centre": np.zeros(12), "spread": np.ones(12)}
    gmm |= {
        f"classes/{n}/{name}": value
        for n, level in enumerate((-20, -30))
        for name, value in make_mixture(level).items()
    }
    values = {
        "labels": ["loud", "quiet"],
        "input/grid": {"hop_seconds": 0.125, "centres_hz": [125, 250, 500, 1000]},
        "input/clip_seconds": 30,
        "input/denoise/window_seconds": 1.536,
        "input/features/segment_seconds": 0.5,
        "input/features/segment_hop_seconds": 0.25,
        "input/features/mel_bands": 128,
        "cull/threshold": -1,
        "cull/patch_frames": 8,
        "cull/criterion": "variance",
        "ensemble/weights/gmm": 1,
        "ensemble/sharpness": 2,
        "trained_on": np.zeros(1, np.uint64),
    } | {f"systems/gmm/1/{name}": value for name, value in gmm.items()}
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.attrs["format_version"] = 1
        for name, value in values.items():
            file[name] = value if isinstance(value, np.ndarray) else np.array([json.dumps(value).encode()])

    model = Model.load(tmp_path / "model.h5")
    prediction = model.predict(np.full((4, 80), -30.0))
    assert (prediction.label, prediction.end) == ("quiet", 10)
    assert prediction.confidence == pytest.approx(1 / (1 + np.exp(-2 * 20**2 / 800)), abs=1e-3)
    with pytest.raises(DataError, match="is not band levels"):
        model.predict("a.wav")
    np.save(tmp_path / "a.npy", np.zeros((4, 80)))
    (tmp_path / "bands.json").write_text('{"hop_seconds": 1, "centres_hz": [125, 250, 500, 1000]}')
    with pytest.raises(DataError, match="hop"):
        model.predict(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["version-1", "version-1-transfer"])
def test_stored_file_gives_its_recorded_probabilities(tmp_path, name):
    """Tiny models of synthetic scenes, on 1.5 s each of the demo's cafe, park and street (seed 9).

    The first holds all trained systems of version 1. The second holds `transfer` on openai/whisper-tiny.
    """
    expected = json.loads((STORED / f"{name}.json").read_bytes())
    main(["upgrade", str(STORED / f"{name}.h5"), str(tmp_path / "upgraded.h5")])
    original, upgraded = (
        [window.probabilities for window in Model.load(path).timeline(STORED / "scenes.flac", window=1.5)]
        for path in (STORED / f"{name}.h5", tmp_path / "upgraded.h5")
    )
    assert original == [pytest.approx(probabilities, abs=0.01) for probabilities in expected]
    assert upgraded == [pytest.approx(probabilities, abs=1e-5) for probabilities in original]


@pytest.mark.parametrize("name", OVERRIDES)
def test_version_2_file_gives_its_recorded_predictions(name):
    actual, expected = compute_predictions(STORED / f"{name}.h5"), pd.read_csv(STORED / f"{name}.csv")
    pd.testing.assert_frame_equal(actual, expected, rtol=0, atol=0.01)


def test_stored_files_cover_every_system_and_predictor_kind():
    members = [(path.stem, member) for path in STORED.glob("*.h5") for member in read_model(path).members]
    kinds = {member.predictors[0].kind for _, member in members}
    assert kinds == list_predictor_types().keys() == read_specification_table("Predictor states").keys()
    packaged_systems = {member.name for name, member in members if name in OVERRIDES}
    assert {name for name in list_builtin_systems() if not re.match(r"lte\d", name)} <= packaged_systems


def read_specification_table(heading):
    """Map each code span in a row's first cell to those in its last, for the table under `heading`."""
    rows = re.findall(r"(?m)^\| (`.*) \|$", SPECIFICATION.split(f"## {heading}\n")[1].split("\n## ")[0])
    spans = [[re.findall("`(.*?)`", cell) for cell in row.split(" | ")] for row in rows]
    return {name: cells[-1] for cells in spans for name in cells[0]}


def convert_to_pattern(documented_path):
    """Return a pattern for the start of a key. A group's path also matches a `null` that replaces it."""
    return re.sub(r"[A-Z][A-Z_]+", "[^/]+", documented_path.rstrip("/")).replace("*", ".+") + "(/|$)"


def list_data_sets(path):
    with hdf5.open_file(path) as file:
        file.visit((keys := []).append)
        return [key for key in keys if isinstance(file[key], h5py.Dataset)]


def is_documented(relative_path, spans):
    """Return whether `spans` name each part of `relative_path` but its indices, or a wildcard covers it."""
    parts = relative_path.split("/")
    names = {"", *(name for span in spans for name in span.split("/"))}
    return f"{parts[0]}/*" in spans or all(part in names or part.isdigit() for part in parts)


@pytest.mark.parametrize("name", ["version-1", "version-1-transfer", *OVERRIDES])
def test_specification_names_every_stored_key(name):
    path, is_version_2 = STORED / f"{name}.h5", name in OVERRIDES
    rows = read_specification_table("Versions 1 and 2")
    rows |= read_specification_table("Added in version 2") if is_version_2 else {}
    patterns = {convert_to_pattern(key): spans for key, spans in rows.items()}
    states, members = read_specification_table("Predictor states"), MEMBERS
    if is_version_2:
        members = hdf5.read_file(path, "members")
    for key in list_data_sets(path):
        if match := re.fullmatch(r"systems/(\w+)/\d+/(.+)", key):
            spans = states[members[match[1]]["predictor"]]
            assert is_documented(match[2], spans + (states["linear"] if "linear" in spans else [])), key
        else:
            matches = [(re.match(pattern, key), spans) for pattern, spans in patterns.items()]
            assert any(match and is_documented(key[match.end() :], spans) for match, spans in matches), key


def test_specification_names_no_other_key():
    keys = [key for name in ("version-1", *OVERRIDES) for key in list_data_sets(STORED / f"{name}.h5")]
    for heading in ("Versions 1 and 2", "Added in version 2"):
        for path in read_specification_table(heading):
            assert any(re.match(convert_to_pattern(path), key) for key in keys), path
    state_keys = {part for key in keys if key.startswith("systems/") for part in key.split("/")[3:]}
    spans = [span for spans in read_specification_table("Predictor states").values() for span in spans]
    other_names = {"images", "patches", "logits", "cnn", "INDEX", "*", ""}  # tensors, a section, placeholders
    assert {name for span in spans for name in span.split("/")} - other_names <= state_keys


@pytest.mark.parametrize("name", OVERRIDES)
def test_writer_gives_keys_and_values_of_stored_file(tmp_path, name):
    write_model(tmp_path / "model.h5", read_model(STORED / f"{name}.h5"))
    actual, expected = map(hdf5.read_file, (tmp_path / "model.h5", STORED / f"{name}.h5"))
    np.testing.assert_equal(actual | {"versions": None}, expected | {"versions": None})


def test_upgrade_is_reproducible_and_stores_onnx_networks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["upgrade", str(STORED / "version-1.h5"), "first.h5"])
    main(["upgrade", "first.h5", "second.h5"])
    assert Path("first.h5").read_bytes() == Path("second.h5").read_bytes()
    artifact = read_model(Path("first.h5"))
    assert artifact.versions == {"format": 2, "scenetree": __version__}
    assert {"cnn_lte_onnx", "densenet_onnx"} < {member.predictors[0].kind for member in artifact.members}


def test_info_gives_same_counts_after_upgrade(tmp_path, capsys):
    main(["upgrade", str(STORED / "version-1.h5"), str(tmp_path / "new.h5")])
    descriptions = []
    for path in (STORED / "version-1.h5", tmp_path / "new.h5"):
        capsys.readouterr()
        main(["info", str(path), "--format", "json"])
        descriptions.append(json.loads(capsys.readouterr().out))
    assert descriptions[0]["members"] == descriptions[1]["members"]
    mac_counts = {member["name"]: member["macs_per_second"] for member in descriptions[1]["members"]}
    assert descriptions[1]["macs_per_second"] == mac_counts["cnn_lte"] + mac_counts["densenet"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.h5"], "OUTPUT is missing"),
        (["model.h5", "model.h5"], "model.h5 exists"),
        (["model.h5", "dangling.h5"], "dangling.h5 exists"),
        (["missing.h5", "new.h5"], "missing.h5 does not exist"),
        ([], "params.yaml not found"),
    ],
)
def test_invalid_upgrade_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "version-1.h5", "model.h5")
    Path("dangling.h5").symlink_to("target.h5")
    with pytest.raises(SystemExit, match=message):
        main(["upgrade", *arguments])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dangling.h5", "model.h5"]
    assert Path("model.h5").read_bytes() == (STORED / "version-1.h5").read_bytes()


def test_dry_run_of_upgrade_writes_nothing(tmp_path, capsys):
    main(["upgrade", str(STORED / "version-1.h5"), str(tmp_path / "new.h5"), "--dry-run"])
    assert "would convert" in capsys.readouterr().out
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("stft", "band_count"), [(Stft(44100, 2205, 1102), 128), (Stft(11025, 551, 276), 24)], ids=str
)
def test_version_1_mel_filters_match_librosa(stft, band_count):
    actual, expected = rebuild_mel_filters(stft.frequencies, band_count), build_mel_filters(stft, band_count)
    for name, matrix in vars(expected).items():
        np.testing.assert_allclose(getattr(actual, name), matrix, atol=1e-12)
