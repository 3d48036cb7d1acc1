import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import tdaxai as tx
from tdaxai.plots import chart, credits, diagrams, style

NAMES = ["<b>x</b>", "$5 to $9", r"$\frac{$", "_hidden"]
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=NAMES)


@pytest.fixture(scope="module")
def results():
    return tx.TopShapExplainer(lambda rows: rows.sum(axis=1), ROWS, k=4).explain_many(ROWS[:3])


def explain_sum(diagram):
    landscape = tx.Landscape(2, np.linspace(0, 6, 25)).fit([diagram])
    return tx.DiagramExplainer(lambda rows: rows.sum(axis=1), landscape).explain(diagram)


def test_names_stay_text_in_figures(results):
    named = dict.fromkeys(NAMES, results[0])
    for figure in (results[0].plot(), results.plot(), tx.plots.compare(named)):
        figure._repr_png_()
        texts = [text for text in figure.findobj(Text) if text.get_text() in NAMES]
        assert {text.get_text() for text in texts} == set(NAMES)
        assert not any(text.get_parse_math() for text in texts)


def test_names_stay_text_in_html(results):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(results[0]._repr_html_())
    assert "b" not in tags
    assert "img" in tags
    assert all(name in "".join(texts) for name in NAMES)


def test_a_waterfall_leads_from_the_baseline_to_the_prediction():
    result = explain_sum(np.sort(np.random.default_rng(0).uniform(0, 6, (30, 2))))
    bars = np.array(credits.waterfall(result, selected=result.top[-1]).layers["bars"].curves)
    starts, stops = bars[:, 0, 0], bars[:, 1, 0]
    np.testing.assert_allclose([*starts, result.prediction], [result.base_value, *stops])
    np.testing.assert_allclose(
        (stops - starts)[:-1], result.values[[*result.top[:7], result.top[-1]]], atol=1e-12
    )


def test_a_credit_map_puts_credit_where_the_points_are():
    [drawn] = diagrams.credit_maps(tx.Explanations([explain_sum([(1, 5)])]))
    pixels = drawn.layers["map"].pixels
    [(row, column)] = np.argwhere(pixels[..., 3]) + 0.5
    span = drawn.x.high - drawn.x.low
    place = drawn.x.low + span * column / len(pixels), drawn.y.high - span * row / len(pixels)
    assert place == pytest.approx((1, 5), abs=0.1)


def test_the_colour_scale_is_centred_on_zero():
    assert style.credit_colors([-7, 0, 7], 7) == [style.NEGATIVE, style.NEUTRAL, style.POSITIVE]


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [1e-12, 3e-12], [1e6, 1e6 + 1], [-np.inf, 2], [], [-3e9, 1]]
)
def test_axes_hold_their_values_and_label_their_ticks_truly(values):
    axis = chart.Axis.around("", values)
    assert all(axis.low < value < axis.high for value in values if np.isfinite(value))
    read = [float(label.replace("−", "-")) for label in axis.ticks.values()]
    assert len(read) >= 2
    np.testing.assert_allclose(read, list(axis.ticks), rtol=0, atol=(axis.high - axis.low) / 1000)


@pytest.mark.parametrize("diagram", [np.empty((0, 2)), [(1, 1)], [(0, np.inf)]])
def test_degenerate_diagrams_draw(diagram):
    result = explain_sum(diagram)
    assert result.describe() in result._repr_html_()
    assert tx.Explanations([result]).plot()._repr_png_().startswith(b"\x89PNG")


def test_different_diagrams_do_not_compare():
    with pytest.raises(ValueError, match="different points"):
        tx.plots.compare({"a": explain_sum([(1, 2)]), "b": explain_sum([(1, 3)])})


def test_explaining_imports_nothing_that_draws():
    code = """
import sys, tdaxai as tx
featurizer = tx.Landscape().fit(tx.Persistence("alpha").fit_transform([[(0, 0), (1, 0), (0.5, 1)]]))
tx.DiagramExplainer(lambda rows: rows[:, 0], featurizer), tx.PathExplainer, tx.TopShapExplainer
assert not {"matplotlib", "bqplot", "ipywidgets"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
