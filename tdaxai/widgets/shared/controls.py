"""Controls that are tied to a trait of their view."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets
import traitlets


def menu(owner: Any, name: str, label: str, options: Mapping[Any, str] | Iterable[Any]) -> Any:
    """A choice among values, or among labelled values. One set from Python joins the list."""
    labels = dict(options) if isinstance(options, Mapping) else {o: str(o) for o in options}
    box = ipywidgets.Dropdown(description=label, layout={"width": "max-content"})

    def choose(change: Any) -> None:
        setattr(owner, name, list(labels)[change.new])

    def show(change: Any = None) -> None:
        value = getattr(owner, name)
        labels.setdefault(value, str(value))
        if len(box.options) < len(labels):
            # New options reset the index, which must not count as a choice.
            if box.options:
                box.unobserve(choose, "index")
            box.options = [(text, index) for index, text in enumerate(labels.values())]
            box.observe(choose, "index")
        box.index = list(labels).index(value)

    show()
    owner.observe(show, name)
    return box


def tied(
    owner: Any, name: str, kind: Any, label: str, width: int | None = None, **options: Any
) -> Any:
    """An ipywidgets control whose value is the trait."""
    layout = {"width": f"{width}px" if width else "auto"}
    control = kind(value=getattr(owner, name), description=label, layout=layout, **options)
    traitlets.link((owner, name), (control, "value"))
    return control


def switch(owner: Any, name: str, label: str) -> Any:
    """A checkbox."""
    return tied(owner, name, ipywidgets.Checkbox, label, indent=False)


def button(label: str, action: Callable[[], Any], width: int | None = None) -> Any:
    """A button with text, since icons need a network in Voilà."""
    control = ipywidgets.Button(
        description=label, layout={"width": f"{width}px" if width else "auto"}
    )
    control.on_click(lambda _: action())
    return control


def row(*controls: Any) -> Any:
    """Controls side by side, wrapping on a narrow page."""
    return ipywidgets.HBox(controls).add_class("tdaxai-row")


class RangeSlider(ipywidgets.IntRangeSlider):
    """A range within ends that change. The trait is None while the whole range is chosen."""

    def __init__(self, owner: Any, name: str, label: str) -> None:
        super().__init__(description=label, layout={"width": "250px"})
        self.max: int
        self._owner = owner
        self._name = name
        self._is_fitting = False
        self.observe(self._choose, "value")

    def fit(self, low: int, high: int, enabled: bool) -> None:
        """Take new ends, and show the trait within them."""
        self._is_fitting = True
        # One message each: sent together, the browser would clip the value to the old ends.
        self.min = min(low, self.max)
        self.max = high
        self.min = low
        self.disabled = not enabled
        chosen = getattr(self._owner, self._name) if enabled else None
        self.value = tuple(sorted(chosen or (low, high)))
        self._is_fitting = False

    def _choose(self, change: Any) -> None:
        if not self._is_fitting:
            is_whole = change.new == (self.min, self.max)
            setattr(self._owner, self._name, None if is_whole else change.new)
