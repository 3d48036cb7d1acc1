"""The game of one explanation: what a coalition of points is worth, and what an arrival adds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.sampled.incremental import (
    Arrivals,
    Cells,
    Projection,
    Steps,
    Walker,
    coalition_features,
)
from tdaxai.landscapeshap.trees.split_counts import Counts, sums_along
from tdaxai.models.affine import AffineMap
from tdaxai.models.smooth import Smooth, finish_rows
from tdaxai.models.trees import Ensemble

# Numbers per batch: many for a user's model, which has a cost per call; few to stay in cache.
MODEL_BATCH = 2**22
CACHE_BATCH = 2**16
ROUNDING = 16 * np.finfo(float).eps


class Added(NamedTuple):
    """What each arrival adds to the output and to the guide's score, and if it was evaluated."""

    output: Floats
    linear: Floats
    evaluated: Bools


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
    calls_model : bool
        Whether the cost lies in calls of the model, and not in walking along a permutation.
    """

    calls_model = True

    def __init__(self, base_value: float, visible: Bools, sizes: Floats, twins: Ints) -> None:
        self.base_value = base_value
        self.sizes = sizes
        self.twins = twins
        order = np.argsort(-sizes, kind="stable")
        self.live = order[visible[order]]
        self.n_evaluations = 0

    @abstractmethod
    def worth(self, masks: Bools) -> Floats:
        """The model's output on each coalition; a mask has a column per live player."""

    @abstractmethod
    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        """The outputs around each measured arrival."""

    def contributions(self, arrivals: Arrivals, skip_idle: bool = True) -> Added:
        """What each measured arrival adds, in the layout of `arrivals`."""
        outputs, before, after, linear = self._steps(arrivals, skip_idle)
        self.n_evaluations += len(outputs)
        outputs = np.append(self.base_value, outputs)
        then = outputs[after]
        added = then - outputs[before]
        # Otherwise a model that is constant here would be sampled for ever, for its last digit.
        added[np.abs(added) <= ROUNDING * np.abs(then)] = 0.0
        return Added(added, linear, after > 0)


class FeatureGame(Game):
    """A known featurizer under any model, which is asked only about rows that changed."""

    def __init__(self, cells: Cells, score: Callable[[Floats], Floats], base_value: float) -> None:
        n = len(cells.vectors)
        owners = cells.owners
        rng = np.random.default_rng(0)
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
        self.cells = cells
        self._score = score
        self._play: Callable[[Arrivals, bool], Steps]
        self.use_model()

    def use_model(self) -> None:
        """Call the model itself on whole rows."""
        whole_rows = Projection.onto(np.empty((self.cells.width, 0)))
        score = self._score
        self._play = Walker(self.cells, whole_rows, lambda rows, _: score(rows), MODEL_BATCH).steps
        self.calls_model = True

    def spot_check(self) -> tuple[Floats, Floats]:
        """The game's outputs at some places of one permutation, and the model's own there."""
        order = np.random.default_rng(0).permutation(self.live)
        n_live = len(self.live)
        sizes = np.ceil(np.linspace(0, 1, 13) ** 2 * n_live).astype(np.int64)
        measured = np.isin(np.arange(1, n_live + 1), sizes)
        steps = self._play(Arrivals.untimed(order[None], measured[None]), False)
        copied = np.append(self.base_value, steps.outputs)[np.append(0, steps.after)[sizes]]
        masks = np.arange(n_live) < sizes[:, None]
        return copied, self._score(coalition_features(self.cells, order, masks))

    def use_weights(self, weights: Floats) -> None:
        """Evaluate an affine model by its weights."""
        self._use(Projection.onto(weights[:, None]), lambda sums, _: sums[:, 0] + self.base_value)

    def use_formula(self, smooth: Smooth, guide: Floats | None) -> None:
        """Update a network's first layer, or a kernel machine's distances, cell by cell."""
        front, core = smooth
        if front.is_columnwise:
            at_rest = front.offset @ front.offset
            projection = _fold(front, core.first)
            self._use(projection, lambda sums, norms: core.finish(sums, norms + at_rest), guide)
        else:
            projection = Projection.onto(front.matrix)._replace(start=front.offset)
            self._use(projection, lambda rows, _: finish_rows(core, rows), guide)

    def use_trees(self, counts: Counts, ensemble: Ensemble, column: int) -> None:
        """Follow whole permutations down the trees, which costs less than a call per arrival."""
        link = ensemble.link
        columns = [column] if ensemble.link is None else slice(None)
        values = np.ascontiguousarray(ensemble.value[:, columns])
        offset = ensemble.offset[columns]

        def play(arrivals: Arrivals, skip_idle: bool) -> Steps:
            orders, measured, _ = arrivals
            places = by_player(np.arange(1, orders.shape[1] + 1), orders, len(self.sizes))
            needed, before, after = _around(measured)
            sums = sums_along(counts, values, places, arrivals.stops)[:, 1 : orders.shape[1] + 1]
            sums = sums[needed] + offset
            outputs = sums[:, 0] if link is None else link(sums)[:, column]
            return Steps(outputs, before, after, np.zeros(orders.shape))

        self._play = play
        self.calls_model = False

    def _use(
        self,
        projection: Projection,
        finish: Callable[[Floats, Floats], Floats],
        guide: Floats | None = None,
    ) -> None:
        self._play = Walker(self.cells, projection, finish, CACHE_BATCH, guide).steps
        self.calls_model = False

    def worth(self, masks: Bools) -> Floats:
        self.n_evaluations += len(masks)
        n_batches = -(-len(masks) * self.cells.width // MODEL_BATCH)
        batches = np.array_split(masks, min(n_batches, len(masks)))
        return np.concatenate(
            [self._score(coalition_features(self.cells, self.live, part)) for part in batches]
        )

    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        return self._play(arrivals, skip_idle)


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

    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        orders, measured, _ = arrivals
        needed, before, after = _around(measured)
        places = by_player(np.arange(orders.shape[1]), orders, len(self.sizes))
        walks, lasts = np.nonzero(needed)
        values: list[Floats] = [np.empty(0)]
        for at in range(0, len(walks), self._batch_rows):
            batch = slice(at, at + self._batch_rows)
            values.append(self._score(places[walks[batch]] <= lasts[batch, None]))
        return Steps(np.concatenate(values), before, after, np.zeros(orders.shape))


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


def _around(measured: Bools) -> tuple[Bools, Ints, Ints]:
    """The places after which an output is needed, and each arrival's indices as in `Steps`."""
    needed = measured | np.pad(measured[:, 1:], [(0, 0), (0, 1)])
    indices = needed.cumsum().reshape(measured.shape)
    return needed, np.pad(indices[:, :-1], [(0, 0), (1, 0)]) * measured, indices * measured


def _fold(front: AffineMap, first: Floats) -> Projection:
    """A first layer's products and the squared norm of its input, in terms of raw features."""
    matrix = np.ascontiguousarray(front.matrix @ first)
    squares = (front.matrix * front.matrix).sum(axis=1)
    return Projection(matrix, front.offset @ first, squares, 2 * (front.matrix @ front.offset))
