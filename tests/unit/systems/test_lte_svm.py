import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.svm import SVC

from scenetree.systems.lte_svm import compute_channel_means, compute_training_kernel, train_svm
from tests.support.helpers import make_system_config, make_training_set, select_features

CONFIG = make_system_config("lte_fusion", {"svm.most_clips": 100})


def train_and_predict(channels, image_means, labels, train_count, rng):
    features = {"lte": image_means[:, None]}
    predictor = train_svm(channels, CONFIG, make_training_set(features, labels, np.arange(train_count)), rng)
    return predictor, predictor.predict_batch(select_features(features, np.arange(train_count, len(labels))))


def test_fused_kernel_is_equation_5(rng):
    channel_means, exponent = compute_channel_means(rng.random((5, 18)), (0, 1)), 0
    for means in channel_means:
        np.testing.assert_allclose(means[:, :3] + means[:, 3:], 1)
        distances = ((means[:, None] - means) ** 2 / (means[:, None] + means)).sum(axis=2)
        exponent -= distances / distances[np.triu_indices(5, 1)].mean()
    np.testing.assert_allclose(compute_training_kernel(channel_means)[0], np.exp(exponent))


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_stored_support_vectors_match_scikit_learn(rng, class_count):
    labels = np.arange(90) % class_count
    left = np.eye(class_count)[labels] / 4 + rng.random((90, class_count)) * 3 / 4
    predictor, prediction = train_and_predict((0,), np.tile(left, 6), labels, 60, rng)
    means = np.hstack([left, 1 - left])
    kernel = chi2_kernel(means, means[:60], gamma=1 / predictor.scales[0])
    scores = (
        SVC(C=predictor.cost, kernel="precomputed")
        .fit(kernel[:60], labels[:60])
        .decision_function(kernel[60:])
    )
    scores = scores if class_count > 2 else np.column_stack([-scores, scores])
    expected = softmax(predictor.inverse_temperature * scores, axis=1)
    np.testing.assert_allclose(prediction.probabilities, expected, atol=1e-5)


@pytest.mark.parametrize("class_count", [2, 4])
def test_fusion_uses_the_only_informative_channel(rng, class_count):
    labels, image_means = np.arange(200) % class_count, rng.random((200, 6 * class_count))
    image_means[:, -class_count:] = (np.eye(class_count)[labels] + image_means[:, -class_count:]) / 2
    predictor, prediction = train_and_predict((0, 5), image_means, labels, 160, rng)
    assert np.mean(prediction.labels == labels[160:]) > 0.9
    assert prediction.probabilities[np.arange(40), labels[160:]].mean() > 0.8
    assert len(predictor.support_vectors) <= 100
