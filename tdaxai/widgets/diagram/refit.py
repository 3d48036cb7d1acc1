"""A copy of a model, fitted again on a landscape of another size."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.models.steps import flatten, transform
from tdaxai.topology.landscape import Landscape


class Refitter:
    """Refits the steps from a `Landscape` on, and reuses the diagrams from those before it.

    Attributes
    ----------
    landscape : Landscape or None
        None if the model has no such step, or cannot be fitted.
    """

    def __init__(self, explainer: DiagramExplainer, samples: Sequence[Any], y: Any) -> None:
        self._explainer = explainer
        self._samples = samples
        self._y = y
        steps = [*flatten(explainer.featurizer), *flatten(explainer.model)]
        at = next((i for i, step in enumerate(steps) if isinstance(step, Landscape)), len(steps))
        self._front = steps[:at]
        self._rest = steps[at:]
        can_fit = y is not None and self._rest and all(hasattr(step, "fit") for step in self._rest)
        self.landscape = steps[at] if can_fit else None

    def refit(self, n_layers: int | None, n_nodes: int | None) -> DiagramExplainer:
        """An explainer for the copy. None keeps the model's own number."""
        if self.landscape is None:
            raise ValueError("Refitting needs labels, and estimators on a tdaxai Landscape.")
        landscape, *later = clone(self._rest)
        landscape.set_params(
            n_layers=n_layers or landscape.n_layers, grid=n_nodes or landscape.grid
        )
        make_pipeline(landscape, *later).fit(self._diagrams, self._y)
        model = make_pipeline(*self._front, landscape, *later)
        return DiagramExplainer(
            model, starts_from=self._explainer.starts_from, **vars(self._explainer.settings)
        )

    @cached_property
    def _diagrams(self) -> Any:
        return transform(self._front, self._samples)
