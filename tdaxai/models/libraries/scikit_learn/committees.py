"""scikit-learn's estimators that are made of other models: votes, bags, stacks and the like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble, multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import RANSACRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.semi_supervised import SelfTrainingClassifier

from tdaxai.compiled import Floats, Ints
from tdaxai.models.arrays import for_both_classes
from tdaxai.models.libraries.known_settings import check_settings, is_known_kind
from tdaxai.models.libraries.scikit_learn.smooth import has_pairwise_margins
from tdaxai.models.libraries.scikit_learn.transformers import read_transformer
from tdaxai.models.libraries.scikit_learn.wrappers import THRESHOLDS, inner_classifier
from tdaxai.models.structure import Calibrated, ColumnMap, Member, Shape, Stack, WeightedSum
from tdaxai.models.trees import links

_METHODS = {"margin": "decision_function", "probability": "predict_proba", "prediction": "predict"}
_VOTES = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_BAGS = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_STACKS = (ensemble.StackingClassifier, ensemble.StackingRegressor)
# These give the same rows to each of their `estimators_`.
_COMMITTEES = (
    *_VOTES,
    *_STACKS,
    ensemble.AdaBoostRegressor,
    multiclass.OneVsOneClassifier,
    multiclass.OneVsRestClassifier,
    MultiOutputRegressor,
)


def read_committee(model: Any, output: str) -> WeightedSum | Stack | Calibrated | None:
    """How an output follows from the members' methods, where that is known."""
    if output == "prediction" and hasattr(model, "classes_"):
        is_soft = isinstance(model, _VOTES + _BAGS) and hasattr(model, "predict_proba")
        means = _read_sum(model, "probability") if is_soft else None
        return means and means._replace(link=links.winner)
    if isinstance(model, _STACKS):
        return _read_stack(model, output)
    if isinstance(model, CalibratedClassifierCV):
        return _read_calibrated(model)
    return _read_sum(model, output)


def members_of(model: Any) -> Sequence[Any]:
    """The models through which alone the outputs depend on the rows, if each gets those whole."""
    if isinstance(model, CalibratedClassifierCV):
        return [fold.estimator for fold in model.calibrated_classifiers_]
    if isinstance(model, TransformedTargetRegressor):
        return [model.regressor_]
    if isinstance(model, THRESHOLDS):
        return [inner_classifier(model)]
    is_committee = isinstance(model, _COMMITTEES) and not getattr(model, "passthrough", False)
    return model.estimators_ if is_committee else ()


def _read_sum(model: Any, output: str) -> WeightedSum | None:
    def member(estimator: Any, inputs: Ints | None = None) -> Member:
        return Member(getattr(estimator, _METHODS[output]), inputs=inputs)

    def layout(share: float = 1.0) -> Floats | float:
        """A method returns one margin for two classes."""
        is_one_margin = output == "margin" and len(getattr(model, "classes_", ())) == 2
        return for_both_classes(np.array([[share]])) if is_one_margin else share

    if isinstance(model, _VOTES):
        shares = np.array(model._weights_not_none or [1.0] * len(model.estimators_), dtype=float)
        return WeightedSum(
            [member(each) for each in model.estimators_], list(shares / shares.sum())
        )
    if isinstance(model, _BAGS):
        if not all(hasattr(each, _METHODS[output]) for each in model.estimators_):
            return None
        members = list(map(member, model.estimators_, model.estimators_features_))
        weights = [layout(1 / len(members))] * len(members)
        if output == "probability":
            # Members are fitted on class numbers, and a bootstrap can miss some.
            places = np.eye(len(model.classes_)) / len(members)
            weights = [places[each.classes_] for each in model.estimators_]
        return WeightedSum(members, weights)
    is_one_per_class = isinstance(model, multiclass.OneVsRestClassifier) and output == "margin"
    if is_one_per_class or isinstance(model, MultiOutputRegressor):
        members = [member(each) for each in model.estimators_]
        places = np.eye(len(members))[:, None]
        return WeightedSum(members, [layout()] if len(members) == 1 else list(places))
    if isinstance(model, TransformedTargetRegressor):
        return _read_scaled_target(model)
    if isinstance(model, THRESHOLDS):
        return WeightedSum([Member(inner_classifier(model), output)], [1.0])
    if isinstance(model, RANSACRegressor | SelfTrainingClassifier):
        return WeightedSum([member(model.estimator_)], [layout()])
    if isinstance(model, RFE):
        return WeightedSum([member(model.estimator_, model.get_support(indices=True))], [layout()])
    return None


def _read_scaled_target(model: Any) -> WeightedSum | None:
    """A regressor whose target was only scaled and shifted."""
    scaler = model.transformer_
    if not is_known_kind(scaler):
        return None
    check_settings(scaler)
    width = scaler.n_features_in_
    scaling = read_transformer(scaler, width)
    if not isinstance(scaling, ColumnMap) or scaling.shape != Shape.AFFINE or scaling.fills_gaps:
        return None
    offset = np.asarray(scaler.inverse_transform(np.zeros((1, width))), dtype=float)[0]
    return WeightedSum([Member(model.regressor_.predict)], [np.eye(width) / scaling.slopes], offset)


def _read_stack(stack: Any, output: str) -> Stack | None:
    n_classes = len(getattr(stack, "classes_", ()))
    members = []
    columns = []
    for estimator, method in zip(stack.estimators_, stack.stack_method_, strict=True):
        members.append(Member(getattr(estimator, method)))
        if method == "predict_proba":
            # Of two classes, a stack takes only the second.
            columns.append(range(n_classes == 2, n_classes))
        else:
            has_many = method == "decision_function" and n_classes > 2
            columns.append(range(n_classes if has_many else 1))
    counts_votes = output == "margin" and has_pairwise_margins(stack.final_estimator_)
    if counts_votes or sum(map(len, columns)) != sum(stack._n_feature_outs):
        return None
    return Stack(members, columns, Member(stack.final_estimator_, output), stack.passthrough)


def _read_calibrated(model: Any) -> Calibrated | None:
    folds = model.calibrated_classifiers_
    n_classes = len(model.classes_)
    for fold in folds:
        has_margins = hasattr(fold.estimator, "decision_function")
        if not has_margins or len(fold.estimator.classes_) != n_classes:
            return None
    members = [Member(fold.estimator.decision_function) for fold in folds]
    calibrators = [fold.calibrators for fold in folds]
    return Calibrated(members, calibrators, n_scores=1 if n_classes == 2 else n_classes)
