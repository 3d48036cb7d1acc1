"""A cloud or a distance matrix as points in the plane, for drawing."""

import numpy as np
from scipy import linalg

from tdaxai.compiled import Floats

MAX_LANDMARKS = 1000


def project_cloud(cloud: Floats) -> Floats:
    """The points as they are if they are flat, and else on their two principal axes."""
    if cloud.shape[1] <= 2:
        return np.pad(cloud, [(0, 0), (0, 2 - cloud.shape[1])])
    centred = cloud - cloud.mean(axis=0)
    _, _, axes = np.linalg.svd(centred, full_matrices=False)
    return project_cloud(centred @ axes[:2].T)


def project_distances(matrix: Floats) -> Floats:
    """Points whose distances are close to a matrix's, by classical multidimensional scaling.

    Of a large matrix only some landmarks are scaled, and the other points are placed by their
    distances to those (de Silva and Tenenbaum, "Sparse multidimensional scaling using landmark
    points", 2004).
    """
    shuffled = np.random.default_rng(0).permutation(len(matrix))
    landmarks = np.sort(shuffled[:MAX_LANDMARKS])
    distances = matrix[landmarks].astype(float)
    # Points with no edge between them are drawn far apart.
    far = 2 * distances.max(initial=0.0, where=np.isfinite(distances))
    squares = np.minimum(distances, far) ** 2
    squares -= squares[:, landmarks].mean(axis=1, keepdims=True)
    products = (squares.mean(axis=0) - squares) / 2
    last = len(landmarks) - 1
    variances, axes = linalg.eigh(products[:, landmarks], subset_by_index=[max(last - 1, 0), last])
    is_real = variances > 1e-12 * abs(variances[-1])
    points = products.T @ axes[:, is_real] / np.sqrt(variances[is_real])
    return project_cloud(points[:, ::-1])
