from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit, softmax

from scenetree.features.dynamics import BlockMoments
from scenetree.lte.tree import LEFT, RIGHT
from scenetree.storage.ragged import RaggedArray
from scenetree.systems.lte_images import ImageSet, fit_image_encoder
from tests.support.helpers import make_training_set, select_features

LABELS, TRAIN, TEST = np.arange(60) % 2, np.arange(40), np.arange(40, 60)


def make_features(rng, labels, hold_frames):
    """Return synthetic clips of equal mean spectra, whose levels last for `hold_frames[label]` frames."""
    log_mel = [rng.normal(-40, 5, (160, 8)).repeat(hold_frames[label], axis=0)[:160] for label in labels]
    return {"lte": [np.full((15, 1), 0.5)] * len(labels), "log_mel": log_mel}


def compute_accuracy(images, labels, sides):
    is_left = [images.read_window(index, 0, 15)[:, 1].mean() > 0.5 for index in range(len(labels))]
    return np.mean(is_left == (sides[0, labels] == LEFT))


@pytest.mark.parametrize(("hold_frames", "limits"), [((1, 3), (1, 1)), ((1, 1), (0.2, 0.8))])
def test_training_images_are_as_accurate_as_test_images(rng, hold_frames, limits):
    features = make_features(rng, LABELS, hold_frames)
    encoder, images = fit_image_encoder(make_training_set(features, LABELS, TRAIN), [64], rng, is_logit=True)
    test_images, sides = encoder.encode_clips(select_features(features, TEST)), encoder.channels[0].sides
    assert limits[0] <= compute_accuracy(images, LABELS[TRAIN], sides) <= limits[1]
    assert limits[0] <= compute_accuracy(test_images, LABELS[TEST], sides) <= limits[1]


def test_nodes_divide_class_posteriors_even_if_class_has_one_group(rng):
    labels = np.arange(16) % 4
    features = make_features(rng, labels, (1, 2, 3, 4))
    training = make_training_set(features, labels, np.arange(16))
    training = replace(training, groups=np.unique(np.where(labels, np.arange(16), 0), return_inverse=True)[1])
    (channel,) = fit_image_encoder(training, [512], rng, is_logit=False)[0].channels
    moments = BlockMoments.measure(features["log_mel"][1])
    posteriors = softmax(channel.discriminant.compute_scores(moments.describe_windows(512, 1))[0])
    expected = [
        posteriors[node == LEFT].sum() / posteriors[np.isin(node, (LEFT, RIGHT))].sum()
        for node in channel.sides
    ]
    np.testing.assert_allclose(channel.embed_clip(moments, 3), [expected] * 3)


def test_logit_scale_is_bounded_and_keeps_pairs_complementary():
    left = np.array([[0, 0.2, 0.5, 1]])
    images = ImageSet([RaggedArray.from_arrays([left, 1 - left])], is_logit=True)
    np.testing.assert_allclose(images.read_window(0, 0, 1), 0.5 + logit((left + 0.01) / 1.02) / 4, atol=1e-5)
    np.testing.assert_allclose(images.read_window(0, 0, 1) + images.read_window(1, 0, 1), 1, atol=1e-5)
