import pandas as pd
import pytest

from scenetree.errors import DataError
from scenetree.evaluation.external import read_external_predictions

CLASSES = ["NA", "cafe/bar", "park"]
TEST_CLIPS = pd.DataFrame(
    {
        "split": ["1", "2", "2", "eval", "eval"],
        "path": ["a/1.wav", "long.wav", "long.wav", "eval1.wav", "eval2.wav"],
        "start": [0, 0, 30.0, 0, 0],
        "label": ["NA", "park", "park", "NA", "park"],
    }
)
CSV = "path,start,NA,cafe/bar,park\na/1.wav,,0.7,0.2,0.1\nlong.wav,0,0.1,0.6,0.3\nlong.wav,30,0,0.2,0.8\n"


def read_csv_text(tmp_path, text):
    (tmp_path / "external.csv").write_text(text)
    return read_external_predictions(tmp_path / "external.csv", TEST_CLIPS, CLASSES)


@pytest.mark.parametrize(
    "text", [CSV, CSV.replace(",", ";").replace("0.", "0,").replace("a/", "a\\").replace("park", "Park")]
)
def test_rows_are_matched_to_clips(tmp_path, text):
    rows = read_csv_text(tmp_path, text)
    assert rows["predicted"].tolist() == ["NA", "cafe/bar", "park"]
    assert rows["probability"].tolist() == pytest.approx([0.7, 0.3, 0.8])
    assert set(rows["system"]) == {"external"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a/1.wav,,0.7,0.2,0.1\n", "", "no row for a/1.wav"),
        ("0.8\n", "0.8\neval1.wav,,1,0,0\n", "no row for eval2.wav"),
        ("a/1.wav", "b.wav", "line 2: b.wav matches no test clip"),
        ("long.wav,30", "long.wav,", "line 4: long.wav matches 2 test clips"),
        ("long.wav,30", "long.wav,0", "line 4: long.wav has a duplicate row"),
        ("0.7", "7", "line 2: probabilities must"),
        ("0.7", "nan", "line 2: "),
        ("park", "parc", "path, na, cafe/bar, park"),
    ],
)
def test_invalid_rows_are_reported(tmp_path, old, new, message):
    with pytest.raises(DataError, match=message):
        read_csv_text(tmp_path, CSV.replace(old, new))
