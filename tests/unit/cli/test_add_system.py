import shutil
from pathlib import Path

import pytest

from scenetree.cli.main import main
from tests.support.helpers import ROOT


@pytest.fixture
def originals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {
        Path(shutil.copy(ROOT / name, name)): (ROOT / name).read_text()
        for name in ("dvc.yaml", "params.yaml")
    }


def test_existing_lines_are_preserved(originals):
    main(["add-system", "knn"])
    for path, text in originals.items():
        lines = iter(path.read_text().splitlines())
        assert all(line in lines for line in text.splitlines())
    assert 'name="knn"' in Path("systems/knn.py").read_text()


@pytest.mark.parametrize(
    "name", ["My-Net", "../x", "class", "stats", "cnn", "lte_svm", "seed", "data", "taken"]
)
def test_invalid_name_changes_nothing(originals, name):
    Path("systems").mkdir()
    Path("systems/taken.py").write_text("original")
    with pytest.raises(SystemExit, match=r"NAME"):
        main(["add-system", name])
    assert {path: path.read_text() for path in originals} == originals
    assert [path.read_text() for path in Path("systems").iterdir()] == ["original"]
