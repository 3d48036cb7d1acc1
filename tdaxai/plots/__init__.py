"""Static figures, and the charts that they share with the widgets."""

from tdaxai.plots.figures import (
    candidates,
    compare,
    convergence,
    explanation,
    heat_map,
    summary,
    to_html,
    top_share,
)
from tdaxai.plots.style import credit_colors

__all__ = [
    "candidates",
    "compare",
    "convergence",
    "credit_colors",
    "explanation",
    "heat_map",
    "summary",
    "to_html",
    "top_share",
]
