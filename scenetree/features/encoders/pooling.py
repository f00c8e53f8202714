"""A fixed-size vector for a clip of any length: the mean and standard deviation of each encoder layer."""

import json
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from scenetree.errors import ParameterError
from scenetree.features.encoders.checkpoint import MODEL_CONFIG, MODEL_TYPES
from scenetree.features.encoders.models import AstEncoder, ClapEncoder, Encoder, WhisperEncoder
from scenetree.features.padding import pad_circular

ENCODER_CLASSES: dict[str, Callable[[Path], Encoder]] = dict(
    zip(MODEL_TYPES, (AstEncoder, ClapEncoder, WhisperEncoder), strict=True)
)
_LOAD_LOCK = threading.Lock()  # `from_pretrained` changes PyTorch's global defaults while it runs


@cache
def load_encoder(directory: Path, threads: int | None = None) -> Encoder:
    """Return the encoder in `directory`, which is loaded once per process.

    Args:
        directory: A result of `verify_checkpoint`.
        threads: If given, PyTorch's thread count for the whole process.

    Raises:
        ParameterError: If the weights are corrupt or incomplete.
    """
    if threads:
        torch.set_num_threads(threads)
    model_type = json.loads((directory / MODEL_CONFIG).read_bytes())["model_type"]
    try:
        with _LOAD_LOCK, _suppress_loading_report():
            return ENCODER_CLASSES[model_type](directory)
    except SafetensorError as error:
        raise ParameterError(f"the weights in {directory} are corrupt: {error}") from None


@torch.inference_mode()
def compute_pooled_states(encoder: Encoder, samples: np.ndarray) -> np.ndarray:
    """Return the means, then the standard deviations, of the states for mono `samples`, as a float32 vector.

    A short clip is padded circularly, and a long one is encoded in equal chunks. A layer with one position
    has no standard deviation.
    """
    samples = pad_circular(samples, encoder.min_samples)
    chunks = np.array_split(samples, math.ceil(len(samples) / encoder.max_samples))
    means, mean_squares, position_counts = np.mean(
        [_compute_moments(encoder.compute_states(chunk)) for chunk in chunks], axis=0
    )
    stds = np.sqrt(np.maximum(mean_squares - means**2, 0))
    return np.concatenate([means, stds[position_counts > 1]], dtype=np.float32)


def _compute_moments(layers: list[torch.Tensor]) -> np.ndarray:
    """Return each feature's mean, mean square and position count, shape (3, features of all layers)."""
    moments = [
        torch.stack([states.mean(0), states.square().mean(0), torch.full_like(states[0], len(states))])
        for states in (layer.double() for layer in layers)
    ]
    return torch.cat(moments, dim=1).cpu().numpy()


@contextmanager
def _suppress_loading_report() -> Iterator[None]:
    """Keep transformers from listing the weights that are unused by design, such as a text encoder's."""
    settings = transformers.logging
    verbosity, has_progress_bar = settings.get_verbosity(), settings.is_progress_bar_enabled()
    settings.set_verbosity_error()
    settings.disable_progress_bar()
    try:
        yield
    finally:
        settings.set_verbosity(verbosity)
        if has_progress_bar:
            settings.enable_progress_bar()
