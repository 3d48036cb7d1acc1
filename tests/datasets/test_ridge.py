import numpy as np

from tdaxai.datasets import centre_line, make_ridge, ridge_probability


def test_more_uniform_points_only_add_rows():
    X, y = make_ridge(n_uniform=200, random_state=3)
    for n_uniform in (0, 25):
        fewer, labels = make_ridge(n_uniform=n_uniform, random_state=3)
        np.testing.assert_array_equal(fewer, X[: 600 + n_uniform])
        np.testing.assert_array_equal(labels, y[: 600 + n_uniform])


def test_the_gaussians_lie_along_the_diagonal():
    X, _ = make_ridge(20_000, random_state=0)
    for points, centre in zip(np.split(X, 2), (0, 1), strict=True):
        turned = points @ np.array([[1, -1], [1, 1]]) / np.sqrt(2)
        np.testing.assert_allclose(points.mean(axis=0), centre, atol=0.01)
        np.testing.assert_allclose(np.cov(turned.T), np.diag([0.4, 0.2]) ** 2, atol=0.004)


def test_far_from_the_middle_only_the_first_feature_decides():
    X, y = make_ridge(0, 2000, random_state=0)
    far = np.abs(X[:, 0] - 0.5) > 0.35
    np.testing.assert_array_equal(y[far], X[far, 0] > 0.5)
    assert (ridge_probability(centre_line()) > 0.9).all()
