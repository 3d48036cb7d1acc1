"""Samples that share an output column, with everything that it takes to explain them."""

from dataclasses import dataclass

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.models.formula import Formula
from tdaxai.models.model import Model
from tdaxai.paths.background import Baseline
from tdaxai.paths.decompose import Piecewise
from tdaxai.paths.geometry.discrete import Discreteness
from tdaxai.paths.geometry.likely import Neighbourhood
from tdaxai.paths.geometry.routes import Ends, lay_paths
from tdaxai.paths.gig.corners import Effort
from tdaxai.paths.readings import Reading
from tdaxai.paths.settings import PathSettings
from tdaxai.sampling.estimate import balance
from tdaxai.tabular.table import Table

MOST_NAMES = 12  # of discrete features, in a note
LARGEST_GAP = 1e-4  # between the credits' sum and the model's change, as a share of their size


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Samples and the model's own `predictions` for them. The references are the table's rows."""

    model: Model
    column: int
    reading: Reading
    table: Table
    samples: Floats
    predictions: Floats
    baseline: Baseline
    weights: Floats
    discreteness: Discreteness
    neighbourhood: Neighbourhood
    settings: PathSettings

    @property
    def scores(self) -> Floats:
        """The model's own output on each reference."""
        return self.baseline.reference_scores[:, self.column]

    @property
    def is_shapley(self) -> bool:
        """Whether the path is the interventional one."""
        return self.settings.path == "interventional"

    @property
    def open_formulas(self) -> list[Formula]:
        """The terms that are neither sums of trees nor additive, and so have no closed form."""
        return [term.formula for term in self.reading.terms if isinstance(term, Piecewise)]

    def ends(self, at: int) -> Ends:
        """The ends of one sample's paths."""
        sample = self.samples[at]
        reading = self.reading
        discrete = self.discreteness(self.table, sample, reading.trees, reading.categorical)
        return Ends(self.table.rows, sample, discrete, self.table.coded)

    def effort(self, n_orders: int) -> Effort:
        """The settings' accuracy and seed, with this many orders for a large corner."""
        settings = self.settings
        rng = np.random.default_rng(settings.random_state)
        return Effort(settings.accuracy, n_orders, rng, settings.method == "exact", [])

    def differentiates(self, ends: Ends) -> bool:
        """Whether these paths need numerical derivatives. A feature that moves alone needs none."""
        if all(formula.is_flat or formula.is_analytic for formula in self.open_formulas):
            return False
        paths = lay_paths(self.settings.path, ends, self.neighbourhood)
        return any((segments.glides.sum(axis=1) > 1).any() for _, segments in paths)

    def balanced(self, at: int, values: Floats) -> Floats:
        """Credits that add up to the model's own change, which it may round more coarsely."""
        prediction = self.predictions[at]
        change = prediction - self.weights @ self.scores
        magnitudes = [trees.part.magnitude for trees in self.reading.trees]
        size = max(abs(prediction), np.abs(self.scores).max(), *magnitudes) + np.abs(values).sum()
        if not abs(change - values.sum()) <= LARGEST_GAP * size + 2 * self.reading.rounding:
            cause = "It does not give the same output twice: switch off its noise."
            if self.table.single_columns:
                cause = (
                    "The table is float16 or float32, and the model rounds in that precision on "
                    "its rows but not between them. Convert the background and the sample with "
                    ".astype(float)."
                )
            raise ValueError(
                f"The credits add up to {values.sum():.6g}, but the model's output changes by "
                f"{change:.6g}. {cause}"
            )
        return balance(values, np.abs(values), change)

    def result(self, at: int, values: Floats, ends: Ends | None = None) -> Explanation:
        """An explanation of one sample with these credits. `ends` are those of a path."""
        path = self.settings.path
        notes = list(self.reading.formula.notes)
        if self.reading.rounding:
            notes.append(
                f"In the table's precision the model rounds by up to {self.reading.rounding:.1g}. "
                "The credits are those of the unrounded model, scaled to add up."
            )
        if ends is not None and not self.is_shapley:
            notes += self._notes_on_switches(ends) + self._notes_on_integrals()
        return Explanation(
            values=values,
            lower=values,
            upper=values,
            base_value=float(self.weights @ self.scores),
            prediction=float(self.predictions[at]),
            method="polyline" if callable(path) else path,
            **self.model.describe(self.column, self.baseline.scores.shape[1]),
            notes=tuple(notes),
            n_evaluations=1 + len(self.weights) + self.baseline.n_repeated,
            columns=self.table.names,
            data=self.table.show(self.samples[at]),
        )

    def _notes_on_switches(self, ends: Ends) -> list[str]:
        switching = np.flatnonzero(ends.switching.any(axis=0))
        if not len(switching):
            return []
        labels = self.table.names
        names = ", ".join(str(labels[at]) if labels else f"x{at}" for at in switching[:MOST_NAMES])
        if len(switching) > MOST_NAMES:
            names += f" and {len(switching) - MOST_NAMES} more"
        return [f"Counted as discrete, and switched whole: {names}."]

    def _notes_on_integrals(self) -> list[str]:
        accuracy = self.settings.accuracy
        if any(formula.calls_model for formula in self.open_formulas):
            return [
                f"Integrated to an accuracy of {accuracy:g} if the model is smooth and its "
                "rounding allows. It is known only where it was called, so close opposite jumps "
                "can go unseen."
            ]
        if all(formula.is_flat for formula in self.open_formulas):
            return []
        return [f"Smooth parts were integrated to an accuracy of {accuracy:g}."]
