"""The path explorer's tab that computes something of its own."""

from functools import partial
from typing import TYPE_CHECKING, Any

from tdaxai.plots import paths as charts
from tdaxai.plots.chart import Chart, blank
from tdaxai.widgets.paths.scene import OWN, Scene
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.runner import Job

if TYPE_CHECKING:
    from tdaxai.widgets.paths.explorer import PathExplorer

TAB_HEIGHT = 170


class Straying:
    """The tab that measures how far each path on show is from the data."""

    def __init__(self, view: "PathExplorer") -> None:
        self._view = view
        self._chart = blank("Distance from the data", "Computing…")
        self.parts = [Panel(lambda: self._chart, TAB_HEIGHT)]

    def key(self) -> Any:
        return self._view._scene

    def start(self) -> Job:
        return self._measure(self._view._scene)

    def _measure(self, scene: Scene) -> Job:
        distances = {}
        for name in scene.traces:
            settings = {"target": scene.stage.target} | ({} if name == OWN else {"path": name})
            distances[name] = scene.explainer.straying(scene.point, **settings)
        yield partial(self._show, charts.straying(distances))

    def _show(self, chart: Chart) -> None:
        self._chart = chart
        self._view._redraw()
