import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scenetree.inference.status import MIN_KNOWN_PROBABILITY
from scenetree.storage import hdf5
from scenetree.systems import covariance, nuisance, robust
from scenetree.systems.covariance import CleanMoments, DifferenceMoments, combine_moments
from scenetree.systems.novelty import fit_class_geometry
from scenetree.systems.robust import Copies, RobustClassifier, fit_robust_classifier

FEATURE_COUNT = 120
MEANS = np.random.default_rng(1).normal(size=(5, FEATURE_COUNT))
# A synthetic recorder moves a clip along the differences between the class means.
RECORDER_AXES = MEANS[:3] * (np.arange(FEATURE_COUNT) < 80)


def make_clips(labels, rng):
    return (MEANS[labels] + rng.normal(size=(len(labels), FEATURE_COUNT))).astype(np.float32)


def change_recorder(vectors, rng):
    return (vectors + rng.normal(0, 3, (len(vectors), 3)) @ RECORDER_AXES).astype(np.float32)


def crop_clips(vectors, rng):
    return (vectors + rng.normal(0, 8, vectors.shape)).astype(np.float32)


def fit_classifier(labels, rng, folds=None):
    vectors, indices, seconds = make_clips(labels, rng), np.arange(len(labels)), np.full(len(labels), 5.0)
    folds = indices % 3 if folds is None else folds
    copy_vectors = np.vstack([change_recorder(vectors, rng), crop_clips(vectors, rng)])
    is_crop = np.arange(len(copy_vectors)) >= len(labels)
    copies = Copies(copy_vectors.__getitem__, np.where(is_crop, 0.5, 5), np.tile(indices, 2), is_crop)
    return fit_robust_classifier(vectors, seconds, labels, copies, folds == np.unique(folds)[:, None])


def measure_differences(differences):
    return DifferenceMoments.measure(differences.__getitem__, np.arange(len(differences)))


def assess(classifier, vectors, seconds=5.0):
    return classifier.assess_clips(vectors, np.full(len(vectors), seconds))


def compute_confidence(assessment):
    return assessment.known_probability * assessment.probabilities.max(axis=1)


def compute_novel_share(assessment):
    return (assessment.known_probability < MIN_KNOWN_PROBABILITY).mean()


@pytest.fixture(scope="module")
def classifier():
    return fit_classifier(np.arange(4).repeat(40), np.random.default_rng(0))


def test_robust_discriminant_and_projections_match_dense_solution(rng):
    labels = np.arange(3).repeat(10)
    vectors, differences = make_clips(labels, rng), rng.normal(1, 2, (20, FEATURE_COUNT))
    means = np.array([vectors[labels == label].mean(axis=0) for label in range(3)])
    residuals = vectors - means[labels]
    variance = (np.square(residuals).sum(axis=0) + 10 * vectors.var(axis=0)) / 37
    full = np.cov(residuals.T, bias=True) + 2 * np.cov(differences.T, bias=True)
    shrunk = 0.35 * full + 0.65 * np.diag(variance + 0.2 * differences.var(axis=0))
    expected = np.linalg.solve(shrunk, (means - means.mean(axis=0)).T)
    model = nuisance.NuisanceModel(vectors, labels, measure_differences(differences))
    actual = model.fit_discriminant().coefficients
    np.testing.assert_allclose(
        actual / np.linalg.norm(actual), expected / np.linalg.norm(expected), atol=1e-5
    )
    # The projection of a centroid on its own direction is its Mahalanobis norm.
    centered = vectors[:4] - means.mean(axis=0)
    norms = np.sqrt((centered * np.linalg.solve(shrunk / 0.65, centered.T).T).sum(axis=1))
    scores = model.fit_projections(vectors[:4]).compute_scores(vectors[:4] + differences.mean(axis=0))
    np.testing.assert_allclose(scores.diagonal(), norms, rtol=1e-3)


def test_difference_moments_use_all_rows_and_deviations_a_sample(monkeypatch, rng):
    monkeypatch.setattr(covariance, "MAX_COVARIANCE_ROWS", 20)
    differences = rng.normal(1000, 1, (300, 7)).astype(np.float32)
    moments = measure_differences(differences)
    np.testing.assert_allclose(moments.mean, differences.mean(axis=0, dtype=float), rtol=1e-6)
    np.testing.assert_allclose(moments.variance, differences.var(axis=0, dtype=float), rtol=1e-4)
    assert moments.deviations.shape == (20, 7)
    assert cdist(moments.deviations + moments.mean, differences).min(axis=1).max() < 1e-3


def test_geometry_matches_dense_distances_and_cosine(rng):
    labels = np.arange(3).repeat(10)
    train, test = make_clips(labels, rng), make_clips(labels, rng)
    statistics = combine_moments(CleanMoments.measure(train, labels))
    cholesky = np.linalg.cholesky(np.eye(FEATURE_COUNT) + statistics.factor.T @ statistics.factor)
    rows, means = (
        np.linalg.solve(cholesky, ((each - train.mean(axis=0)) / statistics.std).T).T
        for each in (test, statistics.means)
    )
    variances = np.array([9 * train[labels == label].var(axis=0, ddof=1) for label in range(3)])
    variances = (variances + 3 * np.square(statistics.std)) / 12
    expected = [
        np.log(cdist(rows, means, "sqeuclidean").min(axis=1) / FEATURE_COUNT),
        1 - cdist(rows, means, "cosine").min(axis=1),
        np.log((np.square(test - statistics.means[labels]) / variances[labels]).mean(axis=1)),
    ]
    np.testing.assert_allclose(fit_class_geometry(statistics).measure_clips(test).T, expected, atol=1e-2)


def test_subclasses_separate_classes_with_equal_means(rng):
    labels, signs = np.arange(2).repeat(40), np.tile([1, -1], 40)[:, None]
    train, test = (signs * make_clips(labels, rng) for _ in range(2))
    differences = measure_differences(rng.normal(size=train.shape))
    fitted = nuisance.fit_robust_expert(train, labels, differences, 2)
    assert (fitted.compute_scores(test).argmax(axis=1) == labels).mean() > 0.95


def test_clean_and_shifted_clips_are_labeled_correctly(classifier, rng):
    labels = np.arange(4).repeat(100)
    clean = make_clips(labels, rng)
    shifted = change_recorder(clean, rng)
    assert (classifier.experts.matched.compute_scores(shifted).argmax(axis=1) == labels).mean() < 0.7
    for vectors in (clean, shifted):
        result = assess(classifier, vectors)
        assert (result.probabilities.argmax(axis=1) == labels).mean() > 0.95
        assert compute_novel_share(result) < 0.1
    assert assess(classifier, clean).shift.mean() < 0.3 < 0.7 < assess(classifier, shifted).shift.mean()


def test_unknown_class_is_novel(classifier, rng):
    assert compute_novel_share(assess(classifier, make_clips(np.full(100, 4), rng))) > 0.9


@pytest.mark.parametrize("seconds", [0.5, 5.0])
def test_clip_far_along_a_class_direction_is_novel(classifier, seconds, rng):
    vectors = 50 * make_clips(np.arange(4).repeat(10), rng)
    assert assess(classifier, vectors, seconds).known_probability.max() < 0.1


def test_confidence_of_clean_clips_is_near_their_accuracy(classifier, rng):
    labels = np.arange(4).repeat(100)
    result = assess(classifier, make_clips(labels, rng))
    accuracy = (result.probabilities.argmax(axis=1) == labels).mean()
    assert compute_confidence(result).mean() == pytest.approx(accuracy, abs=0.07)


def test_short_windows_are_rarely_confidently_wrong(classifier, rng):
    labels = np.arange(4).repeat(100)
    result = assess(classifier, crop_clips(make_clips(labels, rng), rng), seconds=0.5)
    is_wrong = result.probabilities.argmax(axis=1) != labels
    assert is_wrong.mean() > 0.15
    assert (is_wrong & (compute_confidence(result) >= 0.8)).mean() < 0.05


def test_stored_state_gives_same_result_for_single_clips(classifier, rng, tmp_path):
    hdf5.write_file(tmp_path / "model.h5", classifier.to_state())
    restored = RobustClassifier.from_state(hdf5.read_file(tmp_path / "model.h5"))
    vectors = change_recorder(make_clips(np.arange(5), rng), rng)
    actual = [compute_confidence(assess(restored, vector[None]))[0] for vector in vectors]
    np.testing.assert_allclose(actual, compute_confidence(assess(classifier, vectors)), atol=1e-9)


@pytest.mark.parametrize(
    "folds", [np.tile(np.arange(3), 2), np.arange(2).repeat(3)], ids=["valid", "unusable"]
)
def test_two_classes_with_three_clips(folds, rng):
    labels = np.arange(2).repeat(50)
    result = assess(fit_classifier(np.arange(2).repeat(3), rng, folds), make_clips(labels, rng))
    assert (result.probabilities.argmax(axis=1) == labels).mean() > 0.9
    assert compute_novel_share(result) < 0.1


def test_inner_models_see_no_held_out_clip_or_copy(monkeypatch):
    calls, fit_experts = [], robust.fit_experts

    def fit_without_held_out_rows(vectors, labels, copies, clip_mask, subclass_count):
        calls.append(clip_mask)
        vectors, copy_vectors = vectors.copy(), copies.read_vectors(np.arange(len(copies.sources)))
        vectors[~clip_mask] = copy_vectors[~clip_mask[copies.sources]] = np.nan
        copies = copies._replace(read_vectors=copy_vectors.__getitem__)
        return fit_experts(vectors, labels, copies, clip_mask, subclass_count)

    labels = np.arange(2).repeat(9)
    expected = fit_classifier(labels, np.random.default_rng(0)).holdout
    monkeypatch.setattr(robust, "fit_experts", fit_without_held_out_rows)
    actual = fit_classifier(labels, np.random.default_rng(0)).holdout
    np.testing.assert_array_equal(calls[1:], np.arange(18) % 3 != np.arange(3)[:, None])
    np.testing.assert_array_equal(actual.probabilities, expected.probabilities)
