import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from scenetree.evaluation import scores
from scenetree.evaluation.predictions import add_predictions, format_csv
from scenetree.evaluation.submissions import format_submission

CLASSES = ["NA", "cafe/bar", "park"]


@given(st.integers(0, 999))
def test_metrics_match_scikit_learn(seed):
    probabilities = np.random.default_rng(seed).dirichlet([1, 1, 0.2 + seed % 2], 40).clip(1e-9)
    clips = pd.DataFrame({"label": np.array(CLASSES)[np.arange(40) % 3], "split": ["1"] * 13 + ["2"] * 27})
    clips = clips.assign(run=1, group=np.arange(40) // 2, clip=range(40))
    rows = add_predictions(clips, probabilities, probabilities.argmax(axis=1), CLASSES)
    folds = [fold for _, fold in rows.groupby("split")]
    expected = {
        "accuracy": np.mean([metrics.accuracy_score(fold.label, fold.predicted) for fold in folds]),
        "mean_recall": np.mean(
            [metrics.balanced_accuracy_score(fold.label, fold.predicted) for fold in folds]
        ),
        "log_loss": np.mean([metrics.log_loss(fold.label, probabilities[fold.index]) for fold in folds]),
    }
    summary = scores.compute_summary(rows)
    assert {name: summary[name] for name in expected} == pytest.approx(expected, abs=1e-6)

    class_scores = metrics.precision_recall_fscore_support(
        rows.label, rows.predicted, average=None, zero_division=0
    )[:3]
    np.testing.assert_allclose(scores.compute_class_scores(rows).T, class_scores)
    details = scores.compute_details(rows.iloc[::-1], pd.DataFrame({"device": ["a"] * 10 + ["b"] * 30}))
    device_accuracy = metrics.accuracy_score(rows.label[:10], rows.predicted[:10])
    assert details["by"]["device"]["a"] == pytest.approx(device_accuracy)


def test_breakdown_column_selection():
    clips = pd.DataFrame({"device": ["a", "b"] * 20, "take": range(40)})
    clips = clips.assign(path="", start=0, end=1, label="", group="")
    assert list(scores.select_breakdown_columns(clips, "auto")) == ["device"]
    assert list(scores.select_breakdown_columns(clips, ["Take"])) == ["take"]


def test_csv_escapes_formulas_and_ends_with_probabilities():
    clips = pd.DataFrame({"path": "=1+1", "start": 0.0, "end": 60.0, "label": ["a", ""]})
    clips = clips.assign(system="s", split="1", run=1)
    rows = add_predictions(clips, np.array([[2e-9, 1], [0.25, 0.75]], "f4"), np.array([1, 1]), ["a", "@x"])
    assert format_csv(rows).splitlines() == [
        "system,split,run,path,start,end,label,predicted,confidence,label_probability",
        "s,1,1,'=1+1,0.0,60.0,a,'@x,1,2e-09",
        "s,1,1,'=1+1,0.0,60.0,,'@x,0.75,",
    ]


def test_submission_has_one_row_per_file():
    clips = pd.DataFrame({"path": [f"evaluation/audio/{number}.wav" for number in (2, 1, 1)]})
    result = {
        "probabilities": np.array([[0.5, 0.25, 0.25], [0, 0.75, 0.25], [0, 0, 1]]),
        "predicted": np.array([1, 1, 2]),
    }
    assert (
        format_submission("tut2017", clips, result, CLASSES) == "audio/1.wav\tpark\naudio/2.wav\tcafe/bar\n"
    )
    header, row, _ = format_submission("tau2020", clips, result, CLASSES).splitlines()
    assert header == "filename\tscene_label\tNA\tcafe/bar\tpark"
    assert row == "audio/1.wav\tpark\t0.0\t0.375\t0.625"
