"""A copy of the project, in which tests run the users' commands."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from scenetree.pipeline.workspace import TEMPLATE_PATHS
from tests.support.helpers import RATE, ROOT, make_param_values

PROJECT = ("scenetree", "stages", *TEMPLATE_PATHS)
USER_SYSTEM = "logistic"
MARKUP = "<b>park</b> & 'NA'"
TINY = {
    "audio.sample_rate": RATE,
    "features.mel_bands": 24,
    "label_tree.trees": 8,
    "cnn.filters": 8,
    "cnn.epochs": 3,
    "cnn.learning_rate": 0.01,
    "densenet.blocks": [1, 1],
    "densenet.growth": 4,
    "densenet.bottleneck": 4,
    "densenet.patch_frames": 32,
    "densenet.epochs": 3,
    "cull.ratio": 0.1,
    "gmm.components": 2,
    "ensemble.gmm": 0.25,
    "ensemble.lte_fusion": 0.25,
    "robustness.clips": 3,
}


STATS_ONLY = {f"{name}.enabled": False for name in ("label_tree", "densenet", "gmm")}


class Workspace:
    def __init__(self, root):
        self.root, self.cache = root, root.parent / "cache"

    @classmethod
    def create(cls, root, overrides):
        for name in PROJECT:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy2)(ROOT / name, root / name)
        YAML().dump(make_param_values(overrides), root / "params.yaml")
        workspace = cls(root)
        workspace.run("git", "init")
        workspace.commit()
        return workspace

    def copy(self, parent):
        """Copy the workspace with its sibling directories, so that relative data paths stay valid."""
        shutil.copytree(self.root.parent, parent, dirs_exist_ok=True)
        return Workspace(parent / self.root.name)

    def start(self, *command, **variables):
        """Start `command` in a new process group, which a test can kill as a whole."""
        identity = {
            f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
        }
        defaults = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SCENETREE_CACHE": str(self.cache),
            "DVC_SITE_CACHE_DIR": str(self.root.parent / "dvc-site"),
            "SCENETREE_JOBS": "1",  # each further worker would import all libraries again
            "PYTHONPATH": "",
        }
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=os.environ | identity | defaults | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, expect_failure=False, **variables):
        return wait_for_output(self.start(*command, **variables), expect_failure=expect_failure)

    def create_clean_clone(self, parent):
        """Return a clone with the same project and data, but without outputs or cache."""
        shutil.copytree(self.root.parent / "audio", parent / "audio")
        self.run("git", "clone", self.root, parent / "project")
        clone = Workspace(parent / "project")
        (clone.root / "dvc.lock").unlink()
        shutil.rmtree(clone.root / "metrics")
        # Includes the compiled kernels, which only save time.
        shutil.copytree(self.root / "scenetree", clone.root / "scenetree", dirs_exist_ok=True)
        return clone

    def read_lock(self):
        """Return the stages of dvc.lock, which hash all inputs and outputs."""
        return YAML(typ="safe").load(self.root / "dvc.lock")["stages"]

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "--allow-empty", "-m", "Save")

    def set_params(self, overrides):
        values = YAML().load(self.root / "params.yaml")
        for name, value in overrides.items():
            section, _, key = name.rpartition(".")
            (values[section] if section else values)[key] = value
        YAML().dump(values, self.root / "params.yaml")

    def read_scores(self):
        return json.loads((self.root / "metrics/scores.json").read_text())


def wait_for_output(process, expect_failure=False):
    output = process.communicate()[0]
    assert bool(process.returncode) == expect_failure, output
    assert "Traceback" not in output, output
    return output


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def parse_executed_stages(output):
    return {line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")}
