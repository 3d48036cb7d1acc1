"""Each feature's mean contribution, helped by what is known of its column in the background.

A contribution depends above all on the value that the feature has in the reference row, and all
those values are known. So the draws are grouped, a line is fitted within the groups, and the fit
is averaged over the whole background (a post-stratified regression estimator). There is one
group at first, then ranges of the value, and a group of its own for a row drawn repeatedly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.topshap.game import Game
from tdaxai.topshap.references import N_PROBES, Profiles, is_different

DRAWS_PER_RANGE = 32
MAX_RANGES = 32


class Draws(NamedTuple):
    """Background rows, their weights and the contributions met there, a row per feature.

    The first `N_PROBES` columns are probes, which are not random and stay out of the fit.
    """

    rows: Ints
    weights: Floats
    observed: Floats

    def map(self, function: Callable[[Any], Any]) -> "Draws":
        """The same done to each part."""
        return Draws(*map(function, self))


class Strata(NamedTuple):
    """Each group's share of the background and its mean value; each draw's group and weight."""

    shares: Floats
    centres: Floats
    groups: Ints
    weights: Floats


class Fit(NamedTuple):
    """Each feature's mean, with its variance and degrees of freedom.

    `surprise` is the furthest that a draw lies from the fit, times its weight, and
    `probe_surprise` the same for probes. `joint_variance` is that of the sum of the means.
    """

    mean: Floats
    variance: Floats
    dof: Floats
    surprise: Floats
    probe_surprise: Floats
    joint_variance: float


def fit_features(game: Game, profiles: Profiles, features: Ints, draws: Draws) -> Fit:
    """The fit of each of `features`."""
    values = game.rows[draws.rows, features[:, None]]
    # Missing and infinite values count as the centre.
    values = np.where(np.isfinite(values), values - profiles.mean[features, None], 0.0)
    found, joint = np.zeros((5, len(features))), np.zeros(values.shape[1])
    counts = np.count_nonzero(draws.weights[:, N_PROBES:], axis=1)
    shares = profiles.share[features]
    is_grouped = counts >= 2 * np.minimum(profiles.n_rows[features], DRAWS_PER_RANGE)
    _regress_ungrouped(draws, values, shares, np.flatnonzero(~is_grouped), found, joint)
    for at in np.flatnonzero(is_grouped).tolist():
        strata = _group(game, profiles, features[at], draws.rows[at], draws.weights[at], values[at])
        _regress(draws.observed[at], values[at], at, strata, found, joint)
    return Fit._make([*found, joint @ joint])


def _group(
    game: Game, profiles: Profiles, feature: int, rows: Ints, weights: Floats, values: Floats
) -> Strata:
    """Ranges of the value, and after them a group for each row that was drawn repeatedly."""
    drawn = N_PROBES + np.flatnonzero(weights[N_PROBES:])
    counts = np.bincount(rows[drawn], minlength=len(game.rows))
    # The draws that each row's chances would give it. A row drawn twice by luck stays in its
    # range while others are unseen, for its contribution is the only sign of what they may hold.
    due = weights[drawn].sum() / profiles.share[feature] * game.weights[rows[drawn]]
    seen = counts[rows[drawn]]
    if np.count_nonzero(counts) < profiles.n_rows[feature]:
        counts[rows[drawn[due < 2 * weights[drawn]]]] = 1
    least = 2
    while True:
        repeated, rest = np.flatnonzero(counts >= least), drawn[counts[rows[drawn]] < least]
        if len(repeated) == profiles.n_rows[feature]:
            groups = np.searchsorted(repeated, rows)
            return Strata(game.weights[repeated], np.zeros(0), groups, weights)
        if len(rest) >= DRAWS_PER_RANGE // 2 or not len(repeated):
            break
        least += least // 2
    edges = _cut(np.sort(values[rest]), max(DRAWS_PER_RANGE, len(rest) // MAX_RANGES))
    own, centre = game.sample[feature], profiles.mean[feature]
    shares, centres = _tally(
        game.rows, feature, own, centre, game.weights * (counts < least), edges
    )
    groups = np.searchsorted(edges, values)
    if len(repeated):
        by_row = len(shares) + np.searchsorted(repeated, rows)
        groups = np.where(counts[rows] >= least, by_row, groups)
        shares = np.concatenate([shares, game.weights[repeated]])
        # A row left in its range stands at least for itself, however good its chances were.
        weights = weights.copy()
        weights[rest] = np.maximum(weights[drawn], due / seen)[counts[rows[drawn]] < least]
    return Strata(shares, centres, groups, weights)


@kernel
def _cut(ordered: Floats, least: int) -> Floats:
    """Edges between different values, which leave at least `least` draws in each range."""
    edges, n_edges, start = np.zeros(len(ordered) // least), 0, 0
    for at in range(least, len(ordered) - least + 1):
        middle = (ordered[at - 1] + ordered[at]) / 2
        if at - start >= least and middle < ordered[at]:
            edges[n_edges], n_edges, start = middle, n_edges + 1, at
    return edges[:n_edges]


@kernel
def _tally(
    rows: Floats, feature: int, own: float, centre: float, weights: Floats, edges: Floats
) -> tuple[Floats, Floats]:
    """Each range's weight among the rows that differ, and its mean value."""
    shares, centres = np.zeros(len(edges) + 1), np.zeros(len(edges) + 1)
    for row in range(len(rows)):
        value = rows[row, feature]
        if is_different(value, own):
            value, group = value - centre if np.isfinite(value) else 0.0, 0
            for at in range(len(edges)):
                group += edges[at] < value
            shares[group] += weights[row]
            centres[group] += weights[row] * value
    for group in range(len(shares)):
        centres[group] /= shares[group]
    return shares, centres


@kernel
def _regress_ungrouped(
    draws: Draws, values: Floats, shares: Floats, features: Ints, found: Floats, joint: Floats
) -> None:
    """The early fits, when there are many features and each has one group."""
    groups = np.zeros(len(joint), np.int64)
    for at in features:
        strata = Strata(shares[at : at + 1], np.zeros(1), groups, draws.weights[at])
        _regress(draws.observed[at], values[at], at, strata, found, joint)


@kernel
def _regress(
    observed: Floats, values: Floats, feature: int, strata: Strata, found: Floats, joint: Floats
) -> None:
    """Weighted least squares with a level per group and one slope, and its sandwich variance.

    Fills the feature's column of `found`, and adds each draw's part in the error to `joint`.
    """
    shares, centres, groups, weights = strata
    n_draws, n_groups = 0, len(shares)
    mass, level, middle = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups)
    for at in range(N_PROBES, len(weights)):
        if weights[at]:
            # Running means stay exact while all values are the same.
            group, n_draws = groups[at], n_draws + 1
            mass[group] += weights[at]
            level[group] += (observed[at] - level[group]) * (weights[at] / mass[group])
            middle[group] += (values[at] - middle[group]) * (weights[at] / mass[group])
    spread = slope = mean = shift = 0.0
    for at in range(N_PROBES, len(weights)):
        if weights[at]:
            offset = values[at] - middle[groups[at]]
            spread += weights[at] * offset**2
            slope += weights[at] * offset * (observed[at] - level[groups[at]])
    spread = spread or np.inf
    slope /= spread
    for group in range(n_groups):
        mean += shares[group] * level[group]
    for group in range(len(centres)):  # groups of one row need none
        shift += shares[group] * (centres[group] - middle[group])
    variance = surprise = probe_surprise = 0.0
    for at in range(len(weights)):
        if not weights[at]:
            continue
        group = groups[at]
        offset = values[at] - middle[group]
        residual = observed[at] - level[group] - slope * offset
        if at < N_PROBES:
            probe_surprise = max(probe_surprise, weights[at] * abs(residual))
            continue
        surprise = max(surprise, weights[at] * abs(residual))
        # A draw pulls the fit towards itself, so its residual understates its error.
        by_level = max(1 - weights[at] / mass[group], 1e-4)
        by_both = max(by_level - weights[at] * offset**2 / spread, 1e-4)
        influence = weights[at] * (shares[group] / mass[group] + shift * offset / spread)
        error = influence * residual * by_level**0.5 / by_both
        variance += error**2
        joint[at] += error
    found[0, feature], found[1, feature] = mean + slope * shift, variance
    found[2, feature], found[3, feature] = n_draws - n_groups - 1, surprise
    found[4, feature] = probe_surprise
