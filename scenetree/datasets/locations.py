"""Resolution of the paths in an annotation table to files."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scenetree.datasets.text import decode_file_name

# Audio directories relative to a manifest. The others are the layouts of ESC-50, TAU and UrbanSound8K.
AUDIO_DIRECTORIES = (".", "audio", "../audio", "..", "fold{}", "audio/fold{}", "../audio/fold{}")
PROBE_COUNT = 100


class FileLocator:
    """Finds files whose names differ from a path in Unicode normalization, encoding or letter case."""

    def __init__(self) -> None:
        """Start with no cached directory contents."""
        self._directory_indexes: dict[Path, dict[str, list[str]]] = {}

    def locate_file(self, directory: Path, path: str) -> Path:
        """Return the file for `path`, relative to `directory`, or the literal path if there is no match."""
        path = path.replace("\\", "/")
        location = Path(path).expanduser() if path.startswith("~/") else directory / path
        return self._match_path(location) or location

    def find_audio_directory(self, directory: Path, paths: Sequence[tuple[str, str]]) -> str:
        """Return the first of AUDIO_DIRECTORIES under `directory` with one of the (path, fold) `paths`.

        One directory serves the whole table, so a missing file is never replaced by a namesake elsewhere.
        """
        probes = paths[:: len(paths) // PROBE_COUNT + 1]
        for template in AUDIO_DIRECTORIES:
            if any(
                self.locate_file(directory / template.format(fold), path).is_file() for path, fold in probes
            ):
                return template
        return "."

    def _match_path(self, location: Path) -> Path | None:
        matched = location
        if not matched.exists():
            matched = Path(location.anchor)
            for name in location.relative_to(location.anchor).parts:
                names = (
                    [name]
                    if (matched / name).exists()
                    else self._index_directory(matched).get(_fold_name(name), [])
                )
                if len(names) != 1:
                    return None
                matched /= names[0]
        return matched

    def _index_directory(self, directory: Path) -> dict[str, list[str]]:
        if directory not in self._directory_indexes:
            index = self._directory_indexes[directory] = defaultdict(list)
            for child in directory.glob("*"):
                index[_fold_name(child.name)].append(child.name)
        return self._directory_indexes[directory]


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", decode_file_name(name)).lower()
