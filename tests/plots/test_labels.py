"""Figures name the scale, and never pass off a rough credit as a settled one."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import tdaxai as tx
from tdaxai.plots import batches, credits, data, diagrams, runs, style

POINTS = np.array([[0.0, 4.0], [1.0, 2.0], [2.0, 5.0]])
VALUES = np.array([3.0, 2.0, -1.0])
TABLE = tx.Explanation(
    values=VALUES,
    lower=VALUES,
    upper=VALUES,
    base_value=0.0,
    prediction=4.0,
    method="straight",
    output="margin",
    scale="log of the prediction",
)
DIAGRAM = replace(TABLE, points=POINTS)


def keeping(result, finalists):
    """The result as a sampled top k, in which all but the finalists are rough."""
    is_final = np.isin(np.arange(len(result.values)), finalists)
    half = np.where(is_final, 0.01, 1.0)
    return replace(
        result,
        lower=result.values - half,
        upper=result.values + half,
        finalists=np.array(finalists),
        pruned_at=np.where(is_final, -1, 8),
        exact=False,
        n_samples=32,
    )


def text_of(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.mark.parametrize("result", [TABLE, keeping(TABLE, [0]), DIAGRAM])
def test_figures_name_the_scale_and_not_the_output(result):
    for text in (text_of(result.plot()), text_of(tx.Explanations([result]).plot())):
        assert "log of the prediction" in text
        assert "margin" not in text
    assert "margin" not in result._repr_html_()


def test_numerical_differentiation_is_neither_exact_nor_sampled():
    result = replace(TABLE, exact=False)
    html = result._repr_html_()
    assert "numerical differentiation" in html
    assert "<th>lower</th>" not in html
    assert "<th>lower</th>" in keeping(TABLE, [0])._repr_html_()
    for chart in (runs.traces([result]), runs.errors({"one": [result]})):
        assert "numerical differentiation" in chart.note


def test_a_waterfall_of_finalists_alone_still_ends_at_the_prediction():
    chart = credits.waterfall(replace(keeping(TABLE, [0, 1, 2]), prediction=4.5))
    assert list(chart.y.ticks.values())[-2:] == ["sampling error", "prediction"]
    assert chart.layers["bars"].curves[-1][:2, 0].tolist() == [4, 4.5]


def test_rough_bars_are_pale():
    chart = credits.side_by_side({"whole": TABLE, "top": keeping(TABLE, [0, 1])})
    assert [bar[1, 0] for bar in chart.layers["rough"].curves] == [-1]
    assert len(chart.layers["bars"].curves) == 5
    assert chart.layers["values"].texts[-1] == "≈ −1"
    means = batches.mean_credits(tx.Explanations([TABLE, keeping(TABLE, [0])]))
    assert [bar[1, 0] for bar in means.layers["rough"].curves] == [2, 1]


def test_agreement_leaves_out_rough_credits():
    chart = credits.agreement("", {"a": DIAGRAM, "b": keeping(DIAGRAM, [0, 2])}, selected=1)
    assert chart.layers["players"].ids.tolist() == [0, 2]
    assert chart.note == "Without 1 rough credit."


def test_rough_points_are_grey_and_stay_off_the_credit_map():
    top = keeping(DIAGRAM, [0])
    dots = diagrams.diagram(top).layers["H1"]
    assert dict(zip(dots.ids, dots.colors, strict=True)) == {
        0: style.POSITIVE,
        1: style.NEUTRAL,
        2: style.NEUTRAL,
    }
    [chart] = diagrams.credit_maps(tx.Explanations([top]))
    assert np.count_nonzero(chart.layers["map"].pixels[..., 3]) == 1
    assert "Rough credits" in chart.note


def test_a_heat_map_spreads_settled_credit_only():
    image = np.array([[0, 0, 0, 0, 0], [0, 5, 0, 3, 0], [0, 0, 0, 0, 0]], dtype=float)
    featurizer = make_pipeline(tx.Persistence("cubical"), tx.Landscape()).fit([image])
    explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), featurizer)
    whole = explainer.explain(image)
    cycles = explainer.cycles(image)

    def heat(result):
        return data.data_chart(cycles, result, heat=True)

    top = heat(keeping(whole, [0]))
    first_alone = heat(replace(whole, values=whole.values * [1, 0]))
    np.testing.assert_array_equal(top.layers["data"].pixels, first_alone.layers["data"].pixels)
    assert (top.layers["data"].pixels != heat(whole).layers["data"].pixels).any()
    assert top.note.endswith("Without 1 rough credit.")
    with pytest.raises(TypeError, match="the result is for features"):
        tx.plots.heat_map(TABLE, cycles)


def test_a_figure_of_part_of_the_credit_says_so():
    landscape = tx.Landscape(2, 9).fit([POINTS])
    model = Ridge().fit(landscape.transform([POINTS, POINTS[:1]]), [1, 0])
    part = tx.DiagramExplainer(model, landscape).flow(POINTS, layers=[2])
    assert "part of the landscape" in text_of(part.plot())
