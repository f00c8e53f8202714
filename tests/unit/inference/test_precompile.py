import os
import subprocess
import sys

import pytest
import soundfile

from tests.support.helpers import ROOT


@pytest.mark.exhaustive
def test_prediction_compiles_nothing_after_precompile(tmp_path, rng):
    def run_module(*arguments):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "NUMBA_DEBUG_CACHE": "1"}
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True).stdout

    soundfile.write(tmp_path / "stereo.wav", rng.uniform(-0.5, 0.5, (48000, 2)), 48000, "PCM_24")
    assert "data saved" in run_module("scenetree.inference.precompile")
    recordings = ("tests/stored/scenes.flac", tmp_path / "stereo.wav")
    output = run_module("scenetree", "predict", "tests/stored/version-1.h5", *recordings)
    assert "data loaded" in output and "data saved" not in output
