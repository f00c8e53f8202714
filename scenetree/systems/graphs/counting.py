"""The parameter count and the multiply-accumulate (MAC) count of an ONNX graph."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from scenetree.systems.graphs.session import OnnxGraph

type Shapes = dict[str, list[int]]
INDEX_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
COUNTED_OPERATORS = ("Conv", "Gemm", "LinearClassifier", "MatMul")
# These multiply matrices too, or contain subgraphs that can.
UNCOUNTED_OPERATORS = ("ConvTranspose", "Einsum", "GRU", "If", "LSTM", "Loop", "RNN", "Scan")


def count_parameters(graph: OnnxGraph) -> int:
    """Return the number of values in the constants of `graph`, without scalars, shapes and indices.

    It includes lists of floats in attributes, where the operators of scikit-learn models have their weights.
    """
    content = onnx.load_from_string(graph.serialized).graph
    tensors = [item for item in content.initializer if item.dims and item.data_type not in INDEX_TYPES]
    attribute_count = sum(len(attribute.floats) for node in content.node for attribute in node.attribute)
    return sum(math.prod(tensor.dims) for tensor in tensors) + attribute_count


def count_macs(graph: OnnxGraph, leading_shape: Sequence[int]) -> int | None:
    """Return the MACs of the convolutions and matrix products in one call of `graph`.

    Args:
        graph: Its float32 input must have fixed sizes after the axes of `leading_shape`.
        leading_shape: The sizes of the input's first axes.

    Returns:
        None if the graph has none of COUNTED_OPERATORS, or one of UNCOUNTED_OPERATORS.
    """
    model = onnx.load_from_string(graph.serialized)
    nodes = [node for node in model.graph.node if node.op_type in COUNTED_OPERATORS]
    if not nodes or any(node.op_type in UNCOUNTED_OPERATORS for node in model.graph.node):
        return None
    names = sorted({name for node in nodes for name in (*node.input[:2], node.output[0])})
    shapes = _measure_shapes(model, names, leading_shape)
    return sum(_count_node_macs(node, shapes) for node in nodes)


def _measure_shapes(model: onnx.ModelProto, names: Sequence[str], leading_shape: Sequence[int]) -> Shapes:
    """Replace the outputs of `model` with the shapes of the values `names`, and run it on zeros.

    Static shape inference would stop at the first operator whose output size depends on a value.
    """
    model.graph.ClearField("output")
    for name in names:
        model.graph.node.append(helper.make_node("Shape", [name], [f"{name}.shape"]))
        model.graph.output.append(helper.make_empty_tensor_value_info(f"{name}.shape"))
    sizes = [dimension.dim_value for dimension in model.graph.input[0].type.tensor_type.shape.dim]
    zeros = np.zeros([*leading_shape, *sizes[len(leading_shape) :]], np.float32)
    shapes = OnnxGraph(model.SerializeToString()).compute_outputs(zeros)
    return {name: shape.tolist() for name, shape in zip(names, shapes, strict=True)}


def _count_node_macs(node: onnx.NodeProto, shapes: Shapes) -> int:
    output_shape = shapes[node.output[0]]
    match node.op_type:
        case "Conv":
            return math.prod(output_shape) * math.prod(shapes[node.input[1]][1:])
        case "MatMul":
            return math.prod(output_shape) * shapes[node.input[0]][-1]
        case "Gemm":
            return output_shape[0] * math.prod(shapes[node.input[1]])
    (coefficients,) = (item.floats for item in node.attribute if item.name == "coefficients")
    return output_shape[0] * len(coefficients)
