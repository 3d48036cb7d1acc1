"""The game of one explanation: what a coalition of points is worth, and what an arrival adds."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.walk import Cells, Projection, Walker, coalition_features
from tdaxai.models.affine import AffineMap
from tdaxai.models.smooth import Smooth, finish_rows

# Numbers per batch: many for a user's model, which has a cost per call; few to stay in cache.
MODEL_BATCH = 2**22
CACHE_BATCH = 2**16


class Game(ABC):
    """A diagram's points as players.

    Attributes
    ----------
    live : ndarray
        The players that may matter, largest first. All others are null players.
    sizes : ndarray
        A measure of how much each player could change the features.
    twins : ndarray
        Players with the same number are interchangeable.
    """

    def __init__(self, base_value: float, visible: Bools, sizes: Floats, twins: Ints) -> None:
        self.base_value, self.sizes, self.twins = base_value, sizes, twins
        order = np.argsort(-sizes, kind="stable")
        self.live = order[visible[order]]
        self.n_evaluations = 0

    @abstractmethod
    def worth(self, masks: Bools) -> Floats:
        """The model's output on each coalition; a mask has a column per live player."""

    @abstractmethod
    def _steps(self, orders: Ints, active: Bools, skip_idle: bool) -> tuple[Floats, Ints, Ints]:
        """As `Walker.steps`."""

    def contributions(self, orders: Ints, active: Bools, skip_idle: bool = True) -> Floats:
        """What each active player adds on arrival, as (orders, all players)."""
        values, before, after = self._steps(orders, active, skip_idle)
        self.n_evaluations += len(values)
        values = np.append(self.base_value, values)
        return by_player(values[after] - values[before], orders, len(self.sizes))


class FeatureGame(Game):
    """A known featurizer under any model, which is asked only about rows that changed."""

    def __init__(self, cells: Cells, score: Callable[[Floats], Floats], base_value: float) -> None:
        n, owners, rng = len(cells.vectors), cells.owners, np.random.default_rng(0)
        heights = cells.heights * cells.factors[cells.nodes]
        sizes = tent_sizes(cells)
        # Two random mixtures of a player's effects agree only if the effects do.
        marks = [
            np.bincount(owners, heights * rng.random(len(cells.depths))[cells.nodes], n)
            + (cells.vectors * rng.random(cells.vectors.shape[1])).sum(axis=1)
            for _ in range(2)
        ]
        twins = np.unique(marks[0] + 1j * marks[1], return_inverse=True)[1]
        super().__init__(base_value, sizes > 0, sizes, twins)
        self.cells, self._score = cells, score
        whole_rows = Projection.onto(np.empty((cells.width, 0)))
        self._walker = Walker(cells, whole_rows, lambda rows, _: score(rows), MODEL_BATCH)

    def use_weights(self, weights: Floats) -> None:
        """Evaluate an affine model by its weights."""
        projection = Projection.onto(weights[:, None])
        self._walker = Walker(
            self.cells, projection, lambda sums, _: sums[:, 0] + self.base_value, CACHE_BATCH
        )

    def use_formula(self, smooth: Smooth) -> None:
        """Update a network's first layer, or a kernel machine's distances, cell by cell."""
        front, core = smooth
        if front.is_columnwise:
            projection, finish = _fold(front, core.first), core.finish
            at_rest = front.offset @ front.offset
            self._walker = Walker(
                self.cells, projection, lambda z, norms: finish(z, norms + at_rest), CACHE_BATCH
            )
        else:
            projection = Projection.onto(front.matrix)._replace(start=front.offset)
            self._walker = Walker(
                self.cells, projection, lambda rows, _: finish_rows(core, rows), CACHE_BATCH
            )

    def worth(self, masks: Bools) -> Floats:
        self.n_evaluations += len(masks)
        n_batches = -(-len(masks) * self.cells.width // MODEL_BATCH)
        batches = np.array_split(masks, min(n_batches, len(masks)))
        return np.concatenate(
            [self._score(coalition_features(self.cells, self.live, part)) for part in batches]
        )

    def _steps(self, orders: Ints, active: Bools, skip_idle: bool) -> tuple[Floats, Ints, Ints]:
        return self._walker.steps(orders, active, skip_idle)


class BlackBoxGame(Game):
    """Any function of diagrams, given as `score`, which takes masks over all players."""

    def __init__(
        self,
        score: Callable[[Bools], Floats],
        base_value: float,
        visible: Bools,
        identities: Floats,
    ) -> None:
        """`identities` has a row per player, starting with birth and death."""
        twins = np.unique(identities, axis=0, return_inverse=True)[1]
        super().__init__(base_value, visible, identities[:, 1] - identities[:, 0], twins)
        self._score = score
        self._batch_rows = int(np.clip(2**19 // max(len(visible), 1), 1, 1024))

    def worth(self, masks: Bools) -> Floats:
        self.n_evaluations += len(masks)
        values = []
        for at in range(0, len(masks), self._batch_rows):
            part = masks[at : at + self._batch_rows]
            values.append(self._score(by_player(part, self.live[None], len(self.sizes))))
        return np.concatenate(values)

    def _steps(self, orders: Ints, active: Bools, skip_idle: bool) -> tuple[Floats, Ints, Ints]:
        measured = active[orders]
        # The coalition after place j is needed if the arrival at j or at j + 1 is measured.
        needed = measured | np.pad(measured[:, 1:], [(0, 0), (0, 1)])
        indices = needed.cumsum().reshape(orders.shape)
        before = np.pad(indices[:, :-1], [(0, 0), (1, 0)]) * measured
        places = by_player(np.arange(orders.shape[1]), orders, len(self.sizes))
        walks, lasts = np.nonzero(needed)
        values = [np.empty(0)]
        for at in range(0, len(walks), self._batch_rows):
            batch = slice(at, at + self._batch_rows)
            values.append(self._score(places[walks[batch]] <= lasts[batch, None]))
        return np.concatenate(values), before, indices * measured


def tent_sizes(cells: Cells) -> Floats:
    """The ℓ1 norm of the features that each player has alone."""
    heights = np.abs(cells.heights * cells.factors[cells.nodes])
    return np.bincount(cells.owners, heights, len(cells.vectors)) + np.abs(cells.vectors).sum(
        axis=1
    )


def by_player(values: np.ndarray, orders: Ints, n_players: int) -> np.ndarray:
    """Move each row's values from their places in an order to their players' columns."""
    n_rows = len(values) if values.ndim == 2 else len(orders)
    table = np.zeros((n_rows, n_players), dtype=values.dtype)
    table[np.arange(n_rows)[:, None], orders] = values
    return table


def _fold(front: AffineMap, first: Floats) -> Projection:
    """A first layer's products and the squared norm of its input, in terms of raw features."""
    matrix = np.ascontiguousarray(front.matrix @ first)
    squares = (front.matrix * front.matrix).sum(axis=1)
    return Projection(matrix, front.offset @ first, squares, 2 * (front.matrix @ front.offset))
