import numpy as np
import pandas as pd
import pytest

from scenetree.cli.main import main
from scenetree.config.recipes import Table
from scenetree.evaluation import scores
from scenetree.evaluation.predictions import add_predictions
from scenetree.pipeline import paths
from scenetree.reporting import latex
from scenetree.reporting.paper_table import format_paper_table
from scenetree.storage import hdf5
from scenetree.storage.files import write_json

CLASSES = ["bus", "park"]


@pytest.fixture
def results():
    """Return the prediction table and summary of `old_50%` and `new`, with 50% and 100% accuracy."""
    labels, tables = np.arange(40) % 2, {}
    clips = pd.DataFrame(
        {"path": map(str, range(40)), "label": np.array(CLASSES)[labels], "group": range(40)}
    )
    clips = clips.assign(split="1", run=1, start=0, end=1)
    for system, predicted in (("old_50%", 0 * labels), ("new", labels)):
        tables[system] = add_predictions(
            clips.assign(system=system), np.eye(2)[predicted], predicted, CLASSES
        )
    summary = {system: {"cv": scores.compute_summary(rows)} for system, rows in tables.items()}
    return pd.concat(tables.values()), summary | {"data": {"name": "custom", "groups": "by site_id"}}


def parse_rows(source):
    return [
        line.strip().removesuffix(r" \\").split(" & ")
        for line in source.splitlines()
        if line.endswith("\\\\")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_b & 5% #1 $x {y}", r"a\_b \& 5\% \#1 \$x \{y\}"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("HEAD~1^", r"HEAD\textasciitilde{}1\textasciicircum{}"),
        ("[1]*\n\n<é|>", r"{[}1{]}{*} \textless{}é\textbar{}\textgreater{}"),
        ("-1.5 (-3.0 to +0.1) run-2", "$-$1.5 ($-$3.0 to +0.1) run-2"),
    ],
)
def test_text_is_escaped(text, expected):
    assert latex.escape_text(text) == expected


def test_paper_table_has_results_and_claims(results):
    rows = {
        "R&D": {"recipe": "a", "system": "old_50%", "published": {"cv": 70.0}},
        "B": {"recipe": "a", "system": "new", "published": {"cv": 68.5}},
    }
    table = Table(title="Table #1", dataset="custom", rows=rows, claims=[("R&D", "B")])
    source = format_paper_table(table, {"a": results[1]}, {"a": results[0]}, is_latex=True)
    assert (
        r"\caption{Table \#1. Accuracy in percent, with 95\% intervals. Data: custom; by site\_id.}" in source
    )
    _, first, _, _, claim = parse_rows(source)
    assert (first[0], first[1][:6], first[2]) == (r"R\&D", "50.0 (", "70.0")
    assert (claim[0], claim[1], claim[2][:9]) == (r"R\&D beats B", "+1.5", "$-$50.0 (")


def test_compare_prints_the_difference_of_its_text_output(results, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paths.PARAMS.touch()
    paths.PIPELINE.touch()
    hdf5.write_file(paths.SCORED, {"table": results[0].to_dict("list"), "classes": CLASSES})
    write_json(paths.SCORES, results[1])
    main(["compare", "old_50%", "new", "--format", "latex"])
    header, row = parse_rows(capsys.readouterr().out)
    assert header[1:3] == [r"old\_50\%", "new"]
    assert (*row[1:3], row[3][:5], row[4]) == ("50.0", "100.0", "+50.0", "unconfirmed")
    main(["compare", "old_50%", "new"])
    assert f"over 40 groups: {row[3]}\n" in capsys.readouterr().out
