"""Directory traversal."""

import os
from collections.abc import Iterator
from pathlib import Path


def list_visible_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the non-hidden files under `directory` in name order. Symlinks to `ancestors` are skipped."""
    if (real_path := directory.resolve()) in ancestors:
        return
    for child in sorted(os.scandir(directory), key=lambda child: child.name):
        if child.name.startswith(".") or child.name == "__MACOSX":
            continue
        if child.is_dir():
            yield from list_visible_files(Path(child), (*ancestors, real_path))
        else:
            yield Path(child)
