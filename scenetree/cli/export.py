"""`scenetree export`: write a model's `compact` network as one ONNX graph that takes a waveform."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from scenetree.errors import DataError, ParameterError
from scenetree.inference.export.graph import export_model
from scenetree.inference.model_file import read_model
from scenetree.storage.files import write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `scenetree export` to `parser`."""
    parser.add_argument("model", type=Path, help="a model file that holds the system compact")
    parser.add_argument("output", type=Path, help="the file to write, such as scenetree.onnx")
    parser.add_argument("--force", action="store_true", help="replace the output file if it exists")


def main(options: Namespace) -> None:
    """Write the graph."""
    model, output = options.model, options.output
    artifact = read_model(model)
    if output.is_dir() or (output.exists() and output.samefile(model)):
        raise ParameterError(f"output must be a file other than the model; got {output}")
    if output.exists() and not options.force:
        raise ParameterError(f"{output} exists: choose another name, or pass --force to replace it")
    try:
        graph = export_model(artifact)
    except DataError as error:
        raise DataError(f"{model}: {error}") from None
    with write_atomically(output) as temporary_path:
        temporary_path.write_bytes(graph)
    print(f"Wrote {output}: {len(graph) / 1e6:.2f} MB")
