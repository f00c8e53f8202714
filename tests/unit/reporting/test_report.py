import base64
import re
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from PIL import Image

from scenetree.config.recipes import Table
from scenetree.evaluation import scores
from scenetree.evaluation.predictions import add_predictions
from scenetree.reporting import images, report
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.registry import list_builtin_systems

CLASSES = ["<b>bus</b>", "park"]
MANIFEST_ROWS = [{"path": f"{index}.wav", "start": 0, "label": CLASSES[index % 2]} for index in range(4)]


def render_page(sample_dropout, robustness=(), manifest=(), systems=("gmm",), **context):
    clips = pd.DataFrame(MANIFEST_ROWS).assign(split="1", run=1, group=range(4), clip=range(4))
    predicted = {"gmm": [0, 1, 1, 1], "ensemble": [0, 1, 0, 1], "package": [0, 0, 1, 0]}
    tables = {
        name: add_predictions(clips.assign(system=name), np.eye(2)[predicted[name]], predicted[name], CLASSES)
        for name in systems
    }
    summary = {name: {"cv": scores.compute_summary(table)} for name, table in tables.items()}
    data = {"rows": MANIFEST_ROWS, "classes": CLASSES, "notes": [], "dataset": "custom", "split_by": "group"}
    return report.render_report(
        pd.concat(tables.values()),
        summary | {"data": {"name": "synthetic", "groups": "by file"}},
        details={
            name: {"cv": scores.compute_details(table, pd.DataFrame())} for name, table in tables.items()
        },
        manifest=data | {"correction_counts": {}} | dict(manifest),
        robustness=dict(robustness),
        split="1",
        sample_dropout=sample_dropout,
        **{"tables": [], "model": None, "curves": {}, "trees": {}, "lte_examples": []} | context,
    )


def test_report_opens_with_the_packaged_mix_and_not_the_most_accurate():
    model = {"path": "models/scenetree.h5", "byte_count": 2_500_000, "weights": {"gmm": 3, "stats": 1}}
    metrics = {
        "mean_confidence": 0.9,
        "calibration_error": 0,
        "clip_count": 4,
        "labeled": 1,
        "confidently_wrong": 0,
    }
    robustness = {
        name: metrics | {"accuracy": value} for name, value in (("clean", 0.1), ("echo", 0.5), ("noise", 0.3))
    }
    page = render_page(None, robustness, systems=("gmm", "ensemble", "package"), model=model)
    opening = page.partition("<h2>Scores")[0]
    assert re.findall(r'"headline">(.*?)<', opening) == ["2.5 MB", "25.0%", "30.0% at worst"]
    assert all(text in opening for text in ("<b>gmm</b> (75%)", "<b>noise</b>", "recordings of <b>park</b>"))
    assert "<details open><summary>package" in page


def test_published_figures_require_the_same_data_and_system():
    rows = {name: {"recipe": "a", "system": name, "published": {"cv": 61.7}} for name in ("gmm", "densenet")}
    tables = [Table(title="A paper", dataset="tut2016", rows=rows, claims=[])]
    assert render_page(None, manifest={"dataset": "tut2016"}, tables=tables).count("61.7") == 1
    counts = {"relabeled_test_clips": 1, "excluded_test_clips": 0, "added_clips": 0}
    for change in ({"dataset": "esc10"}, {"split_by": "device"}, {"correction_counts": counts}):
        page = render_page(None, manifest={"dataset": "tut2016"} | change, tables=tables)
        assert "published" not in page.lower()
    assert "Corrected test clips: 1 " in page


def test_training_curve_is_scaled_to_its_axes():
    page = render_page(None, curves={"densenet": pd.DataFrame({"epoch": [1, 2], "loss": [2.0, 0.5]})})
    assert '<polyline points="146.0,6.0 256.0,78.0 "/>' in page


def test_each_builtin_system_has_its_own_description():
    names = [*list_builtin_systems(), "ensemble", "package", "mine"]
    assert len(set(map(report.describe_system, names))) == len(names)


def test_report_escapes_labels_and_omits_empty_sections():
    page = render_page(None)
    assert "<td>2.wav<td>&lt;b&gt;bus&lt;/b&gt;<td>park" in page
    assert "<td>75.0 (" in page
    assert not any(
        text in page
        for text in (
            CLASSES[0],
            "Robustness",
            "Sample dropout",
            "Label trees",
            "LTE images",
            "Training curves",
            "<th>runs",
        )
    )


def test_robustness_chart_shows_each_metric_and_the_sample_size():
    metrics = {"accuracy": 0.4, "mean_confidence": 0.9, "calibration_error": 0.5, "clip_count": 20}
    metrics |= {"labeled": 0.7, "confidently_wrong": 0.3}
    page = render_page(None, {"clean": metrics, "telephone": metrics | {"accuracy": 0.1}})
    assert "20 held-out clips. One clip is 5.0 points" in page
    row = page.rpartition("<b>telephone</b>")[2].partition("</table>")[0]
    assert re.findall(r"(?:width|left): ([\d.]+)%", row) == ["10.0", "90.0", "70.0", "30.0"]


def test_sample_dropout_counts_training_patches_only(tmp_path, rng):
    keep_mask = np.array([True, False, False, True, True, True, True, True, False, False])
    hdf5.write_file(
        tmp_path / "cull.h5", {"values": keep_mask, "lengths": np.array([3, 3, 2, 2]), "patch_frames": 4}
    )
    log_mel = RaggedArray.from_arrays([rng.normal(size=(6, 8)) for _ in MANIFEST_ROWS])
    with hdf5.open_file(tmp_path / "cull.h5") as cull:
        summary = report.summarize_sample_dropout(
            log_mel, cull, SimpleNamespace(train=np.arange(3)), MANIFEST_ROWS
        )
    assert summary["fraction"] == pytest.approx(2 / 8)
    examples = [(patch["clip"]["path"], patch["is_kept"]) for patch in summary["patches"]]
    assert examples == [("0.wav", False), ("1.wav", True), ("2.wav", True)]
    assert "culls 25.0% of its training patches" in render_page(summary)


def test_spectrogram_has_low_bands_at_the_bottom():
    url = images.encode_spectrogram(np.array([[-80, 0]] * 3), -80, 0)
    with Image.open(BytesIO(base64.b64decode(url.partition(",")[2]))) as image:
        actual = np.array(image.convert("RGBA"))
    np.testing.assert_array_equal(actual, colormaps["magma"]([[1.0] * 3, [0.0] * 3], bytes=True))
