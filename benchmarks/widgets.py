"""The kernel's side of the explorers on large inputs, and what 200 closed views leave behind."""

import gc
import itertools
import threading
import time

import ipywidgets
import numpy as np
import pandas as pd
import psutil
import skimage.data
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tdaxai as tx

RNG = np.random.default_rng(0)


def diagram_case(persistence, samples, n_layers=15):
    model = make_pipeline(persistence, tx.Landscape(n_layers), Ridge()).fit(samples, [0, 1])
    return tx.DiagramExplainer(model), samples


def table_case(kind, n_rows, n_columns):
    X = pd.DataFrame(RNG.normal(size=(n_rows, n_columns))).add_prefix("f")
    X["town"] = RNG.choice(list("abcdef"), n_rows)
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, RandomForestRegressor(20, max_features=0.1, random_state=0))
    return kind(model.fit(X[:2000], X.f0[:2000] * X.f1[:2000]), X), X


def timed(action):
    started = time.perf_counter()
    result = action()
    return result, time.perf_counter() - started


def change(view, **state):
    def action():
        for name, value in state.items():
            setattr(view, name, value)
        view.wait()

    return f"{', '.join(state)} {timed(action)[1]:.2f} s"


def large_inputs():
    photos = [skimage.data.gravel(), skimage.data.brick()]
    cases = {
        "20,000 points, H0 and H1": diagram_case(
            tx.Persistence("alpha", [0, 1]), RNG.random((2, 20_000, 2))
        ),
        "2,000 points, H2": diagram_case(tx.Persistence("alpha", 2), RNG.random((2, 2000, 3))),
        "512 × 512 pixels": diagram_case(tx.Persistence("cubical"), photos),
        "200 layers": diagram_case(tx.Persistence("alpha"), RNG.random((2, 1000, 2)), 200),
        "TopShap, 20,000 × 400 with text": table_case(tx.TopShapExplainer, 20_000, 400),
        "paths, 6,000 × 100 with text": table_case(tx.PathExplainer, 6000, 100),
    }
    for name, case in cases.items():
        tx.explore(*case).close()  # compiles
        view, opening = timed(lambda case=case: tx.explore(*case))
        view.wait()
        steps = [change(view, selected=1), change(view, sample=1)]
        if isinstance(view, tx.widgets.DiagramExplorer):
            steps += [
                change(view, scale=float(np.median(view.explanation.points))),
                change(view, heat=True),
            ]
        if isinstance(view, tx.widgets.PathExplorer):
            steps += [change(view, path="interventional")]
        print(f"{name}: opens in {opening:.2f} s; {'; '.join(steps)}")
        view.close()


def many_views():
    names = ("DiagramExplorer", "LandscapeGame", "PathExplorer", "TopShapExplorer")
    kinds = [getattr(tx.widgets, name) for name in names]
    for count in (8, 200):
        for kind in itertools.islice(itertools.cycle(kinds), count):
            kind().close()
        time.sleep(2)
        gc.collect()
        threads = sum(thread.name == "tdaxai" for thread in threading.enumerate())
        widgets, memory = (
            len(ipywidgets.widgets.widget._instances),
            psutil.Process().memory_info().rss,
        )
        print(f"after {count} more: {threads} threads, {widgets} widgets, {memory >> 20} MB")


if __name__ == "__main__":
    many_views()
    large_inputs()
