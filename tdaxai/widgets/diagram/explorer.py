"""The explorer for LandscapeSHAP."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import ipywidgets
import numpy as np
import traitlets

from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.landscapeshap.inputs.persistence_steps import list_samples
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.plots import credits, diagrams, runs
from tdaxai.plots.chart import Chart, blank, extent, number
from tdaxai.plots.data import data_chart
from tdaxai.plots.style import INK, credit_colors
from tdaxai.topology.cycles import Cycles
from tdaxai.widgets.diagram import demo
from tdaxai.widgets.diagram.refit import Refitter
from tdaxai.widgets.diagram.scene import Scene
from tdaxai.widgets.diagram.tabs import Comparison, CreditMaps
from tdaxai.widgets.shared.controls import RangeSlider, button, menu, row, switch
from tdaxai.widgets.shared.explorer import Explorer, Frame
from tdaxai.widgets.shared.panel import Panel

TAB_HEIGHT = 200
SCALE_STEPS = 200
Range = partial(
    traitlets.Tuple, traitlets.CInt(), traitlets.CInt(), default_value=None, allow_none=True
)


class DiagramExplorer(Explorer):
    """Click a point of a diagram to see its credit and its loop, and watch the estimates settle.

    Parameters
    ----------
    explainer : DiagramExplainer, or a dict of named ones
        Without one, a demo on orbits.
    samples, y
        The samples to choose from, and their labels, which allow refitting.
    **state
        First values for the traits: those of `Explorer`, and those below.

    Attributes
    ----------
    removed : tuple of int
        Rows left out of the diagram. They keep their place in `explanation`, with credit 0.
    scale : float or None
        The filtration value at which the complex is drawn.
    heat : bool
        Spread all credit over the data.
    layers, nodes : (first, last) or None
        For a linear model, show the credit through these layers (from 1) and grid points (from 0).
    n_layers, n_nodes : int or None
        Explain a copy of the model that is refitted with this many layers and grid points.
    race : bool
        Run the fast sampler and the paper's side by side.
    rival
        The name of the model to compare with.
    """

    removed = traitlets.Tuple()
    scale = traitlets.CFloat(None, allow_none=True)
    heat = traitlets.Bool(False)
    layers = Range()
    nodes = Range()
    n_layers = traitlets.CInt(None, allow_none=True, min=1)
    n_nodes = traitlets.CInt(None, allow_none=True, min=1)
    race = traitlets.Bool(False)
    rival = traitlets.Any()

    _questions = (*Explorer._questions, "removed", "layers", "nodes", "n_layers", "n_nodes", "race")

    def __init__(
        self, explainer: Any = None, samples: Any = None, y: Any = None, **state: Any
    ) -> None:
        if explainer is None:
            explainer, samples, y = demo.orbits()
        super().__init__(explainer, DiagramExplainer, samples, y, **state)
        self._refitters = {
            n: Refitter(e, self.samples, self.labels) for n, e in self.explainers.items()
        }
        self._refit = lru_cache(8)(lambda name, *size: self._refitters[name].refit(*size))
        self._read = lru_cache(8)(self._read_sample)
        self._extras = {"Data set": CreditMaps(self)}
        if len(self.explainers) > 1:
            self._extras["Compare"] = Comparison(self)
        self._build()
        self.observe(self._forget_points, ["sample", "model"])
        self.observe(self._redraw, ["scale", "heat", "rival"])
        self._begin()

    def describe(self) -> tuple[str, str]:
        headline, detail = super().describe()
        scene = self._scene
        if n_removed := np.count_nonzero(~scene.kept):
            verdict = (
                "" if scene.predicted is None else f" The model now predicts {scene.predicted}."
            )
            before = f"With the {n_removed} removed it was {number(scene.whole.prediction, 4)}."
            detail = f"{before}{verdict} {detail}"
        return headline, detail

    def _build(self) -> None:
        self._scale_slider = ipywidgets.IntSlider(
            description="Filtration", max=SCALE_STEPS, readout=False, layout={"width": "170px"}
        )
        self._scale_slider.observe(self._slide, "value")
        self._flow_sliders = [
            RangeSlider(self, "layers", "Layers"),
            RangeSlider(self, "nodes", "Grid points"),
        ]
        refit = [
            menu(self, name, label, {None: "as fitted"} | {n: str(n) for n in counts})
            for name, label, counts in (
                ("n_layers", "Refit with layers", (1, 2, 3, 5, 10, 15, 25, 50)),
                ("n_nodes", "grid points", (5, 10, 25, 50, 100, 200)),
            )
            if any(refitter.landscape for refitter in self._refitters.values())
        ]
        self._remove_button = button("Remove", self._toggle_removed, 76)
        points = [self._remove_button, button("Restore all", lambda: setattr(self, "removed", ()))]
        pick = self._select
        self._lay_out(
            [
                row(
                    *self._subject_controls(),
                    *points,
                    self._scale_slider,
                    switch(self, "heat", "Heat map"),
                ),
                self._player_row(self._method_control(), switch(self, "race", "Race")),
            ],
            [
                Panel(self._data),
                Panel(self._diagram, on_click=pick),
                Panel(lambda: credits.waterfall(self._result, self._selection), on_click=pick),
            ],
            {
                "Convergence": [
                    Panel(lambda: runs.traces(self._run, self._selection), TAB_HEIGHT),
                    Panel(self._errors, TAB_HEIGHT),
                    Panel(self._against_exact, TAB_HEIGHT, pick),
                ],
                "Landscape": [row(*self._flow_sliders, *refit), Panel(self._landscape, TAB_HEIGHT)],
                **{title: extra.parts for title, extra in self._extras.items()},
            },
        )

    def _fitted(self, name: Any) -> DiagramExplainer:
        size = self.n_layers, self.n_nodes
        return self._refit(name, *size) if any(size) else self.explainers[name]

    def _read_sample(self, name: Any, index: int) -> tuple[SampleDiagram, Cycles | None]:
        explainer = self.explainers[name]
        sample = self.samples[index]
        players = explainer.players(sample)
        return players, explainer.cycles(sample, players=players) if explainer.has_cycles else None

    def _list_samples(self, samples: Any) -> Sequence[Any]:
        return list_samples(samples)

    def _stream(self) -> Iterator[Frame]:
        name = self.model
        layers = self.layers
        nodes = self.nodes
        scene = Scene.of(
            self._fitted(name), *self._read(name, self.sample), self.removed, self.target
        )
        if scene.is_linear and (layers or nodes):
            yield Frame(scene.flow(layers, nodes), scene)
        elif self.race:
            yield from scene.race(self.method, n_samples=self.n_samples)
        else:
            yield from (Frame(result, scene) for result in scene.estimates(**self._settings()))

    def _fit_controls(self) -> None:
        scene = self._scene
        low, high = extent(diagrams.points_of(self._result).points)
        depth = max((block.n_layers for block in scene.blocks), default=1)
        for slider, ends in zip(
            self._flow_sliders, ((1, depth), (0, max(len(scene.grid) - 1, 0))), strict=True
        ):
            slider.fit(*ends, enabled=scene.is_linear)
        self._remove_button.disabled = self._selection is None
        self._remove_button.description = "Restore" if self.selected in self.removed else "Remove"
        share = 0.0 if self.scale is None else np.clip((self.scale - low) / (high - low), 0, 1)
        self._scale_step = round(share * SCALE_STEPS)
        self._scale_slider.value = self._scale_step

    def _slide(self, change: Any) -> None:
        low, high = extent(diagrams.points_of(self._result).points)
        if change.new != self._scale_step:
            self.scale = low + change.new / SCALE_STEPS * (high - low) if change.new else None

    def _forget_points(self, change: Any) -> None:
        # Another model may have another diagram, in which these rows are other points.
        self.selected = None if change.name == "sample" else self.selected
        self.removed = ()

    def _toggle_removed(self) -> None:
        if self._selection is not None:
            self.removed = tuple(sorted(set(self.removed) ^ {self._selection}))

    def _data(self) -> Chart:
        cycles = self._scene.cycles
        result = self._result
        if cycles is None:
            return blank("Data", "To see loops, start the pipeline with a persistence step.")
        rows = [self._selection] if self._selection is not None else result.top[: not self.heat]
        return data_chart(cycles, result, list(rows), self.scale, self.heat)

    def _diagram(self) -> Chart:
        removed = np.flatnonzero(~self._scene.kept).tolist()
        chart = diagrams.diagram(self._result, self._selection, removed, self.scale)
        return replace(chart, note=chart.note or "Click a point to see its cycle.")

    def _landscape(self) -> Chart:
        scene = self._scene
        player = self._selection
        if not scene.blocks:
            return blank("Landscape", "The model sees no landscape of this diagram.")
        flow = (self.layers, scene.span(self.nodes)) if scene.is_linear else ()
        if player is not None and scene.kept[player]:
            place = np.count_nonzero(scene.kept[:player])
            for block in scene.blocks:
                for point in block.points[block.players == place]:
                    [color] = credit_colors(np.sign(self._result.values[[player]]), 1)
                    return diagrams.landscape(block, point, color, *flow)
        return diagrams.landscape(scene.blocks[-1], None, INK, *flow)

    def _errors(self) -> Chart:
        named = {"fast": self._run, "plain": self._scene.rival}
        if self._result.method == "plain":
            named = {"fast": self._scene.rival, "plain": self._run}
        return runs.errors(named, self._scene.exact)

    def _against_exact(self) -> Chart:
        exact = self._scene.exact
        title = "Against exact"
        if exact is None or self._result.exact:
            reason = "This model has no exact values." if exact is None else "The result is exact."
            return blank(title, reason)
        return credits.agreement(title, {"exact": exact, "estimate": self._result}, self._selection)
