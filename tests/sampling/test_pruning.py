"""The rules, on players whose samples are normal with known means."""

import numpy as np
import pytest

from tdaxai.explanation import Explanation
from tdaxai.sampling.estimate import Estimate, Moments
from tdaxai.sampling.loop import EveryPlayer, run
from tdaxai.sampling.pruning import PaperTopK, TopK, TopKSettings


class NormalSampler:
    def __init__(self, means, spreads, block, seed):
        self.means, self.spreads, self.block = means, spreads, block
        self.moments, self.rng, self.n = Moments(len(means)), np.random.default_rng(seed), 0

    def draw(self, active, remaining):
        size, moments = min(self.block, remaining), self.moments
        samples = self.rng.normal(self.means, self.spreads, (size, len(active)))
        moments.add(samples[:, active], active)
        self.n += size
        known = moments.mean.copy(), moments.variance_of_mean, moments.count - 1
        return Estimate(*known, self.n, moments.count.sum())


def play(means, spreads=1.0, rule=TopK, block=25, **keywords):
    means, settings = np.array(means, float), TopKSettings(**keywords)
    nothing = dict.fromkeys(["values", "lower", "upper"], np.zeros(len(means)))
    draft = Explanation(**nothing, base_value=0, prediction=means.sum(), method="", output="")
    sampler = NormalSampler(means, spreads, block, settings.random_state)
    return list(run(sampler, rule(len(means), settings), draft, settings)), sampler.moments.count


def test_the_top_is_by_absolute_value_and_includes_ties():
    [*_, result], _ = play([0.5, -5, 3, -3, 1, 0], k=2)
    assert result.top[0] == 1 and set(result.top) == {1, 2, 3}
    assert result.converged and (result.upper - result.values)[result.top].max() <= 0.05 * 5.3


def test_a_pruned_player_keeps_its_moment_and_its_last_interval():
    frames, _ = play(np.linspace(0, 3, 12), k=2)
    last = frames[-1]
    assert len(set(last.pruned_at)) > 2
    for player in np.flatnonzero(last.pruned_at >= 0):
        [then] = [frame for frame in frames if frame.n_samples == last.pruned_at[player]]
        assert (then.lower[player], then.upper[player]) == (last.lower[player], last.upper[player])
        assert max(then.upper[player], -then.lower[player]) < then.threshold


def test_confidence_holds_over_many_looks_where_the_printed_rule_fails():
    # The two players tie, so pruning either is an error.
    options = {"k": 1, "block": 5, "warm_up": 5, "confidence": 0.5, "n_samples": 300}
    errors = {
        rule: sum(
            len(play([5, 5], rule=rule, random_state=seed, **options)[0][-1].top) < 2
            for seed in range(40)
        )
        for rule in (TopK, PaperTopK)
    }
    assert errors[TopK] <= 4 and errors[PaperTopK] >= 12


def test_the_last_intervals_hold_together():
    means, n_held = np.array([4, 3, 2.9, 1, 0]), 0
    for seed in range(100):
        result = play(means, k=3, confidence=0.8, random_state=seed)[0][-1]
        n_held += ((result.lower <= means) & (means <= result.upper))[result.top].all()
    assert n_held >= 80


def test_the_set_is_settled_before_the_order_and_that_before_the_values():
    results = [
        play([10, 9.5, 9, 1, 0], k=3, stop=stop, tolerance=0.005)[0][-1]
        for stop in ("set", "order", "values")
    ]
    assert results[0].n_samples < results[1].n_samples < results[2].n_samples
    assert all(result.converged and set(result.top) == {0, 1, 2} for result in results)
    assert (results[1].lower[:2] > results[1].upper[1:3]).all()


@pytest.mark.parametrize("stop", ["set", "order"])
def test_true_ties_do_not_keep_a_run_going(stop):
    result = play([5, 5, 5, 1], k=2, stop=stop)[0][-1]
    assert result.converged and set(result.top) == {0, 1, 2}


def test_sure_winners_and_likely_losers_are_not_sampled():
    [*_, result], counts = play([10, 5, 4], [0.1, 12, 0.1], k=2, tolerance=0.05)
    assert set(result.top) >= {0, 1}
    assert counts[1] == result.n_samples > 20 * max(counts[0], counts[2])
    assert result.pruned_at[0] == -1 and result.pruned_at[2] not in (0, counts[2])


def test_a_fixed_count_is_drawn_for_every_finalist():
    [*_, result], counts = play([10, 5, 0], 0.1, k=2, n_samples=110)
    assert result.n_samples == 110 and counts.tolist() == [110, 110, 25]


def test_without_k_the_sum_is_exact_and_the_run_stops_at_the_tolerance():
    frames, _ = play([3, -2, 1], rule=EveryPlayer)
    assert all(frame.values.sum() == pytest.approx(2) for frame in frames)
    widths = [(f.upper - f.values).max() / np.abs(f.values).max() for f in frames]
    assert widths[-1] <= 0.02 < min(widths[:-1])


@pytest.mark.parametrize(
    "keywords",
    [
        {"k": 0},
        {"stop": "never"},
        {"warm_up": 1},
        {"confidence": 95},
        {"tolerance": -1},
        {"method": "fast"},
        {"n_samples": 0},
    ],
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        TopKSettings(**keywords)
