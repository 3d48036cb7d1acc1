"""Every widget in a real JupyterLab, with a real mouse."""

import re

import lab
from playwright.sync_api import expect

AWKWARD_NAMES = """
import numpy as np, pandas as pd, tdaxai as tx
names = ["<b>x</b>", "$5 to $9", *(f"f{i}" for i in range(398))]
X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 400)), columns=names)
X.iloc[0] = 2
explainer = tx.TopShapExplainer(lambda rows: rows.to_numpy() @ 0.7 ** np.arange(400), X, k=3)
tx.explore({"<i>one</i>": explainer, "$2$": explainer}, X, ["<u>label</u> $1 $2"] * 50)
"""


def first_view(page):
    view = page.locator(".tdaxai").first
    view.locator(".object_grp .dot").first.wait_for(state="attached")
    view.evaluate("view => view.scrollIntoView()")
    return view, view.locator(".tdaxai-headline")


def press(view, label):
    view.get_by_role("button", name=label, exact=True).click()


def test_a_click_shows_a_points_credit_and_loop_while_estimates_converge(notebook):
    with notebook(["import tdaxai as tx\ntx.widgets.DiagramExplorer()"]) as page:
        view, headline = first_view(page)
        expect(headline).to_contain_text("samples, converged")
        press(view, "Reset")
        expect(headline).to_contain_text("not converged")
        first = re.search(r"after \d+ samples", headline.inner_text())[0]
        press(view, "Step")
        expect(headline).not_to_contain_text(first)
        data = lab.panel(view, "Data")
        loop = data.locator("path.line").last.get_attribute("d")
        lab.dots(view, "Diagram").nth(-2).click()
        expect(headline).to_contain_text(re.compile(r"#1 H1 \(.*\) has credit"))
        expect(data.locator("path.line").last).not_to_have_attribute("d", loop)
        cloud = data.locator("image").get_attribute("href")
        view.locator(".widget-slider:has-text('Filtration') .slider-container").click()
        expect(data.locator("image")).not_to_have_attribute("href", cloud)
        press(view, "Remove")
        expect(headline).to_contain_text("With the 1 removed")
        view.get_by_label("Method").select_option(label="exact")
        expect(view.locator(".tdaxai-error")).to_contain_text("coalitions")
        view.get_by_label("Model").select_option(label="linear")
        expect(headline).to_contain_text("exact (closed form)")


def test_dragging_in_the_game_changes_the_credit(notebook):
    with notebook(["import tdaxai as tx\ntx.widgets.LandscapeGame(position=2.5)"], "Dark") as page:
        view, headline = first_view(page)
        expect(headline).to_contain_text("A 1.25, B 0.25.")
        press(view, "A")
        expect(headline).to_contain_text("B 0.5.")
        lab.drag(page, lab.centre(lab.dots(view, "Diagram").nth(1)), -300, 0)
        expect(headline).to_contain_text("B 2.5.")


def test_a_drag_redraws_paths_and_credits(notebook):
    with notebook(["import tdaxai as tx\ntx.widgets.PathExplorer()"]) as page:
        view, headline = first_view(page)
        view.get_by_text("All references", exact=True).click()
        expect(headline).to_contain_text(re.compile(r"exact.*600 references"))
        before, bars = headline.inner_text(), lab.panel(view, "Credits").locator("path.line").last
        shape, handle = bars.get_attribute("d"), lab.dots(view, "Paths").last
        start = lab.centre(handle)
        lab.drag(page, start, -170, 0)
        expect(headline).not_to_have_text(before, use_inner_text=True)
        expect(bars).not_to_have_attribute("d", shape)
        assert abs(lab.centre(handle)[0] - (start[0] - 170)) < 3


def test_users_text_stays_text(notebook):
    with notebook([AWKWARD_NAMES, "explainer.explain(X.iloc[0])"]) as page:
        view, headline = first_view(page)
        expect(headline).to_contain_text(re.compile(r"\d of 400 features are left"))
        expect(headline).to_contain_text("<u>label</u> $1 $2")
        intervals = lab.panel(view, "Intervals")
        x, y = lab.centre(intervals.locator("text", has_text="$5 to $9"))
        page.mouse.click(x + 120, y)
        expect(headline).to_contain_text("$5 to $9 has credit")
        expect(intervals.locator("text", has_text="<b>x</b>")).to_have_count(1)
        expect(view.get_by_label("Model")).to_contain_text("<i>one</i>")
        expect(page.locator(".jp-RenderedHTML tbody th").nth(1)).to_have_text("$5 to $9")
        assert not page.locator("mjx-container").count()
