"""The shortcut for stages that are off. It imports neither their code nor the parameter schema."""

import json
import logging
from pathlib import Path

from scenetree.pipeline import paths
from scenetree.pipeline.workspace import require_current_layout

EMPTY_OUTPUTS_KEY = "empty_outputs"  # in data/code/NAME, only if the stage is off

logger = logging.getLogger(__name__)


def skip_if_off(stage: str) -> bool:
    """Write empty outputs if the fingerprint stage found `stage` to be off. Return whether it did.

    Raises:
        ScenetreeError: The workspace's layout is not the current one.
    """
    if not (plan_path := paths.CODE / stage).is_file():
        return False
    require_current_layout()
    if not (outputs := json.loads(plan_path.read_bytes()).get(EMPTY_OUTPUTS_KEY)):
        return False
    if plan_path.stat().st_mtime_ns < paths.PARAMS.stat().st_mtime_ns:  # --single-item skips fingerprint
        return False
    from scenetree.storage import hdf5

    for output in outputs:
        hdf5.write_file(Path(output), {})
    logger.info("%s is off: %s disables it, or nothing requires its output", stage, paths.PARAMS)
    return True
