import numpy as np
import pytest

from scenetree.datasets.diagnostics import describe_duration_confound
from scenetree.datasets.splits import Split, make_fold_masks, make_folds
from tests.support.helpers import load_custom_corpus, write_classes, write_noise


def collect_notes(path):
    return "\n".join(load_custom_corpus(path).notes)


def write_durations(directory, durations):
    for label, class_durations in enumerate(durations):
        for index, seconds in enumerate(class_durations):
            write_noise(directory / f"class{label}" / f"{index}.wav", seconds)
    return directory


def test_clean_data_has_no_notes(tmp_path):
    assert collect_notes(write_classes(tmp_path)) == ""


def test_device_confound_and_seen_devices(tmp_path):
    rows = [
        f"{path},{path.parent.name},{path.parent.name}-unit\n" for path in write_classes(tmp_path).glob("*/*")
    ]
    (tmp_path / "clips.csv").write_text("path,label,device\n" + "".join(rows))
    notes = collect_notes(tmp_path / "clips.csv")
    assert "device gives the label away: it alone gets 100%" in notes
    assert "every tested device was also trained on" in notes


def test_format_confound(tmp_path):
    for path in write_classes(tmp_path).glob("bus/*.wav"):
        write_noise(path, rate=16000)
    assert "the files' format gives the label away" in collect_notes(tmp_path)


@pytest.mark.parametrize(
    "durations",
    [
        [[0.2] * 3, [0.6] * 3],
        [np.linspace(0.2, 0.5, 15), np.linspace(0.45, 0.9, 15)],
        [[0.2] * 3] * 7 + [[0.6] * 3],  # the mean over classes would hide this one
    ],
)
def test_duration_confound(tmp_path, durations):
    assert "duration gives the label away" in collect_notes(write_durations(tmp_path, durations))


@pytest.mark.parametrize(("class_count", "clips_per_class"), [(2, 6), (3, 10), (10, 3), (5, 40)])
def test_duration_false_alarm_rate(class_count, clips_per_class, rng):
    labels = np.repeat(np.arange(class_count), clips_per_class)
    groups = np.arange(len(labels))
    masks = make_fold_masks(make_folds(labels, groups, 3, rng))
    folds = [Split.from_masks(name, *sides, labels, groups, class_count) for name, sides in masks.items()]
    durations = rng.uniform(1, 30, (300, len(labels)))
    assert np.mean([len(describe_duration_confound(row, folds, labels, groups)) for row in durations]) < 0.03


def test_class_imbalance(tmp_path):
    write_classes(write_classes(tmp_path), ["tram"], 12)
    assert "unbalanced: 'tram' has 12 clips" in collect_notes(tmp_path)
