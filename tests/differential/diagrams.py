"""Random diagrams, and featurizers of this package, of gudhi and of a user's own."""

import numpy as np
from gudhi import representations as gd
from gudhi.sklearn import CubicalPersistence, RipsPersistence
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import tdaxai as tx
from differential.tables import pick


def lifetimes(diagram):
    life = diagram[:, 1] - diagram[:, 0]
    return np.array([life.sum(), (life**2).sum(), len(life)], dtype=diagram.dtype)


def extremes(diagram):
    """Undefined on an empty diagram."""
    return [diagram[:, 0].min(), diagram[:, 1].max(), np.diff(diagram).max()]


def long_bars(diagram):
    """NaN where no bar is long."""
    is_long = diagram[:, 1] - diagram[:, 0] > 0.3
    return [len(diagram), is_long.sum(), diagram[is_long, 0].mean() if is_long.any() else np.nan]


def _real_and_imaginary(numbers):
    return np.hstack([numbers.real, numbers.imag])


FUNCTIONS = {function.__name__: function for function in (lifetimes, extremes, long_bars)}
TRANSFORMERS = {
    "tx.Landscape": lambda: tx.Landscape(3, 8),
    "tx.Landscape, one layer": lambda: tx.Landscape(1, np.linspace(0.1, 1.2, 6)),
    "tx.EulerCurve": lambda: tx.EulerCurve(6),
    "tx.TotalPersistence": lambda: tx.TotalPersistence([1, 2, 3]),
    "gudhi Landscape": lambda: gd.Landscape(2, 8),
    "gudhi Landscape with ends": lambda: gd.Landscape(3, 6, keep_endpoints=True),
    "gudhi Silhouette": lambda: gd.Silhouette(resolution=6),
    "gudhi BettiCurve": lambda: gd.BettiCurve(6),
    "gudhi PersistenceImage": lambda: gd.PersistenceImage(0.3, resolution=[3, 2]),
    "gudhi Entropy": lambda: gd.Entropy("vector", normalized=False, resolution=6),
    "gudhi TopologicalVector": lambda: gd.TopologicalVector(threshold=4),
    "gudhi ComplexPolynomial": lambda: make_pipeline(
        gd.ComplexPolynomial(threshold=2), FunctionTransformer(_real_and_imaginary)
    ),
    "gudhi scaler, Landscape": lambda: make_pipeline(
        gd.DiagramScaler(True, [([0, 1], MinMaxScaler())]), gd.Landscape(2, 8)
    ),
    "gudhi ProminentPoints, Landscape": lambda: make_pipeline(
        gd.ProminentPoints(True, num_pts=2), gd.Landscape(2, 8)
    ),
    "union": lambda: make_union(tx.Landscape(2, 5), gd.BettiCurve(4)),
}
FEATURIZERS = [*TRANSFORMERS, *FUNCTIONS, *["tx.Landscape", "gudhi Landscape"] * 2]

# Each step with the shape of its samples, which are small enough to give a few points.
PERSISTENCE = {
    "tx.Persistence": (lambda: tx.Persistence("rips", dims=0), (5, 2)),
    "gudhi RipsPersistence": (lambda: RipsPersistence(0), (5, 2)),
    "gudhi CubicalPersistence": (lambda: CubicalPersistence(0), (9,)),
}


def draw_diagrams(rng, count, with_degrees):
    """Diagrams of up to five points, and a word for their values."""
    values = pick(rng, ["float64", "float64", "float32", "rounded"])
    diagrams = []
    for size in rng.integers(2, 6, count):
        births = rng.random(size)
        diagram = np.column_stack([births, births + 0.1 + 0.5 * rng.random(size)])
        if with_degrees:
            diagram = np.column_stack([diagram, rng.integers(0, 2, size)])
        diagrams.append(diagram.round(1) if values == "rounded" else diagram.astype(values))
    return diagrams, values + " with degrees" * with_degrees


def features_of(featurizer, diagrams):
    if hasattr(featurizer, "transform"):
        return np.asarray(featurizer.transform(diagrams))
    return np.array([featurizer(diagram) for diagram in diagrams])
