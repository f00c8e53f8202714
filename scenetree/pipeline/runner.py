"""The entry point that all stage scripts share."""

import gc
import sys
from collections.abc import Callable

from scenetree.config.console import report_to_console
from scenetree.config.schema import Params, load_params
from scenetree.pipeline import paths
from scenetree.pipeline.workspace import require_current_layout


def run_stage(main: Callable[[Params], None]) -> None:
    """Call `main` with the workspace's parameters. Errors show no traceback unless --verbose is passed."""
    with report_to_console(verbose="--verbose" in sys.argv):
        require_current_layout()
        main(load_params(paths.PARAMS))
    gc.freeze()  # skips the final collections at exit
