"""One script for each DVC stage, run as `python -m stages.NAME`."""

import gc
import sys
from pathlib import Path

from scenetree.config.console import report_to_console
from scenetree.pipeline.skipping import skip_if_off

# In a workspace made by `scenetree init`, the user's scripts in ./stages extend this installed package.
__path__.insert(0, str(Path("stages").absolute()))

# Imports create many long-lived objects, which the default threshold would make the collector traverse often.
gc.set_threshold(200_000)

# Python imports this package first, while sys.argv holds "-m" and the script's arguments. So a stage that is
# off can end here, without its script's imports.
if sys.argv[0] == "-m":
    name = sys.orig_argv[-len(sys.argv)].rpartition("stages.")[2]
    with report_to_console(verbose="--verbose" in sys.argv):
        if skip_if_off(f"train_{sys.argv[1]}" if name == "train_user_system" else name):
            sys.exit()
