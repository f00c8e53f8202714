import os
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

SCRIPT = """
import tempfile
from numba import njit
from scenetree.config.jit import compile_kernel
{setup}
print({decorator}(lambda value: value + 1)(1))
"""


@pytest.mark.parametrize(
    ("setup", "decorator"),
    [
        ("", "njit(cache=True)"),  # as librosa declares its kernels
        ("tempfile.tempdir = '__pycache__'", "compile_kernel()"),
    ],
)
def test_kernel_compiles_without_writable_package_or_home(tmp_path, setup, decorator):
    # A file in place of a directory is unwritable even for root.
    (blocked_path := tmp_path / "__pycache__").touch()
    (tmp_path / "script.py").write_text(SCRIPT.format(setup=setup, decorator=decorator))
    env = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked_path))
    env |= {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-W", "error", "script.py"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("2\n", "")
    assert not list(tmp_path.glob("scenetree-numba-*"))
