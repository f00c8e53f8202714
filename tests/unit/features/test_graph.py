import numpy as np

from scenetree.features.graph import FeatureExtractor, FeatureGraph


def build_graph(calls):
    def create_extractor(name, inputs, **options):
        def add_inputs(*arrays):
            calls.append(name)
            return sum(arrays) + 1

        return FeatureExtractor(name, inputs, add_inputs, **options)

    nodes = {"a": ("signal",), "b": ("a",), "c": ("a", "b"), "unused": ("a",)}
    extractors = [create_extractor(*node) for node in nodes.items()]
    return FeatureGraph([*extractors, create_extractor("rows", ("b",), is_row_wise=True)])


def test_each_required_feature_is_computed_once():
    graph = build_graph(calls := [])
    assert graph.extract_features(["c", "b"], {"signal": 0}) == {"c": 4, "b": 2}
    assert calls == ["a", "b", "c"]
    assert graph.extract_features(["c"], {"a": 10, "b": 20}) == {"c": 31}


def test_row_wise_feature_is_computed_once_for_a_batch():
    features = build_graph(calls := []).extract_batch(
        ["rows"], [{"signal": np.zeros(2)}, {"signal": np.ones(1)}]
    )
    assert [rows.tolist() for rows in features["rows"]] == [[3, 3], [4]]
    assert calls.count("rows") == 1
