import numpy as np
import pytest
from sklearn.covariance import ShrunkCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from scenetree.systems import linear
from tests.support.helpers import make_system_config, make_training_set, select_features


@pytest.mark.parametrize("feature_count", [8, 200])
def test_discriminant_matches_scikit_learn(rng, monkeypatch, feature_count):
    monkeypatch.setattr(linear, "PRIOR_CLIPS", 0)
    labels = np.arange(90) % 3
    vectors = rng.normal(size=(90, feature_count)) @ rng.normal(size=(feature_count,) * 2) + labels[:, None]
    residuals = vectors - np.array([vectors[labels == label].mean(axis=0) for label in range(3)])[labels]
    standardized = vectors / residuals.std(axis=0)
    # The two differ in their degrees of freedom, which is equivalent to a slightly different shrinkage.
    covariance = ShrunkCovariance(shrinkage=1 / (1 + 87 / 90))
    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=covariance).fit(standardized, labels)
    scores = (
        linear.fit_discriminant(vectors, labels).compute_scores(vectors),
        reference.decision_function(standardized),
    )
    actual, expected = (values - values.mean(axis=1, keepdims=True) for values in scores)
    np.testing.assert_allclose(actual / actual.std(), expected / expected.std(), atol=0.02)


@pytest.mark.parametrize("counts", [(200, 6), (2, 2)])
def test_rare_classes_are_learned(rng, counts):
    labels = np.append(np.repeat([0, 1], counts), np.arange(200) % 2)
    features = {"statistics": rng.normal(2 * labels[:, None], 1, (len(labels), 20))[:, None]}
    train, test = np.split(np.arange(len(labels)), [sum(counts)])
    predictor = linear.train_linear(
        make_system_config("stats"), make_training_set(features, labels, train), rng
    )
    assert np.mean(predictor.predict_batch(select_features(features, test)).labels == labels[test]) > 0.9


def test_subsampling_reduces_largest_class_first(rng):
    labels = np.repeat([0, 1], [200, 6])
    indices = make_training_set({}, labels, np.arange(206)).sample_indices(40, rng)
    assert np.bincount(labels[indices]).tolist() == [34, 6]
