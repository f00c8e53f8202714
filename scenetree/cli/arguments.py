"""Arguments and preconditions that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from scenetree.datasets.name_times import UTC_OFFSET, parse_utc_offset
from scenetree.errors import ParameterError, ScenetreeError

DATA_HELP = "a directory with a subdirectory for each class, or a manifest"
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_model_arguments(parser: ArgumentParser, formats: tuple[str, ...], *, encoder: bool = True) -> None:
    """Add MODEL, --format with `formats[0]` as its default, and --encoder unless `encoder` is false."""
    parser.add_argument("model", type=Path, help="a model file, such as models/scenetree.h5")
    parser.add_argument("--format", choices=formats, default=formats[0])
    if encoder:
        parser.add_argument("--encoder", metavar="DIRECTORY", help="a copy of the model's pretrained encoder")


def require_workspace(command: str) -> None:
    """Raise ScenetreeError, which names `command`, unless the current directory has a params.yaml."""
    if not Path("params.yaml").exists():
        raise ScenetreeError(
            f"params.yaml not found: run `scenetree {command}` in the workspace's root directory"
        )


def parse_zone(text: str) -> tzinfo:
    """Parse a UTC offset or an IANA time zone; raise ArgumentTypeError if `text` is neither."""
    try:
        return parse_utc_offset(text) if UTC_OFFSET.fullmatch(text) else ZoneInfo(text)
    except ValueError, OSError, ZoneInfoNotFoundError:
        raise ArgumentTypeError(
            f"expected an offset such as UTC+2, or an installed time zone such as Europe/Berlin; got {text!r}"
        ) from None


def validate_plot_path(path: Path | None) -> None:
    """Raise ParameterError unless `path`, the value of --plot, is None or ends in one of PLOT_SUFFIXES."""
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise ParameterError(f"--plot must end in one of {', '.join(PLOT_SUFFIXES)}; got {path}")
