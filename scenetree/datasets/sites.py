"""The sites of unlabeled recordings, from their directories and their recorders' name prefixes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from scenetree.datasets.sessions import Timestamp, identify_recorders, parse_timestamp

DATE_DIRECTORY = re.compile(r"/(?:19|20)\d\d[-_./]?(?:0[1-9]|1[0-2])(?:[-_./]?[0-3]\d)?(?=/)")
CURRENT_DIRECTORY = "."


def infer_sites(paths: Iterable[str]) -> dict[str, str]:
    """Return the site of each of `paths`, which may have either slash and need not exist.

    A site is a directory, without the levels that are dates or that all paths start or end with. In a
    directory with the files of several recorders, the name prefix before the date follows that.
    """
    files_by_directory = defaultdict[tuple[str, ...], dict[str, Path]](dict)
    for path in paths:
        location = Path(path.replace("\\", "/"))
        directory = DATE_DIRECTORY.sub("", f"/{location.parent.as_posix()}/").strip("/")
        files_by_directory[PurePosixPath(directory).parts][path] = location
    sites = {}
    for parts, files in zip(
        _strip_shared_parts(list(files_by_directory)), files_by_directory.values(), strict=True
    ):
        prefixes = _find_recorder_prefixes(files)
        for path in files:
            sites[path] = "/".join(filter(None, (*parts, prefixes.get(path)))) or CURRENT_DIRECTORY
    return sites


def _strip_shared_parts(directories: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
    """Remove the leading and then the trailing parts that all `directories` share, but keep one part."""
    for index, remainder in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, directories)) > 1 and len({parts[index] for parts in directories}) == 1:
            directories = [parts[remainder] for parts in directories]
    return directories


def _find_recorder_prefixes(files: dict[str, Path]) -> dict[str, str]:
    """Return the name prefix of those of one directory's `files` that have one, unless all have the same."""
    timestamps = {
        path: Timestamp(
            timestamp.start_time, timestamp.name_template.split("*")[0].split("/")[-1].strip("_-. ")
        )
        for path, location in files.items()
        if (timestamp := parse_timestamp(location))
    }
    prefixes = [prefix.strip("*") for prefix in identify_recorders(list(timestamps.values()))]
    return dict(zip(timestamps, prefixes, strict=True)) if len(set(prefixes)) > 1 else {}
