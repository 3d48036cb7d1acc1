"""From a user's sample to its diagram, in the form that the featurizer was fitted on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import narwhals as nw
import numpy as np
from sklearn import get_config
from sklearn.compose import ColumnTransformer

from tdaxai.compiled import Ints
from tdaxai.landscapeshap.inputs.known_steps import Step, kind_of
from tdaxai.landscapeshap.inputs.own_steps import UNDEFINED, Unroll
from tdaxai.landscapeshap.inputs.persistence_steps import (
    check_order,
    degrees_of,
    filtration_of,
    gives_groups,
    is_persistence,
    run_steps,
    takes_diagrams,
)
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.landscapeshap.inputs.unions import (
    Branches,
    GroupColumns,
    PickGroup,
    branches_of,
    first_steps,
)
from tdaxai.models.libraries.known_settings import library_of
from tdaxai.models.model import Model
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import (
    Diagram,
    DiagramLike,
    is_frame,
    is_list_by_degree,
    keep_rows,
    read_diagram,
    with_arrays,
)
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.persistence import Persistence

# An array of pairs, an array with the degree as its third column, or an array per degree.
Form = Literal["pairs", "table", "list"]


class Intake:
    """The steps of a pipeline up to its persistence step, if it has one.

    Parameters
    ----------
    steps : list
        All steps of the pipeline.
    n_data_steps : int
        If no library's persistence step is among them, how many leading steps stand for one.

    Attributes
    ----------
    fronts : list of list
        The steps up to persistence: one list, or one for each branch that computes a degree.
    rest : list
        The steps after those, which start from a diagram.
    degrees : list of int
        The degrees that a library's persistence step gives, in its order.
    """

    def __init__(self, steps: list[Step], n_data_steps: int = 0) -> None:
        self.fronts, self.rest = _split_front(steps)
        if any(map(_hides_persistence, self.rest)):
            raise ValueError(
                "This model computes persistence inside a wrapper, where its diagram cannot be "
                "reached. Put the persistence step first in a pipeline, and the wrapper after it."
            )
        self._ends = [front[-1] for front in self.fronts]
        self._n_data_steps = n_data_steps
        self.degrees = [degree for step in self._ends for degree in degrees_of(step)]
        self._form: Form = "pairs"
        if len(self._ends) > 1:
            self._form = "list"
        elif self._ends and gives_groups(self._ends[0]):
            self._form = "table" if isinstance(self._ends[0], Persistence) else "list"
        if n_data_steps:
            self.fronts = [steps[:n_data_steps]]
            self.rest = steps[n_data_steps:]
            if type(self.rest[0]) is Unroll:
                del self.rest[0]
        if self._form == "list" and len(self._ends) == 1 and _gives_pandas(self._ends[0]):
            names = list(self._ends[0].get_feature_names_out())
            self.rest = [GroupColumns(names, "pandas"), *self.rest]
        elif self.rest and type(self.rest[0]) is ColumnTransformer and branches_of(self.rest[0]):
            self.rest = [GroupColumns([], "array"), *self.rest]
        self._firsts = first_steps(self.rest)
        self._libraries = {library_of(step) for step in self._firsts}
        self._is_ours = all(
            library_of(step) == "tdaxai" and hasattr(step, "fit") for step in self._firsts
        )

    def read(self, samples: Sequence[Any]) -> list[SampleDiagram]:
        """The diagram of each sample, computing persistence if the pipeline does."""
        if not self.fronts:
            return [self.read_diagram(sample) for sample in samples]
        try:
            outputs = [run_steps(front, samples) for front in self.fronts]
        except ValueError as error:
            # The explainer itself says which of several samples is at fault.
            raise ValueError(str(error).removeprefix("Sample 0: ")) from None
        diagrams = outputs[0] if len(outputs) == 1 else map(list, zip(*outputs, strict=True))
        return [self.read_output(diagram) for diagram in diagrams]

    def read_output(self, output: DiagramLike) -> SampleDiagram:
        """A diagram that the pipeline itself computed, which the next step gets unchanged."""
        inner = read_diagram(output)
        dims = inner.dims
        if self._form == "list":
            dims = np.array(self.degrees)[inner.dims]
        elif dims is None:
            dims = self._only_degree(inner)
        source = inner if self._is_ours else output
        rows = np.arange(len(inner))
        return SampleDiagram(Diagram(inner.points, dims), source, inner, rows, self._n_data_steps)

    def read_diagram(self, given: DiagramLike) -> SampleDiagram:
        """A diagram in any form, converted only if the next step needs another."""
        inner = read_diagram(given)
        if not self.degrees:
            return replace(self._for_first_steps(given, inner), n_data_steps=self._n_data_steps)
        if self._form == "list" and is_list_by_degree(given) and len(given) == len(self.degrees):
            groups = with_arrays(_copy(given, inner))
            check_order(self._ends[0], groups, self.degrees)
            return self.read_output(groups)
        if inner.dims is None and (len(self.degrees) == 1 or not len(inner)):
            inner = Diagram(inner.points, np.full(len(inner), self.degrees[0]))
        return _regroup(inner, self.degrees, self._form, _dtype_of(given))

    @property
    def filtration(self) -> Filtration | None:
        """The filtration that the pipeline builds, if it is a single one of a known kind."""
        filtrations = {filtration_of(step) for step in self._ends}
        routes = {tuple(map(id, front[:-1])) for front in self.fronts}
        return filtrations.pop() if len(filtrations) == len(routes) == 1 else None

    def cycles(self, sample: Any, players: SampleDiagram | None) -> Cycles:
        """Representatives of a sample's classes."""
        filtration = self.filtration
        if filtration is None:
            raise ValueError(
                "Cycles need a pipeline with one alpha, Rips or cubical persistence step. "
                "Start it with Persistence."
            )
        diagram = (players or self.read([sample])[0]).diagram
        *before, last = self.fronts[0]
        if before:
            [sample] = run_steps(before, [sample])
        if getattr(last, "output_squared_values", False):
            diagram = Diagram(np.sqrt(diagram.points), diagram.dims)
        return Cycles(filtration, sample, diagram)

    def _only_degree(self, unlabelled: Diagram) -> Ints | None:
        """A degree for each point, if the steps know of just one."""
        fitted = {degree for step in self._firsts for degree in getattr(step, "dims_", [])}
        known = self.degrees or list(fitted)
        return np.full(len(unlabelled), known[0]) if len(known) == 1 else None

    def _for_first_steps(self, given: DiagramLike, inner: Diagram) -> SampleDiagram:
        """A diagram for a pipeline that has no library's persistence step to say its form."""
        if self._is_ours:
            return self.read_output(inner)
        if all(map(_takes_groups, self._firsts)):
            n_groups = len(given) if is_list_by_degree(given) else max([0, *inner.degrees]) + 1
            n_groups = max(n_groups, *(getattr(step, "index", 0) + 1 for step in self._firsts))
            if is_list_by_degree(given) and len(given) == n_groups:
                return self.read_output(with_arrays(_copy(given, inner)))
            return _regroup(inner, list(range(n_groups)), "list", _dtype_of(given))
        if self._libraries <= {"gudhi", "persim"}:
            if len(inner.degrees) > 1:
                raise ValueError(
                    f"The diagram has degrees {inner.degrees}, but "
                    f"{type(self._firsts[0]).__name__} takes one. "
                    "Pass the degree that it was fitted on."
                )
            pairs = inner.points.astype(_dtype_of(given))
            return SampleDiagram(inner, pairs, Diagram(inner.points), np.arange(len(inner)))
        source = inner.to_array() if isinstance(given, Diagram) else _copy(given, inner)
        if all(takes_diagrams([step]) for step in self._firsts):
            is_grouped = any(map(_takes_groups, self._firsts))
            table = inner.to_array().astype(_dtype_of(given))
            return self.read_output(with_arrays(source) if is_grouped else table)
        sample = replace(self.read_output(inner), source=source)
        if isinstance(source, np.ndarray) or is_frame(source):
            return sample
        # Plain lists stay lists, unless the steps do better on arrays, as many functions do.
        arrays = replace(sample, source=with_arrays(source))
        if len(inner) and self._accepts(sample.whole_source()):
            takes_empty = self._accepts(sample.empty_source())
            if takes_empty or not self._accepts(arrays.whole_source()):
                return sample
        return arrays

    def _accepts(self, diagram: DiagramLike) -> bool:
        """Whether the steps run on a diagram."""
        try:
            with np.errstate(all="ignore"):
                Model(self.rest).scores([diagram])
        except (AttributeError, TypeError, *UNDEFINED):
            return False
        return True


def _copy(given: DiagramLike, inner: Diagram) -> DiagramLike:
    return keep_rows(given, np.ones(len(inner), dtype=bool))


def _takes_groups(step: Step) -> bool:
    return type(step) in (GroupColumns, PickGroup) or kind_of(step) == "gudhi.DimensionSelector"


def _gives_pandas(step: Step) -> bool:
    # scikit-learn has no getter for what `set_output` chose.
    chosen = getattr(step, "_sklearn_output_config", {})
    container = chosen.get("transform", get_config()["transform_output"])
    return container == "pandas" and hasattr(step, "get_feature_names_out")


def _dtype_of(given: DiagramLike) -> np.dtype[Any]:
    """The dtype of a diagram's arrays, if they share one; doubles otherwise."""
    if isinstance(given, dict):
        given = given.get("dgms", list(given.values()))
    if is_frame(given):
        kinds = nw.from_native(given, eager_only=True).schema.dtypes()
        return np.dtype(np.float32 if nw.Float32 in kinds and nw.Float64 not in kinds else float)
    arrays = given if is_list_by_degree(given) else [given]
    dtypes = {each.dtype for each in arrays if isinstance(each, np.ndarray) and each.size}
    dtype = dtypes.pop() if len(dtypes) == 1 else np.dtype(float)
    return dtype if dtype.kind in "fiu" else np.dtype(float)


def _regroup(
    diagram: Diagram, degrees: list[int], form: Form, dtype: np.dtype[Any]
) -> SampleDiagram:
    """A labelled diagram's points of some degrees, in the form that a persistence step gives."""
    if diagram.dims is None and len(diagram):
        raise ValueError(
            f"This model takes degrees {degrees}, but the diagram does not say which degree its "
            "points have. Add the degree as a third column."
        )
    groups = [np.flatnonzero(diagram.dims == degree) for degree in degrees]
    rows = np.concatenate(groups)
    source: DiagramLike = [diagram.points[group].astype(dtype) for group in groups]
    if form == "table":
        source = diagram.take(rows).to_array().astype(dtype)
    elif form == "pairs":
        source = source[0]
    return SampleDiagram(diagram, source, read_diagram(source), rows)


def _split_front(steps: list[Step]) -> tuple[list[list[Step]], list[Step]]:
    """One front, or one per branch of a union whose branches each compute one degree."""
    for index, step in enumerate(steps):
        if is_persistence(step):
            return [steps[: index + 1]], steps[index + 1 :]
        union = branches_of(step)
        if union is None or type(step) is ColumnTransformer:
            continue
        parts = [_split_front(branch) for branch in union.branches]
        if all(len(own) == 1 and not gives_groups(own[0][-1]) for own, _ in parts):
            fronts = [steps[:index] + own[0] for own, _ in parts]
            branches = [rest for _, rest in parts]
            if len(parts) > 1:
                branches = [[PickGroup(slot), *rest] for slot, rest in enumerate(branches)]
            return fronts, [Branches(branches, union.weights), *steps[index + 1 :]]
    return [], steps


def _hides_persistence(step: Step) -> bool:
    return hasattr(step, "get_params") and any(map(is_persistence, step.get_params().values()))
