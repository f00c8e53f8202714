"""The unedited workspace files of each layout, as text by relative path.

layouts/N.json records the template of each earlier layout N.
"""

import json
import subprocess
from pathlib import Path

from scenetree.errors import ScenetreeError
from scenetree.pipeline import paths
from scenetree.pipeline.workspace import CURRENT_LAYOUT, TEMPLATE_PATHS, get_template_directory, parse_layout

MAX_SEARCHED_COMMITS = 200


def read_template(layout: int) -> dict[str, str]:
    """Return the template of `layout`, for the workspace in the working directory.

    Raises:
        ScenetreeError: The workspace is a clone of scenetree, and no recent commit has the current layout.
    """
    if layout < CURRENT_LAYOUT:
        return json.loads((Path(__file__).parent / f"layouts/{layout}.json").read_bytes())
    directory = get_template_directory()
    return _read_committed_template() if directory.samefile(".") else read_workspace_files(directory)


def read_workspace_files(directory: Path) -> dict[str, str]:
    """Return the text of each existing file of TEMPLATE_PATHS in `directory`, and of each recipe."""
    roots = [directory / name for name in TEMPLATE_PATHS]
    files = [path for root in roots for path in (root, *sorted(root.rglob("[!.]*.yaml"))) if path.is_file()]
    return {path.relative_to(directory).as_posix(): _read_text(path) for path in files}


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise ScenetreeError(f"{path} must be encoded as UTF-8: {error}") from None


def _read_committed_template() -> dict[str, str]:
    """Read the template from Git, because in a clone the files on disk are the user's edited ones.

    Merge commits are skipped: their conflicts may have been resolved in favor of the old files.
    """
    options = ("--no-merges", "--ignore-missing", f"--max-count={MAX_SEARCHED_COMMITS}")
    for commit in _run_git("rev-list", *options, "HEAD", "MERGE_HEAD").split():
        if parse_layout(_run_git("show", f"{commit}:./{paths.PIPELINE}")) == CURRENT_LAYOUT:
            names = _run_git("ls-tree", "-rz", "--name-only", commit, *TEMPLATE_PATHS).split("\0")[:-1]
            return {name: _run_git("show", f"{commit}:./{name}") for name in names}
    raise ScenetreeError(
        f"this workspace is scenetree's source directory, but no recent commit has layout {CURRENT_LAYOUT}: "
        "pull the release with Git, or install it from another directory"
    )


def _run_git(*arguments: str) -> str:
    """Return the standard output of a Git command, which is empty if it fails."""
    return subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace").stdout
