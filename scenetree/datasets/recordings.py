"""Load a data set as validated, labeled clips."""

from dataclasses import dataclass
from pathlib import Path

from scenetree.audio.bands import BandGrid, read_band_grid
from scenetree.audio.segmentation import Clip, cut_clips
from scenetree.config.limits import MAX_CLIPS, require_at_most
from scenetree.config.schema import DatasetConfig
from scenetree.datasets.copies import find_copies
from scenetree.datasets.demo import generate_demo
from scenetree.datasets.entries import Entry, Listing
from scenetree.datasets.listing import read_listing
from scenetree.datasets.public.loading import load_public
from scenetree.datasets.scan import FileScan, scan_files
from scenetree.errors import DataError
from scenetree.storage.files import resolve_user_path

DEVICE = "device"  # the manifest column that names the recorder


@dataclass(frozen=True)
class Recordings:
    """The clips of a data set, sorted by content, so that names and labels do not affect their order."""

    listing: Listing
    clips: list[Clip]
    entries: list[Entry]  # each clip's entry
    files: dict[Path, FileScan]
    grid: BandGrid | None  # None for audio
    copies: list[tuple[str, str]]  # content hashes of the pairs of files that hold the same recording
    file_errors: list[str]  # an error message for each entry that gave no clips
    notes: list[str]


def load_recordings(settings: DatasetConfig, *, evaluation: bool = False) -> Recordings:
    """Load the data set that `settings` names, generating or downloading it if necessary.

    Args:
        settings: The `dataset` parameters.
        evaluation: Include a public data set's evaluation part. A user's is always included.

    Raises:
        DataError: If the annotations are invalid. Errors in audio files go to `Recordings.file_errors`.
    """
    path = resolve_user_path(settings.path) if settings.path else None
    if settings.name in ("demo", "custom"):
        return read_recordings(path or generate_demo(settings.seed), settings.clip_seconds, settings.split_by)
    listing = load_public(settings.name, path, evaluation=evaluation, remove_errors=settings.remove_errors)
    return _scan_listing(listing, Path(settings.name), settings.clip_seconds)


def read_recordings(source: Path, clip_seconds: float, split_by: str = "") -> Recordings:
    """Read the directory or manifest `source`, and cut its recordings into clips of about `clip_seconds`.

    Raises:
        DataError: If the annotations, including the column `split_by`, are invalid or ambiguous.
    """
    return _scan_listing(read_listing(source, split_by), source, clip_seconds)


def _scan_listing(listing: Listing, source: Path, clip_seconds: float) -> Recordings:
    grid = _load_band_grid(listing.entries, source)
    scans = scan_files([entry.location for entry in listing.entries], grid, source)
    pairs, errors = list[tuple[Clip, Entry]](), []
    for entry in listing.entries:
        try:
            pairs += [(clip, entry) for clip in cut_entry(entry, scans[entry.location], clip_seconds)]
        except DataError as error:
            suffix = "" if entry.source_location in ("", entry.path) else f" ({entry.source_location})"
            errors.append(f"{entry.path}: {error}{suffix}")
        require_at_most(len(pairs), MAX_CLIPS, "clips or more", str(source))
    pairs.sort(key=lambda pair: (pair[0], pair[1].path))
    files = {location: scan for location, scan in scans.items() if isinstance(scan, FileScan)}
    return Recordings(
        listing=listing,
        clips=[clip for clip, _ in pairs],
        entries=[entry for _, entry in pairs],
        files=files,
        grid=grid,
        copies=find_copies(files.values()),
        file_errors=errors,
        notes=listing.notes,
    )


def _load_band_grid(entries: list[Entry], source: Path) -> BandGrid | None:
    examples = {entry.location.suffix.lower() == ".npy": entry.path for entry in entries}
    if len(examples) > 1:
        raise DataError(f"band levels ({examples[True]}) and audio ({examples[False]}) cannot be mixed")
    directory = source if source.is_dir() else source.parent
    return read_band_grid(directory / "bands.json") if True in examples else None


def cut_entry(entry: Entry, scan: FileScan | str, clip_seconds: float) -> list[Clip]:
    """Cut `entry` into clips. Raise DataError if `scan` is an error message, or the span is invalid."""
    if isinstance(scan, str):
        raise DataError(scan)
    clips = cut_clips(scan.audio_info, entry.start, entry.end, clip_seconds)
    return [clip._replace(content_hash=scan.content_hash, excluded=entry.excluded) for clip in clips]
