"""Each feature's mean contribution, helped by what is known of its column in the background.

A contribution depends above all on the value that the feature has in the reference row, and all
those values are known. So the draws are grouped, a line is fitted within the groups, and the fit
is averaged over the whole background (a post-stratified regression estimator). There is one
group at first, then ranges of the value, and a group of its own for a row drawn repeatedly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.topshap.row_sampling import HUGE, N_PROBES, Profiles, is_different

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


class _Column(NamedTuple):
    """A feature in the background: its values, the sample's, and its entries in `Profiles`."""

    values: Floats
    own: float
    centre: float
    share: float
    n_rows: int


@kernel
def fit_features(
    sample: Floats, rows: Floats, weights: Floats, profiles: Profiles, features: Ints, draws: Draws
) -> Fit:
    """The fit of each of `features`, given the background's rows and weights."""
    found = np.zeros((5, len(features)))
    joint = np.zeros(draws.rows.shape[1])
    for at, feature in enumerate(features):
        about = profiles.mean[feature], profiles.share[feature], profiles.n_rows[feature]
        column = _Column(rows[:, feature], sample[feature], *about)
        values = np.zeros(len(joint))
        n_draws = 0
        for draw in range(len(joint)):
            values[draw] = _centred(column.values[draws.rows[at, draw]], column.centre)
            n_draws += draw >= N_PROBES and draws.weights[at, draw] > 0
        if n_draws >= 2 * min(column.n_rows, DRAWS_PER_RANGE):
            strata = _group(column, weights, draws.rows[at], draws.weights[at].copy(), values)
        else:
            everyone = np.zeros(len(joint), np.int64)
            whole = profiles.share[feature : feature + 1]
            strata = Strata(whole, np.zeros(1), everyone, draws.weights[at])
        _regress(draws.observed[at], values, at, strata, found, joint)
    joint_variance = 0.0
    for error in joint:
        joint_variance += error**2
    return Fit(found[0], found[1], found[2], found[3], found[4], joint_variance)


@kernel
def _centred(value: float, centre: float) -> float:
    """Missing and infinite values count as the centre."""
    return value - centre if abs(value) < HUGE else 0.0


@kernel
def _group(
    column: _Column, row_weights: Floats, rows: Ints, weights: Floats, values: Floats
) -> Strata:
    """Ranges of the value, and after them a group for each row that stands apart."""
    is_apart = _set_apart(column, row_weights, rows, weights)
    rest = np.zeros(len(rows))
    n_rest = 0
    for draw in range(N_PROBES, len(rows)):
        if weights[draw] and not is_apart[rows[draw]]:
            rest[n_rest] = values[draw]
            n_rest = n_rest + 1
    edges = _cut(np.sort(rest[:n_rest]), max(DRAWS_PER_RANGE, n_rest // MAX_RANGES))
    n_groups = n_ranges = len(edges) + (n_rest > 0)
    shares = np.zeros(n_ranges + len(rows))
    centres = np.zeros(n_ranges)
    group_of = np.zeros(len(is_apart), np.int64)
    for row, value in enumerate(column.values):
        if is_apart[row]:
            group_of[row] = n_groups
            shares[n_groups] = row_weights[row]
            n_groups = n_groups + 1
        elif is_different(value, column.own):
            value = _centred(value, column.centre)
            group = 0
            for at in range(len(edges)):
                group += edges[at] < value
            group_of[row] = group
            shares[group] += row_weights[row]
            centres[group] += row_weights[row] * value
    for group in range(n_ranges):
        centres[group] /= shares[group]
    groups = np.zeros(len(rows), np.int64)
    for draw, row in enumerate(rows):
        groups[draw] = group_of[row]
    return Strata(shares[:n_groups], centres, groups, weights)


@kernel
def _set_apart(column: _Column, row_weights: Floats, rows: Ints, weights: Floats) -> Bools:
    """Which rows were drawn often enough for a group of their own. Adjusts the others' weights."""
    counts = np.zeros(len(row_weights), np.int64)
    n_seen = 0
    n_samples = 0.0
    for draw in range(N_PROBES, len(rows)):
        if weights[draw]:
            n_seen += counts[rows[draw]] == 0
            counts[rows[draw]] += 1
            n_samples += weights[draw] / column.share
    least = 2
    while True:
        is_apart = np.zeros(len(counts), np.bool_)
        n_apart = 0
        n_rest = 0
        for draw in range(N_PROBES, len(rows)):
            # A row drawn twice by luck stays in its range while others are unseen, for its
            # contribution is the only sign of what they may hold.
            row = rows[draw]
            is_due = n_seen == column.n_rows or n_samples * row_weights[row] >= 2 * weights[draw]
            if weights[draw] and is_due and counts[row] >= least and not is_apart[row]:
                is_apart[row] = True
                n_apart = n_apart + 1
        for draw in range(N_PROBES, len(rows)):
            n_rest += weights[draw] > 0 and not is_apart[rows[draw]]
        if n_apart == 0 or n_apart == column.n_rows or n_rest >= DRAWS_PER_RANGE // 2:
            break
        least += least // 2
    for draw in range(N_PROBES, len(rows)):
        if n_apart and weights[draw] and not is_apart[rows[draw]]:
            # A row left in its range stands at least for itself, however good its chances were.
            row = rows[draw]
            weights[draw] = max(weights[draw], n_samples * row_weights[row] / counts[row])
    return is_apart


@kernel
def _cut(ordered: Floats, least: int) -> Floats:
    """Edges between different values, which leave at least `least` draws in each range."""
    edges = np.zeros(len(ordered) // least)
    n_edges = 0
    start = 0
    for at in range(least, len(ordered) - least + 1):
        middle = (ordered[at - 1] + ordered[at]) / 2
        if at - start >= least and middle < ordered[at]:
            edges[n_edges] = middle
            n_edges = n_edges + 1
            start = at
    return edges[:n_edges]


@kernel
def _regress(
    observed: Floats, values: Floats, feature: int, strata: Strata, found: Floats, joint: Floats
) -> None:
    """Weighted least squares with a level per group and one slope, and its sandwich variance.

    Fills the feature's column of `found`, and adds each draw's part in the error to `joint`.
    """
    shares, centres, groups, weights = strata
    n_draws = 0
    n_groups = len(shares)
    mass = np.zeros(n_groups)
    level = np.zeros(n_groups)
    middle = np.zeros(n_groups)
    for at in range(N_PROBES, len(weights)):
        if weights[at]:
            # Running means stay exact while all values are the same.
            group = groups[at]
            n_draws = n_draws + 1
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
    found[0, feature] = mean + slope * shift
    found[1, feature] = variance
    found[2, feature] = n_draws - n_groups - 1
    found[3, feature] = surprise
    found[4, feature] = probe_surprise
