import brute_force
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tdaxai.sampling.enumeration import all_coalitions, shapley_values
from tdaxai.sampling.estimate import Estimate, Moments, average_twins, balance


@pytest.mark.parametrize("n", [1, 2, 6])
def test_enumeration_matches_the_definition(n):
    table = np.random.default_rng(n).normal(size=(2**n, 3))

    def worth(mask):
        return table[mask @ 2 ** np.arange(n)]

    assert_allclose(shapley_values(worth(all_coalitions(n)).T).T, brute_force.shapley(worth, n))


def test_too_many_coalitions_are_refused():
    with pytest.raises(ValueError, match=r"2\^40 coalitions.*'sampling'"):
        all_coalitions(40)


def test_moments_match_numpy_far_from_zero_and_with_players_left_out():
    samples, moments = 1e8 + np.random.default_rng(0).normal(size=(50, 3)), Moments(3)
    moments.add(samples[:1])
    assert np.isinf(moments.variance_of_mean).all()
    moments.add(samples[1:20])
    moments.add(samples[20:, :2], np.array([True, True, False]))
    columns = samples[:, 0], samples[:, 1], samples[:20, 2]
    assert_allclose(moments.mean, [column.mean() for column in columns], rtol=1e-14)
    assert_allclose(moments.variance_of_mean, [stats.sem(c) ** 2 for c in columns], rtol=1e-6)


def test_intervals_are_students():
    estimate = Estimate(np.zeros(2), np.array([4.0, 0.0]), np.array([5, 5]), 6, 0)
    assert_allclose(estimate.half_widths(0.9), [stats.t.interval(0.9, 5, scale=2)[1], 0])


def test_twins_share_their_mean():
    assert average_twins(np.array([[1.0, 5.0, 3.0]]), np.array([0, 1, 0])).tolist() == [[2, 5, 2]]


@pytest.mark.parametrize(
    ("mean", "variance", "expected"),
    [
        ([1, 1, 1], [0, 1, 3], [1, 2.25, 4.75]),
        ([1, 0, 3], [1, 9, 1], [3, 0, 5]),
        ([1, 0, 3], [np.inf] * 3, [2, 0, 6]),
        ([0, 0, 0], [1, 1, 0], [4, 4, 0]),
    ],
)
def test_balance_moves_the_uncertain_and_spares_null_players(mean, variance, expected):
    assert_allclose(balance(np.array(mean, float), np.array(variance, float), 8.0), expected)
