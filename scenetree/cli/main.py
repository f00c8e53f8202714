"""The entry point of the `scenetree` command."""

import atexit
import gc
import os
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from scenetree.cli.arguments import require_workspace
from scenetree.config.console import report_to_console
from scenetree.config.installation import require_package
from scenetree.version import __version__

# Each command is a module in this package, with `add_arguments(parser)` and `main(options)`.
COMMANDS = {
    "init": "create a Git and DVC workspace for your recordings",
    "check": "show a data set's contents, problems and splits",
    "predict": "label files and directories with a packaged model",
    "summarize": "tabulate and plot timestamped predictions by site and by hour or day",
    "evaluate": "score a packaged model on new, labeled recordings",
    "review": "write a page for correcting labels, or for labeling new recordings",
    "info": "describe a packaged model",
    "export": "write a model's compact network as one ONNX graph that takes a waveform",
    "use": "write a recipe's overrides into params.yaml",
    "table": "run a paper's table, and print it beside the published one",
    "compare": "test whether two experiments or two systems differ",
    "add-system": "add an example system, its parameters and its stage to this workspace",
    "upgrade": "migrate this workspace, or convert a model file, to the installed release",
}
WORKSPACE_COMMANDS = ("review", "use", "table", "compare", "add-system")
RUNTIME_COMMANDS = ("predict", "info", "upgrade")  # these can be imported in scenetree-runtime
BROKEN_PIPE_STATUS = 141


def build_parser(arguments: Sequence[str]) -> ArgumentParser:
    """Build the parser. Only the command that `arguments` selects is imported, to keep start-up fast.

    Raises:
        ScenetreeError: That command needs the complete distribution, and only scenetree-runtime is installed.
    """
    parser = ArgumentParser(prog="scenetree", description="Tells where a recording was made.")
    parser.add_argument("--version", action="version", version=f"scenetree {__version__}")
    verbose_help = "show debug messages and tracebacks"
    parser.add_argument("--verbose", action="store_true", help=verbose_help)
    subparsers = parser.add_subparsers(dest="command", required=True)
    selected = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, description in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=description, description=description)
        if name == selected:
            if name not in RUNTIME_COMMANDS:
                require_package("dvc", f"`scenetree {name}`")
            module = import_module(f"scenetree.cli.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.add_argument("--verbose", action="store_true", default=SUPPRESS, help=verbose_help)
            subparser.set_defaults(run_command=module.main)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default those of this process."""
    gc.set_threshold(200_000)  # imports allocate many long-lived objects
    atexit.register(gc.freeze)  # skips the final collections
    arguments = sys.argv[1:] if arguments is None else arguments
    with report_to_console(verbose=False):
        options = build_parser(arguments).parse_args(arguments)
    with report_to_console(verbose=options.verbose):
        if options.command in WORKSPACE_COMMANDS:
            require_workspace(options.command)
        try:
            options.run_command(options)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, closed the pipe
            sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
            sys.exit(BROKEN_PIPE_STATUS)
