"""From a user's model to a formula for one of its outputs."""

from collections.abc import Callable, Iterator, Sequence
from inspect import ismethod
from typing import Any

import numpy as np
from sklearn import calibration, compose, ensemble, multiclass, multioutput, svm

from tdaxai.compiled import Floats
from tdaxai.models.affine import read_affine
from tdaxai.models.model import Model
from tdaxai.models.outputs import has_pairwise_margins, pair_weights
from tdaxai.models.smooth import Smooth, read_pairwise_margins, read_smooth
from tdaxai.models.steps import flatten
from tdaxai.models.trees import read_trees
from tdaxai.paths.formula import (
    Calibration,
    Composite,
    Formula,
    Linear,
    Opaque,
    Stepwise,
    TreeScore,
)
from tdaxai.paths.front import Front, single_columns
from tdaxai.paths.lineage import trace_columns
from tdaxai.paths.machines import Coupling, Machine, Votes
from tdaxai.paths.woods import Woods
from tdaxai.tabular.table import Table

_VOTES = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_STACKS = (ensemble.StackingClassifier, ensemble.StackingRegressor)
# These give the same rows to each of their `estimators_`.
_COMMITTEES = (
    *_VOTES,
    *_STACKS,
    ensemble.AdaBoostRegressor,
    multiclass.OneVsOneClassifier,
    multiclass.OneVsRestClassifier,
    multioutput.MultiOutputRegressor,
)
_OUTPUTS = {
    "predict": "prediction",
    "inplace_predict": "prediction",
    "predict_proba": "probability",
    "predict_log_proba": "probability",
    "decision_function": "margin",
}


class Reader:
    """Reads formulas, and each tree ensemble just once for all the classes."""

    def __init__(self, n_features: int) -> None:
        self._n_features = n_features
        self._woods: dict[tuple[Any, ...], Woods | None] = {}

    def read(self, model: Model, column: int, place: tuple[int, ...] = ()) -> Formula:
        """The most structured formula known. `place` says which member of a mixture this is."""
        if owner := _owner(model):
            return self._read_method(model, owner, column, place) or Opaque(model, column, None)
        if woods := self._read_woods(model, place):
            return TreeScore(woods, column)
        formula = self._read_smooth(model, column) or self._read_mixture(model, column, place)
        if formula is None and model.output == "probability":
            formula = self._read_machine(model, column) or self._read_calibrated(
                model, column, place
            )
        if formula is None and (members := self._all_woods(model, place)):
            return Stepwise(model, column, members)
        return formula or Opaque(model, column, None)

    def _read_method(
        self, model: Model, owner: Model, column: int, place: tuple[int, ...]
    ) -> Formula | None:
        """A bound method by its owner's structure. It keeps its own columns, as any function."""
        name = model.estimator.__name__
        is_label = name == "predict" and hasattr(owner.estimator, "classes_")
        if is_label or name == "predict_log_proba":
            members = self._all_woods(owner, place)
            return Stepwise(model, column, members) if members else None
        is_single = len(owner.classes or ()) == 2 and name != "predict_proba"
        formula = self._read_as_returned(owner, 1 if is_single else column, place)
        return None if isinstance(formula, Opaque) else formula

    def _read_as_returned(self, model: Model, column: int, place: tuple[int, ...]) -> Formula:
        """As `read`, but an SVM's margin is what its `decision_function` gives to other models."""
        machine = model.estimator
        if model.output != "margin" or not has_pairwise_margins(machine):
            return self.read(model, column, place)
        formula = machine.decision_function_shape == "ovr" and self._read_machine(model, column)
        return formula or Opaque(Model([*model.steps, machine.decision_function]), column, None)

    def _read_machine(self, model: Model, column: int) -> Formula | None:
        """An SVM's votes or probability."""
        found = self._behind_front(model, read_pairwise_margins)
        if found is None and type(model.estimator) in (svm.SVC, svm.NuSVC):
            # Behind unknown steps, whose slopes are then taken by differences.
            bare = read_pairwise_margins(Model([model.estimator]), model.estimator.n_features_in_)
            found = bare and (bare, Front(model.steps, self._n_features))
        if not found:
            return None
        machine = model.estimator
        size = len(model.estimator.classes_)
        if model.output == "margin":
            return Machine(*found, Votes(np.sign(pair_weights(size)[:, column])), size)
        return Machine(*found, Coupling(machine._probA, machine._probB, size, column), size)

    def _read_calibrated(self, model: Model, column: int, place: tuple[int, ...]) -> Formula | None:
        """Calibrated SVMs. Any other calibration is called, or is a function of trees."""
        if type(model.estimator) is not calibration.CalibratedClassifierCV:
            return None
        folds: list[Formula] = []
        for at, fold in enumerate(model.estimator.calibrated_classifiers_):
            member = _member(model, fold.estimator, "auto")
            size = len(model.estimator.classes_)
            if type(member.estimator) not in (svm.SVC, svm.NuSVC):
                return None
            if len(member.estimator.classes_) != size:
                return None
            columns = range(size == 2, size)
            scores = [self._read_as_returned(member, each, (*place, at)) for each in columns]
            folds.append(Composite(Calibration(fold.calibrators, column), scores, None))
        return Composite(Linear(np.full(len(folds), 1 / len(folds)), 0.0), folds, None)

    def _read_woods(self, model: Model, place: tuple[int, ...]) -> Woods | None:
        if (key := (*place, model.output)) not in self._woods:
            front = Front(model.steps, self._n_features)
            trees = read_trees(model) if front.lineage.is_columnwise else None
            self._woods[key] = None if trees is None else Woods(model, trees, front)
        return self._woods[key]

    def _read_smooth(self, model: Model, column: int) -> Formula | None:
        found = self._behind_front(model, lambda rest, width: _read_top(rest, column, width))
        return None if found is None else Composite(found[0], [], found[1])

    def _behind_front(
        self, model: Model, read: Callable[[Model, int], Any]
    ) -> tuple[Any, Front] | None:
        """The fewest steps stay in the front, since the others fold into one affine map."""
        for split in range(len(model.steps) + 1):
            front = Front(model.steps[:split], self._n_features)
            rest = Model([*model.steps[split:], model.estimator], model.output)
            if width := len(front.lineage.owner):
                top = read(rest, width)
                if top is not None:
                    return top, front
        return None

    def _read_mixture(self, model: Model, column: int, place: tuple[int, ...]) -> Formula | None:
        mixture = model.estimator
        if type(mixture) in _VOTES and (model.classes is None or model.output == "probability"):
            members = [
                self.read(_member(model, member, model.output), column, (*place, at))
                for at, member in enumerate(mixture.estimators_)
            ]
            weights = np.array(mixture._weights_not_none or [1.0] * len(members), dtype=float)
            return Composite(Linear(weights / weights.sum(), 0.0), members, None)
        if type(mixture) not in _STACKS:
            return None
        members = []
        for at, method in enumerate(mixture.stack_method_):
            output = _OUTPUTS[method]
            member = _member(model, mixture.estimators_[at], output)
            if member.classes is not None and output == "prediction":
                return None
            # Of two classes, a stack takes only the second.
            columns = range(len(member.classes or [None]))[len(member.classes or ()) == 2 :]
            members += [self._read_as_returned(member, each, (*place, at)) for each in columns]
        front = Front(model.steps, self._n_features) if mixture.passthrough else None
        width = len(members) + (len(front.lineage.owner) if front else 0)
        final = Model(flatten(mixture.final_estimator_), model.output)
        if width != getattr(mixture.final_estimator_, "n_features_in_", None):
            return None
        top = _read_top(final, column, width)
        return None if top is None else Composite(top, members, front)

    def _all_woods(self, model: Model, place: tuple[int, ...]) -> list[Woods]:
        """The trees that the output is some function of, or none if it depends on more."""
        if woods := self._read_woods(Model([*model.steps, model.estimator]), place):
            return [woods]
        members = [_member(model, each, "auto") for each in _members_of(model.estimator)]
        groups = [self._all_woods(member, (*place, at)) for at, member in enumerate(members)]
        if not all(groups) or getattr(model.estimator, "passthrough", False):
            return []
        return [woods for group in groups for woods in group]


def is_faithful(
    formula: Formula, model: Model, table: Table, rows: Floats, own: Floats, scale: float
) -> bool:
    """Whether the formula gives the model's `own` output, whose usual size is `scale`."""
    if isinstance(formula, Opaque):
        return True
    size = formula.batch_size(table)
    batches = np.split(rows, range(size, len(rows), size))
    checks = [(np.concatenate([formula.value(formula.site(table, b)) for b in batches]), own)]
    for plateau in formula.plateaus():
        for woods in plateau.members if isinstance(plateau, Stepwise) else ():
            sums = woods.hold(table, rows)
            link = woods.ensemble.link
            checks.append((link(sums) if link else sums, table.apply(woods.model.scores, rows)))
    # Rounding follows the size of what was added up, however small the sum.
    scale = max([scale, *(woods.scale for woods in formula.woods())])
    resolutions = [woods.ensemble.resolution for woods in formula.woods()]
    resolution = max([1e-5 if single_columns(table) else 0.0, *resolutions])
    return all(
        copied.shape == true.shape
        and model.agrees(np.append(copied, scale), np.append(true, scale), resolution)
        for copied, true in checks
    )


def encoded_features(model: Model, n_features: int) -> Iterator[int]:
    """The features that an encoder anywhere in the model reads as categories."""
    model = _owner(model) or model
    yield from trace_columns(model.steps, n_features).encoded
    for member in _members_of(model.estimator):
        yield from encoded_features(_member(model, member, "auto"), n_features)


def _owner(model: Model) -> Model | None:
    """The fitted model behind a bound method such as `forest.predict_proba`."""
    method = model.estimator
    if not ismethod(method) or method.__name__ not in _OUTPUTS:
        return None
    try:
        return _member(model, method.__self__, _OUTPUTS[method.__name__])
    except (TypeError, ValueError):  # such as several labels at once, which a function may give
        return None


def _members_of(estimator: Any) -> Sequence[Any]:
    if type(estimator) is calibration.CalibratedClassifierCV:
        return [each.estimator for each in estimator.calibrated_classifiers_]
    if type(estimator) is compose.TransformedTargetRegressor:
        return [estimator.regressor_]
    return estimator.estimators_ if type(estimator) in _COMMITTEES else ()


def _member(model: Model, member: Any, output: str) -> Model:
    return Model([*model.steps, *flatten(member)], output)


def _read_top(model: Model, column: int, width: int) -> Linear | Smooth | None:
    affine = read_affine(model, width)
    if affine is None:
        return read_smooth(model, column, width)
    return Linear(np.asarray(affine.matrix[:, column]), float(affine.offset[column]))
