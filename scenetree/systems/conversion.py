"""Conversion of trained scikit-learn and Keras classifiers to ONNX, checked against the original."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scenetree.errors import ScenetreeError
from scenetree.systems.graphs.session import OnnxGraph
from scenetree.systems.onnx_predictor import OnnxPredictor

CHECKED_EXAMPLES = 64
MAX_MEAN_ERROR = 0.01  # a mean, because float32 can move single examples across a tree's threshold


def convert_estimator(estimator: Any, vectors: np.ndarray) -> OnnxPredictor:
    """Convert a scikit-learn classifier or pipeline that was fitted on `vectors` from `summarize_clips`.

    Raises:
        ScenetreeError: It has no `predict_proba`, skl2onnx cannot convert it, or the graph's output differs.
    """
    with warnings.catch_warnings(action="ignore"):  # it imports deprecated scikit-learn modules
        from skl2onnx import to_onnx

    name = type(estimator).__name__
    if not hasattr(estimator, "predict_proba"):
        raise ScenetreeError(f"{name} has no predict_proba: wrap it in CalibratedClassifierCV")
    try:
        model = to_onnx(estimator, vectors[:1].astype(np.float32), name="system", options={"zipmap": False})
    except (RuntimeError, NotImplementedError) as error:
        raise ScenetreeError(f"skl2onnx cannot convert {name}: {error}") from error
    return _verify_conversion(OnnxPredictor(_serialize_model(model)), estimator.predict_proba, vectors)


def convert_network(network: Any, examples: np.ndarray) -> OnnxPredictor:
    """Convert a Keras model whose last layer is a softmax.

    Args:
        network: The trained model.
        examples: Its training input, from `summarize_clips` or `extract_patches`.

    Raises:
        ScenetreeError: The backend is not TensorFlow, or the graph's output differs from the model's.
    """
    graph = convert_keras_model(network, examples.shape[1:])
    predictor = OnnxPredictor(graph, examples.shape[1] if examples.ndim == 3 else 0)
    return _verify_conversion(predictor, lambda batch: network.predict(batch, verbose=0), examples)


def convert_keras_model(network: Any, input_shape: Sequence[int | None]) -> OnnxGraph:
    """Convert `network` for inputs of `input_shape`, without the batch axis. Raises as `convert_network`."""
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
    from tf2onnx.convert import from_graph_def

    from scenetree.systems.graphs.builder import OPSET_VERSION

    if (backend := keras.backend.backend()) != "tensorflow":
        raise ScenetreeError(f"KERAS_BACKEND must be tensorflow to convert this network; got {backend}")
    tf.get_logger().setLevel("ERROR")  # tf2onnx calls deprecated functions
    # Model.export would turn captured tensors, such as those of Normalization, into inputs of the graph.
    function = tf.function(lambda inputs: network(inputs, training=False), autograph=False)
    signature = tf.TensorSpec((None, *input_shape), tf.float32)
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(signature))
    names = {"input_names": [frozen.inputs[0].name], "output_names": [frozen.outputs[0].name]}
    return _serialize_model(from_graph_def(frozen.graph.as_graph_def(), opset=OPSET_VERSION, **names)[0])


def chain_graphs(first: OnnxGraph, second: OnnxGraph) -> OnnxGraph:
    """Return the graph that applies `second` to the output of `first`."""
    import onnx

    models = [onnx.load_from_string(graph.serialized) for graph in (first, second)]
    connection = (models[0].graph.output[0].name, models[1].graph.input[0].name)
    return _serialize_model(
        onnx.compose.merge_models(models[0], models[1], [connection], prefix1="a", prefix2="b")
    )


def _serialize_model(model: Any) -> OnnxGraph:
    """Serialize canonically, because the converters' names and node order vary between identical runs."""
    _canonicalize_graph(model.graph, {})
    model.opset_import.sort(key=lambda opset: opset.domain)
    return OnnxGraph(model.SerializeToString(deterministic=True))


def _canonicalize_graph(graph: Any, outer_names: dict[str, str]) -> None:
    """Sort the nodes in depth-first post-order from the outputs, and number all values in that order."""
    names, nodes = outer_names.copy(), []
    producers = {output: node for node in graph.node for output in node.output}
    local_names = {*producers, *(item.name for item in (*graph.input, *graph.initializer))}
    pending = [(item.name, False) for item in (*graph.output, *graph.input)]
    while pending:
        name, is_expanded = pending.pop()
        if name in local_names and (node := producers.get(name)) and not is_expanded:
            pending += [(name, True), *((source, False) for source in _list_sources(node))]
        elif name in local_names:
            outputs = node.output if node else [name]
            names |= {output: f"value{len(names) + index}" for index, output in enumerate(outputs) if output}
            local_names.difference_update(outputs)
            nodes += [node] if node else []
    initializers = sorted(
        (item for item in graph.initializer if item.name in names), key=lambda item: names[item.name]
    )
    for item in (*initializers, *graph.input, *graph.output):
        item.name = names[item.name]
    for node in nodes:
        node.name = ""
        node.input[:], node.output[:] = (
            [names.get(name, "") for name in side] for side in (node.input, node.output)
        )
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _canonicalize_graph(attribute.g, names)
    for value in (*graph.input, *graph.output):
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.HasField("dim_param"):
                dimension.Clear()
    graph.CopyFrom(
        type(graph)(
            name="system", node=nodes, initializer=initializers, input=graph.input, output=graph.output
        )
    )


def _list_sources(node: Any) -> list[str]:
    """Return the values that `node` reads, including those that its subgraphs capture."""
    inner_nodes = (inner for attribute in node.attribute for inner in attribute.g.node)
    return [*node.input, *(name for inner in inner_nodes for name in _list_sources(inner))]


def _verify_conversion(
    predictor: OnnxPredictor, predict_original: Callable[[np.ndarray], np.ndarray], examples: np.ndarray
) -> OnnxPredictor:
    batch = examples[:: max(len(examples) // CHECKED_EXAMPLES, 1)].astype(np.float32)
    require_agreement(predictor.graph.run(batch), predict_original(batch))
    return predictor


def require_agreement(actual: np.ndarray, expected: np.ndarray) -> None:
    """Raise ScenetreeError if a graph's `actual` output differs from the original's `expected` one."""
    error = np.abs(actual - expected).max(axis=1).mean()
    if not error <= MAX_MEAN_ERROR:
        raise ScenetreeError(
            f"the ONNX graph's probabilities differ from the original's by {error:.3g} on average; "
            f"expected at most {MAX_MEAN_ERROR}. Use another estimator or layer"
        )
