"""The three filtrations: what each accepts, its bars, and its cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gudhi
import numpy as np
import ripser
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from tdaxai.compiled import Floats, Ints
from tdaxai.topology.cells import Cells, cubical_cells, pixel_graph, rips_cells, tree_cells

MAX_RIPS_POINTS = 20_000
MAX_RIPS_GRAPH = 50_000_000
MAX_RIPS_SIMPLICES = 200_000_000
MAX_ALPHA_SIMPLICES = 100_000_000
MAX_PIXELS = 2**25


@dataclass(frozen=True)
class Filtration:
    """A way to grow a complex on one sample."""

    complex: str
    metric: str | Callable[..., float] = "euclidean"
    max_edge: float = math.inf

    def read(self, sample: Any) -> Floats:
        """The sample as a float array, once it is sure what it is."""
        try:
            data = np.array(sample.toarray() if sparse.issparse(sample) else sample, dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"A sample is an array of numbers, and this is not: {error}") from None
        # An infinite distance or pixel is a cell that never enters; an infinite point is a mistake.
        is_cloud = self.complex != "cubical" and self.metric != "precomputed"
        wrong = ~np.isfinite(data) if is_cloud else np.isnan(data) | np.isneginf(data)
        if wrong.any():
            where = np.argwhere(wrong)[0].tolist()
            raise ValueError(f"The value at {where} is {data[wrong][0]}. Drop or fill it.")
        if self.complex == "cubical":
            _check_image(data)
        elif data.ndim != 2 and data.size:
            raise ValueError(
                f"A sample has a row per point, but this has shape {data.shape}. "
                "fit, transform and explain_many take a list of samples; explain takes one."
            )
        elif is_cloud:
            _check_cloud(data)
        else:
            _check_distances(data, stored=sparse.issparse(sample))
        return data

    def bars(self, data: Floats, degrees: list[int]) -> list[Floats]:
        """The (birth, death) pairs of each degree."""
        if not data.size:
            return [np.empty((0, 2)) for _ in degrees]
        if self.complex == "rips":
            return self._rips_bars(data, degrees)
        if self.complex == "alpha":
            cells = _alpha_tree(data)[0]
            cells.compute_persistence(homology_coeff_field=2, persistence_dim_max=True)
        else:
            cells = gudhi.CubicalComplex(top_dimensional_cells=data)
            cells.compute_persistence(homology_coeff_field=2)
        bars = [cells.persistence_intervals_in_dimension(q).reshape(-1, 2) for q in degrees]
        if self.complex == "cubical":
            return [pairs[np.isfinite(pairs[:, 0])] for pairs in bars]
        # Cocircular points leave bars that only rounding makes longer than zero.
        return [np.sqrt(pairs[pairs[:, 1] > pairs[:, 0] * (1 + 1e-10)]) for pairs in bars]

    def cells(self, data: Floats, degrees: list[int], reach: float) -> dict[int, list[Cells]]:
        """For each degree, cells that show its classes, at least those that die by `reach`."""
        top = max(degrees) + 1
        if self.complex == "cubical":
            cubes = cubical_cells(data, top) if top > 1 else []
            return {degree: cubes if degree else pixel_graph(data) for degree in degrees}
        if self.complex == "alpha":
            tree, rows = _alpha_tree(data)
            cells = [Cells(c.values**0.5, c.faces, rows[c.support]) for c in tree_cells(tree, top)]
            return dict.fromkeys(degrees, cells)
        # The same rounding as ripser's, so that both see the same ties.
        distances = self.distances(data).astype(np.float32)
        # Once one point reaches all others, nothing more is born or dies.
        until = min(reach, self.max_edge, distances.max(axis=1).min())
        cells = rips_cells(
            distances, top, float(np.float32(until)), close=top > 1 and reach == math.inf
        )
        return dict.fromkeys(degrees, cells)

    def distances(self, data: Floats) -> Floats:
        """The matrix of distances between a sample's points."""
        if self.metric == "precomputed":
            return data
        aliases = {"manhattan": "cityblock", "l1": "cityblock", "l2": "euclidean"}
        lengths = pdist(data, aliases.get(str(self.metric), self.metric))
        if np.isnan(lengths).any():
            raise ValueError(f"The metric {self.metric!r} is undefined for some pair of points.")
        return squareform(lengths)

    def _rips_bars(self, data: Floats, degrees: list[int]) -> list[Floats]:
        n = len(data)
        top = max(degrees)
        if n > MAX_RIPS_POINTS:
            raise ValueError(
                f"Rips takes at most {MAX_RIPS_POINTS:,} points, and this sample has {n:,}. "
                "Subsample it, or use 'alpha' for points in a few dimensions."
            )
        neighbours = round((n - 1) * self._share_of_pairs(data))
        for size, limit in ((1, MAX_RIPS_GRAPH), (top, MAX_RIPS_SIMPLICES)):
            if n * math.comb(neighbours, size) // (size + 1) > limit:
                raise ValueError(
                    f"H{top} of a Rips complex on {n:,} points needs over {limit:,} simplices. "
                    "Subsample, set max_edge, ask for a lower degree, or use 'alpha'."
                )
        distances = self.distances(data)
        result = ripser.ripser(distances, maxdim=top, thresh=self.max_edge, distance_matrix=True)
        return [result["dgms"][degree].reshape(-1, 2) for degree in degrees]

    def _share_of_pairs(self, data: Floats) -> float:
        """About how many pairs are within `max_edge`, judged on 200 points."""
        if self.max_edge == math.inf or len(data) < 2:
            return 1.0
        some = np.random.default_rng(0).permutation(len(data))[:200]
        lengths = self.distances(
            data[np.ix_(some, some)] if self.metric == "precomputed" else data[some]
        )
        n_near = int(np.count_nonzero(lengths <= self.max_edge)) - len(some)
        return max(n_near, 0) / (lengths.size - len(some))


def _check_image(image: Floats) -> None:
    if image.ndim == 0:
        raise ValueError("An image is an array of pixels, not one number. Pass a list of images.")
    if image.size > MAX_PIXELS:
        raise ValueError(
            f"An image may have {MAX_PIXELS:,} pixels, and this has {image.size:,}. Downscale it."
        )


def _check_cloud(cloud: Floats) -> None:
    square = len(cloud) > 2 and cloud.shape[0] == cloud.shape[1]
    if square and cloud.any() and not cloud.diagonal().any() and np.allclose(cloud, cloud.T):
        raise ValueError(
            "This sample is square and symmetric with a zero diagonal: is it a distance matrix? "
            "If so, use Persistence('rips', metric='precomputed'). If its rows really are points, "
            "add a constant to them."
        )


def _check_distances(matrix: Floats, stored: bool) -> None:
    if stored:
        raise ValueError(
            "In a sparse matrix a missing entry could mean distance 0 or no edge. "
            "Pass a dense matrix, with inf where there is no edge."
        )
    if not matrix.size:
        return
    slack = 1e-6 * np.abs(matrix).max(initial=0.0, where=np.isfinite(matrix))
    if matrix.shape[0] != matrix.shape[1]:
        fault = f"has shape {matrix.shape}"
    elif np.abs(matrix.diagonal()).max() > slack:
        fault = "has a non-zero diagonal"
    elif not np.allclose(matrix, matrix.T, rtol=0.0, atol=slack):
        fault = "is not symmetric"
    elif matrix.min() < -slack:
        fault = "has negative entries"
    else:
        np.fill_diagonal(matrix, 0.0)
        return
    raise ValueError(
        f"metric='precomputed' expects distances, but this sample {fault}. "
        "Is it a point cloud or a similarity? Drop the metric, or convert it to distances."
    )


def _alpha_tree(cloud: Floats) -> tuple[gudhi.SimplexTree, Ints]:
    """The alpha complex in squared radii, and the row of the cloud behind each vertex."""
    n, ambient = cloud.shape
    # A Delaunay complex on random points has about this many simplices.
    if min(n * 5.0 ** min(ambient, 50) / 5, 2.0 ** min(n, 100)) > MAX_ALPHA_SIMPLICES:
        raise ValueError(
            f"An alpha complex on {n:,} points in {ambient} dimensions would have over "
            f"{MAX_ALPHA_SIMPLICES:,} simplices. Use 'rips', or reduce the dimension first."
        )
    rows = np.sort(np.unique(cloud, axis=0, return_index=True)[1])
    return gudhi.AlphaComplex(points=cloud[rows]).create_simplex_tree(), rows
