"""Importing tdaxai and the first explanation, with numba's cache cold and warm.

Each runs in a new process that has imported scikit-learn and fitted its model. `--lab` also times
Run All to the quick start's explorer in JupyterLab, with the cache cold.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SET_UP = """
import time, numpy as np, pandas
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
rng = np.random.default_rng(0)
X, y, cloud = rng.random((60, 40)), rng.random(60), rng.random((200, 2))
diagram = np.sort(rng.random((100, 2)))
linear, rbf, forest = (m.fit(X / 4, y) for m in (Ridge(), SVR(), RandomForestRegressor(20)))
started = time.perf_counter()
import tdaxai as tx
{}
print(time.perf_counter() - started)
"""
DIAGRAM = "tx.DiagramExplainer({}, tx.Landscape(4, 10).fit([diagram])).explain(diagram)"
CLOUD = """
from sklearn.pipeline import make_pipeline
featurizer = make_pipeline(tx.Persistence("alpha"), tx.Landscape(4, 10)).fit([cloud])
explainer = tx.DiagramExplainer(rbf, featurizer)
explainer.explain(cloud), explainer.cycles(cloud).at(0, 0.1)
"""
CASES = {
    "diagram, linear": DIAGRAM.format("linear"),
    "diagram, RBF": DIAGRAM.format("rbf"),
    "diagram, forest": DIAGRAM.format("forest"),
    "cloud to loop, RBF": CLOUD,
    "TopShap, RBF": "tx.TopShapExplainer(rbf, X / 4).explain(X[0] / 4)",
    "GIG, forest": "tx.PathExplainer(forest, X / 4).explain(X[0] / 4)",
    "Shapley, forest": "tx.PathExplainer(forest, X / 4, path='interventional').explain(X[0] / 4)",
}


def seconds(code):
    command = [sys.executable, "-c", SET_UP.format(code)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def quick_start(folder):
    sys.path.insert(0, str(ROOT / "tests"))
    import lab

    with (
        lab.jupyterlab(folder) as notebook,
        lab.chromium() as browser,
        notebook(browser, ROOT / "notebooks/01_quick_start.ipynb") as page,
    ):
        page.locator(".tdaxai .object_grp .dot").first.wait_for(state="attached")
        return time.monotonic() - page.started


if __name__ == "__main__":
    for name, code in CASES.items():
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            cold, warm = seconds(code), min(seconds(code) for _ in range(3))
        print(f"{name}: cold {cold:.1f} s, warm {warm:.2f} s")
    if "--lab" in sys.argv:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            print(f"quick start: {quick_start(Path(os.environ['NUMBA_CACHE_DIR'])):.0f} s")
