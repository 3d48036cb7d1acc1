"""The two-feature problem on which the choice of path matters.

It is from *An exploration of the influence of path choice in game-theoretic attribution
algorithms*, called the path paper below.
"""

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats, Ints

# The Gaussians' standard deviations along the diagonal and across it, as rows.
_AXES = np.array([[0.4, 0.4], [-0.2, 0.2]]) / np.sqrt(2)
_BORDER_WIDTH = 1 / 8


def ridge_probability(X: ArrayLike) -> Floats:
    """Compute the true chance of class 1 in `make_ridge` (the path paper, equations 25 and 26).

    Parameters
    ----------
    X : array-like of shape (rows, 2)

    Returns
    -------
    ndarray of shape (rows,)

    Examples
    --------
    >>> ridge_probability([[0.5, 0.5], [1, 1]]).tolist()
    [0.5, 1.0]
    """
    first, second = np.asarray(X, dtype=float).T
    border = 1 - first - (4 * (first - 0.5)) ** 11
    return (1 + np.tanh((second - border) / _BORDER_WIDTH)) / 2


def make_ridge(
    n_per_gaussian: int = 300, n_uniform: int = 0, random_state: int | None = None
) -> tuple[Floats, Ints]:
    """Make two Gaussians on the diagonal, followed by uniform points on [-1, 2]².

    Between the Gaussians both features tell the classes apart, and far from them only the first
    does.

    Parameters
    ----------
    n_per_gaussian : int
        The number of points around (0, 0), and around (1, 1).
    n_uniform : int
        The number of uniform points. With one seed, a larger number only adds rows at the end.
    random_state : int or None

    Returns
    -------
    X : ndarray of shape (rows, 2)
    y : ndarray of int
        Labels 0 and 1, drawn by `ridge_probability`.

    Examples
    --------
    >>> X, y = make_ridge(n_uniform=25, random_state=0)
    >>> X.shape, np.unique(y).tolist()
    ((625, 2), [0, 1])
    """
    for name, count in (("n_per_gaussian", n_per_gaussian), ("n_uniform", n_uniform)):
        if count < 0:
            raise ValueError(f"{name} is {count}, but counts start at 0.")
    gaussian_rng, uniform_rng, label_rng = np.random.default_rng(random_state).spawn(3)
    centres = np.repeat([[0.0, 0.0], [1.0, 1.0]], n_per_gaussian, axis=0)
    ridge = centres + gaussian_rng.normal(size=centres.shape) @ _AXES
    uniform = uniform_rng.uniform(-1, 2, (n_uniform, 2))
    X = np.vstack([ridge, uniform])
    is_positive = label_rng.random(len(X)) < ridge_probability(X)
    return X, is_positive.astype(np.int64)


def centre_line(n: int = 20) -> Floats:
    """Make points of class 1 on the diagonal of `make_ridge`, from (0.6, 0.6) to (1.5, 1.5).

    Parameters
    ----------
    n : int
        The number of points, which are evenly spaced.

    Returns
    -------
    ndarray of shape (n, 2)

    Examples
    --------
    >>> centre_line(2).tolist()
    [[0.6, 0.6], [1.5, 1.5]]
    """
    return np.linspace([0.6, 0.6], [1.5, 1.5], n)
