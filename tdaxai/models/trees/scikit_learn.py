"""scikit-learn's trees, forests and boosters, and its averages of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.dummy import DummyClassifier, DummyRegressor

from tdaxai.compiled import Floats
from tdaxai.models.model import Model
from tdaxai.models.trees import links
from tdaxai.models.trees.ensemble import (
    SINGLE,
    Ensemble,
    Link,
    add_ensembles,
    codes_of,
    join_trees,
    last_double_up_to,
    set_bits,
    spread_by_tree,
)

Reader = Callable[[Model], Ensemble | None]

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_AVERAGES = (
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
    ensemble.VotingClassifier,
    ensemble.VotingRegressor,
)
_LOSS_LINKS: dict[str, Link | None] = {
    "IdentityLink": None,
    "LogLink": np.exp,
    "LogitLink": links.logistic,
    "HalfLogitLink": partial(links.logistic, slope=2.0),
    "MultinomialLogit": links.softmax,
}


def read_scikit_learn(model: Model, read_member: Reader) -> Ensemble | None:
    """One of scikit-learn's estimators; `read_member` reads the members of an average."""
    estimator = model.estimator
    if isinstance(estimator, (tree.BaseDecisionTree, *_FORESTS)):
        members = getattr(estimator, "estimators_", [estimator])
        values = np.concatenate([_node_values(member) for member in members]) / len(members)
        return _with_votes(_join(members, values), model)
    if isinstance(estimator, _AVERAGES):
        return _read_average(model, read_member)
    if isinstance(estimator, ensemble.AdaBoostClassifier):
        return _read_adaboost(model)
    if isinstance(estimator, ensemble.IsolationForest) and model.output == "margin":
        return _read_isolation_forest(estimator)
    if isinstance(estimator, _HISTOGRAMS):
        margins = _read_histogram_booster(estimator)
    elif isinstance(estimator, _BOOSTERS) and _starts_constant(estimator):
        margins = _read_booster(estimator)
    else:
        return None
    return links.with_output(margins, model, _LOSS_LINKS[type(estimator._loss.link).__name__])


def _join(members: Sequence[Any], value: Floats, subsets: Any = None, **about: Any) -> Ensemble:
    """`subsets` holds the columns that each member was given, if not all."""
    trees = [member.tree_ for member in members]
    features = [each.feature for each in trees]
    if subsets is not None:
        features = [s[np.maximum(f, 0)] for s, f in zip(subsets, features, strict=True)]
    return join_trees(
        [each.node_count for each in trees],
        feature=np.concatenate(features),
        threshold=last_double_up_to(np.concatenate([each.threshold for each in trees])),
        left=np.concatenate([each.children_left for each in trees]),
        right=np.concatenate([each.children_right for each in trees]),
        missing_left=np.concatenate([each.missing_go_to_left for each in trees]),
        value=value,
        epsilon=SINGLE,
        **about,
    )


def _node_values(member: Any) -> Floats:
    """A column per class, or per output of a regressor."""
    return member.tree_.value.reshape(member.tree_.node_count, -1)


def _with_votes(means: Ensemble, model: Model) -> Ensemble:
    is_vote = model.classes is not None and model.output == "prediction"
    return replace(means, link=links.winner) if is_vote else means


def _starts_constant(booster: Any) -> bool:
    start = booster.init_
    is_dummy = type(start) in (DummyClassifier, DummyRegressor)
    return start == "zero" or (is_dummy and start.strategy not in ("stratified", "uniform"))


def _read_booster(booster: Any) -> Ensemble:
    members = booster.estimators_.ravel()
    n_columns = booster.estimators_.shape[1]
    values = [_node_values(member)[:, 0] for member in members]
    columns = np.arange(len(members)) % n_columns
    sizes = [len(each) for each in values]
    value = spread_by_tree(np.concatenate(values), columns, sizes, n_columns)
    start = booster._raw_predict_init(np.zeros((1, booster.n_features_in_)))[0]
    return _join(members, booster.learning_rate * value, offset=start)


def _read_histogram_booster(booster: Any) -> Ensemble:
    trees = [each for stage in booster._predictors for each in stage]
    nodes = np.concatenate([t.nodes for t in trees])
    sizes = [len(t.nodes) for t in trees]
    n_columns = booster.n_trees_per_iteration_
    owners = np.repeat(np.arange(len(trees)), sizes)
    feature = nodes["feature_idx"]
    to_codes = None
    if booster.is_categorical_ is not None:
        # The booster codes its categorical columns, and moves them to the front.
        order = np.argsort(~booster.is_categorical_, kind="stable")
        labels = booster._preprocessor.named_transformers_["encoder"].categories_
        feature = order[feature]
        to_codes = partial(_code_columns, dict(zip(order.tolist(), labels, strict=False)))
    return join_trees(
        sizes,
        feature=feature,
        threshold=nodes["num_threshold"],
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        missing_left=nodes["missing_go_to_left"],
        value=spread_by_tree(nodes["value"], np.arange(len(trees)) % n_columns, sizes, n_columns),
        categories={
            int(at): set_bits(trees[owners[at]].raw_left_cat_bitsets[nodes["bitset_idx"][at]])
            for at in np.flatnonzero(nodes["is_categorical"])
        },
        offset=booster._baseline_prediction.ravel().astype(np.float64),
        to_codes=to_codes,
    )


def _code_columns(labels: dict[int, Any], rows: Any) -> pd.DataFrame:
    coded = pd.DataFrame(rows).copy(deep=False)
    for at, known in labels.items():
        coded.isetitem(at, codes_of(coded.iloc[:, at], known))
    return coded


def _read_adaboost(model: Model) -> Ensemble | None:
    members = model.estimator.estimators_
    n_classes = len(model.estimator.classes_)
    if n_classes < 2 or not all(isinstance(each, tree.BaseDecisionTree) for each in members):
        return None
    shares = model.estimator.estimator_weights_ / model.estimator.estimator_weights_.sum()
    # A tree gives its weight to one class and takes it evenly from the others.
    ballots = (n_classes * np.eye(n_classes) - 1) / (n_classes - 1) * (2 if n_classes == 2 else 1)
    values = [
        share * ballots[_node_values(member).argmax(axis=1)]
        for member, share in zip(members, shares, strict=False)
    ]
    slope = 0.5 if n_classes == 2 else 1 / (n_classes - 1)
    margins = _join(members, np.concatenate(values))
    return links.with_output(margins, model, partial(links.softmax, slope=slope))


def _read_isolation_forest(forest: Any) -> Ensemble | None:
    from sklearn.ensemble._iforest import _average_path_length

    usual = len(forest.estimators_) * _average_path_length([forest.max_samples_])[0]
    if not usual:
        return None
    depths = np.concatenate(forest._decision_path_lengths) - 1.0
    depths += np.concatenate(forest._average_path_length_per_tree)
    subsets = forest.estimators_features_
    return _join(
        forest.estimators_,
        depths[:, None] / usual,
        subsets if len(subsets[0]) < forest.n_features_in_ else None,
        link=partial(_normality, forest.offset_),
    )


def _normality(offset: float, depths: Floats) -> Floats:
    return -np.exp2(-depths) - offset


def _read_average(model: Model, read_member: Reader) -> Ensemble | None:
    average = model.estimator
    if getattr(average, "voting", "soft") != "soft":
        return None
    members = average.estimators_
    output = "probability" if model.classes and model.output == "prediction" else model.output
    subsets = getattr(average, "estimators_features_", [None] * len(members))
    weights = getattr(average, "_weights_not_none", None) or [1.0] * len(members)
    parts = []
    for member, subset, weight in zip(members, subsets, weights, strict=True):
        inner = Model([member])
        part = read_member(Model([member], output)) if output in inner.outputs else None
        if part is None or part.link is not None or part.has_categories or part.to_codes:
            return None
        # Members are fitted on class numbers, and a bootstrap can miss some.
        place = np.eye(len(model.classes or part.offset))[inner.classes or slice(None)]
        place *= weight / sum(weights)
        feature = part.feature if subset is None else subset[part.feature]
        parts.append(
            replace(part, feature=feature, value=part.value @ place, offset=part.offset @ place)
        )
    return _with_votes(add_ensembles(parts), model)
