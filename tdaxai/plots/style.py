"""Colours that read on light and dark pages, and with any colour vision."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from tdaxai.compiled import Floats

NEGATIVE = "#1f78d1"
NEUTRAL = "#b0b0b6"
POSITIVE = "#e2501b"
INK = "ink"  # the page's text colour, which each renderer fills in
MUTED = "#8c8c94"
# For things that are not credit, such as methods and models.
SERIES = ("#00a078", "#a765d6", "#d9a000", "#dd6ea5", "#7a9a1e", "#8c6d4f")

_CREDIT = LinearSegmentedColormap.from_list("credit", [NEGATIVE, NEUTRAL, POSITIVE], N=65)


def largest(values: Any) -> float:
    """The end of a colour scale that is centred on zero and holds all the values."""
    return float(np.abs(values).max(initial=0.0)) or 1.0


def credit_pixels(values: Any, limit: float) -> Any:
    """RGBA bytes on the one diverging scale. A square root keeps small credits visible."""
    shares = np.clip(np.asarray(values, dtype=float) / limit, -1, 1)
    return _CREDIT(0.5 + np.sign(shares) * np.sqrt(np.abs(shares)) / 2, bytes=True)


def credit_colors(values: Any, limit: float) -> list[str]:
    """The same scale as hexadecimal colours."""
    return ["#" + pixel[:3].tobytes().hex() for pixel in credit_pixels(values, limit)]


def series_colors(n: int) -> list[str]:
    """Colours for n things that are not credit."""
    return [SERIES[index % len(SERIES)] for index in range(n)]


def dot_sizes(values: Floats, limit: float) -> Floats:
    """Areas in square pixels that grow with absolute credit."""
    return np.round(22 + 130 * np.abs(values) / limit)
