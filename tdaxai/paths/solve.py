"""The choice of method for a path problem: closed forms, TopShap, or the paths themselves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.explainer import last
from tdaxai.explanation import Explanation
from tdaxai.paths.decompose import Piecewise
from tdaxai.paths.geometry.routes import BATCH_CELLS, Ends, lay_paths
from tdaxai.paths.geometry.segments import Segments, straight_segments, sum_by
from tdaxai.paths.gig.corners import Effort
from tdaxai.paths.problem import Problem
from tdaxai.paths.reference_sampling import FIRST_BLOCK, CornerSampler, ReferenceSampler
from tdaxai.sampling.game import batches
from tdaxai.sampling.loop import EveryPlayer, run
from tdaxai.tabular.scoring import game_of
from tdaxai.tabular.table import differs
from tdaxai.topshap import solve as topshap

SEGMENTS_AT_ONCE = 4096
# The closed form is so fast that previews on more references would take longer than it does.
SHAPLEY_PREVIEW = 128


def results(problem: Problem) -> Iterator[Explanation]:
    """Each sample's final explanation. Where there are closed forms, samples share the work."""
    n_references, n_features = problem.table.rows.shape
    n_samples = len(problem.samples)
    is_closed = not (problem.open_formulas or problem.settings.stops_early(n_references))
    n_together = min(SEGMENTS_AT_ONCE, BATCH_CELLS // n_features) // n_references
    if is_closed and problem.is_shapley and not _needs_topshap(problem):
        yield from _closed_shapley(problem, slice(0, n_samples))
    elif is_closed and problem.settings.path == "straight" and n_together:
        for some in batches(n_samples, n_together):
            yield from _closed_straight(problem, some)
    else:
        for at in range(n_samples):
            yield last(estimates(problem, at, previews=False))


def estimates(problem: Problem, at: int, previews: bool = True) -> Iterator[Explanation]:
    """Ever better explanations of one sample, with previews on some of the references."""
    if _needs_topshap(problem):
        yield from _by_topshap(problem, at)
        return
    ends = problem.ends(at)
    draft = problem.result(at, np.zeros(len(ends.sample)), ends)
    effort = problem.effort(0)
    is_analytic = problem.is_shapley or not problem.differentiates(ends)

    def finished(result: Explanation) -> Explanation:
        return replace(
            result,
            exact=result.exact and is_analytic,
            n_samples=0 if result.exact else result.n_samples,
            n_evaluations=draft.n_evaluations + sum(effort.spent),
        )

    for result, is_last in _on_some_references(problem, ends, draft, effort, previews):
        yield finished(replace(result, converged=is_last and result.converged))
        if is_last:
            return
    if problem.is_shapley:
        yield from _closed_shapley(problem, slice(at, at + 1))
        return
    corners = CornerSampler(partial(_mean_credit, problem, at, ends, effort), len(problem.weights))
    rule = EveryPlayer(len(ends.sample), problem.settings)
    yield from map(finished, run(corners, rule, draft, problem.settings))


def _on_some_references(
    problem: Problem, ends: Ends, draft: Explanation, effort: Effort, previews: bool
) -> Iterator[tuple[Explanation, bool]]:
    """Estimates from more and more references, each with whether the run ends on it."""
    settings = problem.settings
    n_references = len(problem.weights)
    may_stop = settings.stops_early(n_references)
    must_stop = may_stop and settings.budget < n_references
    if may_stop:
        most = min(settings.budget, n_references - 1)
    else:
        most = n_references // 2 if previews else 0
        most = min(most, SHAPLEY_PREVIEW) if problem.is_shapley else most
    if most < FIRST_BLOCK and not must_stop:
        return
    # Previews have orders of their own, so that they leave the final result as it is.
    own = effort._replace(rng=effort.rng.spawn(1)[0], spent=effort.spent if may_stop else [])
    credit = partial(_credit_of_each, problem, ends, own)
    moving = differs(ends.sample, ends.references)
    sampler = ReferenceSampler(
        credit, problem.weights, problem.scores, moving, settings.random_state
    )
    rule = EveryPlayer(len(ends.sample), settings)
    for result in run(
        sampler, rule, draft, settings if may_stop else replace(settings, n_samples=most)
    ):
        is_precise = may_stop and settings.n_samples is None and result.converged
        yield result, is_precise or (must_stop and result.n_samples >= most)
        if not must_stop and sampler.next_size() > most:
            return


def _needs_topshap(problem: Problem) -> bool:
    is_asked_for = problem.settings.method in ("sampling", "plain")
    return problem.is_shapley and (is_asked_for or bool(problem.open_formulas))


def _by_topshap(problem: Problem, at: int) -> Iterator[Explanation]:
    sample = problem.samples[at]
    draft = problem.result(at, np.zeros(len(sample)))
    notes = problem.reading.formula.notes
    if problem.open_formulas:
        notes += (f"This {draft.scale} is not a sum of trees, so the model was called.",)
    game = game_of(
        problem.model,
        problem.column,
        problem.table,
        sample,
        draft.prediction,
        problem.scores,
        problem.weights,
    )
    prefer_exact = not problem.settings.stops_early(len(problem.weights))
    return topshap.solve(
        game, replace(draft, notes=notes), problem.settings, prefer_exact=prefer_exact
    )


def _closed_shapley(problem: Problem, some: slice) -> Iterator[Explanation]:
    samples = problem.samples[some]
    values = np.zeros(samples.shape)
    known = problem.baseline.shapley
    for term in problem.reading.terms:
        assert not isinstance(term, Piecewise)
        if term not in known:
            known[term] = term.shapley(problem.table, problem.weights)
        values += known[term](problem.table, samples)
    for at, credit in enumerate(values, some.start):
        yield problem.result(at, problem.balanced(at, credit))


def _closed_straight(problem: Problem, some: slice) -> Iterator[Explanation]:
    """Several samples' segments in one pass, which saves most for a model with transformers."""
    ends = [problem.ends(at) for at in range(some.start, some.stop)]
    switching = np.concatenate([each.switching for each in ends])
    segments = straight_segments(problem.table.rows, problem.samples[some], switching)
    credits, _ = _credit_along(problem, segments, problem.effort(0))
    by_sample = credits.reshape(len(ends), len(problem.weights), -1)
    for at, (own_ends, credit) in enumerate(zip(ends, by_sample, strict=True), some.start):
        yield problem.result(at, problem.balanced(at, problem.weights @ credit), own_ends)


def _credit_along(problem: Problem, segments: Segments, effort: Effort) -> tuple[Floats, Floats]:
    """Each segment's credits, and their variance."""
    parts = [term.credit(problem.table, segments, effort) for term in problem.reading.terms]
    first, *others = (credit for credit, _ in parts)
    variances = (variance for _, variance in parts if variance is not None)
    return sum(others, first), sum(variances, np.zeros(first.shape))


def _credit_by_path(
    problem: Problem, ends: Ends, effort: Effort
) -> Iterator[tuple[slice, Floats, Floats]]:
    """The credits of a few paths at a time, and their variance."""
    path = problem.settings.path
    if problem.is_shapley:
        # Shapley values are the credits of a path on which everything switches at once.
        path = "straight"
        ends = ends._replace(discrete=np.ones_like(ends.discrete))
    for some, segments in lay_paths(path, ends, problem.neighbourhood):
        credit, variance = _credit_along(problem, segments, effort)
        n_paths = segments.path[-1] + 1
        if len(credit) > n_paths:
            credit = sum_by(segments.path, credit, n_paths)
            variance = sum_by(segments.path, variance, n_paths)
        yield some, credit, variance


def _credit_of_each(
    problem: Problem, ends: Ends, effort: Effort, chosen: Ints, n_orders: int
) -> Floats:
    """The credits against each of some references."""
    paths = _credit_by_path(problem, ends.take(chosen), effort._replace(n_orders=n_orders))
    return np.concatenate([credit for _, credit, _ in paths])


def _mean_credit(
    problem: Problem, at: int, ends: Ends, effort: Effort, n_orders: int
) -> tuple[Floats, Floats]:
    """The weighted mean of the credits against all references, and its variance."""
    mean = np.zeros(len(ends.sample))
    variance = np.zeros(len(ends.sample))
    for some, credit, own in _credit_by_path(problem, ends, effort._replace(n_orders=n_orders)):
        mean += problem.weights[some] @ credit
        variance += problem.weights[some] ** 2 @ own
    return problem.balanced(at, mean), variance
