"""What every widget shares: a headline, panels, tabs, errors and a clean end."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any, Self

import ipywidgets
import traitlets

from tdaxai.explanation import Explanation
from tdaxai.plots.render import NotebookFigure, figure
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.runner import Runner

STYLE = f"<style>{resources.files(__package__).joinpath('style.css').read_text('utf-8')}</style>"


class View(ipywidgets.VBox):
    """A headline over controls, panels and tabs.

    Attributes
    ----------
    explanation : Explanation or None
        The result on show; None after an error.
    selected : int or None
        The player that all panels highlight.
    tab : str
        The title of the open tab.
    error : Exception or None
        What went wrong with the current settings.
    """

    explanation = traitlets.Instance(Explanation, allow_none=True, read_only=True)
    selected = traitlets.CInt(None, allow_none=True, min=0)
    tab = traitlets.Unicode()
    error = traitlets.Instance(Exception, allow_none=True, read_only=True)

    def __init__(self, **state: Any) -> None:
        if unknown := sorted(set(state) - set(self.class_trait_names())):
            raise TypeError(f"{type(self).__name__} has no setting {unknown[0]!r}.")
        self._lock = threading.RLock()
        self._runners: list[Runner] = []
        self._panels: list[Panel] = []
        self._tabs: dict[str, list[Panel]] = {}
        super().__init__(_view_count=0, **state)
        self._headline = ipywidgets.HTML().add_class("tdaxai-headline")
        self.children = [ipywidgets.HTML(STYLE, layout={"display": "none"}), self._headline]
        self.add_class("tdaxai")

    def describe(self) -> tuple[str, str]:
        """The headline, and the smaller line under it."""
        raise NotImplementedError

    def wait(self) -> Self:
        """Hurry all background work to its end, and raise its error if it had one."""
        for runner in self._runners:
            runner.wait()
        if self.error is not None:
            raise self.error
        return self

    def to_figure(self) -> NotebookFigure:
        """The panels on show, in matplotlib."""
        with self._lock:
            if self.error is not None:
                raise self.error
            charts = [panel.make_chart() for panel in self.panels]
            heading = self.describe()[0]
        charts = [chart for chart in charts if chart.layers]
        return figure(charts, heading, columns=2 if len(charts) == 4 else 3)

    @property
    def panels(self) -> list[Panel]:
        """The main panels, and those of the open tab."""
        return self._panels + self._tabs.get(self.tab, [])

    def close(self) -> None:
        """Stop all work, and close every widget inside."""
        if getattr(self, "comm", None) is None:
            return
        with self._lock:
            for runner in self._runners:
                runner.start(None)
            parts = dict.fromkeys(_widgets_in([self.children, self.layout]))
            self._panels = []
            self._tabs = {}
            self.unobserve_all()
            super().close()
            for part in parts:
                part.close()

    def _lay_out(
        self, controls: Sequence[Any], panels: list[Panel], tabs: Mapping[str, Sequence[Any]]
    ) -> None:
        """Each tab is a list of rows of controls and of panels."""
        self._panels = panels
        self._tabs = {
            title: [p for p in parts if isinstance(p, Panel)] for title, parts in tabs.items()
        }
        pages = [
            ipywidgets.VBox([*(p for p in parts if not isinstance(p, Panel)), _side_by_side(own)])
            for parts, own in zip(tabs.values(), self._tabs.values(), strict=True)
        ]
        self.children += (*controls, _side_by_side(panels))
        if tabs:
            titles = list(tabs)
            book = ipywidgets.Tab(pages, titles=list(tabs))
            self.children += (book,)
            self.tab = self._check_tab({"value": self.tab or titles[0]})
            traitlets.link(
                (self, "tab"), (book, "selected_index"), (titles.index, titles.__getitem__)
            )
        self.observe(self._redraw, ["tab", "selected"])

    def _new_runner(self) -> Runner:
        self._runners.append(Runner(self._lock, self._fail))
        return self._runners[-1]

    def _select(self, player: int) -> None:
        self.selected = None if player == self.selected else player

    def _redraw(self, change: Any = None) -> None:
        with self._lock:
            if self.explanation is None:
                return
            try:
                headline, detail = map(escape, self.describe())
                self._headline.value = f"<b>{headline}</b><small>{detail}</small>"
                for panel in self.panels:
                    panel.refresh()
            except Exception as error:
                self._fail(error)

    def _publish(self, result: Explanation) -> None:
        """Show a result, in place of the last result or error."""
        self.set_trait("error", None)
        self._flag(busy=False, failed=False)
        self.set_trait("explanation", result)
        self._redraw()

    def _fail(self, error: Exception) -> None:
        self.set_trait("explanation", None)
        self.set_trait("error", error)
        self._flag(busy=False, failed=True)
        self._headline.value = (
            f'<span class="tdaxai-error">{escape(str(error) or repr(error))}</span>'
        )

    def _flag(self, **flags: bool) -> None:
        for name, is_set in flags.items():
            (self.add_class if is_set else self.remove_class)(f"tdaxai-{name}")

    @traitlets.validate("tab")
    def _check_tab(self, proposal: Any) -> str:
        if self._tabs and proposal["value"] not in self._tabs:
            raise traitlets.TraitError(
                f"tab is one of {list(self._tabs)}, not {proposal['value']!r}."
            )
        return proposal["value"]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(**options) | {"text/plain": type(self).__name__}
        return bundle if self.error else bundle | {"image/png": self.to_figure()._repr_png_()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def _side_by_side(panels: list[Panel]) -> Any:
    return ipywidgets.HBox(panels).add_class("tdaxai-panels")


def _widgets_in(value: Any) -> Iterator[Any]:
    """Closing a widget leaves its layout, marks, scales and children open, so find them all."""
    if isinstance(value, ipywidgets.Widget):
        yield value
        spare = [value.marks, value.spares] if isinstance(value, Panel) else []
        yield from _widgets_in([*(getattr(value, key) for key in value.keys), *spare])
    elif isinstance(value, dict):
        yield from _widgets_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _widgets_in(item)
