"""The explorer for path methods."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import ipywidgets
import numpy as np
import traitlets

from tdaxai.compiled import Floats
from tdaxai.paths.explainer import PathExplainer
from tdaxai.paths.geometry.routes import PATHS
from tdaxai.plots import credits, runs
from tdaxai.plots import paths as charts
from tdaxai.plots.chart import Chart, blank
from tdaxai.widgets.paths import demo
from tdaxai.widgets.paths.scene import OWN, Scene, Stage
from tdaxai.widgets.paths.tabs import TAB_HEIGHT, Straying
from tdaxai.widgets.shared.controls import button, menu, row, switch, tied
from tdaxai.widgets.shared.explorer import Explorer, Frame
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.rows import rows_of

DRAGGED = ("point", "reference", "n_uniform")


class PathExplorer(Explorer):
    """Drag a point and its reference over a model's surface, and compare the paths between them.

    Parameters
    ----------
    explainer : PathExplainer, or a dict of named ones
        Without one, a demo on the path paper's data and two other data sets.
    samples, y
        The rows to choose from, and their labels.
    **state
        First values for the traits: those of `Explorer`, and those below.

    Attributes
    ----------
    point, reference : tuple of float or None
        The ends, with a number per feature. None is the sample, or the first background row.
    population : bool
        Explain against the whole background, instead of the one reference. The demo starts without.
    path : {"straight", "interventional", "serial", "likely", "own"}
        The path that is followed, and whose result is `explanation`.
    show_serial, show_likely : bool
        Draw these paths beside the straight and the interventional ones.
    position : float
        The place along the path, from 0 to 1.
    features : (int, int) or None
        The columns on the axes.
    dataset, n_uniform
        In the demo: the data set, and the uniform points that are added before refitting.
    """

    point = traitlets.Any()
    reference = traitlets.Any()
    population = traitlets.Bool(False)
    path = traitlets.Enum([*PATHS, OWN], "straight")
    show_serial = traitlets.Bool(False)
    show_likely = traitlets.Bool(False)
    position = traitlets.CFloat(0.5, min=0, max=1)
    features: Any = traitlets.Tuple(
        traitlets.CInt(), traitlets.CInt(), default_value=None, allow_none=True
    )
    dataset = traitlets.Enum(demo.TABLES, demo.TABLES[0])
    n_uniform = traitlets.CInt(0, min=0, max=200)

    _questions = (
        *Explorer._questions,
        *DRAGGED,
        "path",
        "population",
        "show_serial",
        "show_likely",
        "features",
        "dataset",
    )

    def __init__(
        self, explainer: Any = None, samples: Any = None, y: Any = None, **state: Any
    ) -> None:
        self._is_demo = explainer is None
        if explainer is None:
            explainer, samples, y = demo.ridge()
        state.setdefault("population", not self._is_demo)
        super().__init__(explainer, PathExplainer, samples, y, **state)
        self._stage = lru_cache(8)(self._set_stage)
        self._extras = {"Distance from the data": Straying(self)}
        self._is_direct = False
        self._build()
        self.observe(self._forget_ends, ["sample", "dataset"])
        self.observe(self._redraw, "position")
        self._begin()

    def describe(self) -> tuple[str, str]:
        headline, detail = super().describe()
        n = len(self._scene.explainer.references)
        start = "one reference" if n == 1 else f"{n:,} references"
        lead = f"The {self._scene.focus} path from {start}."
        return headline, " ".join([lead, detail, *self._scene.refusals])

    def _build(self) -> None:
        demo_controls = (
            [
                menu(self, "dataset", "Data", demo.TABLES),
                tied(
                    self, "n_uniform", ipywidgets.IntSlider, "Uniform points", 270, max=200, step=25
                ),
            ]
            if self._is_demo
            else []
        )
        self._axis_menus = [
            ipywidgets.Dropdown(description=name, layout={"width": "150px"}) for name in "xy"
        ]
        self._axis_state: Any = None
        for box in self._axis_menus:
            box.observe(self._choose_axes, "value")
        choices = [
            menu(self, "path", "Follow", PATHS),
            tied(
                self,
                "position",
                ipywidgets.FloatSlider,
                "Position",
                200,
                max=1,
                step=0.01,
                readout=False,
            ),
            switch(self, "population", "All references"),
            switch(self, "show_serial", "Serial"),
            switch(self, "show_likely", "Likely"),
            button("Undo drags", lambda: self._forget_ends(None)),
        ]
        self._lay_out(
            [row(*self._subject_controls(), *demo_controls, *self._axis_menus), row(*choices)],
            [
                Panel(self._surface, 400, on_drag=self._drag).add_class("tdaxai-tall"),
                Panel(self._along, 190),
                Panel(self._side_by_side, 175, self._select),
            ],
            {
                "Crossings": [Panel(lambda: charts.jumps(self._scene.trace), TAB_HEIGHT)],
                **{title: extra.parts for title, extra in self._extras.items()},
                "Convergence": [
                    self._player_row(self._method_control()),
                    Panel(self._convergence, TAB_HEIGHT),
                ],
            },
        )

    def _traits_of(self, explainer: Any) -> dict[str, Any]:
        traits = super()._traits_of(explainer)
        return traits | {"path": OWN} if callable(traits["path"]) else traits

    def _set_stage(self, name: Any, index: int, target: Any, *data_set: Any) -> Stage:
        if not self._is_demo:
            return Stage(self.explainers[name], self.samples[index], target)
        explainer, samples = demo.fit_table(name, *data_set)
        return Stage(explainer, samples[index : index + 1], target)

    def _restart(self, change: Any = None, overlap: bool = False) -> None:
        # A drag wants each answer whole and at once, rather than a run to watch.
        self._is_direct = change is not None and change.name in DRAGGED
        super()._restart(change, overlap=self._is_direct)

    def _list_samples(self, samples: Any) -> Sequence[Any]:
        return rows_of(samples)

    def _stream(self) -> Iterator[Frame]:
        stage = self._stage(self.model, self.sample, self.target, self.dataset, self.n_uniform)
        focus = self.path
        own = vars(stage.explainer.settings)["path"]
        hidden = {"serial": not self.show_serial, "likely": not self.show_likely}
        paths = {name: name for name in PATHS if name == focus or not hidden.get(name)}
        paths |= {OWN: own} if callable(own) or focus == OWN else {}
        settings = self._settings() | {"target": stage.target}
        ends = stage.ends(self.reference, self.point)
        scene = Scene.of(stage, ends, self.features, paths, focus, self.population, settings)
        if self._is_direct:
            yield Frame(scene.explainer.explain(scene.point, path=paths[focus], **settings), scene)
            return
        for result in scene.explainer.estimates(scene.point, path=paths[focus], **settings):
            yield Frame(result, scene)

    def _fit_controls(self) -> None:
        stage = self._scene.stage
        view = self._scene.view
        state = stage.names, view and view.features
        if state != self._axis_state:
            self._axis_state = None
            for slot, box in enumerate(self._axis_menus):
                box.layout.display = None if len(stage.choices) > 2 else "none"
                if view:
                    box.options = [(str(stage.names[at]), at) for at in stage.choices]
                    box.value = view.features[slot]
            self._axis_state = state

    def _choose_axes(self, change: Any) -> None:
        if self._axis_state is not None:
            x, y = (box.value for box in self._axis_menus)
            # Choosing the other axis's feature swaps the two.
            self.features = (x, y) if x != y else tuple(self._axis_state[1][::-1])

    def _forget_ends(self, change: Any) -> None:
        self.point = None
        if change is None or change.name == "dataset":
            self.reference = None
        if change is not None and change.name == "dataset":
            self.features = None
            self.selected = None

    def _drag(self, name: str, places: Floats) -> None:
        scene = self._scene
        end = np.array(getattr(self, name) or scene.stage.start[int(name == "point")])
        end[scene.view.features] = places[0]
        setattr(self, name, end)

    def _surface(self) -> Chart:
        scene = self._scene
        if scene.view is None:
            return blank("Paths", "Drawing paths takes two different numeric features.")
        trace = scene.trace
        bundle = charts.Bundle(scene.focus, scene.bundle)
        cursor = np.array([np.interp(self.position, trace.positions, c) for c in trace.points.T])
        # The handles are where the pointer is, which may be a step ahead of the paths.
        ends = scene.ends.copy()
        for end, latest in zip(ends, (self.reference, self.point), strict=True):
            end[:] = latest if latest and len(latest) == len(end) else end
        return charts.surface(scene.view, scene.stage.names, ends, scene.traces, bundle, cursor)

    def _along(self) -> Chart:
        scene = self._scene
        return charts.along(scene.trace, self._result, scene.focus, self.position, self._selection)

    def _side_by_side(self) -> Chart:
        results = {name: self._scene.results.get(name, self._result) for name in self._scene.traces}
        return credits.side_by_side(results, charts.colors_of(results), self._selection, n=4)

    def _convergence(self) -> Chart:
        if len(self._frames) == 1:
            return blank("Leading estimates", "Tick “All references” to watch their mean converge.")
        return runs.traces(self._run, self._selection)

    @traitlets.validate("point", "reference")
    def _check_end(self, proposal: Any) -> tuple[float, ...] | None:
        return (
            None
            if proposal.value is None
            else tuple(np.ravel(proposal.value).astype(float).tolist())
        )
