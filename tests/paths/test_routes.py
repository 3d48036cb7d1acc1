"""The shapes of the paths, their traces, and how far they stray."""

import itertools

import numpy as np
import pandas as pd
import pytest
from path_oracles import fine_walk
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist
from sklearn import ensemble as ens
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from tdaxai import PathExplainer
from tdaxai.datasets import centre_line, make_ridge

X, Y = make_ridge(60, 20, random_state=0)
SAMPLE = np.array([1.23, 0.91])
FOREST = ens.ExtraTreesClassifier(5, random_state=0).fit(X, Y)
MEMBERS = [
    ("a", FOREST),
    ("b", SVC(gamma=2)),
    ("c", ens.GradientBoostingClassifier(n_estimators=4)),
]
MODELS = {
    "forest": FOREST,
    "link": ens.GradientBoostingClassifier(n_estimators=9, random_state=0).fit(X, Y),
    "smooth": LogisticRegression().fit(X, Y),
    "stack": ens.StackingClassifier(MEMBERS, cv=2).fit(X, Y),
    "vote": ens.VotingClassifier([*MEMBERS[::2], ("b", LogisticRegression())], voting="soft").fit(
        X, Y
    ),
}


def product(rows):
    return rows.prod(axis=1)


def detour(start, end):
    return [start, start + np.array([-0.41, 0.73]), end + np.array([0.52, 0.17]), end]


@pytest.mark.parametrize("path", ["straight", "interventional", "serial", "likely", detour])
@pytest.mark.parametrize("name", MODELS)
def test_credits_and_traces_follow_the_route(name, path):
    explainer = PathExplainer(MODELS[name], X[3], data=X, path=path, output="probability")

    def f(rows):
        return MODELS[name].predict_proba(rows)[:, 1]

    [route], trace = explainer.routes(SAMPLE), explainer.trace(SAMPLE)
    walked = sum(fine_walk(f, a, b, 300) for a, b in itertools.pairwise(route))
    np.testing.assert_allclose(trace.credits[-1], walked, atol=2e-5)
    if path != "interventional":
        np.testing.assert_allclose(explainer.explain(SAMPLE).values, walked, atol=2e-5)
    np.testing.assert_array_equal(trace.points[[0, -1]], [X[3], SAMPLE])
    np.testing.assert_allclose(trace.outputs, f(trace.points), atol=1e-6)
    np.testing.assert_allclose(explainer.outputs(trace.points), f(trace.points), atol=1e-12)
    assert (trace.positions[0], trace.positions[-1]) == (0, 1)
    assert (np.diff(trace.positions) > 0).all()
    assert trace.crossings.empty == (name == "smooth")
    if name in ("forest", "link"):
        by_feature = trace.crossings.groupby("feature").jump.sum()
        np.testing.assert_allclose(
            by_feature.reindex(["x0", "x1"], fill_value=0), walked, atol=2e-5
        )


def test_crossings_of_a_known_tree():
    cells = pd.DataFrame({"u": [0.0, 0, 2, 2], "v": [0.0, 4, 0, 4]})
    explainer = PathExplainer(DecisionTreeRegressor().fit(cells, [0, 1, 3, 10]), cells)
    crossings = explainer.trace([4, 4], [0, 0]).crossings
    assert crossings.round(6).to_numpy().tolist() == [[0.25, "u", 3], [0.5, "v", 7]]
    corner = explainer.trace([2, 4], [0, 0]).crossings
    assert corner.round(6).to_numpy().tolist() == [[0.5, "u", 6], [0.5, "v", 4]]
    stairs = explainer.trace([2, 4], [0, 0], path="interventional", order=["v"]).crossings
    assert stairs[["feature", "jump"]].to_numpy().tolist() == [["v", 1], ["u", 9]]
    assert not explainer.trace([2, 4], [2, 4]).credits.any()
    with pytest.raises(ValueError, match="4 references"):
        explainer.trace([2, 4])


def test_a_linear_model_s_trace_jumps_at_a_discrete_feature():
    model = LogisticRegression().fit(X, Y)
    explainer = PathExplainer(model, X[0], discrete=[1])
    trace = explainer.trace(SAMPLE)
    np.testing.assert_allclose(trace.outputs, model.decision_function(trace.points), atol=1e-9)
    [(position, feature, jump)] = trace.crossings.to_numpy()
    assert (position, feature, jump) == pytest.approx(
        (0.5, "x1", model.coef_[0, 1] * (SAMPLE - X[0])[1])
    )


def test_the_staircases_average_to_shapley():
    explainer = PathExplainer(FOREST, X[0], path="interventional")
    stairs = [explainer.trace(SAMPLE, order=order).credits[-1] for order in ([0, 1], [1, 0])]
    np.testing.assert_allclose(
        np.mean(stairs, axis=0), explainer.explain(SAMPLE).values, atol=1e-12
    )


def test_serial_cost_sharing():
    explainer = PathExplainer(product, [0, 0, 1], path="serial")
    assert explainer.routes([1, -3, 1])[0].tolist() == [[0, 0, 1], [1, -1, 1], [1, -3, 1]]
    assert explainer.explain([1, -3, 1]).values == pytest.approx([-0.5, -2.5, 0])


@pytest.mark.parametrize("n_vertices", [2, 3, 4, 11])
def test_a_straight_polyline_is_gig_also_for_discrete_features(n_vertices):
    explainer = PathExplainer(product, [[0.1, 0.3, 0.7, 2]], discrete=[0, 1])
    cut = explainer.explain([0.7, 1.9, 2, 1], path=lambda a, b: np.linspace(a, b, n_vertices))
    np.testing.assert_allclose(cut.values, explainer.explain([0.7, 1.9, 2, 1]).values, atol=1e-8)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (lambda a, b: [b, a], "must start at the reference"),
        (lambda a, b: a, "shape"),
        (lambda a, b: [a, a * np.nan, b], "finite"),
    ],
)
def test_bad_polylines(path, words):
    with pytest.raises(ValueError, match=words):
        PathExplainer(product, X, path=path).explain(SAMPLE)


def arc(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def test_the_likely_path_follows_the_data_even_across_gaps():
    data = arc(np.concatenate([np.linspace(0, 1.4, 60), np.linspace(1.7, np.pi, 60)]))
    explainer = PathExplainer(
        product, np.repeat(data[:1], 2, axis=0), data=np.repeat(data, 20, axis=0)
    )
    route, _ = explainer.routes(data[-1], path="likely")
    np.testing.assert_allclose(np.linalg.norm(route, axis=1), 1)
    assert np.linalg.norm(np.diff(route, axis=0), axis=1).max() < 0.31
    assert explainer.straying(data[-1], path="likely") < explainer.straying(data[-1]) / 10


def test_the_likely_path_leaves_equal_features_alone():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    explainer = PathExplainer(product, [-1.5, 0.4, -1], data=rows, path="likely")
    [route] = explainer.routes([1.5, 0.4, 1.2])
    assert len(route) > 3
    assert (route[:, 1] == 0.4).all()
    assert explainer.explain([1.5, 0.4, 1.2]).values[1] == 0


def test_the_likely_path_is_the_cheapest_chain_under_the_user_s_cost():
    def cost(source, target):
        uphill = np.maximum(target[:, 0] - source[:, 0], 0)
        return np.where(
            target[:, 1] < source[:, 1] - 0.2, np.inf, cdist_rows(source, target) + 9 * uphill**2
        )

    def cdist_rows(source, target):
        return (np.abs(source - target) ** 3).sum(axis=1)

    nodes = np.vstack([X, SAMPLE])
    prices = np.array([cost(np.tile(row, (len(nodes), 1)), nodes) for row in nodes])
    cheapest = floyd_warshall(np.where(np.isinf(prices), 1e9, prices) * 1e6)[:8, -1] / 1e6
    explainer = PathExplainer(product, X[:8], data=X, path="likely", transition_cost=cost)
    paid = [cost(route[:-1], route[1:]).sum() for route in explainer.routes(SAMPLE)]
    np.testing.assert_allclose(paid, cheapest)
    with pytest.raises(ValueError, match="forbids every chain"):
        explainer.explain([0, -9])
    with pytest.raises(ValueError, match="cost from 0"):
        PathExplainer(product, X, path="likely", transition_cost=lambda a, b: -a[:, 0]).explain(
            SAMPLE
        )


def test_paths_past_the_size_limits_are_refused():
    many = np.random.default_rng(0).normal(size=(50_001, 2))
    with pytest.raises(ValueError, match="at most 50,000"):
        PathExplainer(product, X[0], data=many, path="likely").explain(SAMPLE)
    with pytest.raises(ValueError, match="Use path='straight'"):
        PathExplainer(product, np.zeros(5000), path="serial").explain(np.ones(5000))
    with pytest.raises(ValueError, match="2\\^40"):
        PathExplainer(product, np.zeros(40), discrete=True, method="exact").explain(np.ones(40))


def test_straying_is_the_mean_distance_to_the_data():
    explainer, spread = PathExplainer(product, X[:2], data=X, weights=[3, 1]), X.std(axis=0)

    def mean_distance(*vertices):
        segments = list(itertools.pairwise(np.array(vertices) / spread))
        means = [cdist(np.linspace(a, b, 2000), X / spread).min(axis=1).mean() for a, b in segments]
        return np.average(means, weights=[np.linalg.norm(b - a) for a, b in segments])

    straight = [mean_distance(row, SAMPLE) for row in X[:2]]
    stairs = [
        [mean_distance(r, np.where(m, r, SAMPLE), SAMPLE) for m in ([0, 1], [1, 0])] for r in X[:2]
    ]
    assert explainer.straying(SAMPLE) == pytest.approx(np.dot([0.75, 0.25], straight), rel=0.01)
    expected = np.dot([0.75, 0.25], np.mean(stairs, axis=1))
    assert explainer.straying(SAMPLE, path="interventional") == pytest.approx(expected, rel=0.01)


def test_uniform_points_make_shapley_drift_while_gig_holds():
    ratios = {"straight": [], "interventional": []}
    for seed, path in itertools.product(range(3), ratios):
        rows, labels = make_ridge(n_uniform=200, random_state=seed)
        model = ens.ExtraTreesClassifier(40, min_samples_leaf=3, random_state=seed).fit(
            rows, labels
        )
        values = PathExplainer(model, rows[:600], path=path).explain_many(centre_line()).values
        ratios[path].append((values[:, 0] / values[:, 1]).max())
    assert np.median(ratios["straight"]) < 2.5 < 3 < np.median(ratios["interventional"])
