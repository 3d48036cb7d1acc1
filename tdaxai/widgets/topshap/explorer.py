"""The explorer for TopShap."""

from collections.abc import Iterator, Sequence
from typing import Any

import traitlets

from tdaxai.plots import credits, runs
from tdaxai.plots.chart import Chart
from tdaxai.topshap.explainer import TopShapExplainer
from tdaxai.widgets.shared.controls import menu, row
from tdaxai.widgets.shared.explorer import Explorer, Frame
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.rows import rows_of
from tdaxai.widgets.topshap import demo


class TopShapExplorer(Explorer):
    """Watch intervals shrink, the threshold θ rise, and features drop out.

    Parameters
    ----------
    explainer : TopShapExplainer, or a dict of named ones
        Without one, a demo on scikit-learn's breast cancer data.
    samples, y
        The rows to choose from, and their labels.
    **state
        First values for the traits: those of `Explorer`, and `k`, `confidence` and `warm_up`.
    """

    k = traitlets.CInt(5, allow_none=True, min=1)
    confidence = traitlets.CFloat(0.95)
    warm_up = traitlets.CInt(None, allow_none=True, min=2)

    _questions = (*Explorer._questions, "k", "confidence", "warm_up")

    def __init__(
        self, explainer: Any = None, samples: Any = None, y: Any = None, **state: Any
    ) -> None:
        if explainer is None:
            explainer, samples, y = demo.tumours()
        super().__init__(explainer, TopShapExplainer, samples, y, **state)
        search = [
            menu(self, "k", "k", {k: str(k) for k in (1, 2, 3, 5, 10, 20)} | {None: "all"}),
            menu(self, "confidence", "Confidence", {c: f"{c:.0%}" for c in (0.8, 0.9, 0.95, 0.99)}),
            menu(
                self, "warm_up", "Warm-up", {None: "usual"} | {n: str(n) for n in (4, 24, 100, 400)}
            ),
        ]
        pick = self._select
        self._lay_out(
            [
                row(*self._subject_controls(), self._method_control(), *search[:2]),
                self._player_row(search[2]),
            ],
            [
                Panel(lambda: credits.intervals(self._result, self._selection), on_click=pick),
                Panel(lambda: runs.traces(self._run, self._selection, n=10)),
            ],
            {
                "Pruning": [
                    Panel(lambda: runs.candidates({"": [self._result]}), 170),
                    Panel(self._cost, 170),
                ],
                "Prediction": [
                    Panel(lambda: credits.waterfall(self._result, self._selection), 240, pick)
                ],
            },
        )
        self._begin()

    def describe(self) -> tuple[str, str]:
        headline, detail = super().describe()
        result = self._result
        if result.finalists is not None:
            detail = (
                f"{len(result.finalists):,} of {len(result.values):,} features are left. {detail}"
            )
        return headline, detail

    def _list_samples(self, samples: Any) -> Sequence[Any]:
        return rows_of(samples)

    def _stream(self) -> Iterator[Frame]:
        explainer = self.explainer
        search = {"k": self.k, "warm_up": self.warm_up}
        settings = self._settings() | search | {"confidence": self.confidence}
        for result in explainer.estimates(self.samples[self.sample], **settings):
            yield Frame(result, explainer.rows_without_pruning(result))

    def _cost(self) -> Chart:
        return runs.cost(self._run, [frame.scene for frame in self._frames])
