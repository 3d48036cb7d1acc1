"""The one reader: from a user's model to a formula for each of its output columns.

An adapter describes each step. What is read here must be checked before use: see `checks`.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.affine import AffineMap, Linear
from tdaxai.models.columns import read_affine
from tdaxai.models.formula import (
    BorderPart,
    Composite,
    Formula,
    FunctionOfTrees,
    Opaque,
    TreePart,
    TreeScore,
)
from tdaxai.models.model import Model
from tdaxai.models.networks import Network
from tdaxai.models.preprocessing import Front
from tdaxai.models.probabilities import Calibration, SvmRule
from tdaxai.models.smooth import Smooth
from tdaxai.models.steps import Columns, flatten
from tdaxai.models.structure import (
    Calibrated,
    Member,
    OwnColumns,
    PairwiseRule,
    Stack,
    StepFunction,
    Structure,
    WeightedSum,
    why_unreadable,
)
from tdaxai.models.svm import KernelMachine
from tdaxai.models.trees.ensemble import Ensemble, add_ensembles

MIXING_STEP = "The trees were called, since a step before them does more than scale each feature."


class _Parts(NamedTuple):
    """A step's structure, with readers for its members and for the models that decide it."""

    structure: Structure | None
    members: list["Reader"]
    deciders: list["Reader"]


class Reader:
    """Reads one output of a model, as it is fitted now. A model inside it has its own reader.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0], [1]], [1, 3])
    >>> formula = Reader(Model([line.predict]), n_features=1).formula(column=0)
    >>> formula.head.weights.round(9)
    array([2.])
    """

    def __init__(self, model: Model, n_features: int) -> None:
        self.model = model
        self.n_features = n_features
        self._formulas: dict[int, Formula] = {}
        self._failures: list[str] = []

    def formula(self, column: int) -> Formula:
        """The most that is known about a column. What cannot be read is `Opaque`."""
        if column not in self._formulas:
            try:
                formula = self._read(column) or self._as_function_of_trees(column)
            except Exception as error:  # the model can still be called
                formula = None
                self._failures.append(why_unreadable(self.model.estimator, error))
            self._formulas[column] = formula or Opaque(self.model, column, self._notes())
        return self._formulas[column]

    def encoded_features(self) -> frozenset[int]:
        """The features that any part of the model reads as categories."""
        inner = (each.encoded_features() for each in self._parts.members or self._parts.deciders)
        lineage = self._front.lineage
        if isinstance(self._structure, StepFunction) and lineage.is_columnwise:
            return lineage.encoded.union(lineage.owner[self._structure.categorical].tolist())
        return lineage.encoded.union(*inner)

    def _read(self, column: int) -> Formula | None:
        match structure := self._structure:
            case Ensemble():
                if self._trees is not None:
                    return TreeScore(self._trees, column)
                self._failures.append(MIXING_STEP)
            case AffineMap() | Network() | KernelMachine() | OwnColumns():
                return self._read_head(structure, column)
            case PairwiseRule():
                return self._read_svm_rule(structure, column)
            case WeightedSum(link=None):
                return self._read_sum(structure, column)
            case Stack():
                return self._read_stack(structure, column)
            case Calibrated():
                return self._read_calibrated(structure, column)
        return None

    def _read_head(
        self, core: AffineMap | Network | KernelMachine | OwnColumns, column: int
    ) -> Formula | None:
        if self._folded is None:
            return None
        front, affine = self._folded
        if isinstance(core, OwnColumns):
            return Composite(affine.pick(column), [], front)
        if isinstance(core, KernelMachine) and not core.weights[:, column].any():
            core = AffineMap(np.zeros((core.vectors.shape[1], len(core.intercept))), core.intercept)
        if isinstance(core, AffineMap):
            return Composite(affine.then_linear(core.pick(column)), [], front)
        return Composite(Smooth(affine, core.pick(column)), [], front)

    def _read_svm_rule(self, structure: PairwiseRule, column: int) -> Formula:
        # Its jumps cannot be found by calling it, so it is read also behind unknown steps.
        width = structure.margins.vectors.shape[1]
        front, affine = self._folded or (self._front, AffineMap.identity(width))
        rule = structure.rule._replace(column=column)
        return SvmRule(Smooth(affine, structure.margins), front, rule)

    def _read_sum(self, structure: WeightedSum, column: int) -> Formula | None:
        terms: list[tuple[float, Formula]] = []
        for member, weights in zip(self._parts.members, structure.weights, strict=True):
            if isinstance(weights, np.ndarray):
                used = np.flatnonzero(weights[:, column]).tolist()
                terms += [(weights[at, column], member.formula(at)) for at in used]
            else:
                terms.append((weights, member.formula(column)))
        shares = np.array([share for share, _ in terms])
        formulas = [formula for _, formula in terms]
        offset = structure.offset[column] if structure.offset is not None else 0.0
        if all(isinstance(formula, Opaque) for formula in formulas):
            return None
        if shares.tolist() == [1] and offset == 0:
            return formulas[0]
        return Composite(Linear(shares, float(offset)), formulas, None)

    def _read_stack(self, stack: Stack, column: int) -> Formula | None:
        pairs = zip(self._parts.members, stack.columns, strict=True)
        formulas = [member.formula(at) for member, columns in pairs for at in columns]
        front = self._front if stack.passthrough else None
        if front and not front.lineage.is_known:
            return None
        width = len(formulas) + (len(front.lineage.owner) if front else 0)
        final = Reader(Model(flatten(stack.final.model), stack.final.output), width).formula(column)
        self._failures += final.notes
        if type(final) is not Composite or final.members or not final.front or final.front.steps:
            return None
        return Composite(final.head, formulas, front)

    def _read_calibrated(self, structure: Calibrated, column: int) -> Formula | None:
        folds: list[Formula] = []
        for member, calibrators in zip(self._parts.members, structure.calibrators, strict=True):
            margins = [member.formula(at) for at in range(structure.n_scores)]
            if any(margin.calls_model for margin in margins):
                return None
            folds.append(Composite(Calibration(calibrators, column), margins, None))
        return Composite(Linear(np.full(len(folds), 1 / len(folds)), 0.0), folds, None)

    def _as_function_of_trees(self, column: int) -> Formula | None:
        trees = self._deciding_trees()
        return FunctionOfTrees(self.model, column, trees) if trees else None

    def _deciding_trees(self) -> list[TreePart]:
        """The trees that the outputs are some function of, or none if they depend on more."""
        if self._trees is not None:
            return [self._trees]
        if self.model.output != self.model.outputs[0]:
            return Reader(self.model.with_output("auto"), self.n_features)._deciding_trees()
        groups = [decider._deciding_trees() for decider in self._parts.deciders]
        return [trees for group in groups for trees in group] if all(groups) else []

    @cached_property
    def _parts(self) -> _Parts:
        """What the adapter says about the last step."""
        adapter = self.model.adapter
        try:
            structure = adapter.structure(self.model.output)
            members = []
            if isinstance(structure, WeightedSum | Stack | Calibrated):
                members = [self._reader_of(each) for each in structure.members]
            return _Parts(structure, members, [self._reader_of(each) for each in adapter.members()])
        except Exception as error:  # such as a private attribute that has another name by now
            self._failures.append(why_unreadable(self.model.estimator, error))
            return _Parts(None, [], [])

    @cached_property
    def _structure(self) -> Structure | None:
        """The last step's structure, in which a sum of ensembles is one ensemble."""
        structure = self._parts.structure
        if isinstance(structure, WeightedSum):
            return self._add_trees(structure) or structure
        return structure

    def _add_trees(self, total: WeightedSum) -> Ensemble | None:
        parts = []
        for member, reader, weights in zip(
            total.members, self._parts.members, total.weights, strict=True
        ):
            trees = reader._structure
            n_own_steps = len(reader.model.steps) - len(self.model.steps)
            if not isinstance(trees, Ensemble) or n_own_steps > (member.inputs is not None):
                return None
            if member.inputs is not None:
                trees = replace(
                    trees, feature=np.where(trees.feature < 0, -1, member.inputs[trees.feature])
                )
            if not trees.is_plain:
                return None
            parts.append(_weighted(trees, weights))
        if len({(part.absent_is_missing, part.rounds_integers) for part in parts}) > 1:
            return None
        trees = parts[0] if len(parts) == 1 else add_ensembles(parts)
        offset = trees.offset if total.offset is None else trees.offset + total.offset
        return replace(trees, offset=offset, link=total.link)

    @cached_property
    def _trees(self) -> TreePart | None:
        if not self._front.lineage.is_columnwise:
            return None
        if isinstance(self._structure, Ensemble):
            return TreePart(self.model, self._structure, self._front)
        if isinstance(self._structure, StepFunction):
            return BorderPart(self.model, self._structure.borders, self._front)
        return None

    @cached_property
    def _front(self) -> Front:
        return Front(self.model.steps, self.n_features)

    @cached_property
    def _folded(self) -> tuple[Front, AffineMap] | None:
        """The fewest steps that must be called, and the affine map that the others make."""
        steps = self.model.steps
        if isinstance(self._structure, OwnColumns):
            steps = [*steps, self.model.estimator]
        if not Front(steps, self.n_features).lineage.is_known:
            return None
        for n_called in range(len(steps) + 1):
            front = Front(steps[:n_called], self.n_features)
            affine = read_affine(steps[n_called:], len(front.lineage.owner), on_numbers=False)
            if affine is not None:
                return front, affine
        return None

    def _reader_of(self, member: Member) -> "Reader":
        picks = [] if member.inputs is None else [Columns(member.inputs)]
        steps = [*self.model.steps, *picks, *flatten(member.model)]
        return Reader(Model(steps, member.output), self.n_features)

    def _notes(self) -> tuple[str, ...]:
        inner = [
            note
            for member in self._parts.members + self._parts.deciders
            for note in member._notes()
        ]
        return tuple(dict.fromkeys([*self._front.lineage.notes, *self._failures, *inner]))


def _weighted(trees: Ensemble, weights: Floats | float) -> Ensemble:
    if isinstance(weights, np.ndarray):
        return replace(trees, value=trees.value @ weights, offset=trees.offset @ weights)
    return replace(trees, value=trees.value * weights, offset=trees.offset * weights)
