import dataclasses
import pickle

import numpy as np
import pytest

import tdaxai as tx


def result(values, **fields):
    values = np.array(values, dtype=float)
    bounds = {"values": values, "lower": values, "upper": values}
    ends = {"base_value": 1.0, "prediction": 1 + values.sum(), "data": np.arange(len(values))}
    return tx.Explanation(**bounds | ends | {"method": "test", "output": "margin"} | fields)


def test_it_is_immutable_also_after_pickling():
    source = np.array([1.0, -3.0])
    original = result(source, lower=source)
    source[0] = 9
    for each in (original, pickle.loads(pickle.dumps(original))):
        assert each.lower.tolist() == [1, -3]
        with pytest.raises(ValueError, match="read-only"):
            each.values[0] = 0
        with pytest.raises(dataclasses.FrozenInstanceError):
            each.prediction = 0


def test_a_top_k_export_to_shap_still_reaches_the_prediction():
    top = result(
        [1, -3, 0.5, 0.25],
        finalists=np.array([0, 1]),
        pruned_at=np.array([-1, -1, 8, 8]),
        prediction=7.0,
    )
    exported = top.to_shap()
    assert exported.feature_names == ["x1", "x0", "2 others"]
    assert exported.base_values + exported.values.sum() == 7


def test_summaries_never_mix_classes():
    both = tx.Explanations([result([1, 0], target="a"), result([0, 1], target="b")])
    assert both.top_share(1).to_dict("list") == {
        "margin of class a": [1, 0],
        "margin of class b": [0, 1],
    }
    assert both.to_frame().target.tolist() == ["a", "a", "b", "b"]
    with pytest.raises(ValueError, match="different classes"):
        both.to_shap()


def test_an_empty_diagram_exports():
    empty = result([], points=np.empty((0, 2)), data=None)
    assert (empty.to_shap().values.shape, empty.to_shap().base_values) == ((0,), 1)
    assert empty.to_frame().empty
