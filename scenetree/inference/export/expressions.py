"""Arithmetic notation, loops and inlined graphs for `GraphBuilder`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from scenetree.systems.graphs.builder import GraphBuilder
from scenetree.systems.graphs.session import OnnxGraph

type Operand = Tensor | np.ndarray | float | Sequence[int]  # a float is float32, and an int is int64


def _make_operator(operator: str, *, is_reflected: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply_operator(tensor: Tensor, other: Operand) -> Tensor:
        return tensor.builder.apply(operator, *((other, tensor) if is_reflected else (tensor, other)))

    return apply_operator


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Both operands of an operator must have the same type. `/` truncates integers."""

    builder: ExpressionBuilder
    name: str

    __add__, __sub__, __mul__ = _make_operator("Add"), _make_operator("Sub"), _make_operator("Mul")
    __truediv__, __mod__, __matmul__ = _make_operator("Div"), _make_operator("Mod"), _make_operator("MatMul")
    __lt__, __gt__ = _make_operator("Less"), _make_operator("Greater")
    __rsub__ = _make_operator("Sub", is_reflected=True)

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Apply `operator` to this tensor and `operands`."""
        return self.builder.apply(operator, self, *operands, **attributes)

    def reduce(self, statistic: str, axis: int) -> Tensor:
        """Apply the operator `Reduce{statistic}` along `axis`, which is kept with size 1."""
        return self.apply(f"Reduce{statistic}", [axis])

    def cast(self, dtype: type) -> Tensor:
        """Convert to the NumPy type `dtype`."""
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def get_size(self, axis: int) -> Tensor:
        """Return the size of `axis`, shape (1,)."""
        return self.apply("Shape", start=axis, end=axis + 1)

    def select_range(self, axis: int, start: Operand, stop: Operand) -> Tensor:
        """Slice `axis`. `start` and `stop` have shape (1,)."""
        return self.apply("Slice", start, stop, [axis])

    def enumerate_indices(self) -> Tensor:
        """Return the integers from 0 up to this tensor's one value, which is excluded."""
        return self.builder.apply("Range", 0, self.apply("Squeeze"), 1)


class ExpressionBuilder(GraphBuilder):
    """Builds a graph from `Tensor` expressions."""

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Apply `operator`, and return its first output."""
        inputs = [item.name if isinstance(item, Tensor) else _make_constant(item) for item in operands]
        return Tensor(self, self.add_node(operator, *inputs, **attributes))

    def sort_descending(self, rows: Tensor) -> Tensor:
        """Sort each row of a matrix."""
        result = rows.apply("TopK", rows.get_size(1))
        self._graph.node[-1].output.append(f"{result.name}_indices")
        return result

    def inline_graph(self, graph: OnnxGraph, argument: Tensor) -> Tensor:
        """Apply `graph`, which has this builder's operator set, to `argument`. Return its output."""
        prefix = f"{argument.name}_"
        content = onnx.compose.add_prefix_graph(onnx.load_from_string(graph.serialized).graph, prefix)
        self._graph.node.append(helper.make_node("Identity", [argument.name], [content.input[0].name]))
        self._graph.node.extend(content.node)
        self._graph.initializer.extend(content.initializer)
        return Tensor(self, content.output[-1].name)

    def map_indices(self, count: Tensor, compute_item: Callable[[Tensor], Tensor]) -> Tensor:
        """Stack the float32 results of `compute_item` for the indices from 0 up to `count`, in a Loop."""
        trip_count, first_node = count.apply("Squeeze"), len(self._graph.node)
        index, condition = Tensor(self, f"{count.name}_index"), Tensor(self, f"{count.name}_condition")
        item, next_condition = compute_item(index), condition.apply("Identity")
        describe = helper.make_tensor_value_info
        body = helper.make_graph(
            self._graph.node[first_node:],
            "item",
            [describe(index.name, TensorProto.INT64, []), describe(condition.name, TensorProto.BOOL, [])],
            [
                describe(next_condition.name, TensorProto.BOOL, []),
                describe(item.name, TensorProto.FLOAT, None),
            ],
        )
        del self._graph.node[first_node:]
        return trip_count.apply("Loop", np.array(True), body=body)


def _make_constant(value: np.ndarray | float | Sequence[int]) -> np.ndarray:
    return np.array(value, np.float32) if isinstance(value, float) else np.asarray(value)
