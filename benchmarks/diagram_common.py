"""The orbit data, the paper's algorithms in plain NumPy, and a stopwatch."""

import copy
import os
import time
import warnings
from functools import cache

import numpy as np
import psutil
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import tdaxai as tx
from tdaxai.models.svm import pair_signs


@cache
def orbits(n_per_class=100):
    """H1 diagrams of orbits, and their labels."""
    clouds, labels = tx.datasets.make_orbits(n_per_class, random_state=0)
    return tx.Persistence("alpha", min_persistence="auto").fit_transform(clouds), labels


@cache
def textures():
    """H1 diagrams of 64 × 64 tiles of photographs, and their labels."""
    images, labels = tx.datasets.load_textures()
    return tx.Persistence("cubical", min_persistence="auto").fit_transform(images), labels


DATA = {"orbits": orbits, "textures": textures}
MODELS = {
    "linear": LinearSVC(random_state=0),
    "svm": SVC(C=10),
    "mlp": MLPClassifier(random_state=0),
    "forest": RandomForestClassifier(random_state=0),
}


def fit(estimator, diagrams, labels, **landscape):
    """A pipeline on standardised landscapes, fitted on the first three quarters of the data."""
    stop = len(diagrams) * 3 // 4
    model = make_pipeline(tx.Landscape(**landscape), StandardScaler(), estimator)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(diagrams[:stop], labels[:stop])


def held_out(diagrams, labels):
    """For each class, the diagram of the last quarter whose size is nearest to 350 points."""
    rest = range(len(diagrams) * 3 // 4, len(diagrams))
    ranked = sorted(rest, key=lambda index: abs(len(diagrams[index]) - 350))
    return [diagrams[next(i for i in ranked if labels[i] == label)] for label in np.unique(labels)]


def scores_of(model):
    """The scores of a pipeline made by `fit`, as a function of rows of landscape values."""
    last = copy.copy(model[-1])
    if isinstance(last, SVC):
        last.decision_function_shape, n_classes = "ovo", len(last.classes_)
        weights = pair_signs(n_classes) / (n_classes - 1)
        return lambda rows: last.decision_function(model[1].transform(rows)) @ weights
    return lambda rows: last.predict_proba(model[1].transform(rows))


def baseline_seconds(model, diagram):
    """The time of 3,000 permutations of Algorithm 3, from that of 10."""
    scores = scores_of(model)
    return (
        300
        * timed(algorithm_3, diagram, model[0], lambda rows: scores(rows)[:, 0], 10, repeats=2)[0]
    )


def helper_seconds():
    """The CPU time of the processes that compute large complexes, living or ended."""
    living = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return living + os.times().children_user + os.times().children_system


def timed(function, *arguments, repeats=3, **keywords):
    """The least CPU seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = helper_seconds() + time.process_time()
        result = function(*arguments, **keywords)
        seconds.append(time.process_time() + helper_seconds() - start)
    return min(seconds), result


def tents(diagram, grid):
    return np.maximum(np.minimum(grid - diagram[:, :1], diagram[:, 1:] - grid), 0.0)


def algorithm_2(diagram, grid, weights):
    """Exact linear credit for all grid points at once; `weights` is (layers, grid points)."""
    heights = tents(diagram, grid)
    order = np.argsort(-heights, axis=0)
    ranked = np.take_along_axis(heights, order, axis=0)
    ranks = np.arange(len(diagram))
    gaps = -np.diff(ranked, axis=0, append=0.0) / (ranks[:, None] + 1)
    worth = weights.cumsum(axis=0)[np.minimum(ranks, len(weights) - 1)]
    by_rank = (gaps * worth)[::-1].cumsum(axis=0)[::-1]
    return np.bincount(order.ravel(), by_rank.ravel(), len(diagram))


def algorithm_2_by_layer(diagram, grid, weights):
    """The same with the paper's look-up for each layer, instead of summed weights."""
    heights = tents(diagram, grid)
    order = np.argsort(-heights, axis=0)
    ranked, ranks = np.take_along_axis(heights, order, axis=0), np.arange(len(diagram))
    suffix = (-np.diff(ranked, axis=0, append=0.0) / (ranks[:, None] + 1))[::-1].cumsum(axis=0)[
        ::-1
    ]
    layers = np.arange(min(len(weights), len(diagram)))
    by_rank = np.einsum("rkm,km->rm", suffix[np.maximum.outer(ranks, layers)], weights[layers])
    return np.bincount(order.ravel(), by_rank.ravel(), len(diagram))


def algorithm_3(diagram, landscape, score, n_permutations):
    """Mean contributions over random permutations, with one model call for each."""
    heights, n_layers = tents(diagram, landscape.grid_), landscape.n_layers
    rng, total = np.random.default_rng(0), np.zeros(len(diagram))
    for _ in range(n_permutations):
        order = rng.permutation(len(diagram))
        # Layer k of every prefix at once, which is faster than a sort for each arrival.
        rows, rest = np.zeros((len(diagram) + 1, n_layers, heights.shape[1])), heights[order]
        for layer in range(n_layers):
            np.maximum.accumulate(rest, axis=0, out=rows[1:, layer])
            rest = np.minimum(rest, rows[:-1, layer])
        total[order] += np.diff(score(rows.reshape(len(rows), -1)))
    return total / n_permutations
