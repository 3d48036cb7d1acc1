"""The engine calls behind the diagram explorer, which all run in the background."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdaxai.compiled import Bools
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.topology.cycles import Cycles
from tdaxai.widgets.shared.explorer import Frame


@dataclass(frozen=True)
class Scene:
    """A diagram, less its removed points, and what is known about it before a run.

    Attributes
    ----------
    whole : Explanation
        A first estimate for the whole diagram, which fixes the class.
    exact : Explanation or None
        The exact credits, where the model has them.
    rival : tuple of Explanation
        In a race, the other sampler's run so far.
    """

    explainer: DiagramExplainer
    everyone: SampleDiagram
    cycles: Cycles | None
    kept: Bools
    whole: Explanation
    exact: Explanation | None
    blocks: list[TentBlock]
    predicted: Any
    rival: tuple[Explanation, ...] = ()

    @classmethod
    def of(
        cls,
        explainer: Any,
        everyone: SampleDiagram,
        cycles: Cycles | None,
        removed: Any,
        target: Any,
    ) -> "Scene":
        """Pose one diagram to an explainer."""
        rows = np.arange(len(everyone.diagram))
        if strangers := sorted(set(removed) - set(rows)):
            raise ValueError(
                f"Point {strangers[0]} cannot be removed: there are {len(rows)} points."
            )
        kept = ~np.isin(rows, removed)
        probe = {"method": "auto", "n_samples": 1, "k": None}
        whole = first = next(explainer.estimates(everyone, target=target, **probe))
        players = everyone.keep(kept)
        predicted = None
        if removed:
            first = next(explainer.estimates(players, target=whole.target, **probe))
            if (classes := explainer.model_for().classes) is not None:
                predicted = classes[explainer.scores(players, "prediction").argmax()]
        exact = in_all_rows(first, kept, whole) if first.exact else None
        return cls(
            explainer,
            everyone,
            cycles,
            kept,
            whole,
            exact,
            explainer.landscapes(players),
            predicted,
        )

    @property
    def is_linear(self) -> bool:
        """Whether credit splits by layer and grid point."""
        return bool(self.blocks) and self.whole.method == "closed form"

    @property
    def grid(self) -> np.ndarray:
        """The grid points of all degrees."""
        return np.unique(np.concatenate([np.empty(0), *(block.grid for block in self.blocks)]))

    def span(self, nodes: tuple[int, int] | None) -> tuple[float, float]:
        """A range of grid points as positions."""
        if nodes is None or not self.blocks:
            return -np.inf, np.inf
        low, high = self.grid.take(nodes, mode="clip")
        return low, high

    def estimates(self, explainer: Any = None, **settings: Any) -> Iterator[Explanation]:
        """A stream for the class in view, in which removed points keep their rows."""
        players = self.everyone.keep(self.kept)
        settings = settings | {"target": self.whole.target}
        for result in (explainer or self.explainer).estimates(players, **settings):
            yield in_all_rows(result, self.kept, self.whole)

    def flow(self, layers: tuple[int, int] | None, nodes: tuple[int, int] | None) -> Explanation:
        """The credit through a range of layers and of grid points."""
        numbers = None if layers is None else range(layers[0], layers[1] + 1)
        players = self.everyone.keep(self.kept)
        target = self.whole.target
        result = self.explainer.flow(players, numbers, self.span(nodes), target=target)
        return in_all_rows(result, self.kept, self.whole)

    def race(self, method: str, **settings: Any) -> Iterator[Frame]:
        """One sampler's run, with the other kept level with it in samples."""
        own, other = ("plain", "sampling") if method == "plain" else ("sampling", "plain")
        budget = self.explainer.settings.max_samples
        endless = self.estimates(method=other, n_samples=max(settings["n_samples"] or 0, budget))
        rival: list[Explanation] = []
        for result in self.estimates(method=own, **settings):
            while not rival or rival[-1].n_samples < result.n_samples:
                if (step := next(endless, None)) is None:
                    break
                rival.append(step)
            yield Frame(result, replace(self, rival=tuple(rival)))


def in_all_rows(result: Explanation, kept: Bools, whole: Explanation) -> Explanation:
    """A result for some rows of a diagram, with credit 0 for the others."""
    if kept.all():
        return result
    fields = {"points": whole.points, "dims": whole.dims}
    for name, nothing in (("values", 0.0), ("lower", 0.0), ("upper", 0.0), ("pruned_at", 0)):
        if (own := getattr(result, name)) is not None:
            fields[name] = spread = np.full(len(kept), nothing)
            spread[kept] = own
    if result.finalists is not None:
        fields["finalists"] = np.flatnonzero(kept)[result.finalists]
    return replace(result, **fields)  # type: ignore[arg-type]
