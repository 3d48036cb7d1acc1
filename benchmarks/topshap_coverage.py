"""How often the true top 5 is inside the result, over many seeds, against exact values.

    python benchmarks/topshap_coverage.py --seeds 300

Each seed draws new data, a new model and a new sample: 60 features and 1,000 background rows.
A model is a sum of terms in at most four features, so each term's values can be enumerated.
"""

import argparse
import itertools
import math

import numpy as np
import pandas as pd

import tdaxai as tx

K, WIDTH, N_ROWS = 5, 60, 1000


def smooth_terms(rng, n_interactions=20):
    """A term per feature, and products and saturating sums of two to four."""
    terms = [([i], lambda z, w=w: w * z[:, 0]) for i, w in enumerate(rng.normal(size=WIDTH))]
    for w in rng.normal(size=n_interactions):
        product, saturated = rng.choice(WIDTH, (2, rng.integers(2, 5)), replace=False)
        terms.append((product, lambda z, w=w: w / 2 * z.prod(axis=1)))
        terms.append((saturated, lambda z, w=w: 2 * w * np.tanh(z.sum(axis=1))))
    return terms


def dense(rng):
    return rng.normal(size=(N_ROWS + 1, WIDTH)), smooth_terms(rng)


def sparse(rng):
    """Counts that are mostly zero, with large effects where they are rarest."""
    shares = rng.choice([0.005, 0.01, 0.02, 0.1, 0.3], WIDTH)
    rows = (rng.random((N_ROWS + 1, WIDTH)) < shares) * rng.integers(1, 4, (N_ROWS + 1, WIDTH))
    effects = zip(rng.choice(WIDTH, 8, replace=False), rng.normal(size=8), strict=True)
    large = [([i], lambda z, w=w / shares[i]: w * z[:, 0]) for i, w in effects]
    return rows.astype(float), smooth_terms(rng) + large


def heavy_tailed(rng):
    rows = rng.standard_t(2, (N_ROWS + 1, WIDTH))
    rows[:, ::2] = rng.lognormal(0, 1.5, (N_ROWS + 1, WIDTH // 2))
    return rows, smooth_terms(rng)


def outliers(rng):
    """Normal columns, a few of which hold a huge value in 0.5% of rows."""
    rows, terms = dense(rng)
    for feature in rng.choice(WIDTH, 6, replace=False):
        rows[rng.choice(N_ROWS, 5), feature] = 500
    return rows, terms


def hidden(rng):
    """Large effects in 1% of rows that no column gives away: in mid-range, or in a pair."""
    rows, terms = dense(rng)
    for i, j, k in rng.choice(WIDTH, (2, 3), replace=False):
        terms.append(([i], lambda z: 400.0 * (np.abs(z[:, 0] - 0.3) < 0.013)))
        terms.append(([j, k], lambda z: -300.0 * (z > 1.28).all(axis=1)))
    return rows, terms


def partners(rng):
    """Large effects of a feature that only the sample has, with one that 1% of the rows have."""
    rows, terms = dense(rng)
    for i, j in rng.choice(WIDTH, (2, 2), replace=False):
        rows[:, i], rows[:, j] = np.arange(N_ROWS + 1) == N_ROWS, rng.random(N_ROWS + 1) < 0.01
        terms.append(([i, j], lambda z: 700 * z.prod(axis=1)))
    return rows, terms


def steps(rng):
    """Only thresholds, as in boosted trees, so that most contributions are exactly zero."""
    terms = []
    for w in rng.standard_t(3, 40):
        features = rng.choice(WIDTH // 2, rng.integers(1, 5), replace=False)
        cuts, signs = rng.normal(size=len(features)), rng.choice([-1, 1], len(features))
        terms.append((features, lambda z, w=w, c=cuts, s=signs: w * (s * z > c).all(axis=1)))
    return rng.normal(size=(N_ROWS + 1, WIDTH)), terms


KINDS = {f.__name__: f for f in (dense, sparse, heavy_tailed, outliers, hidden, partners, steps)}


def exact_values(terms, sample, background):
    values = np.zeros(WIDTH)
    for features, term in terms:
        n = len(features)
        for members in itertools.product([False, True], repeat=n):
            worth = term(np.where(members, sample[features], background[:, features])).mean()
            for feature, is_member in zip(features, members, strict=True):
                weight = 1 / (n * math.comb(n - 1, sum(members) - is_member))
                values[feature] += weight * worth * (1 if is_member else -1)
    return values


def sum_of(terms):
    def model(rows):
        rows = np.asfortranarray(rows)
        return sum(term(rows[:, features]) for features, term in terms)

    return model


def trial(kind, seed, **settings):
    rows, terms = KINDS[kind](np.random.default_rng(seed))
    sample, background = rows[-1], rows[:-1]
    model = sum_of(terms)
    explainer = tx.TopShapExplainer(model, background, **{"k": K, "random_state": seed} | settings)
    *_, result = explainer.estimates(sample)
    truth = exact_values(terms, sample, background)
    order, size = np.argsort(-np.abs(truth)), np.sort(np.abs(truth))[::-1]
    slack = 1e-9 * size[0]
    inside = (result.lower - slack <= truth) & (truth <= result.upper + slack)
    is_clear = size[K - 1] - size[K] > explainer.settings.precision * size[0]
    return {
        "top k inside": set(order[:K]) <= set(result.top),
        "all intervals hold": inside[result.top].all(),
        "an interval holds": inside[result.top].mean(),
        "returned": len(result.top),
        "returned if clear": len(result.top) if is_clear else np.nan,
        "converged": result.converged,
        "rows": result.n_evaluations,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--stop", default="values")
    parser.add_argument("--all-features", action="store_true")
    args = parser.parse_args()
    settings = {"method": args.method, "stop": args.stop, "k": None if args.all_features else K}
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    table = {
        kind: pd.DataFrame([trial(kind, seed, **settings) for seed in seeds]).mean()
        for kind in args.kinds
    }
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
