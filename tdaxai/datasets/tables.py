"""Tables: the two-feature problem on which the choice of path matters."""

import numpy as np

from tdaxai.compiled import Floats, Ints

# The Gaussians' standard deviations along the diagonal and across it, as rows.
_AXES = np.array([[0.4, 0.4], [-0.2, 0.2]]) / np.sqrt(2)
_TRANSITION = 1 / 8


def ridge_probability(X: Floats) -> Floats:
    """The true chance of class 1 in `make_ridge` (equations 25 and 26 of the path paper).

    Examples
    --------
    >>> ridge_probability([[0.5, 0.5], [1, 1]]).tolist()
    [0.5, 1.0]
    """
    first, second = np.asarray(X, dtype=float).T
    border = 1 - first - (4 * (first - 0.5)) ** 11
    return (1 + np.tanh((second - border) / _TRANSITION)) / 2


def make_ridge(
    n_per_gaussian: int = 300, n_uniform: int = 0, random_state: int | None = None
) -> tuple[Floats, Ints]:
    """Two Gaussians on the diagonal, then uniform points on [-1, 2]², with labels 0 and 1.

    Between the Gaussians both features tell the classes apart, and far from them only the first
    does. With one seed, a larger `n_uniform` only adds rows at the end.

    Examples
    --------
    >>> X, y = make_ridge(n_uniform=25, random_state=0)
    >>> X.shape, np.unique(y).tolist()
    ((625, 2), [0, 1])
    """
    if min(n_per_gaussian, n_uniform) < 0:
        raise ValueError(f"Counts start at 0, not at {min(n_per_gaussian, n_uniform)}.")
    gaussian, uniform, coins = np.random.default_rng(random_state).spawn(3)
    centres = np.repeat([[0.0, 0.0], [1.0, 1.0]], n_per_gaussian, axis=0)
    ridge = centres + gaussian.normal(size=centres.shape) @ _AXES
    X = np.vstack([ridge, uniform.uniform(-1, 2, (n_uniform, 2))])
    return X, (coins.random(len(X)) < ridge_probability(X)).astype(np.int64)


def centre_line(n: int = 20) -> Floats:
    """Points of class 1 on the diagonal of `make_ridge`, from (0.6, 0.6) to (1.5, 1.5)."""
    return np.linspace([0.6, 0.6], [1.5, 1.5], n)
