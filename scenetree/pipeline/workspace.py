"""The files that make up a workspace, and the version of their layout."""

import re
from pathlib import Path

from scenetree.errors import ScenetreeError
from scenetree.pipeline import paths

CURRENT_LAYOUT = 2
# The files and directories that `init` copies. pyproject.toml includes the same ones in the wheel.
TEMPLATE_PATHS = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "data/.gitignore",
    "dvc.yaml",
    "models/.gitignore",
    "outside/README.md",
    "params.yaml",
    "recipes",
)


def get_template_directory() -> Path:
    """Return the directory that holds TEMPLATE_PATHS: a copy inside a wheel, or the root of a checkout."""
    package = Path(__file__).parent.parent
    return package / "template" if (package / "template").is_dir() else package.parent


def parse_layout(pipeline_text: str) -> int:
    """Return the `workspace_layout` variable in the text of dvc.yaml. Layout 1 declares none.

    Raises:
        ScenetreeError: The layout is newer than this release supports.
    """
    match = re.search(r"^[^#\n]*\bworkspace_layout: *(\d+)", pipeline_text, re.MULTILINE)
    layout = int(match[1]) if match else 1
    if layout > CURRENT_LAYOUT:
        raise ScenetreeError(
            f"this workspace has layout {layout}, but the installed scenetree supports at most layout "
            f"{CURRENT_LAYOUT}: install a newer release"
        )
    return layout


def require_current_layout() -> None:
    """Raise ScenetreeError if dvc.yaml in the working directory has an older or a newer layout."""
    if not paths.PIPELINE.exists():
        return
    layout = parse_layout(paths.PIPELINE.read_text(encoding="utf-8"))
    if layout < CURRENT_LAYOUT:
        raise ScenetreeError(
            f"this workspace has layout {layout}, but the installed scenetree requires layout "
            f"{CURRENT_LAYOUT}: run `scenetree upgrade`, which keeps your values, stages and experiments"
        )
