import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from scenetree.lte import forest as forests
from scenetree.lte.binning import assign_bins, compute_bin_edges
from scenetree.lte.embedding import UNSEEN, Embedding, collect_training_rows, fit_embedding
from scenetree.lte.tree import LEFT, RIGHT, bisect_classes, learn_tree
from scenetree.storage import hdf5
from scenetree.storage.ragged import RaggedArray
from tests.support.helpers import make_params

CONFIG = make_params({"label_tree.trees": 40}).label_tree


def synthesize_segments(rng, class_count, groups_per_class, separation, rows=60):
    """Return features, labels and groups. Each group has an offset that is independent of its class."""
    groups = np.repeat(np.arange(class_count * groups_per_class), rows)
    labels = groups // groups_per_class
    features = rng.normal(size=(len(groups), 20)) + rng.normal(size=(groups.max() + 1, 20))[groups]
    features[:, :class_count] += separation * np.eye(class_count)[labels]
    return features.astype(np.float32), labels, groups


def grow_and_predict(bins, labels, test_bins, tree_count, rng):
    class_rows = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    forest = forests.fit_forest(
        bins, class_rows, np.zeros(len(bins), int), np.zeros((tree_count, 1), bool), len(bins), rng
    )
    return forest, forests.predict_probabilities(
        forest, test_bins.T.copy(), np.zeros(len(test_bins), int), np.ones((tree_count, 1), bool)
    )


def test_bins_match_searchsorted(rng):
    features = rng.normal(size=(500, 3)).round(1).astype(np.float32)
    edges = compute_bin_edges(features)
    expected = [
        np.searchsorted(feature_edges, column)
        for feature_edges, column in zip(edges, features.T, strict=True)
    ]
    np.testing.assert_array_equal(assign_bins(features, edges).T, expected)


@given(st.integers(0, 999), st.integers(2, 4))
def test_root_split_impurity_matches_sklearn(seed, class_count):
    rng = np.random.default_rng(seed)
    bins, labels = rng.integers(0, 64, (200, 6), np.uint8), rng.integers(0, class_count, 200)
    features, thresholds, _ = forests._grow_tree(bins, labels, class_count, seed)
    stump = DecisionTreeClassifier(max_depth=1).fit(bins, labels).tree_
    left = bins[:, features[0]] <= thresholds[0]
    gini = sum(side.sum() - (np.bincount(labels[side]) ** 2).sum() / side.sum() for side in (left, ~left))
    assert gini == pytest.approx(stump.impurity[1:] @ stump.n_node_samples[1:])


@pytest.mark.parametrize("class_count", [2, 4])
def test_probabilities_match_sklearn_forest(rng, class_count):
    features, labels, _ = synthesize_segments(rng, class_count, 1000, 2.5, rows=1)
    bins = assign_bins(features, compute_bin_edges(features))
    reference = RandomForestClassifier(100, max_features=8, min_samples_split=10, random_state=0)
    expected = reference.fit(bins[::2], labels[::2]).predict_proba(bins[1::2])
    actual = grow_and_predict(bins[::2], labels[::2], bins[1::2], 100, rng)[1]
    assert np.abs(actual - expected[:, :-1]).mean() < 0.04


def test_blocked_prediction_matches_tree_traversal(rng):
    bins = rng.integers(0, 64, (forests.BLOCK_ROWS + 50, 5), np.uint8)
    forest, actual = grow_and_predict(bins[:300], rng.integers(0, 2, 300), bins, 3, rng)
    for row in (0, 1, forests.BLOCK_ROWS - 1, forests.BLOCK_ROWS, len(bins) - 1):
        votes = []
        for root in np.cumsum(forest.node_counts) - forest.node_counts:
            node = root
            while forest.features[node] != forests.LEAF:
                splits_before = np.sum(forest.features[root:node] != forests.LEAF)
                node = (
                    root
                    + 2 * splits_before
                    + 1
                    + (bins[row, forest.features[node]] > forest.thresholds[node])
                )
            votes.append(forest.leaf_values[node, 0] / 255)
        assert actual[row, 0] == pytest.approx(np.mean(votes))


@pytest.mark.parametrize("groups_per_class", [2, 9])
def test_training_embedding_is_unbiased_for_uninformative_features(groups_per_class):
    true_side_probabilities = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        features, labels, groups = synthesize_segments(rng, 2, groups_per_class, 0, rows=30)
        left = fit_embedding(features, labels, groups, CONFIG, rng).transform(features, groups)[:, 0]
        true_side_probabilities.append(np.where(labels == 0, left, 1 - left).mean())
    assert np.mean(true_side_probabilities) == pytest.approx(0.5, abs=0.06)


def test_restored_embedding_separates_unseen_groups(tmp_path, rng):
    features, labels, groups = synthesize_segments(rng, 4, 12, 6)
    unseen = groups % 12 >= 9
    train_groups = np.unique(groups[~unseen], return_inverse=True)[1]
    embedding = fit_embedding(features[~unseen], labels[~unseen], train_groups, CONFIG, rng)
    hdf5.write_file(tmp_path / "e.h5", embedding.to_state())
    image = Embedding.from_state(hdf5.read_file(tmp_path / "e.h5")).transform(
        features[unseen], np.full(unseen.sum(), UNSEEN)
    )
    sides = embedding.sides[:, labels[unseen]].T
    assert image[sides == LEFT].mean() > 0.75
    assert image[sides == RIGHT].mean() < 0.25


def test_confusable_classes_split_last():
    confusion = np.array([[6, 0.1, 3, 0.1], [0.1, 6, 0.1, 3], [3, 0.1, 6, 0.1], [0.1, 3, 0.1, 6]]) / 9.2
    sides = learn_tree(4, lambda indices: confusion[np.ix_(indices, indices)])
    assert sides.tolist() == [[-1, 1, -1, 1], [-1, 0, 1, 0], [0, -1, 0, 1]]


@given(st.integers(3, 12), st.integers(0, 999))
def test_bisection_matches_spectral_k_means(class_count, seed):
    confusion = np.random.default_rng(seed).dirichlet(np.full(class_count, 0.5), class_count)
    affinity = (confusion + confusion.T) * (1 - np.eye(class_count))
    vectors = np.linalg.eigh(affinity / np.sqrt(np.outer(affinity.sum(0), affinity.sum(0))))[1][:, -2:]
    clusters = KMeans(2, n_init=50, random_state=0).fit_predict(
        vectors / np.linalg.norm(vectors, axis=1)[:, None]
    )
    np.testing.assert_array_equal(bisect_classes(confusion), clusters == clusters[0])


@given(st.integers(2, 20), st.booleans())
def test_each_class_has_unique_path(class_count, never_confused):
    confusion = (
        np.eye(class_count) if never_confused else np.full((class_count, class_count), 1 / class_count)
    )
    sides = learn_tree(class_count, lambda indices: confusion[np.ix_(indices, indices)])
    assert len(np.unique(sides, axis=1).T) == class_count
    assert ((sides == LEFT).any(axis=1) & (sides == RIGHT).any(axis=1)).all()


def test_state_has_model_file_keys(rng):
    state = fit_embedding(*synthesize_segments(rng, 3, 2, 1), CONFIG, rng).to_state()
    assert list(state) == ["edges", "sides", "left_out", "forests"]
    assert list(state["forests"]) == ["0", "1"]
    assert list(state["forests"]["0"]) == ["sizes", "features", "thresholds", "shares"]


def test_row_budget_subsamples_large_classes_and_keeps_all_groups(monkeypatch):
    monkeypatch.setattr("scenetree.lte.embedding.MAX_TRAINING_ROWS", 1000)
    segments = RaggedArray.from_arrays([np.full((100, 2), clip) for clip in range(50)])
    clips = np.arange(40)
    features, labels, groups = collect_training_rows(segments, clips, clips // 36, clips, CONFIG)
    assert np.bincount(labels).tolist() == [36 * 13, 400]
    np.testing.assert_array_equal(features[:, 0], groups)
    assert set(groups) == set(clips)
