"""The product on the GUDHI tutorial's accelerometer walks and on GUDHI's sampled torus.

Usage: python benchmarks/diagram_real.py FOLDER

The folder holds walks.npz, tore3D_1307.off and rips_on_tore3D_1307.pers.
"""

import sys
from pathlib import Path

import gudhi
import numpy as np
from diagram_common import MODELS, timed
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tdaxai as tx


def walks(folder):
    data = np.load(folder / "walks.npz")
    train, test, y_train, y_test = train_test_split(data["series"], data["walker"], random_state=0)
    for name in ("linear", "svm", "forest"):
        persistence = tx.Persistence("alpha", [1, 2], min_persistence="auto")
        model = make_pipeline(persistence, tx.Landscape(), StandardScaler(), MODELS[name])
        explainer = tx.DiagramExplainer(model.fit(train, y_train))
        explainer.explain(test[0])
        seconds, results = timed(explainer.explain_many, test, repeats=1)
        top = np.mean([np.abs(r.values[r.top[:5]]).sum() / np.abs(r.values).sum() for r in results])
        voids = np.mean(
            [np.abs(r.values[r.dims == 2]).sum() / np.abs(r.values).sum() for r in results]
        )
        longest = np.mean([r.top[0] == np.diff(r.points).argmax() for r in results])
        print(
            f"walks, {name}: accuracy {model.score(test, y_test):.2f}, "
            f"{np.mean([len(r.values) for r in results]):.0f} points, "
            f"{seconds / len(test) * 1e3:.0f} ms each; of the absolute credit, the top five hold "
            f"{top:.0%} and H2 {voids:.0%}; the longest bar leads in {longest:.0%}"
        )


def torus(folder):
    cloud = gudhi.read_points_from_off_file(str(folder / "tore3D_1307.off"))
    for complex, dims in (("alpha", [1, 2]), ("rips", [1])):
        front = make_pipeline(tx.Persistence(complex, dims), tx.Landscape(3)).fit([cloud])
        explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), front)
        seconds, players = timed(explainer.players, cloud, repeats=1)
        result = explainer.explain(players)
        finding, cycles = timed(explainer.cycles, cloud, players, repeats=1)
        print(f"torus, {complex}: {len(cycles)} points in {seconds:.1f} s, cycles {finding:.1f} s")
        for row in result.top[:3]:
            outline = cycles.at(row, result.points[row].mean()).cells
            print(
                f"  {result.names[row]}: {result.values[row]:.1f}, {len(outline)} cells at mid-life"
            )
    given = gudhi.read_persistence_intervals_grouped_by_dimension(
        str(folder / "rips_on_tore3D_1307.pers")
    )
    explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), tx.Landscape(3).fit([given]))
    print("torus, the diagram file:", explainer.explain(given))


if __name__ == "__main__":
    walks(Path(sys.argv[1]))
    torus(Path(sys.argv[1]))
