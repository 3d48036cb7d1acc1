"""The judge must notice each way of being wrong, or the differential test could not fail."""

from dataclasses import replace

import numpy as np
import pytest

import tdaxai as tx
from differential import oracle
from differential.cases import Case
from differential.truths import DOUBLE, Truth
from differential.verdicts import judge


def product(rows):
    return rows[:, 0] ** 2 * rows[:, 1]


def outcome(explain):
    truth = Truth(base_value=0.0, prediction=4.0, values=np.array([2.0, 2.0]), size=4.0)
    return judge(Case("topshap", "function", [], DOUBLE, {}, explain, lambda *_: truth))[0]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "right"),
        ({"prediction": 4.00001}, "wrong"),
        ({"base_value": np.nan}, "wrong"),
        ({"values": np.array([2.00001, 1.99999])}, "wrong"),
    ],
)
def test_a_small_error_is_wrong(changes, expected):
    result = tx.TopShapExplainer(product, [0, 0]).explain([2, 1])
    assert outcome(lambda: [replace(result, **changes)]) == expected


@pytest.mark.parametrize("method", ["explain", "explain_many"])
@pytest.mark.parametrize(
    ("model", "expected"),
    [(lambda rows: rows[:, 0] * np.nan, "refused"), (lambda rows: rows @ np.ones(3), "crashed")],
)
def test_only_an_error_of_our_own_is_a_refusal(model, expected, method):
    explainer = tx.TopShapExplainer(model, [0, 0])
    assert outcome(lambda: getattr(explainer, method)([[2, 1]])) == expected


def test_the_walk_finds_an_integral_a_jump_and_a_switch():
    def score(rows):
        return product(rows) + 5 * (rows[:, 0] > 0.3) * rows[:, 1] + rows[:, 0] * rows[:, 2]

    credit = oracle.straight_credit(score, np.zeros(3), np.ones(3), np.array([False, False, True]))
    np.testing.assert_allclose(credit, [2 / 3 + 1.5 + 0.5, 1 / 3 + 3.5, 0.5], atol=1e-3)
