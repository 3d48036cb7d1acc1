"""scikit-learn's trees, forests and boosters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.dummy import DummyClassifier, DummyRegressor

from tdaxai.compiled import Floats, Ints
from tdaxai.models.libraries.known_settings import (
    check_names,
    check_settings,
    is_known_kind,
    known_names,
)
from tdaxai.models.structure import UnreadableError
from tdaxai.models.trees import links
from tdaxai.models.trees.categories import recode_columns, set_bits
from tdaxai.models.trees.ensemble import (
    SINGLE,
    Ensemble,
    Link,
    join_trees,
    last_double_up_to,
    spread_by_tree,
)

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_LOSS_LINKS: dict[str, Link | None] = {
    "IdentityLink": None,
    "LogLink": np.exp,
    "LogitLink": links.logistic,
    "HalfLogitLink": partial(links.logistic, slope=2.0),
    "MultinomialLogit": links.softmax,
}
# The kinds of split on categories: by a set of codes, and by a hash of the code.
_BY_SET = 1
_BY_HASH = 2
MAX_HASHED_CODES = 2**28


def read_trees(model: Any, output: str) -> Ensemble | None:
    """An output of one of scikit-learn's tree models, or None for any other model."""
    classes = getattr(model, "classes_", None)
    gives_labels = classes is not None and output == "prediction"
    if isinstance(model, (tree.BaseDecisionTree, *_FORESTS)):
        return replace(_read_forest(model), link=links.winner if gives_labels else None)
    if isinstance(model, ensemble.IsolationForest):
        return _read_isolation_forest(model) if output == "margin" else None
    if isinstance(model, ensemble.AdaBoostClassifier):
        margins = _read_adaboost(model)
    elif isinstance(model, _HISTOGRAMS):
        margins = _read_histogram_booster(model)
    elif isinstance(model, _BOOSTERS):
        margins = _read_booster(model)
    else:
        return None
    if margins is None:
        return None
    link = None if output == "margin" else links.winner if gives_labels else margins.link
    return links.with_link(margins, link, None if classes is None else list(classes))


def _read_forest(forest: Any) -> Ensemble:
    """The mean of a forest's trees, or a single tree."""
    members = getattr(forest, "estimators_", [forest])
    values = np.concatenate([_node_values(member) for member in members]) / len(members)
    if getattr(forest, "is_categorical_", None) is None:
        return _join(members, values)
    columns = np.flatnonzero(forest.is_categorical_).tolist()
    labels = dict(zip(columns, forest._categorical_encoder.categories_, strict=True))
    categories = _categories_going_left(members, forest._categorical_counts)
    return _join(members, values, categories=categories, to_codes=partial(recode_columns, labels))


def _categories_going_left(members: Sequence[Any], n_codes: Ints) -> dict[int, Ints]:
    """For each split on categories, counting through all the trees, the codes that go left."""
    nodes = np.concatenate([member.tree_.__getstate__()["nodes"] for member in members])
    kinds = np.where(nodes["left_child"] < 0, 0, nodes["split_kind"])
    check_names(map(str, np.unique(kinds)), ("0", str(_BY_SET), str(_BY_HASH)), "kind of split")
    if n_codes[nodes["feature"][kinds == _BY_HASH]].sum() > MAX_HASHED_CODES:
        raise UnreadableError("its splits have too many categories to list")
    categories = {}
    for node in np.flatnonzero(kinds).tolist():
        words = nodes["left_cat_bitset"][node]
        if kinds[node] == _BY_SET:
            categories[node] = set_bits(words)
        else:
            codes = np.arange(n_codes[nodes["feature"][node]], dtype=np.uint32)
            categories[node] = np.flatnonzero(_lowbias32(words[0] ^ codes) & 1)
    return categories


def _lowbias32(numbers: np.ndarray) -> np.ndarray:
    """Wellons's 32-bit hash, whose last bit routes a code at a random split."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        numbers = (numbers ^ (numbers >> shift)) * np.uint32(factor)
    return numbers


def _join(
    members: Sequence[Any], value: Floats, subsets: Sequence[Ints] | None = None, **about: Any
) -> Ensemble:
    """Lay trees end to end. `subsets` holds the columns that each was given, if not all."""
    check_settings(members[0])
    node_fields = members[0].tree_.__getstate__()["nodes"].dtype.names
    check_names(node_fields, known_names("sklearn", "tree node"), "field")
    trees = [member.tree_ for member in members]
    features = [each.feature for each in trees]
    if subsets is not None:
        features = [own[np.maximum(f, 0)] for own, f in zip(subsets, features, strict=True)]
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


def _loss_link(booster: Any) -> Link | None:
    name = type(booster._loss.link).__name__
    check_names([name], _LOSS_LINKS, "link")
    return _LOSS_LINKS[name]


def _read_booster(booster: Any) -> Ensemble | None:
    start = booster.init_
    is_dummy = type(start) in (DummyClassifier, DummyRegressor)
    if not (start == "zero" or (is_dummy and start.strategy not in ("stratified", "uniform"))):
        return None  # it starts from another model, not from a constant
    members = booster.estimators_.ravel()
    n_columns = booster.estimators_.shape[1]
    values = [_node_values(member)[:, 0] for member in members]
    columns = np.arange(len(members)) % n_columns
    sizes = [len(each) for each in values]
    value = booster.learning_rate * spread_by_tree(
        np.concatenate(values), columns, sizes, n_columns
    )
    offset = booster._raw_predict_init(np.zeros((1, booster.n_features_in_)))[0]
    return _join(members, value, offset=offset, link=_loss_link(booster))


def _read_histogram_booster(booster: Any) -> Ensemble:
    trees = [each for stage in booster._predictors for each in stage]
    nodes = np.concatenate([each.nodes for each in trees])
    check_names(nodes.dtype.names or (), known_names("sklearn", "histogram node"), "field")
    sizes = [len(each.nodes) for each in trees]
    n_columns = booster.n_trees_per_iteration_
    owners = np.repeat(np.arange(len(trees)), sizes)
    feature = nodes["feature_idx"]
    to_codes = None
    if booster.is_categorical_ is not None:
        # The booster codes its categorical columns, and moves them to the front.
        order = np.argsort(~booster.is_categorical_, kind="stable")
        labels = booster._preprocessor.named_transformers_["encoder"].categories_
        feature = order[feature]
        to_codes = partial(recode_columns, dict(zip(order.tolist(), labels, strict=False)))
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
        link=_loss_link(booster),
    )


def _read_adaboost(booster: Any) -> Ensemble | None:
    members = booster.estimators_
    n_classes = len(booster.classes_)
    if n_classes < 2 or not all(map(_is_tree_on_numbers, members)):
        return None
    shares = booster.estimator_weights_ / booster.estimator_weights_.sum()
    # A tree gives its weight to one class and takes it evenly from the others.
    ballots = (n_classes * np.eye(n_classes) - 1) / (n_classes - 1) * (2 if n_classes == 2 else 1)
    values = [
        share * ballots[_node_values(member).argmax(axis=1)]
        for member, share in zip(members, shares, strict=False)
    ]
    slope = 0.5 if n_classes == 2 else 1 / (n_classes - 1)
    return _join(members, np.concatenate(values), link=partial(links.softmax, slope=slope))


def _is_tree_on_numbers(member: Any) -> bool:
    is_tree = is_known_kind(member) and isinstance(member, tree.BaseDecisionTree)
    return is_tree and getattr(member, "is_categorical_", None) is None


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
    """An isolation forest's margin, from the mean depth as a share of the usual one."""
    return -np.exp2(-depths) - offset
