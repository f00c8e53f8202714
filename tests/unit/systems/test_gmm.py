import numpy as np
from sklearn.mixture import GaussianMixture

from scenetree.systems.gmm import Mixture, train_gmm
from tests.support.helpers import make_system_config, make_training_set, select_features


def test_log_likelihoods_match_scikit_learn(rng):
    frames = rng.normal(size=(300, 5)) * rng.lognormal(size=5)
    reference = GaussianMixture(3, covariance_type="diag", random_state=0).fit(frames)
    mixture = Mixture(reference.weights_, reference.means_, reference.covariances_)
    np.testing.assert_allclose(
        mixture.compute_log_likelihoods(frames * 9), reference.score_samples(frames * 9)
    )


def test_masked_frames_are_ignored(rng):
    labels, all_frames = np.arange(12) % 2, np.ones(40, bool)
    # Only the first quarter of a test clip is drawn from its class.
    first_quarter = np.arange(40) < 10
    clips = [rng.normal(5 * label, 1, (40, 3)) for label in labels[:8]]
    clips += [rng.normal(5 * (first_quarter == label)[:, None], 1, (40, 3)) for label in labels[8:]]
    training = make_training_set({"frame_mfcc": clips, "patch_mask": [all_frames] * 12}, labels, np.arange(8))
    predictor = train_gmm(make_system_config("gmm", {"gmm.components": 2}), training, rng)
    for mask, expected in ((first_quarter, labels[8:]), (all_frames, 1 - labels[8:])):
        features = select_features({"frame_mfcc": clips, "patch_mask": [mask] * 12}, np.arange(8, 12))
        np.testing.assert_array_equal(predictor.predict_batch(features).labels, expected)
