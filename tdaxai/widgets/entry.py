"""`explore`, which opens the widget that suits an explainer."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from tdaxai.explainer import Explainer
from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.paths.explainer import PathExplainer
from tdaxai.topshap.explainer import TopShapExplainer
from tdaxai.widgets.diagram import DiagramExplorer
from tdaxai.widgets.paths import PathExplorer
from tdaxai.widgets.shared.explorer import Explorer, named_explainers
from tdaxai.widgets.topshap import TopShapExplorer

EXPLORERS: dict[type[Explainer], Callable[..., Explorer]] = {
    DiagramExplainer: DiagramExplorer,
    TopShapExplainer: TopShapExplorer,
    PathExplainer: PathExplorer,
}


def explore(
    explainer: Explainer | Mapping[Hashable, Explainer],
    samples: Any,
    y: ArrayLike | None = None,
    **state: Any,
) -> Explorer:
    """Open the widget that suits an explainer.

    Parameters
    ----------
    explainer : Explainer, or a dict of named ones of one kind
    samples
        The samples to choose from, in any form that `explain_many` takes.
    y : array-like or None
        The samples' labels.
    **state
        First values for the widget's traits, such as ``sample=3``.

    Returns
    -------
    DiagramExplorer, TopShapExplorer or PathExplorer

    Examples
    --------
    >>> explainer = PathExplainer(lambda rows: rows @ [3, 1], [[0.0, 0.0]])
    >>> view = explore(explainer, [[1.0, 1.0], [2.0, 5.0]], sample=1)
    >>> view.wait().explanation.values.round(3)
    array([6., 5.])
    >>> view.close()
    """
    first = next(iter(named_explainers(explainer).values()))
    for kind, explorer in EXPLORERS.items():
        if isinstance(first, kind):
            return explorer(explainer, samples, y, **state)
    known = ", ".join(kind.__name__ for kind in EXPLORERS)
    raise TypeError(
        f"There is no explorer for a {type(first).__name__}, only for these and their "
        f"subclasses: {known}. For a still picture, call explain(sample).plot()."
    )
