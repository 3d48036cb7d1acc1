"""One feature's mean contribution, helped by what is known of its column in the background.

A contribution depends above all on the value that the feature has in the reference row, and all
those values are known. So the draws are grouped, a line is fitted within the groups, and the fit
is averaged over the whole background (a post-stratified regression estimator). There is one
group at first, then ranges of the value, and at last a group per background row.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.topshap.game import Game
from tdaxai.topshap.references import Profiles, is_different

DRAWS_PER_RANGE = 32
MAX_RANGES = 32


class Strata(NamedTuple):
    """Each group's share of the background and its mean value, and the group of each given row."""

    shares: Floats
    centres: Floats
    groups: Ints


class Fit(NamedTuple):
    """A mean, and each draw's part in its error: the squares of `errors` add up to its variance.

    `surprise` is the furthest that a draw lies from the fit, and `probe_surprise` a probe.
    """

    mean: float
    errors: Floats
    dof: int
    surprise: float
    probe_surprise: float


def fit_feature(
    game: Game, profiles: Profiles, feature: int, rows: Ints, chances: Floats, observed: Floats
) -> Fit:
    """The mean over the rows that differ. Probes follow the draws, and have no `chances`."""
    column, centre = game.rows[:, feature], profiles.mean[feature]
    values, n_draws = _centred(column[rows], centre), len(chances)
    strata = Strata(np.ones(1), np.zeros(1), np.zeros(len(rows), dtype=np.int64))
    if _has_every_row_twice(rows[:n_draws], profiles.n_rows[feature]):
        members, first, groups = np.unique(rows, return_index=True, return_inverse=True)
        strata = Strata(game.weights[members] / profiles.share[feature], values[first], groups)
    elif n_draws >= 2 * DRAWS_PER_RANGE:
        edges = _cut(np.sort(values[:n_draws]), max(DRAWS_PER_RANGE, n_draws // MAX_RANGES))
        shares, centres = _tally(column, game.sample[feature], centre, game.weights, edges)
        strata = Strata(shares, centres, np.searchsorted(edges, values))
    return _regress(observed, values, game.weights[rows[:n_draws]] / chances, strata)


def _has_every_row_twice(rows: Ints, n_rows: int) -> bool:
    return len(rows) >= 2 * n_rows and np.count_nonzero(np.bincount(rows) >= 2) == n_rows


@kernel
def _centred(values: Floats, centre: float) -> Floats:
    """Missing and infinite values count as the centre."""
    centred = np.zeros(len(values))
    for at in range(len(values)):
        if np.isfinite(values[at]):
            centred[at] = values[at] - centre
    return centred


@kernel
def _cut(ordered: Floats, least: int) -> Floats:
    """Edges between different values, which leave at least `least` draws in each range."""
    edges, n_edges, start = np.empty(len(ordered) // least), 0, 0
    for at in range(least, len(ordered) - least + 1):
        middle = (ordered[at - 1] + ordered[at]) / 2
        if at - start >= least and middle < ordered[at]:
            edges[n_edges], n_edges, start = middle, n_edges + 1, at
    return edges[:n_edges]


@kernel
def _tally(
    column: Floats, own: float, centre: float, weights: Floats, edges: Floats
) -> tuple[Floats, Floats]:
    """Each range's share of the rows that differ, and its mean value."""
    shares, centres, total = np.zeros(len(edges) + 1), np.zeros(len(edges) + 1), 0.0
    values = _centred(column, centre)
    for row in range(len(column)):
        if is_different(column[row], own):
            group = 0
            for at in range(len(edges)):
                group += edges[at] < values[row]
            shares[group] += weights[row]
            centres[group] += weights[row] * values[row]
            total += weights[row]
    for group in range(len(shares)):
        centres[group] /= shares[group]
        shares[group] /= total
    return shares, centres


@kernel
def _regress(observed: Floats, values: Floats, weights: Floats, strata: Strata) -> Fit:
    """Weighted least squares with a level per group and one slope, and its sandwich variance."""
    shares, centres, groups = strata
    n_draws, n_groups = len(weights), len(shares)
    mass, level, middle = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups)
    for at in range(n_draws):
        # Running means stay exact while all values are the same.
        group = groups[at]
        mass[group] += weights[at]
        level[group] += (observed[at] - level[group]) * (weights[at] / mass[group])
        middle[group] += (values[at] - middle[group]) * (weights[at] / mass[group])
    spread = slope = mean = shift = 0.0
    for at in range(n_draws):
        offset = values[at] - middle[groups[at]]
        spread += weights[at] * offset**2
        slope += weights[at] * offset * (observed[at] - level[groups[at]])
    spread = spread or np.inf
    slope /= spread
    for group in range(n_groups):
        mean += shares[group] * level[group]
        shift += shares[group] * (centres[group] - middle[group])
    errors, surprise, probe_surprise = np.zeros(n_draws), 0.0, 0.0
    for at in range(len(observed)):
        group = groups[at]
        offset = values[at] - middle[group]
        residual = observed[at] - level[group] - slope * offset
        if at >= n_draws:
            probe_surprise = max(probe_surprise, abs(residual))
            continue
        surprise = max(surprise, abs(residual))
        # A draw pulls the fit towards itself, so its residual understates its error.
        by_level = max(1 - weights[at] / mass[group], 1e-4)
        by_both = max(by_level - weights[at] * offset**2 / spread, 1e-4)
        influence = weights[at] * (shares[group] / mass[group] + shift * offset / spread)
        errors[at] = influence * residual * by_level**0.5 / by_both
    return Fit(mean + slope * shift, errors, n_draws - n_groups - 1, surprise, probe_surprise)
