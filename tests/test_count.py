"""The count that sorted scores show."""

import numpy as np
import pytest

from gpudpc.methods.count import count_from_scores


def scores_with(n_peaks, n=20_000, seed=0):
    """Return chance scores with a power-law tail, and peaks 3 to 6 times as high as their top."""
    rng = np.random.default_rng(seed)
    chance = np.arange(1, n + 1) ** -0.4 * rng.uniform(0.95, 1.05, n)
    return rng.permutation(np.concatenate([chance, rng.uniform(3, 6, n_peaks)]))


@pytest.mark.parametrize("n_peaks", [1, 2, 3, 10, 100, 2000])
def test_finds_the_scores_that_stand_clear(backend, n_peaks):
    for seed in range(5):
        scores = backend.asarray(scores_with(n_peaks, seed=seed))
        assert count_from_scores(backend, scores) == n_peaks


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(backend, unit):
    assert count_from_scores(backend, backend.asarray(scores_with(7) * unit)) == 7


def test_scores_of_zero_or_less_make_no_gap(backend):
    scores = np.concatenate([scores_with(5, 300), np.zeros(500), -np.arange(2000.0)])
    assert count_from_scores(backend, backend.asarray(scores)) == 5


def test_a_freak_score_does_not_hide_the_gap(backend):
    assert count_from_scores(backend, backend.asarray(np.append(scores_with(9), 1e12))) == 10


def test_steps_among_ordinary_scores_are_no_gap(backend):
    lattice = np.repeat([20.0, 2.0, 2**0.5, 1.0], [3, 5_000, 20_000, 200_000])
    assert count_from_scores(backend, backend.asarray(lattice)) == 3


@pytest.mark.parametrize("scores", [[0.0], [1.0], [2.0, 1.0], [0.0] * 9, [-1.0] * 9, [4.0] * 99])
def test_no_gap_means_one_cluster(backend, scores):
    assert count_from_scores(backend, backend.asarray(np.array(scores))) == 1
