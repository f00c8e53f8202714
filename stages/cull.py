"""Fit sample dropout on each split, and store each clip's patch mask."""

from scenetree.config.schema import Params
from scenetree.features.patches import compute_patch_masks, compute_patch_scores, fit_threshold
from scenetree.pipeline import paths
from scenetree.pipeline.feature_store import load_requested_features, open_features
from scenetree.pipeline.runner import run_stage
from scenetree.pipeline.splits import load_splits
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray, RaggedWriter


def main(params: Params) -> None:
    """Run the stage."""
    patch_frames, criterion = params.extra_sections["densenet"]["patch_frames"], params.cull.criterion
    with open_features(["log_mel"]) as features, hdf5.create_file(paths.CULL) as file:
        if not load_requested_features("cull"):
            return
        RaggedWriter(file.create_group("scores")).write_stream(
            compute_patch_scores(log_mel, patch_frames, criterion) for log_mel in features["log_mel"]
        )
        scores = RaggedArray(file["scores"])
        for split in load_splits():
            threshold = fit_threshold(scores.select(split.train), params.cull.ratio)
            fitted = {"threshold": threshold, "patch_frames": patch_frames, "criterion": criterion}
            hdf5.write_group(file, {split.name: fitted})
            masks = compute_patch_masks(scores, threshold, split.train, split.labels)
            RaggedWriter(file[split.name]).write_stream(masks)


if __name__ == "__main__":
    run_stage(main)
