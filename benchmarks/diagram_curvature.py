"""Section 6.1 of the LandscapeSHAP paper at full size: 101 curvatures × 100 discs × 1,000 points.

Usage: python benchmarks/diagram_curvature.py [CACHE_FOLDER]
"""

import sys
import time

import numpy as np
from joblib import Memory
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVR

import tdaxai as tx

CURVATURES = np.linspace(-2, 2, 101)


def diagrams_of(index):
    """The H1 diagrams of 100 discs. Their loops are small, so Rips can stop early."""
    diagrams = []
    for distances in tx.datasets.make_curved_discs([CURVATURES[index]] * 100, random_state=index):
        for max_edge in (0.25, 0.4, np.inf):
            rips = tx.Persistence("rips", metric="precomputed", max_edge=max_edge)
            [diagram] = rips.fit_transform([distances])
            if np.isfinite(diagram).all():
                break
        diagrams.append(diagram)
    return diagrams


def report(groups):
    end = 1.1 * np.percentile(np.concatenate([d[:, 1] for group in groups for d in group]), 99)
    groups = [[d[d[:, 1] - d[:, 0] >= 0.02 * end] for d in group] for group in groups]
    landscape = tx.Landscape(25, np.linspace(0, end, 100)).fit(groups[0])
    means = np.array([landscape.transform(group).mean(axis=0) for group in groups])
    r = abs(stats.pearsonr(PCA(1).fit_transform(means)[:, 0], CURVATURES)[0])
    print(f"First component against curvature: |r| = {r:.4f}")
    train, test = train_test_split(np.arange(len(means)), random_state=0)
    cuts = np.percentile(np.concatenate([d[:, 1] for group in groups for d in group]), [50, 90])
    models = {
        "standardised LinearSVR": make_pipeline(
            StandardScaler(), LinearSVR(max_iter=100_000, random_state=0)
        ),
        "unscaled ridge": RidgeCV(np.logspace(-6, 0, 7)),
    }
    for name, model in models.items():
        model.fit(means[train], CURVATURES[train])
        print(f"{name}: held-out R² {model.score(means[test], CURVATURES[test]):.4f}")
        for index in (0, 50, 100):
            result = tx.DiagramExplainer(model, landscape).explain_average(groups[index])
            print(f"  κ = {CURVATURES[index]:+.0f}: {describe(result, cuts)}")


def describe(result, cuts):
    credit, (births, deaths), n_short = result.values, result.points.T, 0
    for source in np.unique(result.sources):
        own = result.sources == source
        leaders = np.argsort(-np.abs(credit[own]))[:5]
        n_short += (stats.rankdata((births - deaths)[own])[leaders] > 20).any()
    return (
        f"{len(credit):,} points, from {result.base_value:+.2f} to {result.prediction:+.2f}; "
        f"positive credit {credit[credit > 0].sum():+.2f}, "
        f"negative {credit[credit < 0].sum():+.2f}; "
        f"by death (first half, up to the 90th percentile, later) "
        f"{np.bincount(cuts.searchsorted(deaths), credit).round(2)}; "
        f"{n_short} top fives hold a bar outside the 20 longest"
    )


if __name__ == "__main__":
    compute = Memory(sys.argv[1] if len(sys.argv) > 1 else None, verbose=0).cache(diagrams_of)
    groups = [compute(index) for index in range(len(CURVATURES))]
    print(f"Persistence: {time.process_time():.0f} CPU seconds")
    report(groups)
