"""Where the data lies: distances to it, and the most probable chains through it (section 3.3)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.neighbors import NearestNeighbors

from tdaxai.compiled import Bools, Floats, Ints

N_NEIGHBOURS = 10
MAX_LEVELS = 32
MAX_GRAPH_ROWS = 50_000
MAX_COSTED_ROWS = 2_000

Cost = Callable[[Floats, Floats], Any]


class Neighbourhood:
    """The distinct rows of the data, in a space where every feature counts alike.

    Numbers are standardised, and a missing one is at the mean. Two categories are 1 apart.
    """

    def __init__(self, data: Floats, coded: Bools, cost: Cost | None) -> None:
        self._data = data
        self._coded = coded
        self._cost = cost

    @cached_property
    def spread(self) -> Floats:
        """Each feature's standard deviation, or 1 if it has none."""
        spread = np.ma.masked_invalid(self._data).std(axis=0).filled(0.0)
        return np.where((spread > 1e-12 * np.abs(self._centre)) & ~self._coded, spread, 1.0)

    def distances(self, rows: Floats) -> Floats:
        """From each row to the nearest row of the data."""
        places = self._place(rows)
        nearest = self._index.kneighbors(places, 1, return_distance=False)[:, 0]
        return np.linalg.norm(places - self._nodes[1][nearest], axis=1)

    def chains(self, references: Floats, sample: Floats) -> list[Floats]:
        """For each reference, the rows of the data on its cheapest way to the sample."""
        rows = self._nodes[0]
        n_rows = len(self._nodes[0])
        limit = MAX_GRAPH_ROWS if self._cost is None else MAX_COSTED_ROWS
        if n_rows > limit:
            raise ValueError(
                f"The likely path runs through at most {limit:,} distinct rows"
                f"{' with a transition_cost' * (self._cost is not None)}, and the data has "
                f"{n_rows:,}. Pass a sample of them as data=."
            )
        # The graph's edges point backwards, so one search from the sample serves every reference.
        [nearest], [prices] = self._steps(sample[None], leaving=False)
        graph = self._graph
        edges = np.append(graph.data, prices), np.append(graph.indices, nearest.astype(np.int32))
        starts = np.append(graph.indptr, len(edges[0])).astype(np.int32)
        graph = sparse.csr_array((*edges, starts), shape=(n_rows + 1, n_rows + 1))
        remaining, following = csgraph.dijkstra(graph, indices=n_rows, return_predecessors=True)
        nearest, prices = self._steps(references, leaving=True)
        totals = prices + remaining[nearest]
        direct = self._price(references, np.broadcast_to(sample, references.shape))
        if not np.isfinite(np.minimum(direct, totals.min(axis=1))).all():
            raise ValueError(
                "The transition_cost forbids every chain from a reference to the sample. "
                "Give such steps a large finite cost, or leave that reference out."
            )
        firsts = np.take_along_axis(nearest, totals.argmin(axis=1)[:, None], axis=1)[:, 0]
        chains = []
        for node in np.where(direct <= totals.min(axis=1), n_rows, firsts).tolist():
            chain = []
            while node != n_rows:
                chain.append(node)
                node = following[node]
            chains.append(rows[chain])
        return chains

    @cached_property
    def _centre(self) -> Floats:
        return np.ma.masked_invalid(self._data).mean(axis=0).filled(0.0)

    @cached_property
    def _levels(self) -> dict[int, Ints]:
        """The commonest categories of each column. The others count as one."""
        counts = {
            at: np.bincount(self._data[:, at].astype(int)) for at in np.flatnonzero(self._coded)
        }
        return {
            int(at): np.argsort(-each, kind="stable")[:MAX_LEVELS] for at, each in counts.items()
        }

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        """The distinct rows, and their places."""
        keys = np.ascontiguousarray(self._data).view(f"V{8 * self._data.shape[1]}")
        rows = self._data[np.sort(np.unique(keys, return_index=True)[1])]
        return rows, self._place(rows)

    @cached_property
    def _index(self) -> NearestNeighbors:
        return NearestNeighbors().fit(self._nodes[1])

    @cached_property
    def _graph(self) -> Any:
        """Entry [j, i] is the cost of a step from row i to row j."""
        rows, places = self._nodes
        nearest, prices = self._steps(rows, leaving=True)
        source = np.repeat(np.arange(len(rows)), nearest.shape[1])
        target = nearest.ravel()
        graph = sparse.csr_array((prices.ravel(), (target, source)), shape=(len(rows),) * 2)
        if self._cost is None:
            graph = _bridge(graph.maximum(graph.T), places)
        graph.indices = graph.indices.astype(np.int32)
        return graph

    def _place(self, rows: Floats) -> Floats:
        numbers = ((rows - self._centre) / self.spread)[:, ~self._coded]
        flags = [(rows[:, [at]] == levels) * 0.5**0.5 for at, levels in self._levels.items()]
        return np.hstack([np.nan_to_num(numbers, posinf=0.0, neginf=0.0), *flags])

    def _steps(self, rows: Floats, leaving: bool) -> tuple[Ints, Floats]:
        """The nodes that each row can step to (or from), and the cost of those steps."""
        nodes = self._nodes[0]
        if self._cost is None:
            distances, nearest = self._index.kneighbors(
                self._place(rows), min(N_NEIGHBOURS + 1, len(nodes))
            )
            return nearest, distances**2 + 1e-300
        pairs = ((np.broadcast_to(row, nodes.shape), nodes) for row in rows)
        prices = np.array([self._price(*pair[:: 1 if leaving else -1]) for pair in pairs])
        return np.broadcast_to(np.arange(len(nodes)), prices.shape), prices

    def _price(self, source: Floats, target: Floats) -> Floats:
        """The cost of steps. Gaussian steps have the squared distance as minus log probability."""
        if self._cost is None:
            return ((self._place(source) - self._place(target)) ** 2).sum(axis=1)
        prices = np.asarray(self._cost(source.copy(), target.copy()), dtype=float)
        if prices.shape != (len(source),) or not (prices >= 0).all():
            raise ValueError(
                f"transition_cost gave shape {prices.shape} and minimum {prices.min()} for "
                f"{len(source)} pairs of rows. It must give each pair a cost from 0 to inf."
            )
        return prices + 1e-300


def _bridge(graph: Any, places: Floats) -> Any:
    """Join the graph's islands by their shortest links, as in Borůvka's algorithm."""
    while True:
        n_islands, island = csgraph.connected_components(graph, directed=False)
        if n_islands == 1:
            return graph
        gap = np.full(len(places), np.inf)
        partner = np.zeros(len(places), dtype=np.int64)
        # Any two islands differ in some bit of their numbers.
        for bit in range((n_islands - 1).bit_length()):
            sides = [np.flatnonzero(island >> bit & 1 == side) for side in (0, 1)]
            for here, there in (sides, sides[::-1]):
                found = NearestNeighbors(n_neighbors=1).fit(places[there]).kneighbors(places[here])
                distance, nearest = (part[:, 0] for part in found)
                is_closer = distance < gap[here]
                gap[here[is_closer]] = distance[is_closer]
                partner[here[is_closer]] = there[nearest[is_closer]]
        order = np.argsort(gap, kind="stable")
        shores = order[np.unique(island[order], return_index=True)[1]]
        links = sparse.csr_array(
            (gap[shores] ** 2 + 1e-300, (shores, partner[shores])), graph.shape
        )
        graph = graph.maximum(links.maximum(links.T))
