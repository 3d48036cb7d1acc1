"""Rows on which a wrong reading of a model would show, although it is right at the ends."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.models.formula import Formula, TreePart
from tdaxai.models.preprocessing import Inputs
from tdaxai.models.structure import Shape

MAX_STEPS = 64
N_THRESHOLDS = 16
MAX_PROBED_TREE_PARTS = 4
MAX_DESCENT = 24


def mixed_rows(samples: Floats, references: Floats, n_rows: int) -> Floats:
    """Rows that take some features from a sample and the others from a reference."""
    rng = np.random.default_rng(0)
    shares = (np.arange(n_rows) + 0.5) / n_rows
    from_sample = rng.random((n_rows, samples.shape[1])) < shares[:, None]
    some_samples = samples[rng.integers(len(samples), size=n_rows)]
    some_references = references[rng.integers(len(references), size=n_rows)]
    return np.where(from_sample, some_samples, some_references)


def permutation_rows(sample: Floats, reference: Floats) -> Floats:
    """From the reference to the sample a feature at a time, or a few if there are many."""
    n_steps = min(len(sample), MAX_STEPS)
    turns = np.random.default_rng(0).permutation(len(sample)) % n_steps
    return np.where(turns < np.arange(1, n_steps)[:, None], sample, reference)


def threshold_rows(formula: Formula, inputs: Inputs, rows: Floats, fixed: Bools) -> Floats:
    """Some of the rows, each moved to both sides of a split that it passes in some tree.

    A feature stays within the range that it has in `rows`, and the `fixed` ones do not move.
    """
    probes = [rows[:0]]
    for trees in formula.tree_parts()[:MAX_PROBED_TREE_PARTS]:
        probes.append(_around_splits(trees, inputs, rows, fixed))
    return np.concatenate(probes)


def _around_splits(trees: TreePart, inputs: Inputs, rows: Floats, fixed: Bools) -> Floats:
    rng = np.random.default_rng(0)
    rows = rows[rng.permutation(max(len(rows), N_THRESHOLDS))[:N_THRESHOLDS] % len(rows)]
    columns = trees.encode(inputs, rows, np.asarray)
    nodes = _passed_splits(trees, columns, rng)
    probes = [rows[:0]]
    for row, node in zip(rows[nodes >= 0], nodes[nodes >= 0], strict=True):
        column = trees.ensemble.feature[node]
        feature = trees.front.lineage.owner[column]
        if fixed[feature] or trees.front.lineage.shape[column] > Shape.MONOTONE:
            continue
        is_single = feature in inputs.single_columns
        threshold = trees.ensemble.threshold[node]
        values = _around(threshold, columns[:, column], rows[:, feature], is_single)
        # At the very edge of what LightGBM counts as zero, its answer depends on the container.
        values[np.abs(values) <= trees.ensemble.largest_zero] = 0.0
        moved = np.tile(row, (len(values), 1))
        moved[:, feature] = values
        probes.append(moved)
    return np.concatenate(probes)


def _passed_splits(trees: TreePart, columns: Floats, rng: np.random.Generator) -> Ints:
    """For each row, a random split on a number on its way down a random tree, or -1."""
    ensemble = trees.ensemble
    every = np.arange(len(columns))
    nodes = rng.choice(ensemble.roots, len(columns))
    chosen = np.full(len(columns), -1)
    for depth in range(MAX_DESCENT):
        values = columns[every, ensemble.feature[nodes]]
        on_number = ensemble.member_bounds[nodes] == ensemble.member_bounds[nodes + 1]
        goes_on = (ensemble.feature[nodes] >= 0) & on_number & np.isfinite(values)
        if not goes_on.any():
            break
        chosen = np.where(goes_on & (rng.random(len(nodes)) * (depth + 1) < 1), nodes, chosen)
        is_left = values <= ensemble.threshold[nodes]
        children = np.where(is_left, ensemble.left[nodes], ensemble.right[nodes])
        nodes = np.where(goes_on, children, nodes)
    return chosen


def _around(threshold: float, column: Floats, feature: Floats, is_single: bool) -> Floats:
    """Values of a feature, in its own type, on both sides of where its column meets a threshold."""
    is_number = np.isfinite(column) & np.isfinite(feature)
    order = np.argsort(column[is_number])
    column = column[is_number][order]
    feature = feature[is_number][order]
    if not (len(column) and column[0] <= threshold < column[-1]):
        return np.zeros(0)
    place = threshold if (column == feature).all() else np.interp(threshold, column, feature)
    if (feature == np.round(feature)).all():
        return np.floor(place) + np.array([0.0, 1.0])
    exact = np.array(place, dtype=np.float32 if is_single else np.float64)
    # The nearest numbers show a wrong comparison, and the further ones get through a scaler.
    nearest = [np.nextafter(exact, -np.inf), exact, np.nextafter(exact, np.inf)]
    further = (place + np.ptp(feature) * np.array([-1e-4, 1e-4])).astype(exact.dtype)
    return np.concatenate([nearest, further]).clip(feature.min(), feature.max())
