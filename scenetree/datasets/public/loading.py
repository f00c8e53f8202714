"""Loading of a public data set by name."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from scenetree.config.environment import get_cache_directory
from scenetree.datasets.entries import Entry, Listing
from scenetree.datasets.public import lists
from scenetree.datasets.public.archives import CachedPart, require_disk_space
from scenetree.datasets.public.catalogue import load_catalog_entry
from scenetree.errors import DataError

logger = logging.getLogger(__name__)

PARSERS: dict[str, Callable[[lists.FilesByPart], Listing]] = {
    "dcase2013": lists.parse_dcase2013,
    "tut2016": lists.parse_tut,
    "tut2017": lists.parse_tut,
    "tau2019": lists.parse_tau,
    "tau2020": lists.parse_tau,
    "tau2022": lists.parse_tau,
    "esc10": partial(lists.parse_esc, only_esc10=True),
    "esc50": partial(lists.parse_esc, only_esc10=False),
}


def load_public(name: str, user_directory: Path | None, *, evaluation: bool, remove_errors: bool) -> Listing:
    """Download a data set if necessary, and return its entries with their audio on disk.

    Args:
        name: A key of PARSERS.
        user_directory: A directory that has some or all of the archives.
        evaluation: Whether to include the evaluation part.
        remove_errors: Whether to exclude the spans that the data set lists as recording errors.

    Raises:
        DataError: If a download fails, the disk is too small, or the lists are inconsistent.
    """
    catalog_name = "esc50" if name == "esc10" else name
    dataset, directory = load_catalog_entry(catalog_name), get_cache_directory() / "datasets" / catalog_name
    logger.info("%s. License: %s.", dataset.title, dataset.license)
    archive_names = [archive.name for part in dataset.parts.values() for archive in part.archives]
    if user_directory and not any((user_directory / archive).is_file() for archive in archive_names):
        raise DataError(
            f"for {name}, dataset.path must be empty, or a directory with archives such as "
            f"{archive_names[-1]}; got {user_directory}"
        )
    parts = {
        part_name: CachedPart(part, directory / part_name, user_directory)
        for part_name, part in dataset.parts.items()
        if evaluation or part_name != "evaluation"
    }
    require_disk_space(directory, sum(part.estimate_remaining_bytes() for part in parts.values()), name)

    # The lists are validated before the long download of the audio.
    listing = PARSERS[name]({part_name: part.fetch_metadata() for part_name, part in parts.items()})
    listed_paths = {entry.path for entry in listing.entries}
    for fold, subsets in listing.folds.items():
        if not all(paths and paths <= listed_paths for paths in subsets):
            raise DataError(f"the lists of {name} are corrupt: fold {fold} is empty, or names unknown clips")
    files = {part_name: part.fetch_all() for part_name, part in parts.items()}

    def locate_entry(entry: Entry) -> Entry:
        location = files[entry.path.partition("/")[0]].get(entry.location.name, directory / entry.path)
        return replace(entry, location=location, excluded=entry.excluded if remove_errors else ())

    return replace(listing, entries=list(map(locate_entry, listing.entries)))
