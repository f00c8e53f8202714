"""Trains pyAudioAnalysis's SVM on a directory with one subdirectory of WAV files for each class.

It writes the files `svm` and `svmMEANS` into the working directory.
"""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import Mock

from sklearn import metrics

# pyAudioAnalysis imports these for SMOTE and plots, which this call does not use. imbalanced-learn cannot be
# imported with the current scikit-learn.
UNUSED_MODULES = (
    *("imblearn", "imblearn.over_sampling", "imblearn.under_sampling"),
    *("plotly", "plotly.graph_objs", "plotly.subplots"),
)


def import_training_module() -> ModuleType:
    """Import pyAudioAnalysis's `audioTrainTest`, with mocks in place of UNUSED_MODULES."""
    sys.modules.update(dict.fromkeys(UNUSED_MODULES, Mock()))
    return import_module("pyAudioAnalysis.audioTrainTest")


def main() -> None:
    """Train on the directory that the first argument names."""
    class_directories = sorted(str(path) for path in Path(sys.argv[1]).iterdir() if path.is_dir())
    # Its own padding of the matrix can raise IndexError if a random test split lacks several classes.
    metrics.confusion_matrix = partial(metrics.confusion_matrix, labels=range(len(class_directories)))
    # The windows of its own examples: 1 s of 50 ms frames, neither overlapping.
    import_training_module().extract_features_and_train(class_directories, 1.0, 1.0, 0.05, 0.05, "svm", "svm")


if __name__ == "__main__":
    main()
