"""Each feature's mean contribution, helped by what is known of its column in the background.

A contribution depends above all on the value that the feature has in the reference row, and all
those values are known. So the draws are grouped into strata, a line is fitted within them, and the
fit is averaged over the whole background: a post-stratified regression estimator. There is one
stratum at first, then ranges of the value, and a stratum of its own for a row drawn repeatedly.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.tabular.game import TableGame
from tdaxai.topshap.draws import Draws
from tdaxai.topshap.row_sampling import HUGE, N_PROBES, Profiles, is_different

DRAWS_PER_RANGE = 32
MAX_RANGES = 32
LEAST_FREEDOM = 1e-4  # of a residual: 1 less its draw's leverage


class Fit(NamedTuple):
    """Each feature's mean, with its variance and degrees of freedom, and its slope.

    `surprise` is the furthest that a draw lies from the fit, times its weight, and
    `probe_surprise` the same for probes. `errors` holds each sample's part in the error of the
    means' sum.
    """

    mean: Floats
    variance: Floats
    dof: Floats
    slope: Floats
    surprise: Floats
    probe_surprise: Floats
    errors: Floats


class Lines(NamedTuple):
    """A straight line for each of `features`, from its background value to its contribution.

    The line has the height `level` at the value `centre`. `surprise` is as in `Fit`.
    """

    features: Ints
    centre: Floats
    level: Floats
    slope: Floats
    surprise: Floats


class _Strata(NamedTuple):
    """Each stratum's share of the background and its mean value; each draw's stratum and weight."""

    shares: Floats
    centres: Floats
    labels: Ints
    weights: Floats


class _Column(NamedTuple):
    """A feature in the background: its values, the sample's, and its entries in `Profiles`."""

    values: Floats
    own: float
    centre: float
    share: float
    n_rows: int


def fit_strata(game: TableGame, profiles: Profiles, features: Ints, draws: Draws) -> Fit:
    """The fit of each of `features`, with as many strata as its draws can fill."""
    return _fit(game.sample, game.rows, game.weights, profiles, features, draws, True)


def fit_lines(game: TableGame, profiles: Profiles, features: Ints, draws: Draws) -> Lines:
    """The line of each of `features`, with all its draws in one stratum."""
    fit = _fit(game.sample, game.rows, game.weights, profiles, features, draws, False)
    level = fit.mean / profiles.share[features]
    return Lines(features, profiles.mean[features], level, fit.slope, fit.surprise)


@kernel
def _fit(
    sample: Floats,
    rows: Floats,
    weights: Floats,
    profiles: Profiles,
    features: Ints,
    draws: Draws,
    stratify: bool,
) -> Fit:
    """The fit of each of `features`, given the background's rows and weights."""
    size = len(features)
    n_columns = draws.rows.shape[1]
    fit = Fit(
        mean=np.zeros(size),
        variance=np.zeros(size),
        dof=np.zeros(size),
        slope=np.zeros(size),
        surprise=np.zeros(size),
        probe_surprise=np.zeros(size),
        errors=np.zeros(n_columns),
    )
    for at, feature in enumerate(features):
        column = _Column(
            values=rows[:, feature],
            own=sample[feature],
            centre=profiles.mean[feature],
            share=profiles.share[feature],
            n_rows=profiles.n_rows[feature],
        )
        values = np.zeros(n_columns)
        n_draws = 0
        for draw in range(n_columns):
            values[draw] = centred(column.values[draws.rows[at, draw]], column.centre)
            n_draws += draw >= N_PROBES and draws.weights[at, draw] > 0
        if stratify and n_draws >= 2 * min(column.n_rows, DRAWS_PER_RANGE):
            strata = _stratify(column, weights, draws.rows[at], draws.weights[at].copy(), values)
        else:
            labels = np.zeros(n_columns, np.int64)
            strata = _Strata(np.full(1, column.share), np.zeros(1), labels, draws.weights[at])
        _regress(draws.observed[at], values, strata, fit, at)
    return fit


@kernel
def centred(value: float, centre: float) -> float:
    """A value less the centre. Missing and infinite values count as the centre."""
    return value - centre if abs(value) < HUGE else 0.0


@kernel
def _stratify(
    column: _Column, row_weights: Floats, rows: Ints, weights: Floats, values: Floats
) -> _Strata:
    """Ranges of the value, and after them a stratum for each row that stands apart."""
    is_apart = _set_apart(column, row_weights, rows, weights)
    rest = np.zeros(len(rows))
    n_rest = 0
    for draw in range(N_PROBES, len(rows)):
        if weights[draw] and not is_apart[rows[draw]]:
            rest[n_rest] = values[draw]
            n_rest += 1
    edges = _cut(np.sort(rest[:n_rest]), max(DRAWS_PER_RANGE, n_rest // MAX_RANGES))
    n_ranges = len(edges) + (n_rest > 0)

    n_strata = n_ranges
    shares = np.zeros(n_ranges + len(rows))
    centres = np.zeros(n_ranges)
    stratum_of = np.zeros(len(is_apart), np.int64)
    for row, value in enumerate(column.values):
        if is_apart[row]:
            stratum_of[row] = n_strata
            shares[n_strata] = row_weights[row]
            n_strata += 1
        elif is_different(value, column.own):
            offset = centred(value, column.centre)
            stratum = 0
            for at in range(len(edges)):
                stratum += edges[at] < offset
            stratum_of[row] = stratum
            shares[stratum] += row_weights[row]
            centres[stratum] += row_weights[row] * offset
    for stratum in range(n_ranges):
        centres[stratum] /= shares[stratum]

    labels = np.zeros(len(rows), np.int64)
    for draw, row in enumerate(rows):
        labels[draw] = stratum_of[row]
    return _Strata(shares[:n_strata], centres, labels, weights)


@kernel
def _set_apart(column: _Column, row_weights: Floats, rows: Ints, weights: Floats) -> Bools:
    """Which rows were drawn often enough for a stratum each. Adjusts the other draws' weights."""
    counts = np.zeros(len(row_weights), np.int64)
    n_seen = 0
    n_samples = 0.0
    for draw in range(N_PROBES, len(rows)):
        if weights[draw]:
            n_seen += counts[rows[draw]] == 0
            counts[rows[draw]] += 1
            n_samples += weights[draw] / column.share

    # Ask for more and more repeats, until enough draws are left for the other rows' ranges.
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
                n_apart += 1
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
            n_edges += 1
            start = at
    return edges[:n_edges]


@kernel
def _stratum_means(numbers: Floats, strata: _Strata) -> tuple[Floats, Floats]:
    """The weighted mean of the draws' numbers in each stratum, and their total weight."""
    means = np.zeros(len(strata.shares))
    mass = np.zeros(len(strata.shares))
    for draw in range(N_PROBES, len(numbers)):
        weight = strata.weights[draw]
        if weight:
            # A running mean stays exact while all the numbers are the same.
            stratum = strata.labels[draw]
            mass[stratum] += weight
            means[stratum] += (numbers[draw] - means[stratum]) * (weight / mass[stratum])
    return means, mass


@kernel
def _regress(observed: Floats, values: Floats, strata: _Strata, fit: Fit, at: int) -> None:
    """Weighted least squares with a level per stratum and one slope, and its sandwich variance.

    Fills place `at` of the fit, and adds to its `errors`.
    """
    shares, centres, labels, weights = strata
    level, mass = _stratum_means(observed, strata)
    middle, _ = _stratum_means(values, strata)

    n_draws = 0
    spread = 0.0
    covariance = 0.0
    for draw in range(N_PROBES, len(weights)):
        if weights[draw]:
            offset = values[draw] - middle[labels[draw]]
            n_draws += 1
            spread += weights[draw] * offset**2
            covariance += weights[draw] * offset * (observed[draw] - level[labels[draw]])
    spread = spread or np.inf
    slope = covariance / spread

    # The slope carries each range's level from its draws' mean value to its rows' mean value.
    shift = 0.0
    for stratum in range(len(centres)):
        shift += shares[stratum] * (centres[stratum] - middle[stratum])
    for stratum in range(len(shares)):
        fit.mean[at] += shares[stratum] * level[stratum]
    fit.mean[at] += slope * shift
    fit.slope[at] = slope
    fit.dof[at] = n_draws - len(shares) - 1

    for draw, weight in enumerate(weights):
        if not weight:
            continue
        stratum = labels[draw]
        offset = values[draw] - middle[stratum]
        residual = observed[draw] - level[stratum] - slope * offset
        if draw < N_PROBES:
            fit.probe_surprise[at] = max(fit.probe_surprise[at], weight * abs(residual))
            continue
        fit.surprise[at] = max(fit.surprise[at], weight * abs(residual))
        # A draw pulls the fit towards itself, so its residual understates its error.
        by_level = max(1 - weight / mass[stratum], LEAST_FREEDOM)
        by_both = max(by_level - weight * offset**2 / spread, LEAST_FREEDOM)
        influence = weight * (shares[stratum] / mass[stratum] + shift * offset / spread)
        error = influence * residual * by_level**0.5 / by_both
        fit.variance[at] += error**2
        fit.errors[draw] += error
