from functools import partial

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tqdm import tqdm

from scenetree.systems.networks import progress, training
from tests.support.helpers import make_system_config


def read_losses(directory):
    """Return the (step, loss) pairs of each event file below `directory`."""
    return [
        [
            (event.step, value.tensor.float_val[0])
            for event in EventFileLoader(str(path)).Load()
            for value in event.summary.value
            if value.tag == "loss"
        ]
        for path in sorted(directory.rglob("events.*"))
    ]


def test_concurrent_runs_are_readable_during_training(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("DVC_EXP_NAME", "trial")
    monkeypatch.setattr(progress, "tqdm", lambda **options: tqdm(**options | {"mininterval": 0}))
    report_epochs = partial(progress.report_epochs, "Net, split 1", 5)
    with report_epochs() as first, report_epochs() as second:
        first.on_epoch_end(0, {"loss": 0.5})
        second.on_epoch_end(0, {"loss": 0.25})
        losses = read_losses(tmp_path / "models/tensorboard/trial/net-split-1")
        assert sorted(losses) == [[(1, 0.25)], [(1, 0.5)]]
    assert "loss=0.250" in capsys.readouterr().err


def test_stage_logs_the_stored_curves_and_library_call_logs_nothing(tmp_path, monkeypatch):
    def train_linear_network():
        training.reset_keras_session(rng := np.random.default_rng(0))
        network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, name="output")])
        config = make_system_config("cnn_lte")
        return training.train_network(network, np.eye(2).__getitem__, np.arange(2), config, 3, rng, "Net")

    monkeypatch.chdir(tmp_path)
    expected = train_linear_network()["loss"].tolist()
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert train_linear_network()["loss"].tolist() == expected
    assert read_losses(tmp_path) == [[(step, pytest.approx(loss)) for step, loss in enumerate(expected, 1)]]
