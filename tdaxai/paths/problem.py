"""From rows that share an output column to their explanations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.explainer import last
from tdaxai.explanation import Explanation
from tdaxai.models.model import Model
from tdaxai.paths.background import Reading, Scored
from tdaxai.paths.decompose import Piecewise
from tdaxai.paths.geometry.discrete import Discreteness
from tdaxai.paths.geometry.likely import Neighbourhood
from tdaxai.paths.geometry.routes import BATCH_CELLS, Ends, lay_paths
from tdaxai.paths.geometry.segments import Legs, straight_legs, sum_by
from tdaxai.paths.gig.corners import Effort
from tdaxai.paths.reference_sampling import FIRST_BLOCK, CornerSampler, ReferenceSampler
from tdaxai.paths.settings import PathSettings
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED
from tdaxai.sampling.estimate import balance
from tdaxai.sampling.loop import EveryPlayer, run
from tdaxai.tabular.game import Game
from tdaxai.tabular.table import Table, differs
from tdaxai.topshap.solve import solve

FEW_FEATURES = 5
MAX_ENUMERATED_ROWS = 2**19
LEGS_AT_ONCE = 4096
SHAPLEY_PREVIEW = 128


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Rows to explain, with everything that it takes. The references are the table's rows."""

    model: Model
    column: int
    reading: Reading
    table: Table
    rows: Floats
    predictions: Floats
    scored: Scored
    weights: Floats
    discreteness: Discreteness
    neighbourhood: Neighbourhood
    settings: PathSettings

    @property
    def scores(self) -> Floats:
        """The model's own output on each reference."""
        return self.scored.scores[:, self.column]

    @property
    def is_exception(self) -> bool:
        """Whether some row is at odds with the reading that holds on the references."""
        return self.reading is not self.scored.readings[self.column]

    def ends(self, at: int) -> Ends:
        """The ends of one row's paths."""
        table = self.table
        row = self.rows[at]
        reading = self.reading
        discrete = self.discreteness(table, row, reading.woods, reading.categorical)
        return Ends(table.rows, row, discrete, table.coded)

    def effort(self, n_orders: int, rng: Any = None) -> Effort:
        rng = rng or np.random.default_rng(self.settings.random_state)
        return Effort(self.settings.accuracy, n_orders, rng, self.settings.method == "exact", [])

    def results(self) -> Iterator[Explanation]:
        """Each row's explanation."""
        n_references, n_features = self.table.rows.shape
        if self._is_shapley and self._is_closed and not self._is_sampled:
            return self._shapley(slice(None))
        size = min(LEGS_AT_ONCE, BATCH_CELLS // n_features) // n_references
        if self.settings.path == "straight" and self._is_closed and not self._is_sampled and size:
            groups = (
                range(len(self.rows))[at : at + size] for at in range(0, len(self.rows), size)
            )
            return (result for group in groups for result in self._straight(group))
        return (last(self.estimates(at, previews=False)) for at in range(len(self.rows)))

    def estimates(self, at: int, previews: bool = True) -> Iterator[Explanation]:
        """Ever better explanations of one row, with previews on some of the references."""
        if self._is_shapley and self._is_sampled_by_topshap:
            yield from self._by_topshap(at)
            return
        settings = self.settings
        ends = self.ends(at)
        n_references = len(self.weights)
        draft = self._draft(at, np.zeros(len(ends.sample)), ends)
        effort = self.effort(0)
        rule = EveryPlayer(len(ends.sample), settings)
        stops = settings.stops_early(n_references)

        def spent(result: Explanation, **changes: Any) -> Explanation:
            return replace(result, n_evaluations=draft.n_evaluations + sum(effort.spent), **changes)

        most = min(settings.budget, n_references - 1) if stops else previews * n_references // 2
        most = min(most, SHAPLEY_PREVIEW) if self._is_shapley and not stops else most
        if most >= FIRST_BLOCK or (stops and settings.budget < n_references):
            # Previews have orders of their own, so that they leave the final result as it is.
            own = effort._replace(rng=effort.rng.spawn(1)[0], spent=effort.spent if stops else [])
            moving = differs(ends.sample, ends.references)
            credit = partial(self._credit, ends, own)
            sampler = ReferenceSampler(
                credit, self.weights, self.scores, moving, settings.random_state
            )
            is_bounded = stops and settings.budget < n_references
            for result in run(
                sampler, rule, draft, settings if stops else replace(settings, n_samples=most)
            ):
                is_enough = stops and settings.n_samples is None and result.converged
                is_last = is_enough or (is_bounded and result.n_samples >= most)
                yield spent(result, converged=is_last and result.converged)
                if is_last:
                    return
                if not is_bounded and sampler.next_size() > most:
                    break
        if self._is_shapley:
            yield from self._shapley(slice(at, at + 1))
            return
        corners = CornerSampler(partial(self._mean_credit, at, ends, effort), n_references)
        for result in run(corners, rule, draft, settings):
            yield spent(result, n_samples=0 if result.exact else result.n_samples)

    @property
    def _is_shapley(self) -> bool:
        return self.settings.path == "interventional"

    @property
    def _is_closed(self) -> bool:
        """Whether the model is a sum of trees and linear parts, which have closed forms."""
        return not any(isinstance(term, Piecewise) for term in self.reading.terms)

    @property
    def _is_sampled(self) -> bool:
        by_topshap = self._is_shapley and self._is_sampled_by_topshap
        return by_topshap or self.settings.stops_early(len(self.weights))

    @property
    def _is_sampled_by_topshap(self) -> bool:
        return not self._is_closed or self.settings.method in ("sampling", "plain")

    def _shapley(self, some: slice) -> Iterator[Explanation]:
        values = np.zeros(self.rows[some].shape)
        prepared = self.scored.prepared
        for term in self.reading.terms:
            assert not isinstance(term, Piecewise)
            if term not in prepared:
                prepared[term] = term.prepare(self.table, self.weights)
            values += prepared[term](self.table, self.rows[some])
        for at, credit in zip(range(len(self.rows))[some], values, strict=True):
            yield self._draft(at, self._balanced(at, credit))

    def _straight(self, group: range) -> Iterator[Explanation]:
        """Several rows' legs in one pass, which saves most for a model with transformers."""
        ends = [self.ends(at) for at in group]
        switching = np.concatenate([each.switching for each in ends])
        legs = straight_legs(self.table.rows, self.rows[group.start : group.stop], switching)
        credits = self._along(legs, self.effort(0))[0].reshape(len(ends), len(self.weights), -1)
        for at, each, credit in zip(group, ends, credits, strict=True):
            yield self._draft(at, self._balanced(at, self.weights @ credit), each)

    def _by_topshap(self, at: int) -> Iterator[Explanation]:
        table = self.table
        settings = self.settings
        game = Game(
            score=lambda rows: self.model.scores(table.decode(rows))[:, self.column],
            sample=self.rows[at],
            prediction=float(self.predictions[at]),
            rows=table.rows,
            row_scores=self.scores,
            weights=self.weights,
            batch_size=table.batch_size,
        )
        sizes = differs(game.sample, game.rows).sum(axis=1)
        is_few = sizes.max() <= FEW_FEATURES or (
            sizes.max() <= ALWAYS_ENUMERATED and np.exp2(sizes).sum() <= MAX_ENUMERATED_ROWS
        )
        if is_few and settings.method == "auto" and not settings.stops_early(len(sizes)):
            settings = replace(settings, method="exact")
        draft = self._draft(at, np.zeros(len(game.sample)))
        if not self._is_closed:
            why = f"This {self.model.output} is not a sum of trees, so the model was called."
            draft = replace(draft, notes=(*draft.notes, why))
        return solve(game, draft, settings)

    def _along(self, legs: Legs, effort: Effort) -> tuple[Floats, Floats]:
        """Each leg's credits, and their variance."""
        credits, variances = zip(
            *(t.credit(self.table, legs, effort) for t in self.reading.terms), strict=True
        )
        sampled = [each for each in variances if each is not None]
        return sum(credits[1:], credits[0]), sum(sampled, np.zeros(credits[0].shape))

    def _paths(self, ends: Ends, effort: Effort) -> Iterator[tuple[slice, Floats, Floats]]:
        """The credits of a few paths at a time, and their variance."""
        path = self.settings.path
        if self._is_shapley:
            # Shapley values are the credits of a path on which everything switches at once.
            path = "straight"
            ends = ends._replace(discrete=np.ones_like(ends.discrete))
        for some, legs in lay_paths(path, ends, self.neighbourhood):
            credit, variance = self._along(legs, effort)
            if len(credit) > (n_paths := legs.path[-1] + 1):
                credit, variance = (sum_by(legs.path, part, n_paths) for part in (credit, variance))
            yield some, credit, variance

    def _credit(self, ends: Ends, effort: Effort, chosen: Any, n_orders: int) -> Floats:
        paths = self._paths(ends.take(chosen), effort._replace(n_orders=n_orders))
        return np.concatenate([credit for _, credit, _ in paths])

    def _mean_credit(
        self, at: int, ends: Ends, effort: Effort, n_orders: int
    ) -> tuple[Floats, Floats]:
        mean, spread = np.zeros((2, len(ends.sample)))
        for some, credit, variance in self._paths(ends, effort._replace(n_orders=n_orders)):
            mean += self.weights[some] @ credit
            spread += self.weights[some] ** 2 @ variance
        return self._balanced(at, mean), spread

    def _balanced(self, at: int, values: Floats) -> Floats:
        """Credits that add up to the model's own change, which it may round more coarsely."""
        prediction = self.predictions[at]
        total = self.predictions[at] - self.weights @ self.scores
        sizes = [abs(prediction), np.abs(self.scores).max(), *(w.scale for w in self.reading.woods)]
        if not abs(total - values.sum()) <= 1e-4 * (max(sizes) + np.abs(values).sum()):
            cause = "It does not give the same output twice: switch off its noise."
            if any(column.dtype == np.float16 for column in self.table.columns):
                cause = (
                    "The table is float16, and the model rounds in that precision on its rows but "
                    "not between them. Convert the background and the sample with .astype(float)."
                )
            raise ValueError(
                f"The credits add up to {values.sum():.6g}, but the model's output changes by "
                f"{total:.6g}. {cause}"
            )
        return balance(values, np.abs(values), total)

    def _draft(self, at: int, values: Floats, ends: Ends | None = None) -> Explanation:
        settings = self.settings
        table = self.table
        notes = list(self.reading.notes)
        if ends is not None and not self._is_shapley:
            if len(switching := np.flatnonzero(ends.switching.any(axis=0))):
                names = [str(table.names[j]) if table.names else f"x{j}" for j in switching[:12]]
                more = f" and {len(switching) - 12} more" * (len(switching) > 12)
                notes.append(f"Counted as discrete, and switched whole: {', '.join(names)}{more}.")
            formulas = [t.formula for t in self.reading.terms if isinstance(t, Piecewise)]
            if any(formula.calls_model for formula in formulas):
                notes.append(
                    f"Integrated to an accuracy of {settings.accuracy:g} if the model is smooth. "
                    "It is known only where it was called, so close opposite jumps can go unseen."
                )
            elif not all(formula.is_flat for formula in formulas):
                notes.append(
                    f"Smooth parts were integrated to an accuracy of {settings.accuracy:g}."
                )
        return Explanation(
            values=values,
            lower=values,
            upper=values,
            base_value=float(self.weights @ self.scores),
            prediction=float(self.predictions[at]),
            method="polyline" if callable(settings.path) else settings.path,
            **self.model.describe(self.column, self.scored.scores.shape[1]),
            notes=tuple(notes),
            n_evaluations=1 + len(self.weights),
            columns=table.names,
            data=table.show(self.rows[at]),
        )
