"""The pyAudioAnalysis side of the benchmarks, which a new release of NumPy or scikit-learn can break."""

import os
import subprocess
import sys

import pandas as pd

from benchmarks.data import convert_to_wav
from tests.support.helpers import ROOT, write_scenes

# With its default of 50,000 samples, the search for the SVM's cost would take a minute.
TRAINING_SCRIPT = """
from benchmarks.reference_training import import_training_module, main
module = import_training_module()
evaluate = module.evaluate_classifier
module.evaluate_classifier = lambda *arguments, **options: evaluate(*arguments, **options | {"n_exp": 1})
main()
"""


def run_python(*arguments, directory):
    command, env = [sys.executable, *arguments], os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True, check=True).stdout


def test_pyaudioanalysis_trains_and_extracts_features(tmp_path):
    pd.DataFrame(write_scenes(tmp_path / "flac")).to_csv(tmp_path / "flac/clips.csv", index=False)
    clips = pd.read_csv(convert_to_wav(tmp_path / "flac/clips.csv", tmp_path / "wav"))
    output = run_python("-c", TRAINING_SCRIPT, "wav", directory=tmp_path)
    assert output.count("Analyzing file") == len(clips)
    assert (tmp_path / "svm").stat().st_size and "Selected params" in output
    timings = run_python("-m", "benchmarks.reference_predict", clips["path"][0], directory=tmp_path)
    assert [float(seconds) > 0 for seconds in timings.split()] == [True, True]
