"""The paper's guarantees: how far credit can move, and how many samples are surely enough.

Theorems 3.9, 5.2 and 5.7 of Milićević, "LandscapeSHAP" (arXiv 2609.31469).
"""

import math

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock


def rank_stability_bound(n_points: int, layer: int, shift: float) -> Floats:
    """How far the credit at each rank can move if no tent moves more than `shift` (Theorem 3.9).

    Parameters
    ----------
    n_points : int
        The number of points in the diagram.
    layer : int
        The layer of the landscape, counted from 1.
    shift : float
        The most that any tent's height changes.

    Returns
    -------
    ndarray of shape (n_points,)
        A bound for each rank, tallest first. A point that changes rank can move more.

    Examples
    --------
    >>> rank_stability_bound(n_points=4, layer=2, shift=0.1).round(3)
    array([0.075, 0.075, 0.042, 0.025])
    """
    if layer > n_points:
        return np.zeros(n_points)
    return (2 / np.maximum(np.arange(1, n_points + 1), layer) - 1 / n_points) * shift


def stability_bound(blocks: list[Block], lipschitz: float, shift: float) -> float:
    """How far any credit can move if no birth or death moves more than `shift` (Theorem 5.2)."""
    if any(isinstance(block, SumBlock) for block in blocks):
        raise ValueError("The stability bound holds for landscapes, not for other featurizers.")
    tents = [block for block in blocks if isinstance(block, TentBlock)]
    return 2 * lipschitz * shift * sum(abs(b.factor) * b.n_layers * len(b.grid) for b in tents)


def hoeffding_samples(sizes: Floats, lipschitz: float, error: float, confidence: float) -> int:
    """Permutations that put all credits within `error` at once, at a confidence (Theorem 5.7).

    `sizes` holds the ℓ1 norm of each player's tent.
    """
    if not error > 0:
        raise ValueError(f"error is a positive distance from the true credit, not {error!r}.")
    reach = lipschitz * np.max(sizes, initial=0.0)
    n_players = max(int(np.count_nonzero(sizes)), 1)
    return math.ceil(2 * (reach / error) ** 2 * math.log(2 * n_players / (1 - confidence)))
