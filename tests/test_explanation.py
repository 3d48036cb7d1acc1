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


def sampled_top_k(values, finalists, prediction, **fields):
    """Finalists are known to ±0.01, and all others to ±1."""
    values = np.array(values, dtype=float)
    is_final = np.isin(np.arange(len(values)), finalists)
    half = np.where(is_final, 0.01, 1.0)
    search = {"finalists": np.array(finalists), "pruned_at": np.where(is_final, -1, 8)}
    bounds = {"lower": values - half, "upper": values + half, "exact": False, "n_samples": 64}
    return result(values, prediction=prediction, **search | bounds | fields)


def test_a_top_k_batch_pools_what_is_rough_and_reaches_its_predictions():
    rows = [sampled_top_k([4, 1, 0.5, 0.25], [0], 9.0), sampled_top_k([1, 0.5, 3, 0.25], [2], 2.0)]
    exported = tx.Explanations(rows).to_shap()
    assert exported.feature_names == ["x0", "x2", "2 others"]
    np.testing.assert_allclose(exported.values, [[4, 0.5, 3.5], [1, 3, -3]])
    np.testing.assert_allclose(exported.data, [[0, 2, np.nan]] * 2)
    half_widths = [[0.01, 1, 1.01], [1, 0.01, 1.01]]
    np.testing.assert_allclose(exported.upper_bounds - exported.values, half_widths)
    np.testing.assert_allclose(exported.values - exported.lower_bounds, half_widths)


def test_a_sampled_top_k_of_all_players_names_its_sampling_error():
    top = sampled_top_k([1, 2], [0, 1], prediction=4.25)
    for exported in (top.to_shap(), tx.Explanations([top]).to_shap()[0]):
        assert exported.feature_names[-1] == "sampling error"
        assert exported.values[-1] == 0.25


@pytest.mark.filterwarnings("ignore:::shap")
def test_shap_draws_a_top_k_batch_that_reaches_the_models_own_outputs():
    import matplotlib.pyplot as plt
    import shap

    def model(rows):
        return np.tanh(rows @ 0.7 ** np.arange(20))

    rows = np.random.default_rng(0).normal(size=(40, 20))
    results = tx.TopShapExplainer(model, rows, k=2, method="sampling").explain_many(rows[:4])
    assert np.abs(results.base_values + results.values.sum(1) - model(rows[:4])).max() > 1e-4
    exported = results.to_shap()
    np.testing.assert_allclose(exported.base_values + exported.values.sum(1), model(rows[:4]))
    plt.switch_backend("agg")
    shap.plots.bar(exported, show=False)
    shap.plots.beeswarm(exported, show=False)
    shap.plots.waterfall(exported[1], show=False)
    shap.plots.scatter(exported[:, "x0"], show=False)
    plt.close("all")


def test_an_exact_top_k_batch_exports_every_feature():
    explainer = tx.TopShapExplainer(lambda rows: rows @ [3, 2, 1], [[0, 0, 0]], k=1)
    exported = explainer.explain_many([[1, 1, 1], [2, 1, 1]]).to_shap()
    np.testing.assert_allclose(exported.values, [[3, 2, 1], [6, 2, 1]])


@pytest.mark.parametrize("summarise", [tx.Explanations.to_shap, tx.Explanations.top_share])
def test_results_without_common_players_do_not_stack(summarise):
    tables = [result([1, 2], columns=("a", "b")), result([1, 2], columns=("b", "a"))]
    with pytest.raises(ValueError, match="Explanation 1 has other features"):
        summarise(tx.Explanations(tables))
    with pytest.raises(ValueError, match="points of its own"):
        summarise(tx.Explanations([result([1], points=np.array([[0.0, 1.0]]), data=None)]))


def test_the_sentence_names_the_scale_and_summaries_keep_their_keys():
    regressor = result([1, 2], scale="prediction")
    assert regressor.describe().startswith("The prediction goes from 1 at the baseline to 4")
    classifier = result([1, 2], scale="log-odds", target="a")
    assert classifier.describe().startswith("The log-odds of class a goes")
    assert list(tx.Explanations([classifier]).top_share(1)) == ["margin of class a"]
    assert result([1, 2]).describe().startswith("The margin goes")


@pytest.mark.parametrize(
    ("made", "ending"),
    [
        (result([1, 2]), "exact (test)."),
        (result([1, 2], exact=False), "by numerical differentiation (test)."),
        (result([1, 2], exact=False, n_samples=8), "±0 after 8 samples, converged."),
        (sampled_top_k([3, 1], [0], 5.0), "±0.01 on the top 1 after 64 samples, converged."),
    ],
)
def test_the_sentence_says_how_the_credits_were_found(made, ending):
    assert made.describe().endswith("; " + ending)


def test_a_pickle_does_not_depend_on_what_was_read_from_the_result():
    made = result([1, 2])
    before = pickle.dumps(made)
    assert made.names[made.top[0]] == "x1"
    assert pickle.dumps(made) == before
