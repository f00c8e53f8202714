"""Logging and error reporting for the entry points: the command line and the stage scripts."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scenetree.errors import ScenetreeError

PREFIXES = {logging.WARNING: "note: ", logging.ERROR: "error: "}


class _PrefixFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return PREFIXES.get(record.levelno, "") + record.message


@contextmanager
def report_to_console(*, verbose: bool) -> Iterator[None]:
    """Log to standard error, and turn an expected error into a message and exit status 1.

    Args:
        verbose: Also log debug records, and let errors propagate with their tracebacks.
    """
    logger, handler = logging.getLogger("scenetree"), logging.StreamHandler()
    handler.setFormatter(_PrefixFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.propagate = False  # TensorFlow installs a root handler, which would repeat each record
    try:
        yield
    except (ScenetreeError, OSError) as error:
        if verbose:
            raise
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
