"""Exclusion of a file from Git."""

import subprocess
from pathlib import Path

from scenetree.errors import ScenetreeError


def ignore_in_git(path: Path) -> None:
    """Add `path` to the .gitignore in its directory, unless Git ignores it already.

    The rule is also added outside a repository, for one that is created later.

    Raises:
        ScenetreeError: Git tracks `path`, so no rule would apply to it.
    """
    if _is_git_successful("ls-files", "--error-unmatch", path):
        raise ScenetreeError(f"Git tracks {path}, which must not be committed: run `git rm --cached {path}`")
    # A user's global rules do not apply to those who clone the repository.
    if _is_git_successful("-c", "core.excludesFile=", "check-ignore", path):
        return
    ignore_file, rule = path.with_name(".gitignore"), f"/{path.name}\n".encode()
    content = ignore_file.read_bytes() if ignore_file.exists() else b""
    if not (b"\n" + content).endswith(b"\n" + rule):
        with ignore_file.open("ab") as file:
            file.write(b"\n" + rule if content and not content.endswith(b"\n") else rule)


def _is_git_successful(*arguments: str | Path) -> bool:
    return not subprocess.run(["git", *arguments], capture_output=True).returncode
