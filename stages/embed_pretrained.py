"""Run the frozen encoder that the download stage resolved over each clip."""

import json
from pathlib import Path

from scenetree.audio.bands import BandGrid
from scenetree.config.devices import count_torch_gpus
from scenetree.config.schema import Params
from scenetree.features.encoders.checkpoint import Checkpoint, verify_checkpoint
from scenetree.features.graph import FeatureExtractor
from scenetree.features.pretrained import create_pretrained_extractor
from scenetree.pipeline import paths
from scenetree.pipeline.extraction import write_clip_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.sources import load_clip_sources, load_grid
from scenetree.storage import hdf5


def main(params: Params) -> None:
    """Run the stage."""
    if not (fields := json.loads(paths.ENCODER.read_bytes())):
        hdf5.write_file(paths.PRETRAINED, {})
        return
    checkpoint = Checkpoint(**fields)
    arguments = (checkpoint.digest, verify_checkpoint(checkpoint), load_grid())
    max_workers = count_torch_gpus() or None  # each worker loads a copy of the encoder onto its GPU
    write_clip_features("embed_pretrained", create_extractors, arguments, load_clip_sources(), max_workers)


def create_extractors(digest: str, directory: Path, grid: BandGrid | None) -> list[FeatureExtractor]:
    """Return this stage's part of the feature graph. `digest` puts the weights into the cache key."""
    return [create_pretrained_extractor(directory, grid, threads=1)]


if __name__ == "__main__":
    run_stage(main)
