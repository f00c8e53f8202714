import pytest

from scenetree.pipeline import paths
from scenetree.pipeline.checkpoints import checkpoint_tasks
from scenetree.storage.files import write_text


def test_finished_experiment_keeps_checkpoints_of_other_experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_text(paths.CODE / "train", "fingerprint")
    calls = []

    def run_experiment(seed, is_interrupted=False):
        write_text(paths.PARAMS, f"seed: {seed}")
        with checkpoint_tasks("train", [], lambda value: calls.append(value) or value, [(seed,)]) as results:
            assert list(results) == [seed]
            if is_interrupted:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_experiment(1, is_interrupted=True)
    run_experiment(2)
    run_experiment(1)
    assert calls == [1, 2]
    run_experiment(1)  # a finished experiment has removed its checkpoints
    assert calls == [1, 2, 1]
