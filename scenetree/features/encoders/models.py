"""Adapters from samples to hidden states, one for each encoder architecture.

The model's feature extractor defines its sample rate and scaling. Where an architecture allows it, its
position embeddings are truncated to a clip's length, so that no padding is computed.
"""

import threading
import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from scenetree.config.devices import warn_if_gpu_unused
from scenetree.errors import ParameterError


class Encoder(ABC):
    """A frozen network that threads can share.

    Attributes:
        rate: The sample rate of the input, in Hz.
        min_samples: The length of the shortest input.
        max_samples: The length of the longest input.
    """

    max_samples: int

    def __init__(self, directory: Path, network_class: Any, extractor_class: Any) -> None:
        """Load the network from `directory`. Raises ParameterError if weights are missing."""
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        warn_if_gpu_unused("PyTorch", self.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "At least one mel filter")  # AST was trained with empty ones
            self.extractor = extractor_class.from_pretrained(directory)
        self.network, loading_info = network_class.from_pretrained(
            directory, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        if missing_keys := sorted(loading_info["missing_keys"]):
            raise ParameterError(
                f"the encoder in {directory} lacks {len(missing_keys)} weights, such as {missing_keys[0]}"
            )
        self.network.to(self.device).eval().requires_grad_(False)
        self.rate: int = self.extractor.sampling_rate
        self.min_samples = self.rate // 4
        self._lock = threading.Lock()

    def compute_states(self, samples: np.ndarray) -> list[torch.Tensor]:
        """Return each layer's states, shape (positions, features), for mono `samples` at `rate`."""
        with self._lock:  # a forward pass may replace the network's position embeddings
            return self._run_network(samples)

    @abstractmethod
    def _run_network(self, samples: np.ndarray) -> list[torch.Tensor]: ...

    def _extract_features(self, samples: np.ndarray, **options: Any) -> torch.Tensor:
        inputs = self.extractor(samples, sampling_rate=self.rate, return_tensors="pt", **options)
        return inputs[self.extractor.model_input_names[0]].to(self.device, torch.float32)


class WhisperEncoder(Encoder):
    """The encoder of a Whisper model."""

    def __init__(self, directory: Path) -> None:
        """Load the model from `directory`, and discard its decoder."""
        super().__init__(directory, transformers.WhisperModel, transformers.WhisperFeatureExtractor)
        self.network = self.network.encoder
        self.max_samples = self.extractor.n_samples
        self._positions = self.network.embed_positions.weight

    def _run_network(self, samples: np.ndarray) -> list[torch.Tensor]:
        features = self._extract_features(samples, padding="do_not_pad")
        position_count = self.network.config.max_source_positions = features.shape[-1] // 2
        self.network.embed_positions = torch.nn.Embedding.from_pretrained(self._positions[:position_count])
        layers = self.network(features[..., : 2 * position_count], output_hidden_states=True).hidden_states
        return [layer[0] for layer in layers]


class AstEncoder(Encoder):
    """An Audio Spectrogram Transformer."""

    TOKEN_COUNT = 2  # the class and distillation tokens precede the patches
    FRAMES_PER_SECOND = 100

    def __init__(self, directory: Path) -> None:
        """Load the model from `directory`, without its classification head."""
        super().__init__(directory, transformers.ASTModel, transformers.ASTFeatureExtractor)
        self.max_samples = self.network.config.max_length * self.rate // self.FRAMES_PER_SECOND
        self._positions = self.network.embeddings.position_embeddings

    def _run_network(self, samples: np.ndarray) -> list[torch.Tensor]:
        config, embeddings = self.network.config, self.network.embeddings
        features = self._extract_features(samples)[:, : len(samples) * self.FRAMES_PER_SECOND // self.rate]
        row_count, _ = embeddings.get_shape(config)
        column_count = (features.shape[1] - config.patch_size) // config.time_stride + 1
        grid = self._positions[:, self.TOKEN_COUNT :].unflatten(1, (row_count, -1))[:, :, :column_count]
        positions = torch.cat([self._positions[:, : self.TOKEN_COUNT], grid.flatten(1, 2)], dim=1)
        embeddings.position_embeddings = torch.nn.Parameter(positions, requires_grad=False)
        output = self.network(features, output_hidden_states=True)
        return [*(layer[0, self.TOKEN_COUNT :] for layer in output.hidden_states), output.pooler_output]


class ClapEncoder(Encoder):
    """The audio encoder of a CLAP model. Its input size is fixed, so a short clip is repeated."""

    def __init__(self, directory: Path) -> None:
        """Load the model from `directory`, without its text encoder."""
        super().__init__(
            directory, transformers.ClapAudioModelWithProjection, transformers.ClapFeatureExtractor
        )
        self.max_samples = self.extractor.nb_max_samples

    def _run_network(self, samples: np.ndarray) -> list[torch.Tensor]:
        # The extractor's own `is_longer` marks a random clip of each batch as long.
        is_longer = torch.zeros((1, 1), dtype=torch.bool, device=self.device)
        output = self.network(self._extract_features(samples), is_longer, output_hidden_states=True)
        return [*(layer[0].flatten(1).T for layer in output.hidden_states), output.audio_embeds]
