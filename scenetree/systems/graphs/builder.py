"""Construction of an ONNX graph from NumPy arrays."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET_VERSION, IR_VERSION = 18, 8  # fixed, so that a newer onnx package writes graphs for the same runtimes

type Shape = Sequence[int | str]  # a string names a variable size


class GraphBuilder:
    """Collects nodes in execution order. Equal calls give equal bytes. Inputs and outputs are float32."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="scenetree")
        self._node_indices = itertools.count()

    def add_input(self, name: str, shape: Shape) -> str:
        """Declare the input `name`, and return that name."""
        self._graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def add_node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply the standard `operator`, and return the name of its output.

        Each of `inputs` is the name of a value, "" for an omitted one, or an array that becomes a constant.
        """
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        output = f"value{next(self._node_indices)}"
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_output(self, name: str, value: str, shape: Shape) -> None:
        """Declare `value` as the output `name`."""
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def serialize(self, metadata: Mapping[str, str] | None = None) -> bytes:
        """Return the model, with `metadata` as its properties, after checking its types and shapes."""
        opsets = [helper.make_opsetid("", OPSET_VERSION)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)
        helper.set_model_props(model, dict(metadata or {}))
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString(deterministic=True)

    def _add_constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name
