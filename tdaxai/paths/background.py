"""A model's own scores on the references and the samples, and the readings checked on them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats
from tdaxai.models.checks import compare
from tdaxai.models.formula import Opaque
from tdaxai.models.model import Model
from tdaxai.models.probes import mixed_rows, permutation_rows, threshold_rows
from tdaxai.paths.decompose import ShapleyValues, Term
from tdaxai.paths.readings import Reading, Readings
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.scoring import score_sample
from tdaxai.tabular.table import Table

N_MIXED_AT_FIRST = 32
N_MIXED = 8


@dataclass
class Baseline:
    """What holds for all samples: one output's scores on the references, and on some probes.

    Attributes
    ----------
    table, rows, scores
        The references, then the probes and the first samples; their table; and their scores.
    readings : dict
        For each column so far, the reading that gives these scores.
    shapley : dict
        For each term so far, its Shapley values against the references.
    n_repeated : int
        The rows that were asked about again, to see that the model is not random.
    """

    table: Table
    rows: Floats
    scores: Floats
    readings: dict[int, Reading] = field(default_factory=dict)
    shapley: dict[Term, ShapleyValues] = field(default_factory=dict)
    n_repeated: int = 0

    @property
    def reference_scores(self) -> Floats:
        """The scores of the references alone."""
        return self.scores[: len(self.table.rows)]


class Scored(NamedTuple):
    """Some samples' own scores, the column to explain for each, and those columns' readings."""

    model: Model
    scores: Floats
    columns: list[int]
    readings: dict[int, Reading]
    baseline: Baseline

    @property
    def calls_model(self) -> bool:
        """Whether a reading calls something that was not read."""
        return any(reading.formula.calls_model for reading in self.readings.values())

    @property
    def has_failed(self) -> bool:
        """Whether a reading failed the check."""
        return any(reading.has_failed for reading in self.readings.values())


class Background:
    """The references' weights, and their scores for as long as those are sure to hold."""

    def __init__(self, n_references: int, weights: ArrayLike | None) -> None:
        self.weights = _shares(weights, n_references)
        self._kept: tuple[Readings | None, dict[Hashable, Baseline]] = None, {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": (None, {})}

    def score(
        self, readings: Readings, table: Table, samples: Floats, settings: Settings
    ) -> Scored:
        """Score the samples, and check what was read on them and on rows between the ends.

        The first call for a fit also checks it on all references, feature by feature, and on both
        sides of some thresholds. All of that takes one call of the model.
        """
        if self._kept[0] is not readings:
            self._kept = readings, {}
        baselines = self._kept[1]
        model = readings.model(settings.output)
        key = model.output, *table.single_columns
        scored = None
        if key in baselines:
            scored = _score_again(readings, model, table, samples, settings, baselines.pop(key))
        # What is only called may change unseen, so its references are scored on every call.
        if scored is None or scored.calls_model:
            scored = _score_first(readings, model, table, samples, settings)
        if not scored.calls_model:
            baselines[key] = scored.baseline
        return scored


def _score_first(
    readings: Readings, model: Model, table: Table, samples: Floats, settings: Settings
) -> Scored:
    probes = _probes(readings.parsed(model, 0), table, samples)
    rows = np.vstack([table.rows, probes, samples])
    baseline = Baseline(table, rows, table.apply(model.scores, rows))
    scores = baseline.scores[-len(samples) :]
    columns = model.choose_columns(settings.target, table.decode(samples.copy()), scores)
    found = {column: _on_baseline(readings, model, column, baseline) for column in set(columns)}
    scored = Scored(model, scores, columns, found, baseline)
    if scored.calls_model:
        for sample in samples:
            _, baseline.n_repeated = score_sample(model, table, sample, baseline.reference_scores)
    return scored


def _score_again(
    readings: Readings,
    model: Model,
    table: Table,
    samples: Floats,
    settings: Settings,
    baseline: Baseline,
) -> Scored:
    rows = np.vstack([samples, mixed_rows(samples, table.rows, N_MIXED)])
    own = table.apply(model.scores, rows)
    scores = own[: len(samples)]
    columns = model.choose_columns(settings.target, table.decode(samples.copy()), scores)
    found = {}
    for column in set(columns):
        reading = _on_baseline(readings, model, column, baseline)
        size = float(np.abs(baseline.scores[:, column]).max())
        found[column] = _checked(
            readings, reading, model, column, table, rows, own[:, column], size
        )
    return Scored(model, scores, columns, found, baseline)


def _on_baseline(readings: Readings, model: Model, column: int, baseline: Baseline) -> Reading:
    """A column's reading, which is checked on the baseline when it is first asked for."""
    if column not in baseline.readings:
        parsed = readings.parsed(model, column)
        own = baseline.scores[:, column]
        checked = _checked(readings, parsed, model, column, baseline.table, baseline.rows, own)
        baseline.readings[column] = checked
    return baseline.readings[column]


def _probes(reading: Reading, table: Table, samples: Floats) -> Floats:
    if isinstance(reading.formula, Opaque):
        return samples[:0]
    ends = np.vstack([samples[0], table.rows[:: len(table.rows) // N_MIXED_AT_FIRST + 1]])
    return np.vstack(
        [
            permutation_rows(samples[0], table.rows[-1]),
            mixed_rows(ends, table.rows, N_MIXED_AT_FIRST),
            threshold_rows(reading.formula, table, ends, reading.categorical | table.categorical),
        ]
    )


def _checked(
    readings: Readings,
    reading: Reading,
    model: Model,
    column: int,
    table: Table,
    rows: Floats,
    own: Floats,
    size: float = 0.0,
) -> Reading:
    """The reading if it gives the model's own scores on the rows, else one that calls the model."""
    verdict = compare(reading.formula, model, column, table, rows, own, size)
    if not verdict.is_faithful:
        return readings.called(model, column)
    return reading._replace(rounding=max(reading.rounding, verdict.rounding))


def _shares(weights: ArrayLike | None, n_references: int) -> Floats:
    shares = np.ones(n_references) if weights is None else np.array(weights, dtype=float)
    if shares.shape != (n_references,):
        raise ValueError(
            f"weights has shape {shares.shape}, but there are {n_references} references. "
            "Give one weight for each."
        )
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError(
            f"weights run from {shares.min()} to {shares.max()}. "
            "They must be finite and not negative, and not all zero."
        )
    return shares / shares.sum()
