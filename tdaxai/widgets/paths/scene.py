"""The engine calls behind the path explorer, which all run in the background."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.paths.explainer import PathExplainer
from tdaxai.paths.trace import Trace
from tdaxai.plots.chart import stride
from tdaxai.plots.paths import Slice, take_slice

OWN = "own"  # the name of an explainer's path function
MAX_BUNDLE = 600
MAX_DETOURS = 100  # of the paths that bend often, which cost more to find and to draw


class Stage:
    """An explainer and a sample, whose class is held while the point moves.

    Attributes
    ----------
    start : ndarray
        The first reference and the sample, as numeric rows.
    choices : list of int
        The features that can be axes.
    """

    def __init__(self, explainer: PathExplainer, sample: Any, target: Any) -> None:
        table, numbers = explainer.table.with_sample(sample)
        # This copy's table knows every category of the sample.
        self.explainer = explainer
        self._local = explainer.against(table.decode(numbers[None].copy()))
        self.start = np.array([explainer.references[0], self._local.references[0]])
        still = self._local.explain(self.as_rows(self.start[1]), target=target, path="straight")
        self.target = still.target
        self.names = still.names
        self._scale_name = still.scale_name
        self.choices = np.flatnonzero(~self._local.table.categorical).tolist()
        self._slices: dict[Any, Slice] = {}

    def as_rows(self, numbers: Floats) -> Any:
        """Numeric rows in the form that the model takes."""
        return self._local.table.decode(np.array(numbers, ndmin=2))

    def ends(self, reference: Any, point: Any) -> Floats:
        """The two ends of a path; None stands for the row in `start`."""
        for end in (reference, point):
            if end is not None and len(end) != self.start.shape[1]:
                raise ValueError(
                    f"{end} has {len(end)} numbers, for {self.start.shape[1]} features."
                )
        return np.array([reference or self.start[0], point or self.start[1]])

    def slice(self, point: Floats, features: Sequence[int] | None) -> Slice | None:
        """The surface through a point, which a drag in its plane does not change."""
        if strangers := set(features or ()) - set(self.choices):
            raise ValueError(
                f"Feature {strangers.pop()} cannot be an axis. Choose from {self.choices}."
            )
        axes = list(features or self.choices[:2])
        if len(set(axes)) < 2:
            return None
        key = *axes, np.delete(point, axes).tobytes()
        if key not in self._slices:
            outputs = partial(self._local.outputs, target=self.target)
            data = np.vstack([self.explainer.data, self.start])
            surface = take_slice(outputs, self.names, data, point, axes, self._scale_name)
            self._slices = {key: surface}
        return self._slices[key]


@dataclass(frozen=True, eq=False)
class Scene:
    """The paths between two ends.

    Attributes
    ----------
    explainer : PathExplainer
        Against the one reference, or against them all.
    results : dict
        The explanations of the paths on show, except the one in focus.
    refusals : list of str
        Why some paths are not shown.
    """

    stage: Stage
    explainer: PathExplainer
    ends: Floats
    view: Slice | None
    focus: str
    traces: dict[str, list[Trace]]
    bundle: list[Floats]
    results: dict[str, Explanation]
    refusals: list[str]

    @classmethod
    def of(
        cls,
        stage: Stage,
        ends: Floats,
        features: Any,
        paths: dict[str, Any],
        focus: str,
        population: bool,
        settings: dict[str, Any],
    ) -> "Scene":
        """`paths` holds the explainer's `path` keyword for each name on show."""
        reference, point = map(stage.as_rows, ends)
        single = stage.explainer.against(reference)
        view = stage.slice(ends[1], features)
        explainer = stage.explainer if population else single
        axes = view.features if view else []
        orders = {
            name: [axes, axes[::-1]] if name == "interventional" else [None] for name in paths
        }
        traces = {}
        others = {}
        refusals = []
        for name, path in paths.items():
            try:
                if name != focus:
                    others[name] = explainer.explain(point, path=path, **settings)
                traces[name] = [
                    single.trace(point, path=path, order=order, target=stage.target)
                    for order in orders[name]
                ]
            except ValueError as error:
                # A model with jumps has Shapley values, though it has no credit along other paths.
                if name == focus:
                    raise
                refusals.append(f"No {name} path: {error}")
        bundle: list[Floats] = []
        if population and view:
            most = MAX_BUNDLE if focus in ("straight", "interventional") else MAX_DETOURS
            most = min(most, 10**6 // len(ends[0]) ** (1 + (focus != "straight")) + 1)
            step = stride(len(explainer.references), most)
            some = explainer
            if step > 1:
                some = explainer.against(stage.as_rows(explainer.references[::step]))
            for order in orders[focus]:
                bundle += some.routes(point, path=paths[focus], order=order, target=stage.target)
        return cls(stage, explainer, ends, view, focus, traces, bundle, others, refusals)

    @property
    def point(self) -> Any:
        """The point, in the form that the model takes."""
        return self.stage.as_rows(self.ends[1])

    @property
    def trace(self) -> Trace:
        """The path in focus."""
        return self.traces[self.focus][0]
