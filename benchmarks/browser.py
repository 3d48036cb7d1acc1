"""How fast the explorers answer in real JupyterLab. Needs Chromium on PATH."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import lab

# Times are taken inside the page, from an input event to the frame after a change.
WATCH = """view => {
  window.log = {input: 0, changes: {}};
  for (const kind of ["click", "pointermove"])
    document.addEventListener(kind, () => { log.input = performance.now() }, true);
  window.watch = (name, element) => {
    log.changes[name] = [];
    const note = () => requestAnimationFrame(() => log.changes[name].push(performance.now()));
    const what = {subtree: true, childList: true, attributeFilter: ["d"]};
    new MutationObserver(note).observe(element, what);
  };
  watch("headline", view.querySelector(".tdaxai-headline"));
  view.scrollIntoView();
}"""
WIDE = """
import numpy as np, tdaxai as tx
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor
X, y = make_regression(500, 400, random_state=0)
forest = RandomForestRegressor(30, max_features=0.2, random_state=0).fit(X, y)
tx.explore(tx.TopShapExplainer(forest, X, tolerance=0.01), X).wait()
"""


def open_view(page, *titles):
    view = page.locator(".tdaxai").first
    view.locator(".object_grp .dot").first.wait_for(state="attached")
    view.evaluate(WATCH)
    for title in titles:
        lab.panel(view, title).evaluate("(element, name) => watch(name, element)", title)
    page.wait_for_timeout(2000)
    return view


def delay(page, *names):
    """Seconds from the last input to the last change of the named parts."""
    page.wait_for_timeout(1200)
    log = page.evaluate("log")
    return (max(log["changes"][name][-1] for name in names) - log["input"]) / 1000


def report(name, seconds):
    print(f"{name}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")


def live_run(page, view, name):
    """Frames a second over a new run. Any backlog would delay Pause, so time that too."""
    toggle = view.locator("button", has_text="Play").or_(view.locator("button", has_text="Pause"))
    toggle.evaluate("element => watch('button', element)")
    rates, pauses = [], []
    for sample in range(5, 30, 5):
        view.get_by_label("Sample", exact=True).fill(str(sample))
        page.keyboard.press("Enter")
        place = lab.centre(toggle)
        page.mouse.move(*place)
        started = page.evaluate("performance.now()")
        page.wait_for_timeout(2000)
        was_playing = toggle.inner_text() == "Pause"
        if was_playing:
            page.mouse.click(*place)
            pauses.append(delay(page, "headline", "button"))
        frames = [at for at in page.evaluate("log.changes.headline") if at > started]
        rates.append(1000 * (len(frames) - 1) / (frames[-1] - frames[0]))
    print(f"{name}: median {statistics.median(rates):.1f} frames a second, worst {min(rates):.1f}")
    report(f"{name}, Pause", pauses)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        lab.jupyterlab(Path(folder)) as notebook,
        lab.chromium() as browser,
    ):
        cell = "import tdaxai as tx\ntx.widgets.DiagramExplorer(n_samples=3000).wait()"
        with notebook(browser, [cell], height=1000) as page:
            view, clicks = open_view(page, "Data"), []
            for index in (-2, -1) * 5:
                page.mouse.click(*lab.centre(lab.dots(view, "Diagram").nth(index - bool(clicks))))
                clicks.append(delay(page, "headline", "Data"))
            report("diagram, click", clicks)
            live_run(page, view, "diagram")
            view.get_by_label("Method").select_option(label="plain")
            live_run(page, view, "diagram, plain")
        with notebook(browser, [WIDE], height=1000) as page:
            live_run(page, open_view(page), "400 features")
        cell = "import tdaxai as tx\ntx.widgets.PathExplorer(population=True).wait()"
        with notebook(browser, [cell], height=1000) as page:
            view, drags = open_view(page, "Paths", "Credits"), []
            x, y = lab.centre(lab.dots(view, "Paths").last)
            page.mouse.move(x, y)
            page.mouse.down()
            for step in range(1, 11):
                page.mouse.move(x - 9 * step, y + 4 * step)
                drags.append(delay(page, "Paths", "Credits"))
            report("600 references, drag", drags)


if __name__ == "__main__":
    main()
