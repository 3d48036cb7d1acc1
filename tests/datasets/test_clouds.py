import numpy as np
import pytest
from diagram_cases import close
from scipy import stats

from tdaxai.datasets import curved_disc, make_curved_discs, make_orbits


def test_orbits_follow_the_linked_twist_map():
    clouds, labels = make_orbits(2, 50, random_state=0)
    assert labels[4] == "r=4.3"
    (x, y), (next_x, next_y) = clouds[4, :-1].T, clouds[4, 1:].T
    close(next_x, (x + 4.3 * y * (1 - y)) % 1)
    close(next_y, (y + 4.3 * next_x * (1 - next_x)) % 1)
    close(make_orbits(2, 50, random_state=0)[0], clouds, 0)


@pytest.mark.parametrize("curvature", [-2, 2])
def test_discs_are_uniform_and_obey_the_law_of_cosines(curvature):
    chart, distances = curved_disc(curvature, 800, random_state=0)
    scale = np.sqrt(complex(curvature))
    angles, turns = 2 * np.arctan(scale * np.hypot(*chart.T) / 2), np.arctan2(*chart.T)
    sines = np.outer(np.sin(angles), np.sin(angles)) * np.cos(turns - turns[:, None])
    close(np.cos(scale * distances), np.outer(np.cos(angles), np.cos(angles)) + sines)
    areas = ((1 - np.cos(angles)) / (1 - np.cos(scale))).real
    assert stats.kstest(areas, "uniform").pvalue > 0.01


def test_the_flat_disc_is_the_limit_of_the_others():
    close(*(next(make_curved_discs([k], 30, random_state=0)) for k in (0, 1e-10)))
    with pytest.raises(ValueError, match="under π²"):
        curved_disc(10)
