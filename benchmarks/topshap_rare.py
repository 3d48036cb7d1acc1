"""How often a true top feature is lost when its effect is rare, against exact values.

    python benchmarks/topshap_rare.py --seeds 100

Each seed draws new data, a new model and a new sample. TopShap gets every model as a function.
The sampler's constants were chosen on seeds below 1,000.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from topshap_coverage import N_ROWS, WIDTH, K, exact_values, smooth_terms, sum_of

import tdaxai as tx


class Case(NamedTuple):
    model: Callable
    background: np.ndarray
    sample: np.ndarray
    truth: np.ndarray


def rare_class(rng, width):
    """Rows with 1% to 2% positives, their labels, and a sample, positive one time in five."""
    X, y = make_classification(
        2000,
        width,
        n_informative=rng.integers(4, 9),
        weights=[rng.uniform(0.98, 0.99)],
        flip_y=0,
        random_state=rng.integers(2**31),
    )
    return X, y, rng.choice(X[y == (rng.random() < 0.2)])


def probabilities(classifier, rng):
    """A fully grown tree's probabilities are also its labels."""
    X, y, sample = rare_class(rng, width=rng.integers(15, 60))
    classifier.fit(X, y)
    truth = tx.PathExplainer(classifier, X, path="interventional").explain(sample).values
    return Case(lambda rows: classifier.predict_proba(rows)[:, 1], X, sample, truth)


def forest_labels(rng):
    """A vote is no sum of trees, so the forest reads ten of 30 columns, which are enumerated."""
    X, y, sample = rare_class(rng, width=10)
    forest = RandomForestClassifier(9, random_state=0).fit(X, y)
    X = X[:400]
    truth = tx.TopShapExplainer(forest.predict, X, k=None, method="exact").explain(sample).values
    background = np.hstack([X, rng.normal(size=(len(X), 20))])
    sample = np.append(sample, rng.normal(size=20))
    truth = np.pad(truth, (0, 20))
    return Case(lambda rows: forest.predict(rows[:, :10]), background, sample, truth)


def with_rule(rng, background, sample, rule):
    """The rule added to a few linear terms, to one per feature, or to a model with interactions.

    The rule's largest credit is 1.5 to 10 times the k-th largest of the rest.
    """
    terms = smooth_terms(rng)
    terms = terms[: rng.choice([K + 1, WIDTH, len(terms)])]
    usual = exact_values(terms, sample, background)
    rare = exact_values([rule], sample, background)
    credit = np.sort(np.abs(usual))[-K] * np.exp(rng.uniform(np.log(1.5), np.log(10)))
    height = credit / (np.abs(rare).max() or 1.0)
    features, is_met = rule
    terms.append((features, lambda z: height * is_met(z)))
    return Case(sum_of(terms), background, sample, usual + height * rare)


def band(rng):
    """A band that holds 0.5% to 5% of a column, behind up to two gates that the sample passes."""
    background = rng.normal(size=(N_ROWS, WIDTH))
    sample = rng.normal(size=WIDTH)
    features = rng.choice(WIDTH, rng.integers(1, 4), replace=False)
    sample[features[1:]] = 3.0
    start = rng.uniform(0.1, 0.85)
    share = np.exp(rng.uniform(np.log(0.005), np.log(0.05)))
    low, high = np.quantile(background[:, features[0]], [start, start + share])
    gate = rng.uniform(1.5, 2.8)

    def is_met(z):
        return (low < z[:, 0]) & (z[:, 0] < high) & (z[:, 1:] > gate).all(axis=1)

    return with_rule(rng, background, sample, (features, is_met))


def conjunction(n_failed, rng):
    """Three to eight conditions that 10% to 50% of rows meet. The sample fails `n_failed`."""
    background = rng.normal(size=(N_ROWS, WIDTH))
    sample = rng.normal(size=WIDTH)
    features = rng.choice(WIDTH, rng.integers(3, 9), replace=False)
    cuts = rng.uniform(0, 1.28, len(features))
    sides = np.where(np.arange(len(features)) < n_failed, -1, 1)
    sample[features] = cuts + sides * rng.uniform(0.1, 1, len(features))
    return with_rule(rng, background, sample, (features, lambda z: (z > cuts).all(axis=1)))


FAMILIES = {
    "tree": partial(probabilities, DecisionTreeClassifier(random_state=0)),
    "pruned_tree": partial(
        probabilities, DecisionTreeClassifier(min_samples_leaf=5, random_state=0)
    ),
    "forest": partial(probabilities, RandomForestClassifier(9, random_state=0)),
    "forest_labels": forest_labels,
    "band": band,
    "all_met": partial(conjunction, 0),
    "one_failed": partial(conjunction, 1),
    "two_failed": partial(conjunction, 2),
}


def trial(case, **settings):
    explainer = tx.TopShapExplainer(case.model, case.background, **settings)
    *_, result = explainer.estimates(case.sample)
    size = np.abs(case.truth)
    slack = 1e-9 * size.max()
    true_top = np.flatnonzero(size > np.sort(size)[-K - 1] + slack)
    is_lost = not set(true_top) <= set(result.top)
    inside = (result.lower - slack <= case.truth) & (case.truth <= result.upper + slack)
    return {
        "lost": is_lost,
        "lost yet converged": is_lost and result.converged,
        "all intervals hold": inside[result.top].all(),
        "a top interval holds": inside[true_top].mean() if len(true_top) else np.nan,
        "returned": len(result.top),
        "converged": result.converged,
        "rows": result.n_evaluations,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), choices=FAMILIES)
    parser.add_argument("--max-samples", type=int, default=16_384)
    parser.add_argument("--all-features", action="store_true")
    args = parser.parse_args()
    settings = {"k": None if args.all_features else K, "max_samples": args.max_samples}
    table = {}
    for name in args.families:
        trials = [
            trial(FAMILIES[name](np.random.default_rng(seed)), random_state=seed, **settings)
            for seed in range(args.first_seed, args.first_seed + args.seeds)
        ]
        table[name] = pd.DataFrame(trials).mean()
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
