import brute_force
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdaxai.landscapeshap.node_game import NodeGame
from tdaxai.widgets import LandscapeGame

POINTS = np.array([(1, 5), (2, 6), (3, 4), (2, 6)], dtype=float)


@pytest.mark.parametrize(
    ("position", "layer", "absent"), [(2.5, 1, ()), (3.5, 2, (0,)), (3.5, 4, (1,))]
)
def test_credits_are_the_coalitions_shapley_values(opened, position, layer, absent):
    game = opened(LandscapeGame(POINTS))
    game.position, game.layer, game.absent = position, layer, absent

    def worth(members):
        present = members & ~np.isin(range(4), absent)
        return brute_force.landscape(POINTS[present], [position], layer)[-1].item()

    np.testing.assert_allclose(
        game.wait().explanation.values, brute_force.shapley(worth, 4), atol=1e-12
    )


def test_the_owner_takes_all_as_in_the_papers_example():
    assert NodeGame(POINTS[:3], 2.5, 1).owner_takes_all.tolist() == [1.5, 0, 0]
    assert NodeGame(POINTS[:3], 2.5, 2).owner_takes_all.tolist() == [0, 0.5, 0]
    assert not NodeGame(POINTS[:3], 2.5, 4).owner_takes_all.any()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 4))
def test_no_rank_moves_past_its_bound(seed, n_points, layer):
    before, after = np.sort(np.random.default_rng(seed).uniform(0, 8, (2, n_points, 2)))
    moved, bound = NodeGame(after, 4.0, layer).movement(before)
    assert (moved <= bound + 1e-12).all()


def test_points_come_and_go_down_to_none(opened):
    game = opened(LandscapeGame(POINTS, absent=(2,), selected=1))
    game.remove_point()
    assert (game.points, game.absent) == (((1, 5), (3, 4), (2, 6)), (1,))
    for _ in range(3):
        game.remove_point()
    assert game.wait().explanation.prediction == 0
    game.add_point()
    assert game.wait().explanation.prediction > 0


def test_a_drag_moves_one_point_and_keeps_it_above_the_diagonal(opened):
    game = opened(LandscapeGame(POINTS))
    mark = game.panels[0].marks["points"]
    mark.y = np.where(np.arange(4) == 2, -500, mark.y)
    assert game.points[2] == pytest.approx((3, 3), abs=1e-5)
    assert game.points[:2] == ((1, 5), (2, 6))


@pytest.mark.parametrize("points", [[(0, np.inf)], [(0, 1)] * 11, [(2, 1)]])
def test_unfit_diagrams_are_refused(points):
    with pytest.raises(ValueError, match=r"finite points|before it is born"):
        LandscapeGame(points)
