import subprocess
import tomllib

import pytest

from scenetree.cli import main as cli
from scenetree.config.schema import load_params
from scenetree.pipeline.workspace import TEMPLATE_PATHS
from tests.support.helpers import ROOT, write_classes


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


def test_init_overwrites_nothing(tmp_path):
    root = tmp_path / "work"
    data = write_classes(root / "récordings")
    (root / "params.yaml").write_text("existing")
    with pytest.raises(SystemExit, match=r"overwrites nothing.*\n.*params\.yaml"):
        cli.main(["init", str(root), "--data", str(data)])
    assert sorted(path.name for path in root.iterdir()) == ["params.yaml", "récordings"]
    (root / "params.yaml").unlink()
    cli.main(["init", str(root), "--data", str(data)])
    assert load_params(root / "params.yaml").dataset.path == "récordings"
    assert "analytics = false" in (root / ".dvc/config").read_text()


@pytest.mark.parametrize(
    ("settings", "is_complete"),
    [("", False), ("name = Test", False), ("name = Test\nemail = test@example.com", True)],
)
def test_init_explains_missing_git_identity(tmp_path, git_config, capsys, settings, is_complete):
    git_config.write_text(f"[user]\n{settings}\n")
    cli.main(["init", str(tmp_path / "work")])
    assert ("git config --global user.email" in capsys.readouterr().err) != is_complete
    author = subprocess.check_output(["git", "log", "--format=%an"], cwd=tmp_path / "work", text=True)
    assert author.strip() == ("Test" if is_complete else "scenetree")


def test_output_directories_are_cloned_and_ignore_their_contents(tmp_path):
    cli.main(["init", str(tmp_path / "work")])
    subprocess.run(["git", "clone", "--quiet", "work", "clone"], cwd=tmp_path, check=True)
    for name in ("data", "models"):
        (tmp_path / "clone" / name / "output.h5").touch()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path / "clone") == b""


def test_wheel_includes_all_template_paths():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {name: f"scenetree/template/{name}" for name in TEMPLATE_PATHS}.items() <= wheel[
        "force-include"
    ].items()
