import os
import subprocess
import sys
from pathlib import Path

import pytest

from scenetree.errors import ScenetreeError
from scenetree.execution import fingerprints
from scenetree.execution.fingerprints import compute_fingerprint, find_imported_modules
from scenetree.storage.files import write_text
from tests.support.helpers import ROOT

SOURCE = '''
"""A system."""
import logging
from tqdm import tqdm
from helpers import SCALE
from .shared import OFFSET
from scenetree.execution.executors import run_tasks
logger = logging.getLogger(__name__)
def train(rows):
    logger.info("training on %d rows with loss %f", len(rows), run_step(1))
    run_tasks(run_step, rows, "fitting")
    return [SCALE * row + OFFSET for row in tqdm(rows, desc="rows")]
'''


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"systems/knn.py": SOURCE, "systems/shared.py": "OFFSET = 1", "helpers.py": "SCALE = 2"}
    for name, source in (files | {"stages/custom.py": "import systems.knn"}).items():
        write_text(tmp_path / name, source)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("systems/knn.py", "* row", "/ row", True),
        ("systems/knn.py", "tqdm(rows,", "tqdm(rows[1:],", True),
        ("systems/knn.py", "run_step(1)", "run_step(2)", True),
        ("systems/shared.py", "1", "3", True),
        ("helpers.py", "2", "3", True),
        ("helpers.py", "2", "(2)  # a comment", False),
        ("systems/knn.py", "A system", "A classifier", False),
        ("systems/knn.py", 'info("training', 'debug("fitting', False),
        ("systems/knn.py", "    return", "    logger.info('%d', len(rows))\n    return", False),
        ("systems/knn.py", 'tqdm(rows, desc="rows")', "rows", False),
        ("systems/knn.py", '"fitting"', '"training"', False),
    ],
)
def test_only_edits_with_effect_change_fingerprint(file, old, new, expected):
    before = compute_fingerprint("stages.custom")
    source = Path(file).read_text()
    assert old in source
    Path(file).write_text(source.replace(old, new))
    assert (compute_fingerprint("stages.custom") != before) == expected


def test_excluded_modules_are_not_followed():
    assert find_imported_modules("systems.knn").keys() == {"systems.knn", "systems.shared", "helpers"}


def test_data_file_beside_module_changes_fingerprint():
    before = compute_fingerprint("systems.knn")
    Path("helpers.yaml").write_text("scale: 2")
    assert compute_fingerprint("systems.knn") != before


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        ("numpy", {"numpy", "sklearn"}),
        ("scikit-learn", {"sklearn"}),
        ("tensorflow", {"keras"}),
        ("xgboost", {"xgboost"}),
        ("jax", set()),
        ("tqdm", set()),
    ],
)
def test_library_version_affects_only_its_importers(monkeypatch, distribution, expected):
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    libraries = ("numpy", "sklearn", "keras", "xgboost", "tqdm")
    for library in libraries:
        Path(f"uses_{library}.py").write_text(f"def train():\n    import {library}")
    before = {library: compute_fingerprint(f"uses_{library}") for library in libraries}
    get_version = fingerprints._get_version
    monkeypatch.setattr(
        fingerprints, "_get_version", lambda name: "99" if name == distribution else get_version(name)
    )
    assert {name for name in libraries if compute_fingerprint(f"uses_{name}") != before[name]} == expected


def test_keras_backend_affects_only_keras_importers(tmp_path, monkeypatch):
    Path("network.py").write_text("from keras import layers")
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    default, unrelated = compute_fingerprint("network"), compute_fingerprint("systems.knn")
    Path("keras.json").write_text('{"backend": "jax"}')
    from_file = compute_fingerprint("network")
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert default != from_file == compute_fingerprint("network")
    assert compute_fingerprint("systems.knn") == unrelated
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    assert compute_fingerprint("network") == default


def test_missing_module_and_syntax_error_are_reported():
    with pytest.raises(ScenetreeError, match=r"systems\.svm has no source file"):
        compute_fingerprint("systems.svm")
    Path("helpers.py").write_text("SCALE = 2\ndef (")
    with pytest.raises(ScenetreeError, match=r"helpers\.py has a syntax error in line 2"):
        compute_fingerprint("systems.knn")


def test_workspace_stage_extends_installed_package():
    Path("stages/custom.py").write_text("import stages.fingerprint\nprint('custom stage')")
    command, env = [sys.executable, "-m", "stages.custom"], os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output(command, env=env, text=True) == "custom stage\n"
    assert {"stages.custom", "stages.fingerprint"} <= find_imported_modules("stages.custom").keys()
