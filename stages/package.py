"""Write the scored mix of the `full` split, with all that it requires, into one model file."""

import logging

from scenetree.config.devices import configure_frameworks
from scenetree.config.schema import Params
from scenetree.inference.model_file import write_model
from scenetree.pipeline import paths
from scenetree.pipeline.packaging import build_artifact, build_input_spec, verify_networks
from scenetree.pipeline.runner import run_stage
from scenetree.storage import hdf5

logger = logging.getLogger("scenetree.stages")


def main(params: Params) -> None:
    """Run the stage."""
    if not params.package.enabled or not hdf5.list_keys(paths.ENSEMBLE):
        hdf5.write_file(paths.PACKAGE, {})
        return
    input_spec = build_input_spec(params.audio, params.denoise, params.features)
    artifact = build_artifact(input_spec)
    configure_frameworks()
    verify_networks(artifact)
    write_model(paths.PACKAGE, artifact)
    names = ", ".join(member.name for member in artifact.members)
    logger.info("%s holds %s: %.1f MB", paths.PACKAGE, names, paths.PACKAGE.stat().st_size / 1e6)


if __name__ == "__main__":
    run_stage(main)
