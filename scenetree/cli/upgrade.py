"""`scenetree upgrade`: migrate the workspace, or convert a model file, to the installed release."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from scenetree.cli.arguments import require_workspace
from scenetree.config.installation import require_package
from scenetree.errors import DataError, ParameterError, format_bullet_list

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "model", nargs="?", type=Path, help="a model file to convert, instead of the workspace"
    )
    parser.add_argument("output", nargs="?", type=Path, help="the converted file, which must not exist")
    parser.add_argument("--dry-run", action="store_true", help="list the changes without writing any file")


def main(options: Namespace) -> None:
    """Upgrade the model file if there is one in `options`, or else the workspace."""
    if options.model:
        upgrade_model(options.model, options.output, is_dry_run=options.dry_run)
    else:
        upgrade_workspace(is_dry_run=options.dry_run)


def upgrade_model(path: Path, output_path: Path | None, *, is_dry_run: bool) -> None:
    """Write the model at `path` to `output_path` in the newest format.

    Raises:
        ParameterError: `output_path` is None.
        DataError: `output_path` exists, or `path` is not a readable model file.
        ScenetreeError: The package onnx is missing.
    """
    from scenetree.inference.model_file import FORMAT_VERSION, read_model, write_model

    if not output_path:
        raise ParameterError("OUTPUT is missing: run `scenetree upgrade MODEL OUTPUT`")
    if output_path.exists(follow_symlinks=False):
        raise DataError(f"OUTPUT must be a new file; {output_path} exists")
    require_package("onnx", "`scenetree upgrade MODEL OUTPUT`", "Run `pip install onnx`")
    artifact = read_model(path)
    if not is_dry_run:
        write_model(output_path, artifact)
    print(
        f"{'An upgrade would convert' if is_dry_run else 'Converted'} {path} (format version "
        f"{artifact.versions['format']}) to {output_path} (format version {FORMAT_VERSION})."
    )


def upgrade_workspace(*, is_dry_run: bool) -> None:
    """Upgrade the workspace in the current directory, and print each change."""
    require_package("dvc", "`scenetree upgrade` without MODEL")
    require_workspace("upgrade")
    from scenetree.pipeline.upgrade import apply_upgrade, plan_upgrade

    upgrade = plan_upgrade()
    if upgrade.merged == upgrade.original:
        print("The workspace is up to date: nothing was changed.")
    elif is_dry_run:
        print(format_bullet_list("An upgrade would make these changes", upgrade.changes))
    else:
        backup_directory = apply_upgrade(upgrade)
        print(format_bullet_list("Upgraded the workspace", upgrade.changes))
        if backup_directory:
            print(f"The previous versions of your edited files are in {backup_directory}.")
        print("Next: review `git status` and `git diff`, commit, and run `dvc repro`.")
    for note in upgrade.notes:
        logger.warning(note)
