"""What a user's own object returns, and credit by brute force. Nothing here imports tdaxai."""

import copy
import itertools

import catboost
import lightgbm
import numpy as np
import xgboost
from brute_force import shapley
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

NATIVE = xgboost.Booster | lightgbm.Booster
BOOSTERS = NATIVE | xgboost.XGBModel | lightgbm.LGBMModel | catboost.CatBoost


def outputs_of(model, task):
    """The outputs that a user can ask this model for."""
    if isinstance(model, NATIVE):
        is_vote = isinstance(model, xgboost.Booster) and any(
            name in model.save_config() for name in ("binary:hinge", "multi:softmax")
        )
        return ["margin", "prediction" if task == "regression" or is_vote else "probability"]
    methods = {"margin": "decision_function", "probability": "predict_proba"}
    return ["prediction"] + [output for output, name in methods.items() if hasattr(model, name)]


def classes_of(model, task):
    if task == "regression":
        return None
    if isinstance(model, NATIVE):
        return [0, 1] if task == "binary" else [0, 1, 2]
    return np.asarray(model.classes_).tolist()


def own_scores(model, classes, output, rows):
    """The model's output on the rows, with a column for each class."""
    if output == "margin":
        scores = _margin(model, rows)
    elif isinstance(model, NATIVE):
        scores = native_predict(model, rows)
    else:
        scores = model.predict_proba(rows) if output == "probability" else model.predict(rows)
    scores = np.reshape(scores, (rows.shape[0], -1))
    if classes is None or scores.shape[1] > 1:
        return scores.astype(float)
    if output == "prediction":
        return (scores == np.array(classes)).astype(float)
    return np.hstack([-scores if output == "margin" else 1 - scores, scores]).astype(float)


def native_predict(booster, rows, **keywords):
    if isinstance(booster, xgboost.Booster):
        rows = xgboost.DMatrix(rows, enable_categorical=True)
    return booster.predict(rows, **keywords)


def _margin(model, rows):
    """`decision_function`, but for boosters and for the pairwise margins of an SVC."""
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            rows = rows if hasattr(step, "fit_resample") else step.transform(rows)
        return _margin(model[-1], rows)
    if isinstance(model, FrozenEstimator):
        return _margin(model.estimator, rows)
    if isinstance(model, GridSearchCV):
        return _margin(model.best_estimator_, rows)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return _margin(model.estimator_, rows)
    if isinstance(model, xgboost.Booster | xgboost.XGBModel):
        return native_predict(model, rows, output_margin=True)
    if isinstance(model, lightgbm.Booster | lightgbm.LGBMModel):
        booster = getattr(model, "booster_", model)
        # A forest's raw score is the sum of its trees, and its link takes their mean.
        is_forest = booster.params.get("boosting_type") == "rf"
        n_rounds = booster.best_iteration or booster.current_iteration()
        return model.predict(rows, raw_score=True) / (n_rounds if is_forest else 1)
    if isinstance(model, catboost.CatBoost):
        return model.predict(rows, prediction_type="RawFormulaVal")
    if isinstance(model, SVC | NuSVC) and len(model.classes_) == 3:
        pairwise = copy.deepcopy(model).set_params(decision_function_shape="ovo")
        return pairwise.decision_function(rows) @ [[1, -1, 0], [1, 0, -1], [0, 1, -1]] / 2
    return model.decision_function(rows)


def coalitions(n_players):
    """Every coalition as a mask, from the empty one to the full one."""
    return np.array(list(itertools.product((False, True), repeat=n_players)))


def credit_from(worths):
    """Shapley values from the worth of each of `coalitions`."""
    n_players = len(worths).bit_length() - 1
    table = dict(zip(map(tuple, coalitions(n_players)), worths, strict=True))
    return shapley(lambda mask: table[tuple(mask)], n_players)


def mixed_worths(score, sample, references):
    """The mean score of each coalition, where the other features come from each reference."""
    rows = np.where(coalitions(len(sample))[:, None], sample, references)
    return score(rows.reshape(-1, len(sample))).reshape(rows.shape[:2]).mean(axis=1)


def straight_credit(score, start, end, discrete):
    """Credit along a line on which the discrete features switch together, half way."""
    middle = (np.where(discrete, 0, start) + np.where(discrete, 0, end)) / 2
    before = np.where(discrete, start, middle)
    after = np.where(discrete, end, middle)
    switch = credit_from(mixed_worths(score, after, before[None]))
    return switch + _walk(score, np.array([[start, before], [after, end]]), discrete)


def _walk(score, spans, still):
    """Short steps, each shared out by moving one feature at a time, forwards and backwards.

    A step on which those two orders disagree is walked again in shorter steps.
    """
    n_features = spans.shape[2]
    stairs = np.tri(n_features + 1, n_features, -1, dtype=bool)
    masks = np.stack([stairs, stairs[:, ::-1]])[:, :, None]
    total = np.zeros(n_features)
    for n_steps in (64, 8, 8, 8, 8):
        points = np.linspace(*np.where(still, 0, spans).swapaxes(0, 1), n_steps + 1)
        points = np.where(still, spans[:, 0], points)
        spans = np.stack([points[:-1], points[1:]], axis=2).reshape(-1, 2, n_features)
        rows = np.where(masks, spans[:, 1], spans[:, 0])
        scores = score(rows.reshape(-1, n_features)).reshape(rows.shape[:3])
        forwards, backwards = np.diff(scores, axis=1)
        backwards = backwards[::-1]
        credits = (forwards + backwards) / 2
        is_open = np.abs(forwards - backwards).max(axis=0) > 1e-4 * np.abs(scores).max()
        total += credits[:, ~is_open].sum(axis=1)
        spans = spans[is_open]
        if not len(spans):
            break
    return total + credits[:, is_open].sum(axis=1)
