"""From a user's sample to its diagram, in the form that the featurizer was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion

from tdaxai.compiled import Bools, Ints
from tdaxai.landscapeshap.inputs.featurizers import kind_of
from tdaxai.models.steps import Union, library_of, transform
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import Diagram, is_list_by_degree, keep_rows, read_diagram
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.landscape import read_degrees
from tdaxai.topology.persistence import Persistence


@dataclass(frozen=True)
class Players:
    """One sample's diagram, ready to be explained.

    Attributes
    ----------
    diagram : Diagram
        The points in the user's order, with their degrees where those are known.
    source, inner, rows
        What the featurizer is given; that as a `Diagram`; and the row of `diagram` behind each
        of its rows.
    """

    diagram: Diagram
    source: Any
    inner: Diagram
    rows: Ints

    def keep(self, kept: Bools) -> "Players":
        """The diagram with only the marked rows."""
        inside = kept[self.rows]
        rows = (kept.cumsum() - 1)[self.rows[inside]]
        source = keep_rows(self.source, inside)
        return Players(self.diagram.take(kept), source, self.inner.take(inside), rows)


class Intake:
    """The steps of a pipeline up to its persistence step, if it has one.

    Attributes
    ----------
    rest : list
        The steps after those, which start from a diagram.
    degrees : list of int
        The degrees that the persistence step gives, in its order.
    """

    def __init__(self, steps: list[Any]) -> None:
        self._fronts, self.rest = _split_front(steps)
        if any(map(_hides_persistence, self.rest)):
            raise ValueError(
                "This model computes persistence inside a wrapper, where its diagram cannot be "
                "reached. Put the persistence step first in a pipeline, and the wrapper after it."
            )
        ends = [front[-1] for front in self._fronts]
        self.degrees = [degree for step in ends for degree in _degrees_of(step)]
        self._form = "pairs"
        if len(ends) > 1 or (ends and np.ndim(_dims_of(ends[0]))):
            self._form = "table" if len(ends) == 1 and type(ends[0]) is Persistence else "list"

    def read(self, samples: Sequence[Any]) -> list[Players]:
        """The players of each sample, computing persistence if the pipeline does."""
        if not self._fronts:
            return [self.read_diagram(sample) for sample in samples]
        try:
            outputs = [transform(front, _as_batch(front[0], samples)) for front in self._fronts]
        except ValueError as error:
            # The explainer itself says which of several samples is at fault.
            raise ValueError(str(error).removeprefix("Sample 0: ")) from None
        given = outputs[0] if len(outputs) == 1 else map(list, zip(*outputs, strict=True))
        return [self.read_diagram(diagram) for diagram in given]

    def read_diagram(self, given: Any) -> Players:
        """The players of a diagram in any form."""
        inner = read_diagram(given)
        everything = np.arange(len(inner))
        degrees = self.degrees
        if self._form == "list" and is_list_by_degree(given) and len(given) == len(degrees):
            diagram = Diagram(inner.points, np.array(degrees)[inner.dims])
            return Players(diagram, keep_rows(given, everything >= 0), inner, everything)
        if inner.dims is None and (len(degrees) == 1 or not len(inner)):
            diagram = Diagram(inner.points, np.full(len(inner), degrees[0] if degrees else 0))
            if self._form == "pairs" and degrees:
                return Players(diagram, inner.points, inner, everything)
            if degrees:
                return _regroup(diagram, degrees, self._form)
        if degrees:
            return _regroup(inner, degrees, self._form)
        return self._fit_first_step(given, inner, everything)

    @property
    def filtration(self) -> Filtration | None:
        """The filtration that the pipeline builds, if it is a single one of a known kind."""
        filtrations = {_filtration_of(front[-1]) for front in self._fronts}
        routes = {tuple(map(id, front[:-1])) for front in self._fronts}
        return filtrations.pop() if len(filtrations) == len(routes) == 1 else None

    def cycles(self, sample: Any, players: Players | None) -> Cycles:
        """Representatives of a sample's classes."""
        if self.filtration is None:
            raise ValueError(
                "Cycles need a pipeline with one alpha, Rips or cubical persistence step. "
                "Start it with Persistence."
            )
        diagram = (players or self.read([sample])[0]).diagram
        *before, last = self._fronts[0]
        if before:
            sample = transform(before, _as_batch(before[0], [sample]))[0]
        if getattr(last, "output_squared_values", False):
            diagram = Diagram(np.sqrt(diagram.points), diagram.dims)
        return Cycles(self.filtration, sample, diagram)

    def _fit_first_step(self, given: Any, inner: Diagram, everything: Ints) -> Players:
        firsts = _first_steps(self.rest)
        libraries = {library_of(step) for step in firsts}
        if all(kind_of(step) == "gudhi.DimensionSelector" for step in firsts):
            n_groups = len(given) if is_list_by_degree(given) else max([0, *inner.degrees]) + 1
            n_groups = max(n_groups, *(step.index + 1 for step in firsts))
            return _regroup(inner, list(range(n_groups)), "list")
        if libraries <= {"gudhi", "persim"}:
            if len(inner.degrees) > 1:
                raise ValueError(
                    f"The diagram has degrees {inner.degrees}, but {type(firsts[0]).__name__} "
                    "takes one. Pass the degree that it was fitted on."
                )
            return Players(inner, inner.points, Diagram(inner.points), everything)
        known = {degree for step in firsts for degree in getattr(step, "dims_", [])}
        diagram = inner
        if inner.dims is None and len(known) == 1:
            diagram = Diagram(inner.points, np.full(len(inner), known.pop()))
        is_ours = all(hasattr(step, "fit") for step in firsts) and libraries == {"tdaxai"}
        source = inner if is_ours else keep_rows(given, everything >= 0)
        return Players(diagram, source, inner, everything)


def _regroup(diagram: Diagram, degrees: list[int], form: str) -> Players:
    if diagram.dims is None and len(diagram):
        raise ValueError(
            f"This model takes degrees {degrees}, but the diagram does not say which degree its "
            "points have. Add the degree as a third column."
        )
    groups = [np.flatnonzero(diagram.dims == degree) for degree in degrees]
    rows = np.concatenate(groups)
    source: Any = [diagram.points[group] for group in groups]
    if form != "list":
        source = diagram.take(rows).to_array() if form == "table" else source[0]
    return Players(diagram, source, read_diagram(source), rows)


def _split_front(steps: list[Any]) -> tuple[list[list[Any]], list[Any]]:
    """One front, or one per branch of a union whose branches each compute one degree."""
    for index, step in enumerate(steps):
        if _is_persistence(step):
            return [steps[: index + 1]], steps[index + 1 :]
        if type(step) is not FeatureUnion:
            continue
        union = Union.of(step)
        parts = [_split_front(branch) for branch in union.branches]
        if all(len(own) == 1 and not np.ndim(_dims_of(own[0][-1])) for own, _ in parts):
            from gudhi.representations import DimensionSelector

            picks = [[DimensionSelector(slot)] * (len(parts) > 1) for slot in range(len(parts))]
            branches = [pick + rest for pick, (_, rest) in zip(picks, parts, strict=True)]
            fronts = [steps[:index] + own[0] for own, _ in parts]
            return fronts, [Union(branches, union.weights), *steps[index + 1 :]]
    return [], steps


def _first_steps(steps: list[Any]) -> list[Any]:
    if type(steps[0]) is not FeatureUnion:
        return steps[:1]
    return [step for branch in Union.of(steps[0]).branches for step in _first_steps(branch)]


def _as_batch(first_step: Any, samples: Sequence[Any]) -> Any:
    """One array if the samples stack, since a step before persistence may compute with it."""
    if _is_persistence(first_step) or len({np.shape(sample) for sample in samples}) > 1:
        return list(samples)
    return np.array(samples)


def _is_persistence(step: Any) -> bool:
    is_gudhi = library_of(step) == "gudhi" and hasattr(step, "homology_dimensions")
    return is_gudhi or isinstance(step, Persistence)


def _hides_persistence(step: Any) -> bool:
    return hasattr(step, "get_params") and any(map(_is_persistence, step.get_params().values()))


def _dims_of(step: Any) -> Any:
    return step.dims if isinstance(step, Persistence) else step.homology_dimensions


def _degrees_of(step: Any) -> list[int]:
    if isinstance(step, Persistence):
        return read_degrees(step.dims)
    return np.atleast_1d(step.homology_dimensions).tolist()


def _filtration_of(step: Any) -> Filtration | None:
    if isinstance(step, Persistence):
        return step.filtration()
    match type(step).__name__, getattr(step, "input_type", None):
        case "RipsPersistence", "point cloud":
            return Filtration("rips", "euclidean", step.threshold)
        case "RipsPersistence", "full distance matrix":
            return Filtration("rips", "precomputed", step.threshold)
        case "CubicalPersistence", "top_dimensional_cells":
            return Filtration("cubical")
        case "CechPersistence", None if step.threshold == np.inf:
            return Filtration("alpha")
    return None
