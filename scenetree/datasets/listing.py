"""The entry point for reading and validating a user's annotations."""

from dataclasses import replace
from pathlib import Path

from scenetree.audio.files import RECORDING_SUFFIXES
from scenetree.config.limits import MAX_CLASSES, require_at_most
from scenetree.datasets.directories import read_directory
from scenetree.datasets.entries import Entry, Listing
from scenetree.datasets.manifest import read_manifest
from scenetree.datasets.partitions import resolve_partitions
from scenetree.datasets.validation import find_ambiguities, normalize_name, raise_errors
from scenetree.errors import DataError, format_bullet_list


def read_listing(source: Path, split_by: str = "") -> Listing:
    """Return the labeled entries of `source`, without opening the recordings.

    Args:
        source: A directory, a manifest or a Raven selection table.
        split_by: A metadata column whose values must be spelled consistently, like labels.

    Raises:
        DataError: If `source` is missing, invalid or ambiguous, or has no labels or too many classes.
    """
    if source.is_dir():
        listing, requirement = read_directory(source), "a subdirectory for each class, or label files"
    elif source.exists() and source.suffix.lower() not in RECORDING_SUFFIXES:
        listing, requirement = read_manifest(source), "labeled rows, but has no rows with a label"
    else:
        raise DataError(f"the data must be an existing directory or manifest; got {source}")
    if not listing.entries:
        message = f"{source} needs {requirement}"
        raise DataError(format_bullet_list(message, listing.notes) if listing.notes else message)
    entries, notes = resolve_partitions(listing.entries)
    require_at_most(len({entry.label for entry in entries}), MAX_CLASSES, "classes", str(source))
    raise_errors(f"{source} is ambiguous", find_ambiguities(entries, sorted({"device", split_by.lower()})))
    return replace(listing, entries=_unify_sites(entries), notes=listing.notes + notes)


def _unify_sites(entries: list[Entry]) -> list[Entry]:
    """Give spellings such as "Harbor" and "harbor" one `site`, because separating them would leak."""
    spellings: dict[str, str] = {}
    sites = {
        site: spellings.setdefault(normalize_name(site), site)
        for site in dict.fromkeys(entry.site for entry in entries)
    }
    return [
        entry if sites[entry.site] == entry.site else replace(entry, site=sites[entry.site])
        for entry in entries
    ]
