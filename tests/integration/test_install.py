"""Installation into a new environment, followed by `init`, `dvc repro` and `predict`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, write_scenes
from tests.support.workspace import STATS_ONLY, TINY, Workspace, parse_executed_stages

UV = Path(sys.executable).with_name("uv")


def copy_source(directory):
    """Return a new Git repository with this working tree's files."""
    source = Workspace(directory)
    names = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in names.splitlines():
        if (ROOT / name).exists():
            (source.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source.root / name)
    source.run("git", "init")
    source.commit()
    return source


def install_package(directory, origin):
    """Install from a wheel or a Git URL, and return the variables that activate the environment."""
    source = copy_source(directory / "source")
    requirement, environment = f"git+{source.root.as_uri()}", directory / "env"
    if origin == "wheel":
        source.run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", directory / "dist")
        (requirement,) = (directory / "dist").glob("*.whl")
    source.run(UV, "venv", "--python", sys.executable, environment)
    source.run(UV, "pip", "install", "--python", environment, "-c", ROOT / "constraints.txt", requirement)
    shutil.rmtree(source.root)
    search_path = f"{environment / 'bin'}{os.pathsep}{os.defpath}"
    return {"PATH": search_path, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
def test_installed_package_trains_and_predicts(tmp_path, origin):
    variables, data = install_package(tmp_path, origin), tmp_path / "mes scènes (1)"
    for row in write_scenes(tmp_path / "flat"):
        (data / row["label"] / row["group"]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "flat" / row["path"]).rename(data / row["label"] / row["group"] / row["path"])
    assert "dvc repro" in Workspace(tmp_path).run(
        "scenetree", "init", "work", "--data", data.name, **variables
    )
    workspace = Workspace(tmp_path / "work")
    assert "up to date" in workspace.run("scenetree", "upgrade", **variables)
    assert workspace.run("git", "status", "--porcelain") == ""
    workspace.set_params(TINY | STATS_ONLY)
    workspace.run("dvc", "repro", SCENETREE_JOBS="2" if origin == "git" else "1", **variables)
    output = workspace.run("scenetree", "predict", "models/scenetree.h5", data / "park/park6", **variables)
    assert [line.split(",")[3] for line in output.splitlines() if ".flac," in line] == ["park", "park"]

    if origin == "wheel":
        (package,) = tmp_path.glob("env/lib/*/site-packages/scenetree")
        assert (package / "pipeline/layouts/1.json").exists()
        module = package / "reporting/report.py"
        source_text = module.read_text()
        module.unlink()  # it may be a hard link into the installer's cache
        module.write_text(source_text + "MAX_MISCLASSIFICATIONS = 5\n")
        output = workspace.run("dvc", "repro", **variables)
        assert parse_executed_stages(output) == {"fingerprint", "download", "report"}
