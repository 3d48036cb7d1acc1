"""What the three explorers share: named explainers, samples, and a player on their stream."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import ipywidgets
import numpy as np
import traitlets

from tdaxai.explainer import Explainer
from tdaxai.explanation import Explanation
from tdaxai.plots.chart import number
from tdaxai.sampling.settings import METHODS
from tdaxai.widgets.shared.controls import menu, row, tied
from tdaxai.widgets.shared.player import Player
from tdaxai.widgets.shared.runner import Job
from tdaxai.widgets.shared.view import View

SAMPLE_COUNTS = {None: "automatic"} | {n: f"{n:,}" for n in (30, 100, 300, 1000, 3000, 10_000)}


class Frame(NamedTuple):
    """One step of a run, with whatever else its explorer draws."""

    result: Explanation
    scene: Any = None


class Extra(Protocol):
    """A tab that computes something of its own, while it is open."""

    parts: list[Any]

    def key(self) -> Any:
        """Changes when the tab's work is stale."""

    def start(self) -> Job:
        """The work for the frame on show."""


class Explorer(View):
    """A view of one explainer's stream on one sample.

    Attributes
    ----------
    model
        The name of the explainer in use.
    sample : int
        The position of the sample.
    target, method, n_samples
        As in `Settings`; at first the explainer's own. A change of `model` keeps them, except
        where the two explainers were made with different ones.
    player : Player
    """

    model = traitlets.Any()
    sample = traitlets.CInt(0)
    target = traitlets.Any()
    method = traitlets.Enum(METHODS, "auto")
    n_samples = traitlets.CInt(None, allow_none=True, min=1)

    _questions: tuple[str, ...] = ("model", "sample", "target", "method", "n_samples")

    def __init__(self, explainer: Any, kind: type, samples: Any, y: Any, **state: Any) -> None:
        self.explainers = named_explainers(explainer)
        if wrong := [each for each in self.explainers.values() if not isinstance(each, kind)]:
            raise TypeError(
                f"{type(self).__name__} takes a {kind.__name__}, not a {type(wrong[0]).__name__}."
            )
        if samples is None:
            raise TypeError("Pass the samples to explore beside the explainer.")
        name = state.setdefault("model", next(iter(self.explainers)))
        first = self.explainers[self._check_model({"value": name})]
        self.samples = self._list_samples(samples)
        self.labels = None if y is None else _labels(y)
        if not self.samples:
            raise ValueError("There are no samples to explore.")
        if self.labels is not None and len(self.labels) != len(self.samples):
            raise ValueError(
                f"There are {len(self.samples)} samples, but {len(self.labels)} labels."
            )
        super().__init__(**self._traits_of(first) | state)
        self._frames: list[Frame] = []
        self.player = Player(self._new_runner(), self._lock, self._show)
        self._extras: dict[str, Extra] = {}
        self._extra_runner = self._new_runner()
        self._extra_key: Any = None

    @property
    def explainer(self) -> Any:
        """The explainer in use."""
        return self.explainers[self.model]

    def describe(self) -> tuple[str, str]:
        result = self._result
        details = []
        if self.labels is not None:
            details.append(f"Sample {self.sample} is labelled {self.labels[self.sample]}.")
        if (player := self._selection) is not None:
            credit = result.values[player]
            half = result.upper[player] - result.values[player]
            spread = f" ± {number(half, 2)}" * bool(half) + " (rough)" * bool(result.rough[player])
            details.append(
                f"{result.names[player]} has credit {number(credit, signed=True)}{spread}."
            )
        return result.describe(), " ".join([*details, *result.notes])

    @property
    def _result(self) -> Explanation:
        return self._frames[-1].result

    @property
    def _scene(self) -> Any:
        return self._frames[-1].scene

    @property
    def _run(self) -> list[Explanation]:
        return [frame.result for frame in self._frames]

    @property
    def _selection(self) -> int | None:
        """The selected player, if the result on show has it."""
        is_known = self.selected is not None and self.selected < len(self._result.values)
        return self.selected if is_known else None

    def _list_samples(self, samples: Any) -> Sequence[Any]:
        """The samples one by one, each as the explainer's `explain` takes it."""
        raise NotImplementedError

    def _stream(self) -> Iterator[Frame]:
        """The run for the current traits. It is a generator, and so runs in the background."""
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {"target": self.target, "method": self.method, "n_samples": self.n_samples}

    def _subject_controls(self) -> list[Any]:
        """The sample, and the model and class where there is a choice."""
        controls = [
            tied(
                self, "sample", ipywidgets.BoundedIntText, "Sample", 116, max=len(self.samples) - 1
            )
        ]
        if len(self.explainers) > 1:
            controls.append(menu(self, "model", "Model", list(self.explainers)))
        labels = (label for each in self.explainers.values() for label in classes_of(each))
        if classes := {label: str(label) for label in labels}:
            default = "predicted" if len(classes) > 2 else "positive"
            controls.append(menu(self, "target", "Class", {None: default} | classes))
        return controls

    def _method_control(self) -> Any:
        return menu(self, "method", "Method", METHODS)

    def _player_row(self, *more: Any) -> Any:
        return row(self.player, menu(self, "n_samples", "Samples", SAMPLE_COUNTS), *more)

    def _begin(self) -> None:
        """Start the first run, and return with its first frame drawn."""
        self.observe(self._follow_model, "model")
        self.observe(self._restart, self._questions)
        self._restart()
        self._runners[0].wait(until=lambda: bool(self._frames))
        if (error := self.error) is not None:
            self.close()
            raise error

    def _traits_of(self, explainer: Any) -> dict[str, Any]:
        """The traits that an explainer's own keywords stand for."""
        return {name: v for name, v in vars(explainer.settings).items() if name in self._questions}

    def _follow_model(self, change: Any) -> None:
        """Take up the keywords in which the new explainer differs, and drop a class it lacks."""
        before = self.explainers[change.old]
        now = self.explainer
        for name, value in self._traits_of(now).items():
            is_lost = name == "target" and self.target in {*classes_of(before)} - {*classes_of(now)}
            if is_lost or value != self._traits_of(before)[name]:
                setattr(self, name, value)

    def _restart(self, change: Any = None, overlap: bool = False) -> None:
        with self._lock:
            self._flag(busy=True)
            self.player.load(self._stream(), overlap)

    def _show(self, frames: list[Frame]) -> None:
        self._frames = frames
        self._publish(frames[-1].result)

    def _redraw(self, change: Any = None) -> None:
        with self._lock:
            if change and self.error:
                self._restart()  # the error may have belonged to a tab or a selection
            if self.explanation is not None:
                self._fit_controls()
                extra = self._extras.get(self.tab)
                key = extra and (self.tab, extra.key())
                if key != self._extra_key:
                    self._extra_key = key
                    self._extra_runner.start(extra.start() if extra else None)
            super()._redraw()

    def _fit_controls(self) -> None:
        """Adapt the controls to the frame on show."""

    def _fail(self, error: Exception) -> None:
        self.player.stop()
        self._extra_key = None
        super()._fail(error)

    @traitlets.observe("_view_count")
    def _pause_when_unseen(self, change: Any) -> None:
        if change.old and not change.new:
            self.player.pause()

    @traitlets.validate("model")
    def _check_model(self, proposal: Any) -> Any:
        if proposal["value"] not in self.explainers:
            raise traitlets.TraitError(
                f"model is one of {list(self.explainers)}, not {proposal['value']!r}."
            )
        return proposal["value"]

    @traitlets.validate("sample")
    def _check_sample(self, proposal: Any) -> int:
        if not 0 <= proposal.value < len(self.samples):
            raise traitlets.TraitError(
                f"sample runs from 0 to {len(self.samples) - 1}, not to {proposal.value}."
            )
        return proposal.value


def classes_of(explainer: Explainer) -> list[Any]:
    """The labels of an explainer's classifier; none for other models."""
    return explainer.model_for(explainer.settings.output).classes or []


def _labels(y: Any) -> list[Any]:
    labels = np.asarray(y, dtype=object)
    return (labels[:, 0] if labels.shape[1:] == (1,) else labels).tolist()


def named_explainers(explainer: Any) -> dict[Any, Any]:
    """One explainer or a dict of them, as a dict."""
    named = dict(explainer) if isinstance(explainer, Mapping) else {"model": explainer}
    if not named or not all(isinstance(each, Explainer) for each in named.values()):
        raise TypeError(
            "Pass an explainer, such as DiagramExplainer(model), or a dict of named ones, "
            f"not {explainer!r:.60}."
        )
    return named
