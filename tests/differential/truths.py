"""The true answer for a row of a table, from the user's own scores on the user's own tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from differential import oracle
from differential.tables import ABSENT, SPARSE, Form

# Errors allowed, as shares of the output's size: in each precision, and for a walk in steps.
DOUBLE = 1e-7
SINGLE = 3e-5
WALK = 3e-3


class Truth(NamedTuple):
    """The answer for one sample. `values` is None where only the ends can be checked."""

    base_value: float
    prediction: float
    values: np.ndarray | None
    size: float
    slack: float = 0.0


@dataclass(frozen=True)
class TableGame:
    """The cells of the references and of the samples, each with the form that they were given in.

    The methods take the user's own function of a table, and the number of a sample.
    """

    form: Form
    references: np.ndarray
    sample_form: Form
    samples: np.ndarray

    def ends(self, own, at):
        starts = own(self.form.build(self.references))
        prediction = own(self.sample_form.build(self.samples[at : at + 1]))[0]
        return Truth(starts.mean(), prediction, None, max(np.abs(starts).max(), abs(prediction)))

    def interventional(self, own, at):
        truth = self.ends(own, at)
        worths, others = (
            oracle.mixed_worths(_on_cells(own, form), self.samples[at], self.references)
            for form in (self.form, self.sample_form)
        )
        size = max(truth.size, np.abs(worths).max())
        if np.abs(others - worths).max() > SINGLE * size / 4:
            return truth  # the game depends on the form of a mixed row, which has none
        slack = 2 * np.abs(others - worths).max()
        return truth._replace(values=oracle.credit_from(worths), size=size, slack=slack)

    def straight(self, own, at):
        truth = self.ends(own, at)
        cells = np.vstack([self.references, self.samples])
        if self.form.container in SPARSE or self.sample_form.container in SPARSE:
            cells[cells == ABSENT] = 0
        # Whole or rounded numbers meet thresholds at the same instant, in corners. A column with
        # both nulls and NaN is discrete, also where it has numbers.
        has_both = (np.isnan(cells).any(axis=0) & np.isinf(cells).any(axis=0)).any()
        if self.form.values not in ("float32", "float64") or has_both:
            return truth
        score = _on_cells(own, self.form.with_numbers("float64"))
        sample = cells[len(self.references) + at]
        credits = []
        for start in cells[: len(self.references)]:
            discrete = ~np.isfinite(start) | ~np.isfinite(sample)
            discrete[self.form.coded] = True
            credits.append(oracle.straight_credit(score, start, sample, discrete))
        values = np.mean(credits, axis=0)
        return truth._replace(values=values, slack=WALK * max(np.abs(values).max(), truth.size / 9))


def _on_cells(own, form):
    return lambda cells: own(form.build(cells))
