"""Random fitted models: a library's estimator, steps ahead of it, and a wrapper around it."""

from functools import partial

import catboost
import imblearn
import lightgbm
import numpy as np
import xgboost
from scipy import sparse
from sklearn import (
    calibration,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    frozen,
    impute,
    kernel_ridge,
    linear_model,
    model_selection,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

from differential.tables import pick

TASKS = ["regression"] * 3 + ["binary"] * 2 + ["multiclass"]
TWO_OUTPUTS = "two outputs"
FEW = {"n_estimators": 4, "random_state": 0}

# For each family: its regressors, its classifiers, and settings of which one is drawn.
SCIKIT_LEARN = {
    "tree": (
        [tree.DecisionTreeRegressor, tree.ExtraTreeRegressor],
        [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier],
        [{"max_depth": 4}, {"min_samples_leaf": 2}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.01}],
    ),
    "forest": (
        [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor],
        [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier],
        [FEW, FEW | {"max_depth": 3}, FEW | {"max_features": 1}],
    ),
    "boosting": (
        [
            ensemble.GradientBoostingRegressor,
            partial(ensemble.GradientBoostingRegressor, loss="huber"),
            partial(ensemble.GradientBoostingRegressor, init=linear_model.Ridge()),
            ensemble.AdaBoostRegressor,
        ],
        [
            ensemble.GradientBoostingClassifier,
            partial(ensemble.GradientBoostingClassifier, loss="exponential"),
            partial(ensemble.GradientBoostingClassifier, init="zero"),
            ensemble.AdaBoostClassifier,
        ],
        [FEW, FEW | {"learning_rate": 0.7}],
    ),
    "histogram boosting": (
        [
            partial(ensemble.HistGradientBoostingRegressor, loss=loss)
            for loss in ("squared_error", "absolute_error", "poisson", "gamma")
        ],
        [ensemble.HistGradientBoostingClassifier],
        [
            {"max_iter": 4, "min_samples_leaf": 4, "learning_rate": 0.5} | extra
            for extra in ({}, {"max_bins": 8}, {"early_stopping": True, "n_iter_no_change": 1})
        ],
    ),
    "linear": (
        [
            linear_model.LinearRegression,
            linear_model.Ridge,
            partial(linear_model.Lasso, alpha=0.02),
            linear_model.HuberRegressor,
            linear_model.PoissonRegressor,
            partial(linear_model.TweedieRegressor, power=1.5),
            svm.LinearSVR,
        ],
        [
            linear_model.LogisticRegression,
            linear_model.RidgeClassifier,
            partial(linear_model.SGDClassifier, loss="modified_huber", alpha=0.3),
            partial(linear_model.SGDClassifier, loss="log_loss", alpha=0.1),
            svm.LinearSVC,
        ],
        [{}, {}, {"fit_intercept": False}],
    ),
    "kernel machine": (
        [
            partial(svm.SVR, max_iter=999),
            partial(svm.NuSVR, max_iter=999),
            kernel_ridge.KernelRidge,
        ],
        [
            partial(svm.SVC, max_iter=999),
            partial(svm.SVC, max_iter=999, probability=True),
            partial(svm.NuSVC, max_iter=999),
        ],
        [{"kernel": kernel} for kernel in ("rbf", "rbf", "linear", "poly", "sigmoid")],
    ),
    "network": (
        [neural_network.MLPRegressor, partial(neural_network.MLPRegressor, loss="poisson")],
        [neural_network.MLPClassifier],
        [
            {"hidden_layer_sizes": (5, 3), "max_iter": 8, "activation": activation}
            for activation in ("relu", "tanh", "logistic", "identity")
        ],
    ),
    "neighbours": (
        [neighbors.KNeighborsRegressor],
        [neighbors.KNeighborsClassifier],
        # A tree breaks ties in distance the same way in every batch.
        [{"algorithm": "kd_tree", "weights": weights} for weights in ("uniform", "distance")],
    ),
    "generative": (
        [linear_model.BayesianRidge],
        [naive_bayes.GaussianNB, discriminant_analysis.LinearDiscriminantAnalysis],
        [{}],
    ),
}
FAMILIES = [*SCIKIT_LEARN, "linear", "linear", "forest", "boosting"]
XGBOOST_OBJECTIVES = {
    "regression": [
        {"objective": f"reg:{name}"}
        for name in ("squarederror", "absoluteerror", "squaredlogerror", "gamma", "tweedie")
    ]
    + [{"objective": "count:poisson"}, {"objective": "reg:quantileerror", "quantile_alpha": 0.3}],
    "binary": [{"objective": f"binary:{name}"} for name in ("logistic", "logistic", "hinge")],
    "multiclass": [
        {"objective": "multi:softprob"},
        {"objective": "multi:softmax"},
        {"objective": "multi:softprob", "multi_strategy": "multi_output_tree"},
    ],
}
XGBOOST_MODES = [
    {},
    {},
    {"tree_method": "exact"},
    {"booster": "dart", "rate_drop": 0.5},
    {"booster": "gblinear"},
    {"num_parallel_tree": 2, "subsample": 0.8},
    {"base_score": 0.3},
    {"max_cat_to_onehot": 1},
    {"missing": 0.0},
]
LIGHTGBM_OBJECTIVES = {
    "regression": [{"reg_sqrt": True, "objective": "l2"}]
    + [{"objective": name} for name in ("l2", "l1", "huber", "poisson", "gamma", "tweedie")],
    "binary": [{"objective": "binary"}, {"objective": "binary", "sigmoid": 0.6}],
    "multiclass": [{"objective": "multiclass"}, {"objective": "multiclassova"}],
}
LIGHTGBM_MODES = [
    {},
    {},
    {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    {"boosting_type": "dart", "drop_rate": 0.5},
    {"linear_tree": True},
    {"zero_as_missing": True},
    {"use_missing": False},
    {"min_data_per_group": 2, "max_cat_to_onehot": 1, "cat_smooth": 0},
]
LIGHTGBM = {"min_child_samples": 4, "learning_rate": 0.4, "verbose": -1, "n_jobs": 1}
CATBOOST_LOSSES = {
    "regression": ["RMSE", "MAE", "Poisson", "Tweedie:variance_power=1.5"],
    "binary": ["Logloss"],
    "multiclass": ["MultiClass", "MultiClassOneVsAll"],
}
CATBOOST = {"iterations": 4, "depth": 3, "verbose": 0, "allow_writing_files": False}
LIBRARIES = ["scikit-learn"] * 7 + ["xgboost"] * 3 + ["lightgbm"] * 3 + ["catboost"]
LIBRARIES += ["xgboost native", "lightgbm native"]

STEPS = {
    "standard": preprocessing.StandardScaler,
    "no mean": partial(preprocessing.StandardScaler, with_mean=False),
    "frame out": lambda: preprocessing.StandardScaler().set_output(transform="pandas"),
    "min-max": partial(preprocessing.MinMaxScaler, clip=True),
    "max-abs": preprocessing.MaxAbsScaler,
    "robust": preprocessing.RobustScaler,
    "power": preprocessing.PowerTransformer,
    "quantile": partial(preprocessing.QuantileTransformer, n_quantiles=9),
    "bins": partial(preprocessing.KBinsDiscretizer, 4, encode="ordinal", strategy="uniform"),
    "splines": partial(preprocessing.SplineTransformer, 3, 2),
    "products": preprocessing.PolynomialFeatures,
    "normalizer": preprocessing.Normalizer,
    "arcsinh": partial(preprocessing.FunctionTransformer, np.arcsinh),
    "pca": partial(decomposition.PCA, 2, random_state=0),
    "whitening": partial(decomposition.PCA, 2, whiten=True, random_state=0),
    "selection": partial(feature_selection.SelectKBest, feature_selection.f_regression, k=2),
    "union": lambda: make_union(
        preprocessing.MaxAbsScaler(), decomposition.TruncatedSVD(1, random_state=0)
    ),
    "columns": lambda: compose.make_column_transformer(
        (preprocessing.MaxAbsScaler(), [2, 0]), remainder="passthrough"
    ),
}
IMPUTERS = {
    "mean": impute.SimpleImputer,
    "indicator": partial(impute.SimpleImputer, strategy="median", add_indicator=True),
}
ENCODERS = {
    "one-hot": preprocessing.OneHotEncoder,
    "one-hot less one": partial(preprocessing.OneHotEncoder, drop="first", sparse_output=False),
    "ordinal": preprocessing.OrdinalEncoder,
}


def _partner(task, rng):
    """A second member for a vote or a stack."""
    return _scikit_learn(rng, task, pick(rng, ["linear", "tree"]))[0]


def _vote(model, task, rng):
    members = [("a", model), ("b", _partner(task, rng))]
    if task == "regression":
        return ensemble.VotingRegressor(members, weights=[2, 1])
    return ensemble.VotingClassifier(members, voting=pick(rng, ["soft", "hard"]), weights=[2, 1])


def _stack(model, task, rng):
    stack = ensemble.StackingRegressor if task == "regression" else ensemble.StackingClassifier
    members = [("a", model), ("b", _partner(task, rng))]
    return stack(members, _partner(task, rng), cv=2, passthrough=pick(rng, [False, True]))


def _bag(model, task, rng):
    bag = ensemble.BaggingRegressor if task == "regression" else ensemble.BaggingClassifier
    return bag(model, 2, max_features=pick(rng, [1.0, 0.7]), random_state=0)


def _transformed_target(model, task, rng):
    logarithm = {"func": np.log1p, "inverse_func": np.expm1}
    scaler = {"transformer": preprocessing.MaxAbsScaler()}
    return compose.TransformedTargetRegressor(model, **pick(rng, [logarithm, scaler]))


def _resampled(model, task, rng):
    samplers = [imblearn.over_sampling.SMOTE, imblearn.under_sampling.RandomUnderSampler]
    return imblearn.pipeline.make_pipeline(pick(rng, samplers)(random_state=0), model)


CLASSIFYING = ("binary", "multiclass")
WRAPPERS = {
    "search": (TASKS, lambda model, *_: model_selection.GridSearchCV(model, {}, cv=2)),
    "vote": (TASKS, _vote),
    "stack": (TASKS, _stack),
    "bagging": (TASKS, _bag),
    "target transform": (["regression"], _transformed_target),
    "calibration": (
        CLASSIFYING,
        lambda model, _, rng: calibration.CalibratedClassifierCV(
            model, method=pick(rng, ["sigmoid", "isotonic"]), cv=2
        ),
    ),
    "one against the rest": (CLASSIFYING, lambda model, *_: multiclass.OneVsRestClassifier(model)),
    "resampling": (CLASSIFYING, _resampled),
    "tuned threshold": (
        ["binary"],
        lambda model, *_: model_selection.TunedThresholdClassifierCV(model, cv=2, thresholds=5),
    ),
    "fixed threshold": (
        ["binary"],
        lambda model, *_: model_selection.FixedThresholdClassifier(model, threshold=0.3),
    ),
}


def make_target(signal, task, labels=None):
    """A positive number, or classes of about equal size."""
    if task == "regression":
        return 0.5 + signal - signal.min()
    cuts = np.quantile(signal, [0.55] if task == "binary" else [0.33, 0.67])
    classes = np.digitize(signal, cuts)
    return classes if labels is None else np.array(labels)[classes]


def draw_model(rng, library, task, X, signal, *, coded=(), missing=False, must_encode=False):
    """A model fitted on X, and the words for its parts. Its library may refuse X."""
    if library.startswith("lightgbm") and sparse.issparse(X):
        X = X.tocsr()  # fitting on columns can crash the process
    if library.endswith("native"):
        train = _native_xgboost if library.startswith("xgboost") else _native_lightgbm
        return train(rng, task, X, make_target(signal, task))
    steps = _draw_steps(rng, coded, missing, must_encode)
    wrappers = [name for name, (tasks, _) in WRAPPERS.items() if task in tasks]
    wrapper = pick(rng, wrappers) if rng.random() < 0.4 else None
    if library == "scikit-learn":
        model, words = _scikit_learn(rng, task, pick(rng, FAMILIES))
    elif library == "catboost":
        model, words = _catboost(rng, task, () if steps else coded)
    else:
        model, words = (_xgboost if library == "xgboost" else _lightgbm)(rng, task)
    labels = None if library == "xgboost" else pick(rng, [None, [5, 2, 9], ["no", "yes", "maybe"]])
    y = make_target(signal, task, labels)
    if task == "regression" and rng.random() < 0.15:
        y = np.column_stack([y, np.sqrt(y)])
        words.append(TWO_OUTPUTS)
    if coded and not steps and "categorical_features" in model.get_params():
        model.set_params(categorical_features="from_dtype")

    if library in ("xgboost", "lightgbm") and not (steps or wrapper) and rng.random() < 0.3:
        return _stop_early(model, library, X, y, rng), [*words, "early stopping"]
    is_outside = rng.random() < 0.4
    if wrapper and not is_outside:
        model = WRAPPERS[wrapper][1](model, task, rng)
    if steps:
        model = make_pipeline(*steps.values(), model)
    if wrapper and is_outside:
        model = WRAPPERS[wrapper][1](model, task, rng)
    words = [*steps, *words, *[wrapper] * bool(wrapper)]
    model.fit(X, y)
    if rng.random() < 0.05:
        return frozen.FrozenEstimator(model), [*words, "frozen"]
    return model, words


def _draw_steps(rng, coded, missing, must_encode):
    """Transformers by name. Some models are left to take categories and gaps themselves."""
    steps = {}
    if coded and (must_encode or rng.random() < 0.6):
        name = pick(rng, ENCODERS)
        steps[name] = compose.make_column_transformer(
            (ENCODERS[name](), list(coded)),
            remainder="passthrough",
            sparse_threshold=pick(rng, [0, 1]),
        )
    elif coded:
        return steps
    if missing and rng.random() < 0.5:
        name = pick(rng, IMPUTERS)
        steps[name] = IMPUTERS[name]()
    for _ in range(pick(rng, [0, 0, 0, 1, 1, 2])):
        name = pick(rng, STEPS)
        steps[name] = STEPS[name]()
    return steps


def _scikit_learn(rng, task, family):
    regressors, classifiers, settings = SCIKIT_LEARN[family]
    model = clone(
        pick(rng, regressors if task == "regression" else classifiers)(**pick(rng, settings))
    )
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model, [" ".join(repr(model).split())]


def _xgboost(rng, task):
    settings = pick(rng, XGBOOST_OBJECTIVES[task]) | pick(rng, XGBOOST_MODES)
    estimator = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    model = estimator(
        **FEW, max_depth=3, n_jobs=1, enable_categorical=True, verbosity=0, **settings
    )
    return model, [f"{estimator.__name__}({settings})"]


def _lightgbm(rng, task):
    settings = pick(rng, LIGHTGBM_OBJECTIVES[task]) | pick(rng, LIGHTGBM_MODES)
    estimator = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    return estimator(**FEW, **LIGHTGBM, **settings), [f"{estimator.__name__}({settings})"]


def _catboost(rng, task, coded):
    settings = {
        "loss_function": pick(rng, CATBOOST_LOSSES[task]),
        "grow_policy": pick(rng, ["SymmetricTree", "Depthwise"]),
        "cat_features": tuple(coded) or None,
    }
    estimator = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    model = estimator(**CATBOOST, thread_count=1, **settings)
    return model, [f"{estimator.__name__}({settings})"]


def _stop_early(model, library, X, y, rng):
    """Shuffled targets make the best round an early one."""
    held_out = [(X, rng.permutation(y))]
    model.set_params(n_estimators=9)
    if library == "xgboost":
        return model.set_params(early_stopping_rounds=2).fit(X, y, eval_set=held_out, verbose=False)
    return model.fit(X, y, eval_set=held_out, callbacks=[lightgbm.early_stopping(2, verbose=False)])


def _native_xgboost(rng, task, X, y):
    settings = pick(rng, XGBOOST_OBJECTIVES[task]) | pick(rng, XGBOOST_MODES[:-1])
    fixed = {"max_depth": 3, "nthread": 1, "verbosity": 0}
    if task == "multiclass":
        fixed["num_class"] = 3
    booster = xgboost.train(fixed | settings, xgboost.DMatrix(X, y, enable_categorical=True), 4)
    return booster, [f"Booster({settings})"]


def _native_lightgbm(rng, task, X, y):
    settings = pick(rng, LIGHTGBM_OBJECTIVES[task]) | pick(rng, LIGHTGBM_MODES)
    fixed = LIGHTGBM | {"num_class": 3 if task == "multiclass" else 1}
    return lightgbm.train(fixed | settings, lightgbm.Dataset(X, y), 4), [f"Booster({settings})"]
