import weakref
from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from scenetree.evaluation.selection import (
    Candidate,
    compute_descriptor,
    maximize_coverage,
    select_candidates,
)


def make_candidate(name, probabilities, known_probability=1):
    return Candidate(name, np.array(probabilities), known_probability * max(probabilities))


def describe_equally(windows):
    return np.zeros((len(windows), 2))


def select_names(candidates, count, describe_windows=describe_equally, **options):
    return [each.window for each in select_candidates(candidates, count, describe_windows, **options)]


@pytest.mark.parametrize("seed", range(5))
def test_lazy_greedy_matches_exhaustive_greedy(seed):
    rng = np.random.default_rng(seed)
    roots = np.sqrt(softmax(rng.normal(0, 2, (40, 8)), axis=1))
    similarities, weights, expected = roots @ roots.T, rng.random(40), []
    for _ in range(12):
        objectives = [similarities[[*expected, index]].max(axis=0) @ weights for index in range(40)]
        expected.append(np.argmax(objectives))
    assert maximize_coverage(similarities, weights, 12) == expected


def test_uncertain_and_novel_windows_precede_confident_ones():
    candidates = [
        *[make_candidate("confident", [0.999, 0.0005, 0.0005])] * 20,
        make_candidate("uncertain", [0, 0.5, 0.5]),
        make_candidate("novel", [0.999, 0.0005, 0.0005], known_probability=0.1),
    ]
    assert set(select_names(candidates, 2)) == {"uncertain", "novel"}


def test_duplicates_follow_all_distinct_windows():
    candidates = [*[make_candidate("duplicate", [0.5, 0.5, 0])] * 9, make_candidate("confident", [0, 0, 1])]
    assert select_names(candidates, 3) == ["duplicate", "confident", "duplicate"]


def test_spectrograms_separate_windows_with_equal_predictions(rng):
    spectra = dict(zip(["wind", "engine", "insects"], rng.normal(0, 15, (3, 32)), strict=True))
    candidates = [make_candidate(name, [1, 0], 0) for name in ["wind"] * 10 + ["engine"] * 5 + ["insects"]]

    def describe_windows(names):
        log_mels = {name: spectrum + rng.normal(size=(9, 32)) for name, spectrum in spectra.items()}
        return [compute_descriptor(log_mels[name]) for name in names]

    assert set(select_names(candidates, 3, describe_windows)) == spectra.keys()


def test_stream_keeps_rare_windows_in_bounded_memory(rng):
    references, live_counts = [], []

    def generate_candidates():
        for index in range(2000):
            name, scores = {7: ("rare", [0, 0, 9, 9])}.get(index, ("common", [9, 9, 0, 0]))
            candidate = make_candidate(name, softmax(rng.normal(scores, 0.01)))
            references.append(weakref.ref(candidate.probabilities))
            if index % 99 == 0:
                live_counts.append(sum(reference() is not None for reference in references))
            yield candidate

    assert Counter(select_names(generate_candidates(), 2, pool_size=50)) == {"common": 1, "rare": 1}
    assert max(live_counts) <= 150


def test_dropped_windows_still_count():
    candidates = [make_candidate("frequent", [0.5, 0.5, 0, 0])] * 40
    candidates += [make_candidate("infrequent", [0, 0, 0.5, 0.5])] * 4
    assert select_names(candidates, 2, pool_size=4) == ["frequent", "infrequent"]


def test_count_may_exceed_the_candidates():
    assert select_names([], 3) == []
    assert select_names([make_candidate("only", [1, 0])], 3) == ["only"]
