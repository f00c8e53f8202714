"""CNN-LTE as an ONNX graph, for images of any length. It mirrors `networks.cnn_lte`."""

import numpy as np

from scenetree.systems.cnn_lte import CnnPredictor
from scenetree.systems.graphs.builder import GraphBuilder
from scenetree.systems.graphs.session import OnnxGraph

POOLING_OPERATORS = {"1-max": ["ReduceMax"], "1-mean": ["ReduceMean"], "1-mix": ["ReduceMax", "ReduceMean"]}


def build_cnn_lte_graph(predictor: CnnPredictor) -> OnnxGraph:
    """Return the graph from `images`, shape (batch, segments, rows), to `logits`, shape (batch, classes)."""
    weights, builder, pooled = predictor.weights, GraphBuilder(), []
    images = builder.add_input("images", ["batch", "segments", weights["conv0.left"].shape[1]])
    centered = builder.add_node("Sub", images, np.array(0.5, np.float32))
    channels = builder.add_node("Transpose", centered, perm=[0, 2, 1])
    for index in range(len(predictor.widths)):
        # Each right row is 1 minus its left row, so its weights fold into the left ones and the bias.
        left, right, bias = (weights[f"conv{index}.{name}"] for name in ("left", "right", "bias"))
        responses = builder.add_node(
            "Conv", channels, (left - right).T, bias + (left + right).sum((0, 1)) / 2
        )
        activations = builder.add_node("Relu", responses)
        pooled += [
            builder.add_node(operator, activations, np.array([2]), keepdims=0)
            for operator in POOLING_OPERATORS[predictor.pooling]
        ]
    features = builder.add_node("Concat", *pooled, axis=1)
    logits = builder.add_node("Gemm", features, weights["output.kernel"], weights["output.bias"])
    builder.add_output("logits", logits, ["batch", len(weights["output.bias"])])
    return OnnxGraph(builder.serialize())
