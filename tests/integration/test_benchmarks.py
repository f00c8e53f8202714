"""The accuracy benchmarks that the manual shows, which read a workspace's internal files."""

import pytest

from tests.support.helpers import ROOT

pytestmark = pytest.mark.exhaustive


def run_benchmark(workspace, name, *arguments):
    """Return the printed table rows, keyed by their first cell."""
    output = workspace.run("python", "-m", f"benchmarks.{name}", *arguments, PYTHONPATH=str(ROOT))
    rows = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| "))
    return {key: cells for key, *cells in rows}


def test_few_clips_reproduces_score_and_changes_no_output(trained_workspace, tmp_path):
    workspace = trained_workspace.copy(tmp_path)
    before = {path: path.read_bytes() for path in workspace.root.glob("data/*.h5")}
    rows = run_benchmark(workspace, "few_clips", "stats", "gmm")
    assert list(rows) == ["clips per class", "2", "5", "10", "all"]
    assert rows["10"][0] == rows["all"][0]  # no class has more than 10 training clips
    assert before == {path: path.read_bytes() for path in before}


def test_ablation_reproduces_ensemble_score(trained_workspace):
    accuracy = trained_workspace.read_scores()["ensemble"]["cv"]["accuracy"]
    rows = run_benchmark(trained_workspace, "ablation")
    assert float(rows["**ensemble**"][0].split()[0]) == pytest.approx(100 * accuracy, abs=0.1)
    assert "without filter responses" in rows
