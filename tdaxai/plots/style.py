"""Colours that read on light and dark pages, and with any colour vision."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from numpy.typing import ArrayLike, NDArray

from tdaxai.compiled import Floats

Pixels = NDArray[np.uint8]

NEGATIVE = "#1f78d1"
NEUTRAL = "#b0b0b6"
POSITIVE = "#e2501b"
INK = "ink"  # the page's text colour, which each renderer fills in
MUTED = "#8c8c94"
# For things that are not credit, such as methods and models.
SERIES = ("#00a078", "#a765d6", "#d9a000", "#dd6ea5", "#7a9a1e", "#8c6d4f")

_CREDIT = LinearSegmentedColormap.from_list("credit", [NEGATIVE, NEUTRAL, POSITIVE], N=65)


def largest(values: ArrayLike) -> float:
    """The end of a colour scale that is centred on zero and holds all the values."""
    return float(np.abs(values).max(initial=0.0)) or 1.0


def credit_pixels(values: ArrayLike, limit: float) -> Pixels:
    """Credits as RGBA bytes on the one diverging scale. A square root keeps small ones visible."""
    shares = np.clip(np.asarray(values, dtype=float) / limit, -1, 1)
    signed_roots = np.sign(shares) * np.sqrt(np.abs(shares))
    return np.asarray(_CREDIT(0.5 + signed_roots / 2, bytes=True))


def credit_colors(values: ArrayLike, limit: float) -> list[str]:
    """Colour credits as all figures do: blue below zero, grey at it, and orange above it.

    Parameters
    ----------
    values : array-like of shape (n,)
    limit : float
        The absolute credit that gets the full colour.

    Returns
    -------
    list of str
        A hexadecimal colour for each value.

    Examples
    --------
    >>> credit_colors([-2, 0, 2], limit=2)
    ['#1f78d1', '#b0b0b6', '#e2501b']
    """
    return ["#" + pixel[:3].tobytes().hex() for pixel in credit_pixels(values, limit)]


def series_colors(n: int) -> list[str]:
    """Colours for n things that are not credit."""
    return [SERIES[index % len(SERIES)] for index in range(n)]


def rgb_levels(color: str) -> Floats:
    """A colour's red, green and blue, from 0 to 255."""
    return 255 * np.array(to_rgb(color))


def dot_sizes(values: Floats, limit: float) -> Floats:
    """Areas in square pixels that grow with absolute credit."""
    return np.round(22 + 130 * np.abs(values) / limit)
