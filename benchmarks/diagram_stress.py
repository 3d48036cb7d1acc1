"""Large and unusual inputs, each at its usual size and at ten times that or so."""

import resource
import sys
import warnings

import numpy as np
import skimage.data
from diagram_common import fit, orbits, timed
from gudhi import representations
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import tdaxai as tx

RNG = np.random.default_rng(0)
FOREST = ExtraTreesRegressor(max_features="sqrt", random_state=0)


def lap(label, function, *arguments, **keywords):
    seconds, result = timed(function, *arguments, repeats=1, **keywords)
    about = ""
    if isinstance(result, tx.Explanation):
        width = (result.upper - result.values).max() / np.abs(result.values).max()
        about = " (exact)" if result.exact else f" (±{width:.0%} after {result.n_samples})"
    print(f"  {label} {seconds:.2f} s{about};", end="", flush=True)
    return result


def end_to_end(name, persistence, sample):
    """Models fitted on random parts of the sample's own diagram, so that they see all of it."""
    print(name, end=":")
    [diagram] = lap("persistence", persistence.fit_transform, [sample])
    print(f" {len(diagram):,} points;", end="")
    shares = RNG.random(40)
    parts = [diagram[RNG.random(len(diagram)) < share] for share in shares]
    for label, estimator in {
        "linear": Ridge(),
        "forest": ExtraTreesRegressor(random_state=0),
        "SVR": SVR(),
    }.items():
        model = fit(estimator, parts, shares)
        explainer = tx.DiagramExplainer(make_pipeline(persistence, model), max_samples=512)
        result = lap(label, explainer.explain, diagram=diagram)
    cycles = lap("cycles", explainer.cycles, sample)
    lap("heat map", cycles.heat_map, result.values)
    print(f" peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


def clouds():
    for size in (2000, 20_000):
        end_to_end(
            f"alpha H0 H1, {size} points", tx.Persistence("alpha", [0, 1]), RNG.random((size, 2))
        )
    for size in (2000, 20_000):
        end_to_end(f"alpha H2, {size} points", tx.Persistence("alpha", 2), RNG.random((size, 3)))


def rips():
    for size in (300, 3000):
        end_to_end(
            f"Rips H0 H1, {size} points", tx.Persistence("rips", [0, 1]), RNG.random((size, 2))
        )
    end_to_end("Rips H2, 200 points", tx.Persistence("rips", 2), RNG.random((200, 3)))


def images():
    for side in (160, 512):
        image = skimage.data.gravel()[:side, :side]
        end_to_end(f"cubical H0 H1, {side} × {side}", tx.Persistence("cubical", [0, 1]), image)


def models():
    diagrams, labels = orbits()
    rates = np.array([float(label[2:]) for label in labels])
    noise = RNG.normal(size=len(rates))
    for n_layers in (15, 200):
        print(f"{n_layers} layers", end=":")
        for label, estimator, y in [
            ("linear", Ridge(), rates),
            ("SVR", SVR(), rates),
            ("forest", FOREST, rates),
            ("deep forest on noise", FOREST, noise),
        ]:
            explainer = tx.DiagramExplainer(fit(estimator, diagrams, y, n_layers=n_layers))
            lap(label, explainer.explain, diagrams[-3])
        print()


def featurizers():
    diagrams, labels = orbits()
    rates = np.array([float(label[2:]) for label in labels])
    image = representations.PersistenceImage(0.01, lambda point: point[1])
    for name, step in {
        "gudhi image": image,
        "Betti curve": representations.BettiCurve(),
        "silhouette": representations.Silhouette(),
    }.items():
        print(name, end=":")
        for label, estimator in {"linear": Ridge(), "SVR": SVR(), "forest": FOREST}.items():
            model = make_pipeline(step, estimator).fit(diagrams[:100], rates[:100])
            lap(label, tx.DiagramExplainer(model, max_samples=256).explain, diagrams[-3])
        print()
    print("averages under an SVR", end=":")
    explainer = tx.DiagramExplainer(fit(SVR(), diagrams, rates), max_samples=256)
    for size in (10, 100):
        lap(f"{size} diagrams", explainer.explain_average, diagrams[2::5][:size])
    print()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (clouds, rips, images, models, featurizers):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
