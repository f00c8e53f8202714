"""Location, download and checksum verification of an encoder's files."""

import hashlib
import json
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from scenetree.errors import ParameterError
from scenetree.storage.files import resolve_user_path

MODEL_TYPES = ("audio-spectrogram-transformer", "clap", "whisper")
MODEL_CONFIG, PREPROCESSOR_CONFIG = CONFIG_FILES = ("config.json", "preprocessor_config.json")
# Pickled weights and a repository's code are never downloaded.
WEIGHT_PATTERNS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
MAX_HUB_TIMEOUT_SECONDS = 86_400


class Checkpoint(NamedTuple):
    """The identity of an encoder.

    Attributes:
        model: A model ID on the Hugging Face hub, or a directory, as the user wrote it.
        revision: The hub's commit hash; empty for a directory.
        digest: The SHA-256 of the configuration and weight files.
    """

    model: str
    revision: str
    digest: str


def find_checkpoint(model: str, revision: str) -> Checkpoint:
    """Identify the encoder `model` at `revision`, downloading it if necessary.

    Raises:
        ParameterError: If the encoder is unavailable or unsupported, or the `pretrained` extra is missing.
    """
    directory, commit = _locate_model(model, revision)
    return Checkpoint(model, commit, _compute_digest(directory))


def verify_checkpoint(checkpoint: Checkpoint, location: str | None = None) -> Path:
    """Return the directory of `checkpoint`'s files. `location` overrides `checkpoint.model`.

    Raises:
        ParameterError: As `find_checkpoint` does, or if the files do not match `checkpoint.digest`.
    """
    model = location or checkpoint.model
    directory, _ = _locate_model(model, checkpoint.revision or "main")
    if (digest := _compute_digest(directory)) != checkpoint.digest:
        raise ParameterError(
            f"encoder checksum mismatch for {model}: expected {checkpoint.digest}, got {digest}. "
            "Pass --encoder with the original files, or train again"
        )
    return directory


def _locate_model(model: str, revision: str) -> tuple[Path, str]:
    """Return the directory of `model` and its commit hash."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise ParameterError(
            "a pretrained encoder requires the `pretrained` extra: run `make pretrained` in the checkout, "
            "or `pip install torch transformers`"
        )
    if (directory := resolve_user_path(model)).is_dir():
        _validate_config(model, directory)
        commit = ""
    else:
        # Validating the configuration first avoids a large download of an unsupported model.
        directory = _download_snapshot(model, revision, CONFIG_FILES)
        _validate_config(model, directory)
        commit = directory.name
        directory = _download_snapshot(model, commit, CONFIG_FILES + WEIGHT_PATTERNS)
    if not any(any(directory.glob(pattern)) for pattern in WEIGHT_PATTERNS):
        raise ParameterError(
            f"{model} has no model.safetensors. Other weight formats can execute code and are not loaded"
        )
    return directory, commit


def _download_snapshot(model: str, revision: str, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import constants, errors, snapshot_download

    # httpcore2 2.19 raises OverflowError for a timeout above 2**31 ms, which some hub proxies configure.
    # These constants hold the environment variables, and override the arguments of snapshot_download.
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), MAX_HUB_TIMEOUT_SECONDS))
    try:
        return Path(snapshot_download(model, revision=revision, allow_patterns=list(patterns)))
    except errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError:
        raise ParameterError(
            f"pretrained.model must be a directory, or a model on the Hugging Face hub that has the revision "
            f"{revision!r}; got {model!r}. Check its spelling"
        ) from None
    except Exception as error:  # the hub propagates its HTTP client's errors, which share no base class
        raise ParameterError(
            f"cannot download {model} ({type(error).__name__}). Check its name and the network, or set "
            "pretrained.model to a local copy of the model's directory"
        ) from error


def _validate_config(model: str, directory: Path) -> None:
    try:
        model_type = json.loads((directory / MODEL_CONFIG).read_bytes()).get("model_type")
    except FileNotFoundError, ValueError:
        raise ParameterError(f"{model} is not a Hugging Face model: it has no valid {MODEL_CONFIG}") from None
    if model_type not in MODEL_TYPES:
        raise ParameterError(
            f"pretrained.model must have a type in {MODEL_TYPES}; {model} is {model_type!r}. An encoder that "
            "needs a waveform in place of a mel spectrogram is not supported, for audio or for band levels"
        )
    if not (directory / PREPROCESSOR_CONFIG).is_file():
        raise ParameterError(
            f"{model} has no {PREPROCESSOR_CONFIG}, which defines its sample rate and scaling"
        )


def _compute_digest(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(
        path for pattern in CONFIG_FILES + WEIGHT_PATTERNS for path in directory.glob(pattern)
    ):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
