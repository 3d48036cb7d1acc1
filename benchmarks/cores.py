"""Two joblib workers against one, on work that takes one of them about 40 seconds."""

import time

from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import tdaxai as tx


def main():
    clouds, y = tx.datasets.make_orbits(n_per_class=1200, random_state=0)
    head = tx.Persistence("alpha", min_persistence="auto"), tx.Landscape(), StandardScaler()
    diagrams = tx.DiagramExplainer(make_pipeline(*head, SVC(C=10)).fit(clouds[:200], y[:200]))
    X, target = make_regression(2000, 25, random_state=0)
    forest = RandomForestRegressor(random_state=0).fit(X, target)
    jobs = {
        "Persistence": lambda n: tx.Persistence("alpha", n_jobs=n).fit_transform(clouds),
        "DiagramExplainer": lambda n: diagrams.explain_many(clouds[:240], n),
        "TopShapExplainer": lambda n: tx.TopShapExplainer(forest, X).explain_many(X[:500], n),
        "PathExplainer": lambda n: tx.PathExplainer(forest, X).explain_many(X[:400], n),
    }
    for name, job in jobs.items():
        seconds = []
        for n_jobs in (1, 2):
            started = time.perf_counter()
            job(n_jobs)
            seconds.append(time.perf_counter() - started)
        print(
            f"{name}: {seconds[0]:.0f} s on one, {seconds[0] / seconds[1]:.2f} times as fast on two"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
