"""Prints the seconds for a 5 s clip, alternately for scenetree and for Transformers."""

import sys
import time

import numpy as np
import torch
import transformers

from scenetree.features.encoders.checkpoint import find_checkpoint, verify_checkpoint
from scenetree.features.encoders.pooling import compute_pooled_states, load_encoder

REPEATS = 5

if __name__ == "__main__":
    directory = verify_checkpoint(find_checkpoint(sys.argv[1], "main"))
    encoder, network = load_encoder(directory, threads=1), transformers.AutoModel.from_pretrained(directory)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(directory)
    forward = network.encoder if network.config.model_type == "whisper" else network.audio_model
    samples = np.random.default_rng(0).normal(0, 0.1, 5 * encoder.rate).astype(np.float32)

    @torch.inference_mode()
    def run_reference() -> None:
        """Run the library's feature extractor and forward pass."""
        forward(
            **extractor(samples, sampling_rate=encoder.rate, return_tensors="pt"), output_hidden_states=True
        )

    for repeat in range(REPEATS + 1):
        for function in (lambda: compute_pooled_states(encoder, samples), run_reference):
            start_time = time.perf_counter()
            function()
            if repeat:
                print(time.perf_counter() - start_time)
