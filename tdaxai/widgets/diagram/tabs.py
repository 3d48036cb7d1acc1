"""The diagram explorer's tabs that compute something of their own."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tdaxai.explainer import last
from tdaxai.explanation import Explanation, Explanations
from tdaxai.plots import credits, diagrams
from tdaxai.plots.chart import Chart, blank
from tdaxai.widgets.diagram.scene import Scene
from tdaxai.widgets.shared.controls import menu, row
from tdaxai.widgets.shared.explorer import classes_of
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.runner import Job

if TYPE_CHECKING:
    from tdaxai.widgets.diagram.explorer import DiagramExplorer

HEIGHT = 230
MAP_DIAGRAMS = 200
MAP_SAMPLES = 32  # per diagram; a map averages the noise away
MAP_BATCH = 10
MAX_MAPS = 6


class CreditMaps:
    """Where credit lies for each class, over many samples."""

    def __init__(self, view: "DiagramExplorer") -> None:
        self._view = view
        self._maps = [blank("Credit map", "Computing…")]
        classes = classes_of(view.explainer)
        n_maps = min(len(classes), MAX_MAPS) if len(classes) > 2 or view.labels else 1
        self.parts = [Panel(partial(self._chart, slot), HEIGHT) for slot in range(max(n_maps, 1))]

    def key(self) -> Any:
        return self._view._scene.explainer, self._view.target

    def start(self) -> Job:
        self._maps = [blank("Credit map", "Computing…")]
        return self._explain(*self.key())

    def _explain(self, explainer: Any, target: Any) -> Job:
        view = self._view
        results = []
        classes = classes_of(explainer)
        chosen = np.random.default_rng(0).permutation(len(view.samples))[:MAP_DIAGRAMS]
        for count, index in enumerate(chosen, 1):
            label = view.labels[index] if view.labels else None
            settings = {"target": label if label in classes else target, "k": None}
            stream = explainer.estimates(
                view.samples[index], method="auto", n_samples=MAP_SAMPLES, **settings
            )
            results.append(last(stream))
            is_due = count % MAP_BATCH == 0 or count == len(chosen)
            yield partial(self._show, Explanations(results)) if is_due else lambda: None

    def _show(self, results: Explanations) -> None:
        groups = results.by_target()
        target = self._view._result.target
        # With more classes than panels, the class in view is among those shown.
        shown = sorted(groups, key=lambda label: label != target)[: len(self.parts)]
        self._maps = diagrams.credit_maps(Explanations(r for r in results if r.target in shown))
        self._view._redraw()

    def _chart(self, slot: int) -> Chart:
        return self._maps[slot] if slot < len(self._maps) else blank("", "")


class Comparison:
    """Another model's credit for the same points."""

    def __init__(self, view: "DiagramExplorer") -> None:
        self._view = view
        self._other: Explanation | None = None
        if view.rival is None:
            view.rival = next(name for name in view.explainers if name != view.model)
        view.observe(self._swap, "model")
        self.parts = [
            row(menu(view, "rival", "Compare with", list(view.explainers))),
            Panel(partial(self._chart, self._diagram), HEIGHT, view._select),
            Panel(partial(self._chart, self._agreement), HEIGHT, view._select),
            Panel(partial(self._chart, self._waterfall), HEIGHT, view._select),
        ]

    def _swap(self, change: Any) -> None:
        if change.new == self._view.rival:
            self._view.rival = change.old

    def key(self) -> Any:
        view = self._view
        scene = view._scene
        return (
            view.rival,
            scene.explainer,
            id(scene.everyone),
            tuple(scene.kept),
            scene.whole.target,
        )

    def start(self) -> Job:
        self._other = None
        return self._explain(self._view.rival, self._view.sample, self._view._scene)

    def _explain(self, name: Any, sample: int, own: Scene) -> Job:
        view = self._view
        explainer = view._fitted(view._check_model({"value": name}))
        everyone = explainer.players(view.samples[sample])
        is_same = np.array_equal(everyone.diagram.points, own.everyone.diagram.points)
        classes = classes_of(explainer)
        removed = np.flatnonzero(~own.kept).tolist() if is_same else []
        target = own.whole.target if own.whole.target in classes else explainer.settings.target
        for result in Scene.of(explainer, everyone, None, removed, target).estimates():
            yield partial(self._keep, result)
        yield view._redraw

    def _keep(self, result: Explanation) -> None:
        self._other = result

    def _chart(self, draw: Any) -> Chart:
        if self._other is None:
            return blank("", "Computing…")
        own_points = diagrams.points_of(self._view._result).points
        is_same = np.array_equal(diagrams.points_of(self._other).points, own_points)
        return draw(self._other, self._view._selection if is_same else None, is_same)

    def _diagram(self, other: Explanation, selected: int | None, is_same: bool) -> Chart:
        return diagrams.diagram(other, selected, title=credits.shorten(self._view.rival))

    def _agreement(self, other: Explanation, selected: int | None, is_same: bool) -> Chart:
        view = self._view
        if not is_same or view.rival == view.model:
            return blank("Agreement", "This needs two models on the same diagram.")
        return credits.agreement(
            "Agreement", {view.model: view._result, view.rival: other}, selected
        )

    def _waterfall(self, other: Explanation, selected: int | None, is_same: bool) -> Chart:
        return credits.waterfall(other, selected, n=6)
