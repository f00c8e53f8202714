"""The paths of the stages' inputs and outputs, relative to the workspace. dvc.yaml declares the same."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
CODE = Path("data/code")
SYSTEM_LIST = CODE / "systems.json"  # the files in SYSTEMS that dvc.yaml declares
MEMBER_LIST = CODE / "members.json"  # the file of each enabled system, by system name
LOCATIONS = Path("data/locations.json")  # holds absolute paths, so it is not a DVC output
CLIPS = Path("data/clips.h5")
SPLITS = Path("data/splits.h5")
MANIFEST = Path("data/manifest.h5")
PROVENANCE = Path("data/provenance.h5")
ENCODER = Path("data/encoder.json")
NOISE = Path("data/noise.h5")
SEGMENTS = Path("data/segments.h5")
LOG_MEL = Path("data/log_mel.h5")
MFCC = Path("data/mfcc.h5")
ACTIVITY = Path("data/activity.h5")
AUGMENTED = Path("data/augmented.h5")
LABEL_TREES = Path("models/label_trees.h5")
LTE = Path("data/lte.h5")
CULL = Path("data/cull.h5")
STATISTICS = Path("data/statistics.h5")
PRETRAINED = Path("data/pretrained.h5")
SYSTEMS = Path("models/systems")
ENSEMBLE = SYSTEMS / "ensemble.h5"
PACKAGE = Path("models/scenetree.h5")
OUTSIDE = Path("outside")
TABLES = Path("recipes/tables")
METRICS = Path("metrics")
SCORES = METRICS / "scores.json"
DETAILS = METRICS / "details.json"
ROBUSTNESS = METRICS / "robustness.json"
PLOTS = METRICS / "plots"
SCORED = METRICS / "scored.h5"
REPORT = METRICS / "report.html"
REVIEW = METRICS / "review.html"  # holds audio, so it is not a DVC output
