"""Code fingerprints, with which DVC and the disk cache re-run exactly the work that a change affects."""

import ast
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from scenetree.errors import ScenetreeError
from scenetree.execution.normalization import normalize_source

ROOT = Path(__file__).parents[2]
PACKAGES = ("scenetree", "stages")
DATA_SUFFIXES = (".css", ".html", ".js", ".yaml")

# These cannot change a result. They are not hashed, and their imports are not followed.
EXCLUDED_MODULES = frozenset(
    {
        "scenetree",
        "scenetree.config.console",
        "scenetree.config.devices",
        "scenetree.config.environment",
        "scenetree.config.schema",
        "scenetree.errors",
        "scenetree.execution.cluster",
        "scenetree.execution.executors",
        "scenetree.execution.fingerprints",
        "scenetree.execution.workers",
        "scenetree.systems.networks.progress",
        "stages",
    }
)

# For each importable numerical library, the distributions whose versions can change its results.
NUMERICAL_LIBRARIES = {
    "av": ("av",),
    "jax": ("jax", "jaxlib"),
    "keras": ("keras",),
    "librosa": ("librosa", "numba", "numpy", "scipy"),
    "numba": ("numba", "llvmlite"),
    "numpy": ("numpy",),
    "onnx": ("onnx",),
    "onnxruntime": ("onnxruntime",),
    "scipy": ("scipy", "numpy"),
    "skl2onnx": ("skl2onnx",),
    "sklearn": ("scikit-learn", "scipy", "numpy"),
    "soundfile": ("soundfile",),
    "soxr": ("soxr",),
    "tensorflow": ("tensorflow",),
    "tf2onnx": ("tf2onnx",),
    "torch": ("torch",),
    "transformers": ("transformers",),
}


def compute_fingerprint(*modules: str) -> str:
    """Return a SHA-256 hex digest of `modules` and of everything that they import, directly or not.

    It covers the normalized source of the package's and the workspace's modules, the data files that share
    a module's stem, the versions of the imported numerical libraries and, for Keras, its backend. Modules
    that are imported dynamically must be listed in `modules`.

    Raises:
        ScenetreeError: If one of `modules` does not exist, or a source file has a syntax error.
    """
    sources, distributions = {}, set[str]()
    for module, path in find_imported_modules(*modules).items():
        code, imports = _parse_module(module, path)
        data_paths = (path.with_suffix(suffix) for suffix in DATA_SUFFIXES)
        sources[module] = [code, *(file.read_text("utf-8") for file in data_paths if file.is_file())]
        for library in {_get_top_level(name) for name in imports} - sys.stdlib_module_names - {*PACKAGES}:
            # Any library that a user's module imports may be numerical.
            default = () if _get_top_level(module) in PACKAGES else (library,)
            distributions.update(NUMERICAL_LIBRARIES.get(library, default))
    backend = _get_keras_backend() if "keras" in distributions else ""
    distributions.update(NUMERICAL_LIBRARIES.get(backend, ()))
    versions = {name: _get_version(name) for name in distributions}
    return hashlib.sha256(json.dumps([sources, versions, backend], sort_keys=True).encode()).hexdigest()


def find_imported_modules(*modules: str) -> dict[str, Path]:
    """Return the source file of each module that `compute_fingerprint(*modules)` covers, by module name."""
    for module in modules:
        if not _find_source(module):
            raise ScenetreeError(f"module {module} has no source file in {Path.cwd()} or in scenetree")
    sources, visited, pending = {}, set(EXCLUDED_MODULES), list(modules)
    while pending:
        module = pending.pop()
        if module and module not in visited:
            visited.add(module)
            pending.append(module.rpartition(".")[0])
            if path := _find_source(module):
                sources[module] = path
                # The library never imports a workspace's modules, whatever the current directory holds.
                prefix = "scenetree." if _get_top_level(module) == "scenetree" else ""
                pending += [name for name in _parse_module(module, path)[1] if name.startswith(prefix)]
    return sources


def _find_source(module: str) -> Path | None:
    """Resolve `module` as `python -m` does in a workspace, whose `stages` extends the installed package."""
    roots = {"scenetree": [str(ROOT)], "stages": [".", str(ROOT)]}.get(_get_top_level(module), ["."])
    stem = module.replace(".", "/")
    candidates = (f"{root}/{stem}{ending}" for root in roots for ending in ("/__init__.py", ".py"))
    return next(map(Path, filter(os.path.isfile, candidates)), None)


def _parse_module(module: str, path: Path) -> tuple[str, frozenset[str]]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    try:
        return _parse_source(path.read_bytes(), package)
    except SyntaxError as error:
        raise ScenetreeError(f"{path} has a syntax error in line {error.lineno}: {error.msg}") from None


@cache
def _parse_source(source: bytes, package: str) -> tuple[str, frozenset[str]]:
    """Return the normalized source and the absolute names that it imports, not all of which are modules."""
    tree, imports = normalize_source(source), set[str]()
    for node in _walk_statements(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            origin = ".".join(filter(None, [parent, node.module]))
            imports.update([origin, *(f"{origin}.{alias.name}" for alias in node.names)])
    return ast.unparse(tree), frozenset(name for name in imports if _get_top_level(name))


def _walk_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nested statements of `node`. Unlike `ast.walk`, this skips expressions."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _walk_statements(child)


def _get_top_level(module: str) -> str:
    return module.partition(".")[0]


@cache
def _get_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _get_keras_backend() -> str:
    """Return the backend that Keras will select, without the seconds that importing it takes."""
    if backend := os.environ.get("KERAS_BACKEND"):
        return backend
    config_path = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json")
    try:
        return json.loads(config_path.expanduser().read_bytes())["backend"]
    except OSError, RuntimeError, ValueError, KeyError:
        return "tensorflow"
