import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from scenetree.errors import ScenetreeError
from scenetree.systems.complexity import ClipTiming, measure_network
from scenetree.systems.conversion import convert_estimator


def make_vectors(rng, class_count):
    labels = np.arange(90) % class_count
    return rng.normal(labels[:, None], 1, (90, 5)).astype(np.float32), labels


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "classifier", [KNeighborsClassifier(), RandomForestClassifier(5, random_state=0), GaussianNB()], ids=str
)
def test_graph_matches_estimator_on_new_vectors(rng, classifier, class_count):
    vectors, labels = make_vectors(rng, class_count)
    estimator = make_pipeline(StandardScaler(), classifier).fit(vectors[:60], labels[:60])
    predictor = convert_estimator(estimator, vectors[:60])
    np.testing.assert_allclose(
        predictor.graph.run(vectors[60:]), estimator.predict_proba(vectors[60:]), atol=1e-4
    )
    assert predictor.graph == convert_estimator(estimator, vectors[:60]).graph


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(), "no predict_proba"),
        (make_pipeline(FunctionTransformer(np.sin), GaussianNB()), "cannot convert"),
    ],
)
def test_unsupported_estimator_is_an_error(rng, estimator, message):
    vectors, labels = make_vectors(rng, 3)
    with pytest.raises(ScenetreeError, match=message):
        convert_estimator(estimator.fit(vectors, labels), vectors)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (LogisticRegression(), (5 * 3 + 3, 2 * 5 * 3)),
        (MLPClassifier(7, tol=1, random_state=0), (5 * 7 + 7 + 7 * 3 + 3, 2 * (5 * 7 + 7 * 3))),
    ],
    ids=["linear", "mlp"],
)
def test_counts_of_estimator_on_half_second_clips(rng, estimator, expected):
    vectors, labels = make_vectors(rng, 3)
    predictor = convert_estimator(estimator.fit(vectors, labels), vectors)
    assert measure_network(predictor, ["statistics"], ClipTiming(0.5, 0.025, 0.5, 0.25)) == expected


def test_forest_has_no_mac_count(rng):
    vectors, labels = make_vectors(rng, 3)
    predictor = convert_estimator(RandomForestClassifier(2).fit(vectors, labels), vectors)
    assert measure_network(predictor, ["statistics"], ClipTiming(1, 0.025, 0.5, 0.25)).macs_per_second is None
