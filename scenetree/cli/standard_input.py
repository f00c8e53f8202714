"""Standard input as a live source: it is read ahead on a thread, and a signal ends it like end of file."""

import math
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

READ_BYTES = 1 << 16
MAX_QUEUED_BYTES = 16 << 20
POLL_SECONDS = 0.05
GRACE_SECONDS = 0.5  # for the last bytes of a producer that received the same signal
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StandardInput:
    """A context manager for the main thread, which raises any read error on exit.

    A recorder drops samples when its pipe is full, so reading continues while the model loads or predicts.
    The first stop signal ends the input after GRACE_SECONDS. The second also discards the queued bytes.
    """

    def __init__(self) -> None:
        self._chunks = SimpleQueue[bytes]()
        self._received_bytes = self._consumed_bytes = 0  # each has one writing thread
        self._deadline, self._has_ended = math.inf, False
        self._error: OSError | None = None
        self._previous_handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        self._previous_handlers = {number: signal.signal(number, self._stop_input) for number in STOP_SIGNALS}
        threading.Thread(target=self._read_ahead, args=[sys.stdin.fileno()], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._deadline = 0
        self._restore_handlers()
        if self._error:
            raise self._error

    def read(self, _size: int = -1) -> bytes:
        """Wait for the next bytes and return them, at most READ_BYTES; return no bytes at the end."""
        while not self._has_ended:
            with suppress(Empty):
                chunk = self._chunks.get(timeout=POLL_SECONDS)
                self._consumed_bytes += len(chunk)
                self._has_ended |= not chunk
                return chunk
            self._has_ended |= time.monotonic() > self._deadline
        return b""

    def _read_ahead(self, descriptor: int) -> None:
        try:
            while time.monotonic() < self._deadline:
                if self._received_bytes - self._consumed_bytes > MAX_QUEUED_BYTES:
                    time.sleep(POLL_SECONDS)
                elif chunk := os.read(descriptor, READ_BYTES):
                    self._received_bytes += len(chunk)
                    self._chunks.put(chunk)
                else:
                    break
        except OSError as error:  # a decoder's read callback could not propagate it
            self._error = error
        self._chunks.put(b"")

    def _stop_input(self, *_: object) -> None:
        if self._deadline == math.inf:
            self._deadline = time.monotonic() + GRACE_SECONDS
        else:
            self._has_ended = True
            self._restore_handlers()

    def _restore_handlers(self) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)
