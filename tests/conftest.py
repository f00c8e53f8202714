import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from tests.support.helpers import ROOT, write_scenes
from tests.support.miniatures import Mirror
from tests.support.workspace import MARKUP, TINY, USER_SYSTEM, Workspace

os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ.pop("DVC_ROOT", None)
settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send the users of `trained_workspace` to one xdist worker, so that `make test` trains it only once."""
    for item in items:
        if "trained_workspace" in item.fixturenames and not item.get_closest_marker("exhaustive"):
            item.add_marker(pytest.mark.xdist_group("trained"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SCENETREE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("SCENETREE_JOBS", "1")
    monkeypatch.setenv("SCENETREE_CATALOGUE", "no test may reach the real URLs")


@pytest.fixture
def mirror(tmp_path_factory, monkeypatch, empty_cache):
    server = Mirror(tmp_path_factory.mktemp("mirror"))
    monkeypatch.setenv("SCENETREE_CATALOGUE", str(server.catalogue))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("scenetree.datasets.public.download.INITIAL_BACKOFF_SECONDS", 0)
    yield server
    server.close()


@pytest.fixture(scope="session")
def trained_workspace(tmp_path_factory):
    """The whole pipeline with one user's system, run with two workers on tiny synthetic data outside Git."""
    parent = tmp_path_factory.mktemp("finished")
    rows = pd.DataFrame(write_scenes(parent / "audio"))
    rows.replace({"label": {"park": MARKUP, "street": "=$1+$1"}}).to_csv(
        parent / "audio/clips.csv", index=False
    )
    data = {"dataset.name": "custom", "dataset.path": "../audio/clips.csv"}
    workspace = Workspace.create(parent / "project", TINY | data)
    workspace.run("python", "-m", "scenetree", "add-system", USER_SYSTEM)
    tracing = {"PYTHONPATH": str(ROOT / "tests/support/tracing"), "READ_LOG": str(parent / "reads.log")}
    workspace.first_output = workspace.run("dvc", "repro", SCENETREE_JOBS="2", **tracing)
    workspace.commit()
    return workspace
