"""`scenetree init`: create a Git and DVC workspace that runs the installed package."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path

from scenetree.cli.arguments import DATA_HELP
from scenetree.errors import DataError, ScenetreeError, format_bullet_list
from scenetree.pipeline import paths
from scenetree.pipeline.recipes import apply_overrides
from scenetree.pipeline.workspace import TEMPLATE_PATHS, get_template_directory

logger = logging.getLogger(__name__)

GENERATED_PATHS = (".git", ".scenetree", "dvc.lock", "metrics")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", type=Path, help="the workspace to create")
    parser.add_argument(
        "--data", type=Path, metavar="PATH", help=f"{DATA_HELP}; by default, the synthetic demo"
    )


def main(options: Namespace) -> None:
    """Copy the template to `options.directory`, commit it, and print the next commands."""
    directory, template = options.directory.expanduser().resolve(), get_template_directory()
    copied_paths = (
        *TEMPLATE_PATHS,
        *(str(path.relative_to(template)) for path in template.glob("systems/*.py")),
    )
    names = sorted({Path(name).parts[0] for name in (*copied_paths, *GENERATED_PATHS)})
    if conflicts := [str(directory / name) for name in names if os.path.lexists(directory / name)]:
        heading = "init overwrites nothing, so choose another directory; these paths already exist"
        raise ScenetreeError(format_bullet_list(heading, conflicts))
    if not shutil.which("git"):
        raise ScenetreeError("git is not on PATH, and DVC requires it: install Git")
    data_path = _resolve_data_path(options.data, directory) if options.data else None
    overrides = {"dataset.name": "custom", "dataset.path": data_path} if data_path else {}
    with chdir(template):  # in an editable clone, params.yaml can name systems of that clone
        params_text = apply_overrides(paths.PARAMS, overrides)

    for name in copied_paths:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (template / name).copy(directory / name)
    (directory / paths.PARAMS).write_text(params_text, encoding="utf-8")
    _commit_template(directory, copied_paths)
    print(format_bullet_list(f"{directory} is ready. Next", _list_next_commands(directory, data_path)))


def _resolve_data_path(data: Path, directory: Path) -> str:
    """Return `dataset.path` for `data`: relative if it is inside the workspace `directory`, else absolute."""
    path = data.expanduser().resolve()
    if not path.exists():
        raise DataError(f"--data must be an existing directory or manifest; got {data}")
    if directory.is_relative_to(path):
        raise DataError(f"the workspace must be outside the data directory {path}; got {directory}")
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def _commit_template(directory: Path, names: Iterable[str]) -> None:
    """Create the initial commit, which DVC experiments require, even if Git has no identity."""

    def run_git(*arguments: str, check: bool = True) -> bool:
        process = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
        if check and process.returncode:
            raise ScenetreeError(f"the files are in {directory}, but Git failed: {process.stderr.strip()}")
        return process.returncode == 0

    run_git("init")
    run_git("add", "--force", *names)
    # Unlike Git, DVC does not derive an identity from the account and host name.
    has_identity = all(
        run_git("-c", "user.useConfigOnly=true", "var", variable, check=False)
        for variable in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    )
    identity = () if has_identity else ("-c", "user.name=scenetree", "-c", "user.email=")
    run_git(*identity, "commit", "-m", "Start a scenetree workspace")
    if not has_identity:
        commands = [
            'git config --global user.name "Your Name"',
            "git config --global user.email you@example.com",
        ]
        heading = "Git has no identity, which `git commit` and `dvc exp run` require. Set it with"
        logger.warning(format_bullet_list(heading, commands))


def _list_next_commands(directory: Path, data_path: str | None) -> list[str]:
    scripts_directory, python = Path(sys.executable).parent, shutil.which("python")
    commands = [f"cd {shlex.quote(str(directory))}"]
    if not python or Path(python).parent != scripts_directory:  # the stages run the first `python` on PATH
        commands.append(f'export PATH={shlex.quote(str(scripts_directory))}:"$PATH"')
    if data_path:
        commands.append(f"scenetree check {shlex.quote(data_path)}")
    return [
        *commands,
        "dvc repro",
        "cat metrics/summary.md",
        f"scenetree predict {paths.PACKAGE} NEW_RECORDING",
    ]
