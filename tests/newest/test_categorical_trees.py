"""scikit-learn's trees and forests split on categories from version 1.10 on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from brute_force import shapley
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier

import tdaxai as tx

RNG = np.random.default_rng(0)
TOWNS = np.array(["Oslo", "Bern", "Lima", "Pune", "Kobe", None])
FRAME = pd.DataFrame(
    {
        "v": RNG.normal(size=150),
        "town": pd.Categorical(RNG.choice(TOWNS, 150)),
        "floor": pd.Categorical(RNG.choice([40, 3, 12, 7], 150)),
    }
)
Y = FRAME.v * FRAME.town.isin(["Oslo", "Lima"]) + FRAME.town.isna() * (FRAME.floor == 12) * 3
OWN = {"categorical_features": "from_dtype", "random_state": 0}
ESTIMATORS = [
    tree.DecisionTreeRegressor(**OWN),
    tree.DecisionTreeClassifier(**OWN),
    tree.ExtraTreeRegressor(**OWN),
    ensemble.RandomForestClassifier(4, **OWN),
    ensemble.ExtraTreesRegressor(4, **OWN),
    ensemble.VotingRegressor(
        [("a", tree.DecisionTreeRegressor(**OWN)), ("b", ensemble.ExtraTreesRegressor(2, **OWN))]
    ),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_splits_on_categories_are_read(estimator):
    model = clone(estimator).fit(FRAME, Y > 0 if is_classifier(estimator) else Y)
    f = (lambda rows: model.predict_proba(rows)[:, 1]) if is_classifier(model) else model.predict
    references = FRAME[:25]
    for row in range(30, 34):

        def worth(mask, row=row):
            changes = {name: FRAME[name].array.take([row] * 25) for name in FRAME.columns[mask]}
            return f(references.assign(**changes)).mean()

        for settings in ({"path": "interventional"}, {"discrete": ["v"]}):
            result = tx.PathExplainer(model, references, **settings).explain(FRAME[row : row + 1])
            assert not any("called" in note for note in result.notes)
            np.testing.assert_allclose(result.values, shapley(worth, 3), atol=1e-12)


def test_categories_given_as_numbers_switch_whole():
    rows = np.column_stack([np.arange(60) % 3 * 10, np.arange(60) % 2]).astype(float)
    model = tree.DecisionTreeRegressor(categorical_features=[0]).fit(rows, 9 * (rows[:, 0] == 10))
    trace = tx.PathExplainer(model, [0, 0]).trace([20, 1])
    assert not trace.outputs.any()  # the path does not pass through category 10


def test_an_enum_of_polars():
    towns = pl.Series(FRAME.town.astype(object).fillna("Oslo").tolist(), dtype=pl.Enum(TOWNS[:5]))
    frame = pl.DataFrame({"v": FRAME.v.to_numpy(), "town": towns})
    model = ensemble.RandomForestRegressor(3, **OWN).fit(frame, Y)
    result = tx.PathExplainer(model, frame[:1], path="interventional").explain(frame[5:6])

    def worth(mask):
        return model.predict(
            pl.DataFrame([frame[n][[5 * int(m)]] for n, m in zip(frame.columns, mask, strict=True)])
        )[0]

    assert not result.notes
    np.testing.assert_allclose(result.values, shapley(worth, 2), atol=1e-12)
