import numpy as np
import pytest

from scenetree.reporting.fonts import select_font_families
from scenetree.reporting.timeline import write_labels, write_plot


def render_plot(path, label, title="recording.wav"):
    write_plot(path, title, [0, 1, 2], [label, "unknown"], np.eye(2), [label, "park"])
    return path.read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["雨の日", "공원", "बारिश", "مطر", "🌧", "a\tb", "$x^$", "caf\udce9", "公園" * 40]
)
def test_plot_emits_no_warning_for_any_script(tmp_path, caplog, name):
    assert render_plot(tmp_path / "plot.png", name, f"{name}.wav").startswith(b"\x89PNG")
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_cjk_labels_remain_distinguishable(tmp_path):
    assert render_plot(tmp_path / "rain.png", "雨") != render_plot(tmp_path / "wind.png", "風")


def test_font_fallback_precedes_escaping():
    # DejaVu Sans lacks U+2316, which the STIX fonts bundled with matplotlib have. U+FDD0 is a noncharacter.
    families, escapes = select_font_families("é\u2316\ufdd0")
    assert len(families) == 2
    assert escapes == {0xFDD0: "[U+FDD0]"}


def test_labels_merge_runs_and_omit_unknown(tmp_path):
    write_labels(tmp_path / "labels.txt", [0, 1, 2, 3, 4], ["bus", "bus", "unknown", "park"], ["bus", "park"])
    rows = [line.split("\t") for line in (tmp_path / "labels.txt").read_text().splitlines()]
    regions = [(float(row[0]), float(row[1]), row[2]) for row in rows]
    assert regions == [(0, 2, "bus"), (3, 4, "park")]
