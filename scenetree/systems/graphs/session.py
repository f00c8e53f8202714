"""Execution of a serialized graph with ONNX Runtime."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from scenetree.config.environment import load_environment

ERROR_LOG_SEVERITY = 3


@dataclass(frozen=True)
class OnnxGraph:
    """A graph with one input. It is safe to share between threads.

    Each call runs on one thread, which fixes the order of sums, so no result depends on the thread count.
    """

    serialized: bytes = field(repr=False)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = ERROR_LOG_SEVERITY
        return onnxruntime.InferenceSession(self.serialized, options, providers=["CPUExecutionProvider"])

    def compute_outputs(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Return all of the graph's outputs for one batch of `inputs`."""
        return self._session.run(None, {self._session.get_inputs()[0].name: inputs})

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """Return the last of `compute_outputs`."""
        return self.compute_outputs(inputs)[-1]

    def run_batches(self, batches: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Apply `run` to each of `batches`, on SCENETREE_JOBS threads. `batches` is consumed lazily."""
        _ = self._session  # otherwise each thread would create one
        thread_count = load_environment().job_count
        with ThreadPoolExecutor(thread_count) as executor:
            return list(executor.map(self.run, batches, buffersize=2 * thread_count))

    def to_array(self) -> np.ndarray:
        """Return the stored form, an array of bytes."""
        return np.frombuffer(self.serialized, np.uint8)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """Restore a graph from the result of `to_array`."""
        return cls(array.tobytes())
