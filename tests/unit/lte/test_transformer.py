import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from scenetree.lte.transformer import LabelTreeEmbedding


def test_sklearn_estimator_checks():
    held_out = "fit_transform holds rows out"
    check_estimator(
        LabelTreeEmbedding(trees=4, random_state=0),
        on_skip=None,
        expected_failed_checks={
            "check_transformer_general": held_out,
            "check_transformer_data_not_an_array": held_out,
        },
    )


def test_pipeline_classifies_separable_data(rng):
    labels = np.array(["bus", "park", "tram"])[np.arange(600) % 3]
    features = rng.normal(size=(600, 5)) + 3 * (labels[:, None] == ["bus", "park", "tram", "", ""])
    pipeline = make_pipeline(LabelTreeEmbedding(trees=20, random_state=0), LogisticRegression())
    assert pipeline.fit(features[:450], labels[:450]).score(features[450:], labels[450:]) > 0.9
    np.testing.assert_allclose(pipeline[0].transform(features).reshape(600, 2, 2).sum(axis=2), 1, rtol=1e-6)


def test_fit_transform_does_not_memorize_groups(rng):
    groups = np.arange(2000) // 20
    features, labels = rng.normal(size=(100, 6))[groups], groups % 2
    embedding = LabelTreeEmbedding(trees=40, random_state=0)
    held_out = embedding.fit_transform(features, labels, groups)
    assert np.mean(held_out.argmax(axis=1) == labels) < 0.65
    assert np.mean(embedding.transform(features).argmax(axis=1) == labels) > 0.95
