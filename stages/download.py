"""Validate the recordings and any pretrained encoder, and write the clips and the splits."""

import json
import logging

from scenetree.config.schema import Params
from scenetree.datasets.corpus import Corpus, make_corpus
from scenetree.datasets.corrected_corpus import make_corrected_corpus
from scenetree.datasets.diagnostics import describe_upsampling
from scenetree.datasets.provenance import build_provenance
from scenetree.datasets.recordings import Recordings, load_recordings
from scenetree.datasets.splits import FULL
from scenetree.errors import ParameterError
from scenetree.features.encoders.checkpoint import find_checkpoint
from scenetree.features.encoders.synthesis import validate_grid
from scenetree.features.mel import build_mel_filters
from scenetree.features.stft import Stft
from scenetree.pipeline import paths
from scenetree.pipeline.runner import run_stage
from scenetree.reporting.text import format_corrections
from scenetree.storage import hdf5
from scenetree.storage.files import write_json, write_text

logger = logging.getLogger("scenetree.stages")


def main(params: Params) -> None:
    """Run the stage with `params`."""
    # Raises on empty mel bands before any audio is read.
    build_mel_filters(Stft.from_params(params.audio), params.features.mel_bands)
    recordings = load_recordings(params.dataset, evaluation=params.score.evaluation)
    if params.dataset.corrections:
        recordings, corpus, correction_counts = make_corrected_corpus(
            recordings, params.dataset, packaged=params.package.enabled
        )
    else:
        corpus, correction_counts = (
            make_corpus(recordings, params.dataset, packaged=params.package.enabled),
            {},
        )
    columns = {"label", "group"}.union(*(entry.columns for entry in recordings.entries))
    if params.score.by != "auto" and not {name.lower() for name in params.score.by} <= columns:
        raise ParameterError(f"score.by must name columns among {sorted(columns)}; got {params.score.by}")
    encoder = None
    if params.transfer.enabled:
        if recordings.grid:
            validate_grid(recordings.grid)
        encoder = find_checkpoint(params.pretrained.model, params.pretrained.revision)._asdict()

    notes, grid = corpus.notes + describe_upsampling(recordings, params.audio.sample_rate), recordings.grid
    locations = {
        scan.content_hash: (str(path), scan.stat_signature) for path, scan in recordings.files.items()
    }
    write_text(paths.LOCATIONS, json.dumps(locations))  # ASCII escapes preserve names that are not UTF-8
    write_json(paths.ENCODER, encoder)
    hdf5.write_file(paths.CLIPS, {"clips": recordings.clips, "grid": grid and grid.model_dump_json()})
    hdf5.write_file(paths.SPLITS, {split.name: vars(split) for split in corpus.splits})
    description = {
        "dataset": params.dataset.name,
        "split_by": params.dataset.split_by.lower(),
        "notes": notes,
        "correction_counts": correction_counts,
    }
    hdf5.write_file(paths.MANIFEST, build_manifest(recordings, corpus) | description)
    write_provenance(recordings, corpus)
    for note in notes:
        logger.warning(note)
    if correction_counts:
        print(format_corrections(correction_counts))
    print(f"{len(recordings.clips)} clips, {len(corpus.classes)} classes, {corpus.groups.max() + 1} groups")


def build_manifest(recordings: Recordings, corpus: Corpus) -> dict[str, object]:
    """Return the names and annotations of the clips of `recordings`, and their groups in `corpus`."""
    rows = [
        entry.columns
        | {"path": entry.path, "label": entry.label, "group": entry.group or entry.site}
        | {"start": round(clip.span[0], 3), "end": round(clip.span[1], 3)}
        for clip, entry in zip(recordings.clips, recordings.entries, strict=True)
    ]
    return {"rows": rows, "classes": corpus.classes, "groups": corpus.groups, "grouping": corpus.grouping}


def write_provenance(recordings: Recordings, corpus: Corpus) -> None:
    """Write the provenance of the `full` split's training clips, which is empty without that split."""
    entries = [recordings.entries[i] for split in corpus.splits if split.name == FULL for i in split.train]
    scans = (recordings.files[entry.location] for entry in entries)
    names = (name for entry in entries for name in (entry.group, entry.site))
    hdf5.write_file(paths.PROVENANCE, build_provenance(scans, names))


if __name__ == "__main__":
    run_stage(main)
