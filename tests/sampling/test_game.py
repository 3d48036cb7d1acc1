"""What every game inherits, on a game that only knows how to score, against brute force."""

import brute_force
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tdaxai.explainer import last
from tdaxai.explanation import Explanation
from tdaxai.sampling.enumeration import enumerate_game, enumeration_cost
from tdaxai.sampling.game import Game
from tdaxai.sampling.plain import PlainSampler
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.game import TableGame
from tdaxai.topshap.solve import solve

RNG = np.random.default_rng(0)
SAMPLE = RNG.normal(size=7)
ROWS = RNG.normal(size=(4, 7))
ROWS[1, :3] = SAMPLE[:3]
ROWS[2] = SAMPLE
WEIGHTS = np.array([0.1, 0.4, 0.2, 0.3])
GROUPS = np.array([0, 0, 1, 2, 3, 3, 4])


def model(rows):
    wave = np.sin(rows @ np.arange(rows.shape[1]) / 4)
    return wave + rows[:, 0] * rows[:, 2] * rows[:, -1] + 20 * rows[:, 1] ** 2


class GroupGame(Game):
    """Groups of columns as players, against weighted rows, in batches that cut everything."""

    def __init__(self):
        super().__init__(5, WEIGHTS, batch_size=7)
        self.n_scored = 0

    def differing(self, references):
        return (ROWS[references] != SAMPLE) @ (GROUPS[:, None] == np.arange(5))

    def _score(self, masks, references):
        assert len(masks) <= self.batch_size
        self.n_scored += len(masks)
        return model(np.where(masks[:, GROUPS], SAMPLE, ROWS[references]))


def scores_against_each_row(mask):
    return model(np.where(mask[GROUPS], SAMPLE, ROWS))


TRUTH = brute_force.shapley(scores_against_each_row, 5) @ WEIGHTS


def table_game(sample, rows, batch_size=999):
    def overwriting(mixed):
        mixed[:, 0] = model(mixed)
        return mixed[:, 0]

    return TableGame(
        score=overwriting,
        sample=sample,
        prediction=model(sample[None])[0],
        rows=rows,
        row_scores=model(rows),
        weights=np.full(len(rows), 1 / len(rows)),
        batch_size=batch_size,
    )


def test_worth_is_against_one_reference_or_the_weighted_mean():
    masks = np.random.default_rng(1).random((9, 5)) < 0.5
    references = np.arange(9) % 4
    scores = np.array([scores_against_each_row(mask) for mask in masks])
    game = GroupGame()
    assert_allclose(game.worth(masks), scores @ WEIGHTS)
    assert_allclose(game.worth(masks, references), scores[np.arange(9), references])
    assert game.n_evaluations == game.n_scored == 9 * 4 + 9


def test_enumeration_spends_rows_only_on_players_that_differ():
    game = GroupGame()
    estimate = enumerate_game(game)
    assert_allclose(estimate.mean, TRUTH, atol=1e-14)
    assert estimate.n_evaluations == enumeration_cost(game) == game.n_scored == 32 + 8 + 32


def test_known_ends_are_not_scored():
    class WithEnds(GroupGame):
        def known_ends(self, references):
            return model(ROWS[references]), model(np.tile(SAMPLE, (len(references), 1)))

    game = WithEnds()
    estimate = enumerate_game(game)
    assert_allclose(estimate.mean, TRUTH, atol=1e-14)
    assert estimate.n_evaluations == game.n_scored == 30 + 6 + 30


def test_plain_sampling_reaches_brute_force_at_two_rows_a_contribution():
    game = GroupGame()
    estimate = PlainSampler(game, 0, first_block=3000).draw(np.ones(5, bool), 3000)
    half = estimate.half_widths(0.999)
    assert (np.abs(estimate.mean - TRUTH) <= half).all()
    assert half.max() < 0.2 * np.abs(TRUTH).max()
    assert estimate.n_evaluations == game.n_scored == 2 * 5 * 3000


@pytest.mark.parametrize("is_table", [False, True])
def test_flips_give_each_contribution_and_share_their_coalitions(is_table):
    rng = np.random.default_rng(2)
    game = table_game(SAMPLE, ROWS, batch_size=7) if is_table else GroupGame()
    groups = np.arange(7) if is_table else GROUPS
    coalitions = rng.random((6, game.n_players)) < 0.5
    draws, references, players = rng.integers([6, 4, game.n_players], size=(60, 3)).T
    members = coalitions[draws][:, groups]
    own = groups == players[:, None]
    joined = model(np.where(members | own, SAMPLE, ROWS[references]))
    left = model(np.where(members & ~own, SAMPLE, ROWS[references]))
    added, n_rows = game.contributions(coalitions, draws, references, players)
    assert_allclose(added, joined - left, atol=1e-14)
    assert n_rows == game.n_evaluations == 60 + len(set(zip(draws, references, strict=True)))


@pytest.mark.parametrize(
    ("n_rows", "n_features", "prefer_exact", "is_enumerated"),
    [
        (32, 8, False, True),
        (33, 8, False, False),
        (1, 13, True, True),
        (1, 14, True, False),
        (128, 12, True, True),
        (129, 12, True, False),
        (17_000, 5, True, True),
        (9_000, 6, True, False),
    ],
)
def test_when_a_table_is_enumerated(n_rows, n_features, prefer_exact, is_enumerated):
    sample, *rows = np.random.default_rng(3).normal(size=(n_rows + 1, n_features))
    game = table_game(sample, np.array(rows), batch_size=2**15)
    ends = {"base_value": game.base_value, "prediction": game.prediction}
    draft = Explanation(values=sample, lower=sample, upper=sample, method="", output="", **ends)
    result = last(solve(game, draft, Settings(n_samples=24), prefer_exact=prefer_exact))
    assert result.exact == is_enumerated
    assert result.method == ("enumeration" if is_enumerated else "sampling")
