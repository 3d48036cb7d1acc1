"""Formulas for what a model derives from margins: calibrated probabilities, and an SVM's rules."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.formula import Composite, JumpingPart, Site, TreePart
from tdaxai.models.preprocessing import Front, Inputs
from tdaxai.models.smooth import Smooth
from tdaxai.models.svm import Coupling, Votes

USUAL_JUMPS = 64  # of an SVM's rule along one line


class Calibration(NamedTuple):
    """One class's probability, from the margin of each class, or of the second of two."""

    calibrators: list[Any]
    column: int

    def __call__(self, margins: Floats) -> Floats:
        if len(self.calibrators) == 1:  # two classes, or a temperature
            chances = self.calibrators[0].predict(margins)
            return (chances.T if chances.ndim == 2 else (1 - chances, chances))[self.column]
        pairs = zip(self.calibrators, margins.T, strict=True)
        chances = np.array([calibrator.predict(margin) for calibrator, margin in pairs])
        chances[:, ~chances.any(axis=0)] = 1.0
        return chances[self.column] / chances.sum(axis=0)

    def gradient(self, margins: Floats) -> Floats:
        """The gradient at each row, by differences."""
        return _slopes(self.__call__, margins)


class OfMargins(Composite):
    """A smooth function of an SVM's pairwise margins and of the site's state for this formula."""

    head: Smooth

    def __init__(
        self, margins: Smooth, front: Front, function: Callable[[Floats, Floats], Floats]
    ) -> None:
        super().__init__(margins, [], front)
        self.is_analytic = False
        self._function = function

    def value(self, site: Site) -> Floats:
        return self._function(super().value(site), site.states[self])

    def head_gradient(self, site: Site) -> Floats:
        columns = self.head_inputs(site)
        state = site.states[self]
        mix = _slopes(lambda margins: self._function(margins, state), self.head(columns))
        return self.head.gradient(columns, mix)


class SvmRule(OfMargins):
    """An SVM's votes or probability, which jump where `border` passes a level."""

    def __init__(self, margins: Smooth, front: Front, rule: Votes | Coupling) -> None:
        super().__init__(margins, front, rule.value)
        self.rule = rule
        self.border = OfMargins(margins, front, rule.border)
        self.width = max(self.width, 2 * rule.n_classes**2)
        self.n_kinks = USUAL_JUMPS

    def state(self, inputs: Inputs, rows: Floats) -> Floats:
        """The rule's state on the rows."""
        return self.state_at(Site(inputs, rows, {}, {}))

    def state_at(self, site: Site) -> Floats:
        """The rule's state on a site's rows, through that site's fronts."""
        return self.rule.state(self.head(self.head_inputs(site)))

    def jumping_parts(self) -> Iterator[JumpingPart]:
        yield self

    def tree_parts(self) -> list[TreePart]:
        return []


def _slopes(function: Callable[[Floats], Floats], margins: Floats) -> Floats:
    """The gradient of a cheap function of a few margins, whose scale is about 1."""
    steps = 1e-6 * np.eye(margins.shape[1])
    changes = [function(margins + step) - function(margins - step) for step in steps]
    return np.column_stack(changes) / 2e-6
