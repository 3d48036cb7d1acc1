"""The one way in to the explorers."""

from typing import Any

from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.topshap.explainer import TopShapExplainer
from tdaxai.widgets.diagram import DiagramExplorer
from tdaxai.widgets.explorer import Explorer, named_explainers
from tdaxai.widgets.paths import PathExplorer
from tdaxai.widgets.topshap import TopShapExplorer


def explore(explainer: Any, samples: Any, y: Any = None, **state: Any) -> Explorer:
    """The right widget for an explainer, or for a dict of named ones of one kind.

    `y` holds the samples' labels, and `state` first values for the widget's traits, such as
    ``sample=3``.
    """
    match next(iter(named_explainers(explainer).values())):
        case DiagramExplainer():
            return DiagramExplorer(explainer, samples, y, **state)
        case TopShapExplainer():
            return TopShapExplorer(explainer, samples, y, **state)
    return PathExplorer(explainer, samples, y, **state)
