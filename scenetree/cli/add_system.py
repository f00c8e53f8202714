"""`scenetree add-system`: add an example system, its parameters and its stage to the workspace."""

import keyword
import re
import subprocess
from argparse import ArgumentParser, Namespace
from importlib import resources
from pathlib import Path
from typing import Any

from scenetree.config.schema import MODULE_KEY
from scenetree.config.yaml_text import parse_yaml, update_yaml
from scenetree.errors import ParameterError
from scenetree.features.names import SYSTEM_FEATURES
from scenetree.pipeline import paths, templates
from scenetree.pipeline.feature_store import STORED_FEATURES
from scenetree.pipeline.planning import USER_STAGE_MODULE
from scenetree.pipeline.workspace import require_current_layout
from scenetree.storage.files import write_text
from scenetree.systems.registry import list_reserved_names

EXAMPLE_PARAMS: dict[str, dict[str, Any]] = {
    "sklearn": {"regularization": 1.0, "iterations": 1000},
    "keras": {"patch_frames": 64, "filters": 32, "epochs": 10},
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `scenetree add-system` to `parser`."""
    parser.add_argument("name", help="lowercase letters, digits and underscores")
    parser.add_argument("--library", choices=EXAMPLE_PARAMS, default="sklearn", help="of the example")


def main(options: Namespace) -> None:
    """Write systems/NAME.py, and update params.yaml and dvc.yaml. Nothing is overwritten."""
    require_current_layout()
    name, module_path = options.name, Path("systems", f"{options.name}.py")
    texts = {path: path.read_text(encoding="utf-8") for path in (paths.PARAMS, paths.PIPELINE)}
    params, pipeline = (parse_yaml(text, path) for path, text in texts.items())
    if not re.fullmatch("[a-z][a-z0-9_]*", name) or keyword.iskeyword(name):
        raise ParameterError(
            f"NAME must be a Python identifier of lowercase letters, digits and underscores; got {name!r}"
        )
    if name in list_reserved_names() or name in params or f"train_{name}" in pipeline["stages"]:
        raise ParameterError(f"NAME must differ from all systems, sections and stages; got {name!r}")
    if module_path.exists():
        raise ParameterError(f"{module_path} already exists: move it, or choose another NAME")

    params[name] = {MODULE_KEY: f"systems.{name}", "enabled": True, **EXAMPLE_PARAMS[options.library]}
    params["ensemble"][name] = 1
    stage = create_stage(name)
    pipeline["stages"][f"train_{name}"] = stage
    pipeline["stages"]["ensemble"]["deps"] += stage["outs"]
    template = resources.read_text(templates, f"{options.library}_system.py", encoding="utf-8")
    outputs = {
        module_path: re.sub(r'(?<=[`"])example(?=[`"])', name, template),
        paths.PARAMS: update_yaml(texts[paths.PARAMS], params, paths.PARAMS),
        paths.PIPELINE: update_yaml(texts[paths.PIPELINE], pipeline, paths.PIPELINE),
    }
    for path, text in outputs.items():
        write_text(path, text)
    # Temporary and queued experiments contain only the files that Git tracks.
    subprocess.run(["git", "add", module_path], capture_output=True)
    print(f"Added {module_path}, the parameters {name} and ensemble.{name}, and the stage train_{name}.")
    print("Next: dvc repro")


def create_stage(name: str) -> dict[str, Any]:
    """Return the dvc.yaml entry of system `name`. It depends on all features, so the module can use any."""
    feature_paths = sorted({STORED_FEATURES[feature].path for feature in SYSTEM_FEATURES})
    return {
        "cmd": f"python -m {USER_STAGE_MODULE} {name}",
        "deps": [
            path.as_posix()
            for path in (paths.CODE / f"train_{name}", paths.SPLITS, paths.AUGMENTED, *feature_paths)
        ],
        "params": ["seed", name],
        "outs": [(paths.SYSTEMS / f"{name}.h5").as_posix()],
    }
