import copy

import numpy as np
import pytest
from diagram_cases import (
    GRID,
    close,
    credit,
    fitted,
    quick,
    random_diagram,
    tied_diagrams,
    training_set,
    within_intervals,
)
from gudhi import representations
from hypothesis import given
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, preprocessing, tree
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from tdaxai import DiagramExplainer, Landscape

LIGHT = {"n_estimators": 8, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
SEEDED = {"n_estimators": 8, "random_state": 0}
CASES = {
    "tree": (tree.DecisionTreeRegressor(random_state=0), 0, "predict", {}),
    "forest": (ensemble.RandomForestClassifier(**SEEDED), 3, "predict_proba", {}),
    "extra": (ensemble.ExtraTreesRegressor(**SEEDED), 0, "predict", {}),
    "boosting": (ensemble.GradientBoostingClassifier(**SEEDED), 3, "decision_function", {}),
    "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=8), 2, "decision_function", {}),
    "xgboost": (XGBClassifier(**SEEDED, n_jobs=1), 3, "predict", {"output_margin": True}),
    "xgboost regression": (XGBRegressor(**SEEDED, n_jobs=1), 0, "predict", {}),
    "lightgbm": (LGBMClassifier(**LIGHT), 3, "predict", {"raw_score": True}),
    "lightgbm regression": (LGBMRegressor(**LIGHT), 0, "predict", {}),
}
FOREST = fitted(ensemble.RandomForestRegressor(**SEEDED), n_classes=0, ties=True)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("scaler", [None, preprocessing.StandardScaler()])
@pytest.mark.parametrize("name", CASES)
def test_every_library_against_brute_force(name, scaler, ties):
    estimator, n_classes, method, options = CASES[name]
    model = fitted(scaler, estimator, n_classes=n_classes, ties=ties)
    for seed in (105, 1):
        diagram = random_diagram(7, seed, ties)
        result = DiagramExplainer(model).explain(diagram)

        def score(diagrams, column=result.target if n_classes > 2 else 0):
            scores = getattr(model[-1], method)(model[:-1].transform(diagrams), **options)
            return scores.reshape(len(diagrams), -1)[:, column]

        assert result.method == "trees" and result.exact and result.values.any()
        close(result.values, credit(score, diagram), 1e-5 if "xgboost" in name else 1e-9)


@quick
@given(tied_diagrams)
def test_any_small_diagram(diagram):
    close(DiagramExplainer(FOREST).explain(diagram).values, credit(FOREST.predict, diagram))


def test_a_gudhi_landscape_decides_ties_as_gudhi_rounds():
    landscape = representations.Landscape(3, 20)
    model = make_pipeline(landscape, XGBRegressor(**SEEDED, n_jobs=1)).fit(*training_set(0))
    diagram = training_set()[0][5]
    result = DiagramExplainer(model).explain(diagram)
    assert result.method == "trees"
    close(result.values, credit(model.predict, diagram), 1e-5)


def test_many_points_agree_with_sampling():
    explainer, diagram = DiagramExplainer(FOREST), random_diagram(60)
    exact = explainer.explain(diagram)
    assert exact.method == "trees"
    within_intervals(explainer.explain(diagram, method="sampling", n_samples=8192), exact.values)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["sampling", "plain"])
def test_a_boosters_probability_is_sampled_without_calling_it(n_classes, method):
    model, diagram = (
        fitted(XGBClassifier(**SEEDED, n_jobs=1), n_classes=n_classes),
        random_diagram(8),
    )
    options = {"method": method, "n_samples": 32, "target": 1}
    result = DiagramExplainer(model, output="probability", **options).explain(diagram)
    called = DiagramExplainer(model[-1].predict_proba, model[0], **options).explain(diagram)
    close(result.values, called.values, 1e-3)


def test_deep_trees_on_bars_that_are_all_born_at_zero():
    rng = np.random.default_rng(0)
    diagrams = [np.column_stack([np.zeros(n), rng.random(n)]) for n in rng.integers(20, 200, 100)]
    forest = ensemble.ExtraTreesRegressor(3, random_state=0)
    model = make_pipeline(Landscape(15, 30), forest).fit(diagrams, rng.random(100))
    diagram = max(diagrams, key=len)
    result = DiagramExplainer(model, max_states=10**6).explain(diagram)
    assert result.method == "trees"
    close(result.values.sum(), np.diff(model.predict([diagram[:0], diagram]))[0])


def test_the_kernel_resumes_where_it_paused(monkeypatch):
    monkeypatch.setattr("tdaxai.landscapeshap.trees.credit.WORK_PER_CALL", 1)
    diagram = random_diagram(7)
    result = DiagramExplainer(FOREST).explain(diagram)
    assert result.method == "trees"
    close(result.values, credit(FOREST.predict, diagram))


def test_a_tree_without_a_split_gives_no_credit():
    model = make_pipeline(Landscape(3, GRID), tree.DecisionTreeRegressor()).fit([[]], [4.0])
    result = DiagramExplainer(model).explain(random_diagram(20))
    assert not result.values.any() and result.base_value == result.prediction == 4


def test_trees_that_cancel_up_to_rounding_converge_to_no_credit():
    forest = copy.deepcopy(FOREST[-1])
    forest.estimators_[4:] = copy.deepcopy(forest.estimators_[:4])
    for member in forest.estimators_[4:]:
        member.tree_.value[:] = 200.1 - member.tree_.value
    result = DiagramExplainer(forest, FOREST[0], method="sampling").explain(random_diagram(20))
    assert result.converged and result.n_samples == 256
    close(result.values, 0, 1e-13)


def test_past_the_budget_it_samples_and_says_so():
    explainer, diagram = DiagramExplainer(FOREST, max_states=10), random_diagram(30)
    result = explainer.explain(diagram, n_samples=32)
    assert not result.exact and "max_states=10" in result.notes[0]
    with pytest.raises(ValueError, match=r"max_states=10.*2\^30"):
        explainer.explain(diagram, method="exact")


def test_what_is_not_a_sum_of_trees_on_landscape_values_takes_another_method():
    diagram = random_diagram(6)
    booster = fitted(ensemble.GradientBoostingClassifier(**SEEDED))
    result = DiagramExplainer(booster, output="probability").explain(diagram)
    assert "not a sum of trees" in result.notes[0]
    close(result.values, credit(lambda ds: booster.predict_proba(ds)[:, 1], diagram))
    rotated = fitted(PCA(4), tree.DecisionTreeRegressor(), n_classes=0)
    result = DiagramExplainer(rotated).explain(diagram)
    assert "does more than scale" in result.notes[0]
    close(result.values, credit(rotated.predict, diagram))


def test_trees_have_no_stability_bound():
    with pytest.raises(ValueError, match="no Lipschitz"):
        DiagramExplainer(FOREST).stability_bound(random_diagram(3), 0.1, lipschitz=1)


def test_several_degrees():
    diagrams, y = training_set(0)
    labelled = [np.column_stack([d, np.arange(len(d)) % 2]) for d in diagrams]
    model = make_pipeline(Landscape(2, 9), ensemble.ExtraTreesRegressor(**SEEDED)).fit(labelled, y)
    close(DiagramExplainer(model).explain(labelled[6]).values, credit(model.predict, labelled[6]))
