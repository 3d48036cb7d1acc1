"""The player, stale work and the end of a view's life, through whole explorers."""

import gc
import itertools
import random
import threading
import weakref

import ipywidgets
import numpy as np
import pytest
import sklearn
import traitlets

import tdaxai as tx
from tdaxai import widgets

ROWS = np.random.default_rng(0).normal(size=(40, 30))


def model(rows):
    return np.tanh(rows @ np.linspace(0, 1, 30))


@pytest.fixture
def explainer():
    return tx.TopShapExplainer(model, ROWS, n_samples=300)


def join_workers():
    for thread in threading.enumerate():
        if thread.name == "tdaxai":
            thread.join()


def test_steps_pauses_and_pace_never_change_the_numbers(opened, explainer):
    view, expected = opened(tx.explore(explainer, ROWS)), list(explainer.stream(ROWS[0]))
    view.player.reset()
    for step in expected[:4]:
        np.testing.assert_array_equal(view.wait().explanation.values, step.values)
        assert not view.player.playing
        view.player.step()
    view.player.pace, view.player.playing = "fastest", True
    np.testing.assert_array_equal(view.wait().explanation.values, expected[-1].values)
    assert not view.player.playing
    view.player.frame = 1
    assert view.explanation.n_samples == expected[1].n_samples


def test_a_stale_result_is_never_shown(opened):
    entered, release, shown = threading.Event(), threading.Event(), []

    def slow_on_row_one(rows):
        if np.array_equal(rows[0], ROWS[1]):
            entered.set()
            release.wait()
        return model(rows)

    view = opened(tx.explore(tx.TopShapExplainer(slow_on_row_one, ROWS, n_samples=30), ROWS)).wait()
    view.observe(lambda change: shown.append(change.new.data[0]), "explanation")
    view.sample = 1
    assert entered.wait(60)
    view.sample = 2
    release.set()
    view.wait()
    assert set(shown) == {ROWS[2, 0]}


def test_a_view_that_leaves_the_page_pauses(opened, explainer):
    view = opened(tx.explore(explainer, ROWS))
    view.player.pace = "slow"
    view._view_count = 1
    view._view_count = 0
    assert view.wait().explanation.n_samples < 300


def controls_in(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from controls_in(child)


def fiddle(control, rng):
    """Do to a control what a hasty user could."""
    match control:
        case _ if getattr(control, "disabled", False):
            pass
        case ipywidgets.Button():
            control.click()
        case ipywidgets.Checkbox():
            control.value = not control.value
        case ipywidgets.Dropdown() if control.options:
            control.index = rng.randrange(min(len(control.options), 3))
        case ipywidgets.Tab():
            control.selected_index = rng.randrange(len(control.children))
        case ipywidgets.IntRangeSlider():
            control.value = sorted(rng.randint(control.min, control.max) for _ in range(2))
        case ipywidgets.IntSlider() | ipywidgets.FloatSlider() | ipywidgets.BoundedIntText():
            control.value = rng.uniform(control.min, control.max)


@pytest.mark.parametrize("kind", ["DiagramExplorer", "TopShapExplorer", "PathExplorer"])
def test_hasty_use_of_every_control_ends_in_the_state_shown(opened, kind):
    view, rng = opened(getattr(widgets, kind)()), random.Random(0)
    controls = [c for c in controls_in(view) if getattr(c, "description", "") != "Method"]
    for control in rng.choices(controls, k=400):
        fiddle(control, rng)
        view.selected = rng.choice([None, 0, 1])
        threading.Event().wait(rng.choice([0, 0, 0.01]))
    view.n_samples, view.tab = 32, "Convergence" if kind != "TopShapExplorer" else "Pruning"
    view.player.play()
    result = view.wait().explanation
    fresh = opened(type(view)(**{name: getattr(view, name) for name in view._questions}))
    np.testing.assert_array_equal(result.values, fresh.wait().explanation.values)


def test_closed_views_leave_nothing_behind(explainer):
    join_workers()
    before, remains = set(ipywidgets.widgets.widget._instances), []
    makers = [
        lambda: tx.explore(explainer, ROWS),
        widgets.LandscapeGame,
        widgets.DiagramExplorer,
        widgets.PathExplorer,
    ]
    for make in itertools.islice(itertools.cycle(makers), 8):
        view = make()
        remains.append(weakref.ref(view))
        view.close()
    del view
    join_workers()
    gc.collect()
    assert set(ipywidgets.widgets.widget._instances) <= before
    assert not any(remain() for remain in remains)


def test_wrong_arguments_say_what_is_wrong(opened, explainer):
    before = set(ipywidgets.widgets.widget._instances)
    with pytest.raises(TypeError, match="Pass an explainer"):
        tx.explore(model, ROWS)
    with pytest.raises(TypeError, match="takes a PathExplainer"):
        widgets.PathExplorer(explainer, ROWS)
    with pytest.raises(TypeError, match="no setting 'smaple'"):
        tx.explore(explainer, ROWS, smaple=1)
    with pytest.raises(ValueError, match="40 samples, but 2 labels"):
        tx.explore(explainer, ROWS, [0, 1])
    with pytest.raises(ValueError, match="30"):
        tx.explore(explainer, ROWS[:, :7])
    with pytest.raises(traitlets.TraitError, match="from 0 to 39"):
        tx.explore(explainer, ROWS, sample=40)
    assert set(ipywidgets.widgets.widget._instances) <= before


def test_the_output_carries_a_picture(opened, explainer):
    bundle = opened(tx.explore(explainer, ROWS))._repr_mimebundle_()
    assert bundle["image/png"].startswith(b"\x89PNG")
    assert "application/vnd.jupyter.widget-view+json" in bundle


def test_a_view_has_its_makers_scikit_learn_config(opened):
    def by_config(rows):
        return rows[:, 0] * (sklearn.get_config()["transform_output"] == "pandas")

    with sklearn.config_context(transform_output="pandas"):
        view = opened(tx.explore(tx.TopShapExplainer(by_config, ROWS[:, :2]), ROWS[:, :2]))
    view.sample = 1
    assert view.wait().explanation.prediction == ROWS[1, 0]
