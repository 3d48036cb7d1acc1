"""The game of one diagram: what a coalition of points is worth, and what an arrival adds.

A coalition is worth the model's output on the diagram of just those points, as in LandscapeSHAP
(Milićević, arXiv 2609.31469). So the game has one reference, the empty diagram.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.landscapeshap.sampled.arrivals import Added, Arrivals, Route, Steps, by_player
from tdaxai.landscapeshap.sampled.cells import (
    Cells,
    Reached,
    coalition_features,
    find_reached,
    find_twins,
    tent_sizes,
)
from tdaxai.landscapeshap.sampled.formula import Formula, Projection, affine_formula, smooth_formula
from tdaxai.landscapeshap.sampled.incremental import Walker
from tdaxai.landscapeshap.sampled.tree_walk import TreeWalker
from tdaxai.landscapeshap.trees.split_counts import Counts
from tdaxai.models.formula import TreeScore
from tdaxai.models.smooth import Smooth
from tdaxai.sampling import game

# Numbers per batch: many for a user's model, which has a cost per call; few to stay in cache.
MODEL_BATCH = 2**22
CACHE_BATCH = 2**16
# Limits on a batch of diagrams for a featurizer that is called.
BATCH_POINTS = 2**19
BATCH_DIAGRAMS = 1024
N_SPOTS = 13
ROUNDING = 16 * np.finfo(float).eps


class DiagramGame(game.Game):
    """A diagram's points as players.

    Attributes
    ----------
    base_value : float
        The worth of the empty diagram.
    live : ndarray
        The players that may matter, largest first. All others are null players.
    twins : ndarray
        Players with the same number are interchangeable.
    calls_model : bool
        Whether the cost lies in calls of the model, and not in walking along a permutation.
    """

    calls_model = True

    def __init__(
        self, base_value: float, visible: Bools, sizes: Floats, twins: Ints, batch_size: int
    ) -> None:
        """`sizes` measures how much each player could change the features."""
        super().__init__(len(visible), np.ones(1), batch_size)
        self.base_value = base_value
        self.twins = twins
        self._visible = visible
        order = np.argsort(-sizes, kind="stable")
        self.live = order[visible[order]]

    @abstractmethod
    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        """The outputs around each measured arrival."""

    def differing(self, references: Ints) -> Bools:
        """The points that the model can see."""
        return np.tile(self._visible, (len(references), 1))

    def walk(self, arrivals: Arrivals, skip_idle: bool = True) -> Added:
        """What each measured arrival adds, in the layout of `arrivals`."""
        steps = self._steps(arrivals, skip_idle)
        self.n_evaluations += len(steps.outputs)
        outputs = np.append(self.base_value, steps.outputs)
        after = outputs[steps.after]
        added = after - outputs[steps.before]
        # Otherwise a model that is constant here would be sampled for ever, for its last digit.
        added[np.abs(added) <= ROUNDING * np.abs(after)] = 0.0
        return Added(added, steps.linear, steps.after > 0)

    def contributions_along(self, ranks: Ints, references: Ints, active: Bools) -> Floats:
        """Walk each permutation, so that one arrival's output serves the next one too."""
        orders = by_player(np.arange(self.n_players), ranks, self.n_players)
        added = self.walk(Arrivals.untimed(orders, active[orders]), skip_idle=False)
        return np.take_along_axis(added.output, ranks, axis=1)


class FeatureGame(DiagramGame):
    """A known featurizer under any model, which is asked only about rows that changed.

    It calls `score` on rows of features, until a `use_` method gives it a faster route.
    """

    def __init__(self, cells: Cells, score: Callable[[Floats], Floats], base_value: float) -> None:
        sizes = tent_sizes(cells)
        super().__init__(base_value, sizes > 0, sizes, find_twins(cells), rows_per_batch(cells))
        self.cells = cells
        self._model = score
        self._formula: Formula | None
        self._route: Route
        self.use_model()

    @cached_property
    def reached(self) -> Reached:
        """The features that these points can change, which are all that a formula needs."""
        return find_reached(self.cells)

    def use_model(self) -> None:
        """Call the model itself on whole rows."""
        whole_rows = Projection.onto(np.empty((self.cells.width, 0)))
        model = self._model
        self._route = Walker(self.cells, whole_rows, lambda rows, _: model(rows), MODEL_BATCH).steps
        self._formula = None
        self.batch_size = rows_per_batch(self.cells)
        self.calls_model = True

    def use_weights(self, weights: Floats) -> None:
        """Evaluate an affine model by its weight on each feature."""
        self._use(affine_formula(weights, self.base_value, self.reached.columns))

    def use_formula(self, smooth: Smooth, guide: Floats | None) -> None:
        """Update a network's first layer, or a kernel machine's distances, cell by cell.

        `guide` has weights on the reached features for each span of time.
        """
        self._use(smooth_formula(smooth, self.reached.columns), guide)

    def use_trees(self, counts: Counts, score: TreeScore) -> None:
        """Follow whole permutations down the trees."""
        self._route = TreeWalker(counts, score.trees.ensemble, score.column, self.n_players).steps
        self.calls_model = False

    def spot_check(self, *, walking: bool = True) -> tuple[Floats, Floats]:
        """The game's outputs at some places of one permutation, and the model's own there.

        The game's come from a walk, or else from the route that `worth` takes.
        """
        n_live = len(self.live)
        order = np.random.default_rng(0).permutation(self.live)
        sizes = np.ceil(np.linspace(0, 1, N_SPOTS) ** 2 * n_live).astype(np.int64)
        masks = np.zeros((N_SPOTS, self.n_players), dtype=bool)
        masks[:, order] = np.arange(n_live) < sizes[:, None]
        own = self._outputs(masks, None)
        if not walking:
            return self._outputs(masks, self._formula), own
        measured = np.isin(np.arange(1, n_live + 1), sizes)
        steps = self._route(Arrivals.untimed(order[None], measured[None]), False)
        outputs = np.append(self.base_value, steps.outputs)
        index_by_size = np.append(0, steps.after)
        return outputs[index_by_size[sizes]], own

    def _use(self, formula: Formula, guide: Floats | None = None) -> None:
        self._route = Walker(self.reached.cells, *formula, CACHE_BATCH, guide).steps
        self._formula = formula
        self.batch_size = rows_per_batch(self.reached.cells, len(formula.projection.start))
        self.calls_model = False

    def _score(self, masks: Bools, references: Ints) -> Floats:
        return self._outputs(masks, self._formula)

    def _outputs(self, masks: Bools, formula: Formula | None) -> Floats:
        """The worth of coalitions by a formula, or by the model itself if there is none."""
        cells = self.cells if formula is None else self.reached.cells
        score = self._model if formula is None else formula
        outputs = np.empty(len(masks))
        for batch in game.batches(len(masks), rows_per_batch(cells)):
            members = masks[batch][:, self.live]
            outputs[batch] = score(coalition_features(cells, self.live, members))
        return outputs

    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        return self._route(arrivals, skip_idle)


class BlackBoxGame(DiagramGame):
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
        persistence = identities[:, 1] - identities[:, 0]
        batch_size = int(np.clip(BATCH_POINTS // max(len(visible), 1), 1, BATCH_DIAGRAMS))
        super().__init__(base_value, visible, persistence, twins, batch_size)
        self._model = score

    def _score(self, masks: Bools, references: Ints) -> Floats:
        return self._model(masks)

    def _steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        orders = arrivals.players
        places = by_player(np.arange(orders.shape[1]), orders, self.n_players)
        walks, lasts = np.nonzero(arrivals.needed)
        outputs = np.empty(len(walks))
        for batch in game.batches(len(walks), self.batch_size):
            outputs[batch] = self._model(places[walks[batch]] <= lasts[batch, None])
        return Steps.around(arrivals, outputs)


def rows_per_batch(cells: Cells, n_units: int = 0) -> int:
    """How many coalitions fit in a batch, with their masks, features and first-layer units."""
    return max(MODEL_BATCH // max(cells.n_players, cells.width, n_units, 1), 1)
