"""The prediction-only distribution in a new environment, against the complete one."""

import json
import shutil
import sys
import tomllib

import h5py
import pytest

from scenetree import Model, __version__
from scenetree.cli.main import COMMANDS, RUNTIME_COMMANDS, main
from tests.integration.test_install import UV, copy_source
from tests.support.helpers import ROOT
from tests.support.workspace import USER_SYSTEM, Workspace

pytestmark = pytest.mark.xdist_group("trained")
STORED = ROOT / "tests/stored"
MAX_ENVIRONMENT_BYTES = 700e6
EXCLUDED_PACKAGES = {"dvc", "keras", "librosa", "pandas", "sklearn", "tensorflow", "torch"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_source(tmp_path_factory.mktemp("runtime") / "source")


def install_runtime(source, requirement, environment, *options):
    """Return a function that runs a command in the new `environment`, outside the repository."""
    source.run(UV, "venv", "--python", sys.executable, environment)
    source.run(UV, "pip", "install", "--python", environment, "-c", "constraints.txt", *options, requirement)
    return lambda program, *arguments, **options: Workspace(environment).run(
        environment / "bin" / program, *arguments, **options
    )


@pytest.fixture(scope="module")
def environment(source):
    return source.root.parent / "environment"


@pytest.fixture(scope="module")
def run_command(source, environment):
    return install_runtime(source, "./runtime", environment, "--compile-bytecode")


def parse_probabilities(output):
    """Parse the rows of `--format json`, among the notes from standard error."""
    lines = (line.rstrip(",") for line in output.splitlines() if line.startswith("{"))
    return [json.JSONDecoder().raw_decode(line)[0]["probabilities"] for line in lines]


def test_environment_is_small(run_command, environment):
    assert run_command("scenetree", "--version") == f"scenetree {__version__}\n"
    assert not EXCLUDED_PACKAGES & {path.name for path in environment.glob("lib/*/site-packages/*")}
    assert sum(512 * path.lstat().st_blocks for path in environment.glob("lib/**/*")) < MAX_ENVIRONMENT_BYTES


def test_git_url_installs_same_package(source, run_command, environment, tmp_path):
    url = f"git+{source.root.as_uri()}#subdirectory=runtime"
    assert "members" in install_runtime(source, url, tmp_path)(
        "scenetree", "info", STORED / "version-1.h5", "--format", "json"
    )
    actual, expected = (
        {path.relative_to(root): path.read_bytes() for path in root.glob("lib/*/*/scenetree/**/*.py")}
        for root in (tmp_path, environment)
    )
    assert actual == expected != {}


def test_trained_model_gives_results_of_complete_install(run_command, trained_workspace):
    model_path, audio_path = trained_workspace.root / "models/scenetree.h5", STORED / "scenes.flac"
    output = run_command(
        "scenetree", "predict", model_path, audio_path, "--window", "1.5", "--format", "json"
    )
    windows = Model.load(model_path).timeline(audio_path, window=1.5)
    assert parse_probabilities(output) == [pytest.approx(item.probabilities, abs=1e-6) for item in windows]


def test_info_gives_counts_of_pipeline(run_command, trained_workspace):
    output = run_command(
        "scenetree", "info", trained_workspace.root / "models/scenetree.h5", "--format", "json"
    )
    details = json.loads((trained_workspace.root / "metrics/details.json").read_bytes())
    members = {member["name"]: member for member in json.loads(output)["members"]}
    report = (trained_workspace.root / "metrics/report.html").read_text()
    for name in ("cnn_lte", "densenet", USER_SYSTEM):
        for key in ("parameter_count", "macs_per_second"):
            count = details[name]["complexity"][key]
            assert members[name][key] == members[name]["runs"] * count > 0
            assert f"<td>{count:,}" in report


def test_version_1_file_without_networks_is_usable(run_command, tmp_path):
    model_path, audio_path = shutil.copy(STORED / "version-1.h5", tmp_path), STORED / "scenes.flac"
    with h5py.File(model_path, "r+") as file:
        for name in ("cnn_lte", "densenet"):
            del file[f"systems/{name}"], file[f"ensemble/weights/{name}"]
    output = run_command("scenetree", "predict", model_path, audio_path, "--format", "json")
    expected = Model.load(model_path).predict(audio_path).probabilities
    assert parse_probabilities(output) == [pytest.approx(expected, abs=1e-6)]
    arguments = ("predict", model_path, audio_path, "--window", "1", "--timeline", tmp_path)
    assert "pip install matplotlib" in run_command("scenetree", *arguments, expect_failure=True)


def test_version_1_networks_require_upgrade(run_command, tmp_path):
    model_path, audio_path = STORED / "version-1.h5", STORED / "scenes.flac"
    output = run_command("scenetree", "predict", model_path, audio_path, expect_failure=True)
    assert "requires the package keras" in output
    assert "scenetree upgrade MODEL OUTPUT" in output
    assert "| densenet" in run_command("scenetree", "info", model_path)
    arguments = ["upgrade", str(model_path), str(tmp_path / "new.h5")]
    assert "pip install onnx" in run_command("scenetree", *arguments, expect_failure=True)
    main(arguments)
    script = (
        "import json, sys, scenetree; model = scenetree.Model.load(sys.argv[1]);"
        "print(json.dumps([item.probabilities for item in model.timeline(sys.argv[2], window=1.5)]))"
    )
    actual = json.loads(run_command("python", "-c", script, tmp_path / "new.h5", audio_path))
    expected = json.loads((STORED / "version-1.json").read_bytes())
    assert actual == [pytest.approx(probabilities, abs=0.01) for probabilities in expected]


@pytest.mark.parametrize("command", sorted({*COMMANDS} - {*RUNTIME_COMMANDS} | {"upgrade"}))
def test_training_command_names_distribution_to_install(run_command, command):
    assert "run `pip install .`" in run_command("scenetree", command, expect_failure=True)


@pytest.mark.parametrize("command", RUNTIME_COMMANDS)
def test_runtime_command_is_importable(run_command, command):
    assert f"usage: scenetree {command}" in run_command("scenetree", command, "--help")


def test_dependencies_are_subset_of_complete_distribution():
    runtime, complete = (
        tomllib.loads((ROOT / name).read_text())["project"]
        for name in ("runtime/pyproject.toml", "pyproject.toml")
    )
    assert set(runtime["dependencies"]) < set(complete["dependencies"])
    assert runtime["requires-python"] == complete["requires-python"]
