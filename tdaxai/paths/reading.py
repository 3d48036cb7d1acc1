"""From a user's model to a formula for one of its outputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import calibration, compose, ensemble, multiclass, multioutput

from tdaxai.compiled import Floats
from tdaxai.models.affine import read_affine
from tdaxai.models.model import Model
from tdaxai.models.smooth import Smooth, read_smooth
from tdaxai.models.steps import flatten
from tdaxai.models.trees import read_trees
from tdaxai.paths.formula import Composite, Formula, Linear, Opaque, Stepwise, TreeScore
from tdaxai.paths.front import Front, single_columns
from tdaxai.paths.lineage import trace_columns
from tdaxai.paths.woods import Woods
from tdaxai.tables import Table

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
_STACKED_OUTPUTS = {"predict_proba": "probability", "decision_function": "margin"}


class Reader:
    """Reads formulas, and each tree ensemble just once for all the classes."""

    def __init__(self, n_features: int) -> None:
        self._n_features = n_features
        self._woods: dict[tuple[Any, ...], Woods | None] = {}

    def read(self, model: Model, column: int, place: tuple[int, ...] = ()) -> Formula:
        """The most structured formula known. `place` says which member of a mixture this is."""
        if woods := self._read_woods(model, place):
            return TreeScore(woods, column)
        formula = self._read_smooth(model, column) or self._read_mixture(model, column, place)
        if formula is None and (members := self._all_woods(model, place)):
            return Stepwise(model, column, members)
        return formula or Opaque(model, column, None)

    def _read_woods(self, model: Model, place: tuple[int, ...]) -> Woods | None:
        if (key := (*place, model.output)) not in self._woods:
            front = Front(model.steps, self._n_features)
            trees = read_trees(model) if front.lineage.is_columnwise else None
            self._woods[key] = None if trees is None else Woods(model, trees, front)
        return self._woods[key]

    def _read_smooth(self, model: Model, column: int) -> Formula | None:
        """The fewest steps stay in the front, since the others fold into one affine map."""
        for split in range(len(model.steps) + 1):
            front = Front(model.steps[:split], self._n_features)
            rest = Model([*model.steps[split:], model.estimator], model.output)
            if width := len(front.lineage.owner):
                top = _read_top(rest, column, width)
                if top is not None:
                    return Composite(top, [], front)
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
            output = _STACKED_OUTPUTS.get(method, "prediction")
            member = _member(model, mixture.estimators_[at], output)
            if member.classes is not None and output == "prediction":
                return None
            # Of two classes, a stack takes only the second.
            columns = range(len(member.classes or [None]))[len(member.classes or ()) == 2 :]
            members += [self.read(member, each, (*place, at)) for each in columns]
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
            sums, link = woods.hold(table, rows), woods.ensemble.link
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
    yield from trace_columns(model.steps, n_features).encoded
    for member in _members_of(model.estimator):
        yield from encoded_features(_member(model, member, "auto"), n_features)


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
