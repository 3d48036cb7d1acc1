"""Small diagrams, models fitted on them, and their credit by brute force."""

import math
import warnings

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from tdaxai import Landscape

GRID = np.arange(1, 16) / 2
quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)
# Whole numbers make ties, twins and bars of no length common.
bars = st.tuples(st.integers(0, 4), st.integers(0, 4)).map(lambda p: (p[0], p[0] + p[1]))
tied_diagrams = st.lists(bars, min_size=1, max_size=6).map(lambda rows: np.array(rows, float))


def random_diagram(n, seed=0, ties=False):
    rng = np.random.default_rng(seed)
    births, lengths = rng.uniform(0, 4, n), rng.uniform(0.5, 4, n)
    diagram = np.column_stack([births, births + lengths])
    return diagram.round() if ties else diagram


def training_set(n_classes=2, ties=False):
    """Diagrams, and as their labels the quantile of total persistence (itself if no classes)."""
    diagrams = [random_diagram(2 + seed % 8, seed + 100, ties) for seed in range(90)]
    total = np.array([np.diff(diagram).sum() for diagram in diagrams])
    return diagrams, total.argsort().argsort() * n_classes // 90 if n_classes else total


def fitted(*steps, n_classes=2, ties=False):
    """A fitted pipeline of a landscape and these steps."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(Landscape(3, GRID), *steps).fit(*training_set(n_classes, ties))


def credit(score, diagram, empty=None):
    """Shapley values of `score`, which takes a list of diagrams, from its value on all subsets."""
    n = len(diagram)
    masks = (np.arange(2**n)[:, None] >> np.arange(n)) % 2 == 1
    subsets = [diagram[mask] for mask in masks]
    worth = score(subsets) if empty is None else np.append(empty, score(subsets[1:]))
    values = np.zeros(n)
    for index, mask in enumerate(masks):
        for player in np.flatnonzero(~mask):
            gain = float(worth[index + 2**player]) - float(worth[index])
            values[player] += gain / (n * math.comb(n - 1, mask.sum()))
    return values


def close(actual, expected, atol=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)


def within_intervals(result, truth):
    """The intervals, widened, hold every true credit, and are narrow enough to mean something."""
    half = result.upper - result.values
    assert (np.abs(result.values - truth) <= 2.5 * half + 1e-6 * np.abs(truth).max()).all()
    assert half.max() <= 0.1 * np.abs(truth).max()
    close(result.prediction - result.base_value, np.sum(truth), 1e-5 * np.abs(truth).sum() + 1e-9)
