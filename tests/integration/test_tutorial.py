"""The code blocks of docs/tutorial.md, on a synthetic week of AudioMoth files."""

import csv
import json
import re
from datetime import datetime
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from ruamel.yaml import YAML

from scenetree.pipeline.recipes import flatten_values
from tests.support.helpers import ROOT
from tests.support.workspace import Workspace
from tests.unit.datasets.test_start_times import RATE, make_comment, make_wav

SITES, DAYS = ("pond", "roadside"), range(1, 8)
LABELS_BY_HOUR = {6: "birds", 14: "traffic", 22: "insects"}  # in UTC
RAINY_DAY = 7  # labels.csv lacks this class
FREQUENCIES = {"birds": 2000, "traffic": 150, "insects": 3200, "rain": 800}
FAST_PARAMS = {"audio.sample_rate": RATE, "augmentation.copies": 1, "robustness.clips": 3}


def get_true_label(path):
    time = datetime.strptime(Path(path).stem, "%Y%m%d_%H%M%S")
    return "rain" if time.day == RAINY_DAY else LABELS_BY_HOUR[time.hour]


def write_recordings(directory, rng):
    """Write 10 s of noise for each site, day and hour, with a spectral peak that depends on the class."""
    frequencies = np.fft.rfftfreq(10 * RATE, 1 / RATE) + 1
    for site, day, hour in product(SITES, DAYS, LABELS_BY_HOUR):
        time = datetime(2024, 5, day, hour)
        path = directory / site / f"{time:%Y%m%d_%H%M%S}.WAV"
        gains = 0.05 + np.exp(-(np.log(frequencies / FREQUENCIES[get_true_label(path)]) ** 2) * 30)
        samples = np.fft.irfft(gains * np.fft.rfft(rng.normal(0, 0.1, 10 * RATE)))
        comment = make_comment(f"Recorded at {time:%H:%M:%S %d/%m/%Y} (UTC) by AudioMoth 0FE081F80FE081F0")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make_wav(comment, samples=samples))


def save_corrections(page_path, output_path):
    """Give each window of the review page its true label, in place of a user and a browser."""
    state = json.loads(BeautifulSoup(page_path.read_text(), "html.parser").find(id="state").string)
    output_path.parent.mkdir()
    with output_path.open("w") as file:
        writer = csv.DictWriter(file, state["columns"])
        writer.writeheader()
        for row in (clip["row"] for clip in state["clips"]):
            writer.writerow(row | {"action": "add", "label": get_true_label(row["path"])})


@pytest.mark.exhaustive
def test_tutorial_commands_give_weekly_summary(tmp_path, rng):
    write_recordings(tmp_path / "survey/recordings", rng)
    workspace = Workspace(tmp_path / "survey/workspace")
    variables = {"HOME": str(tmp_path), "MPLCONFIGDIR": matplotlib.get_cachedir(), "PYTHONPATH": str(ROOT)}
    shell = Workspace(tmp_path / "survey")
    for language, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text()):
        if language == "csv":
            (tmp_path / "survey/labels.csv").write_text(text)
        elif language == "yaml":
            workspace.set_params(flatten_values(YAML(typ="safe").load(text)))
        for command in text.splitlines() if language == "sh" else ():
            output = shell.run("bash", "-ec", f"{command}; echo; pwd", **variables)
            shell.root = Path(output.splitlines()[-1])
            if command.startswith("scenetree init"):
                workspace.set_params(FAST_PARAMS)
            elif command.startswith("scenetree review"):
                save_corrections(
                    workspace.root / "metrics/review.html", tmp_path / "Downloads/corrections.csv"
                )

    predictions = pd.read_csv(workspace.root / "predictions.csv")
    assert np.mean(predictions["label"] == predictions["path"].map(get_true_label)) > 0.9
    days = pd.read_csv(workspace.root / "days.csv", index_col=["site", "day"])
    for site in SITES:  # 22:00 UTC is midnight in Berlin
        assert list(days.loc[site, "recorded_seconds"]) == [20, 30, 30, 30, 30, 30, 30, 10]
        assert days.loc[(site, "2024-05-08"), "rain"] == 1
    with Image.open(workspace.root / "week.png") as image:
        assert image.format == "PNG"
