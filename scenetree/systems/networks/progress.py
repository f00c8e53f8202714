"""Live reporting of a network's training: a progress bar, and TensorBoard logs. It changes no result."""

import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import keras
from tensorboard.summary import Writer
from tqdm import tqdm

from scenetree.storage.files import resolve_user_path
from scenetree.systems.networks.weights import get_device_name

LOG_DIRECTORY = "models/tensorboard"  # event files hold timestamps, so it is not a DVC output


@contextmanager
def report_epochs(title: str, epoch_count: int) -> Iterator[keras.callbacks.Callback]:
    """Yield a callback that shows each epoch's loss, and in a DVC stage logs all metrics for TensorBoard.

    Args:
        title: Names the network and its split, in the progress bar and in the log's path.
        epoch_count: The length of the progress bar.
    """
    description, is_stage = f"{title} on {get_device_name()}", "DVC_ROOT" in os.environ
    with (
        tqdm(desc=description, total=epoch_count, unit="epoch", mininterval=5, leave=False) as progress_bar,
        closing(Writer(str(_make_run_path(title)))) if is_stage else nullcontext() as writer,
    ):

        def report_epoch(epoch: int, metrics: Mapping[str, float]) -> None:
            progress_bar.set_postfix(loss=f"{metrics['loss']:.3f}", refresh=False)
            progress_bar.update()
            if writer:
                for name, value in metrics.items():
                    writer.add_scalar(name, float(value), epoch + 1)
                writer.flush()

        yield keras.callbacks.LambdaCallback(on_epoch_end=report_epoch)


def _make_run_path(title: str) -> Path:
    """Return a path in the real workspace that no concurrent split, run or experiment shares."""
    experiment, network = os.environ.get("DVC_EXP_NAME", "workspace"), re.sub(r"\W+", "-", title.lower())
    run_id = f"{time.strftime('%y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return resolve_user_path(LOG_DIRECTORY) / experiment / network / run_id
