"""Whole permutations followed down a model's trees, which costs less than a call per arrival."""

import numpy as np

from tdaxai.landscapeshap.sampled.arrivals import Arrivals, Steps, by_player
from tdaxai.landscapeshap.sampled.cells import MAX_WORK
from tdaxai.landscapeshap.trees.split_counts import Counts, sums_along
from tdaxai.models.trees.ensemble import Ensemble
from tdaxai.sampling.game import batches


class TreeWalker:
    """Plays permutations under one score column of trees whose splits are counts of points."""

    def __init__(self, counts: Counts, ensemble: Ensemble, column: int, n_players: int) -> None:
        # A link needs the sums of all columns.
        columns = [column] if ensemble.link is None else slice(None)
        self._values = np.ascontiguousarray(ensemble.value[:, columns])
        self._offset = ensemble.offset[columns]
        self._link = ensemble.link
        self._column = column
        self._counts = counts
        self._n_players = n_players
        n_layers = counts.needs[counts.sizes >= counts.needs].max(initial=1)
        work_per_order = len(counts.players) * int(n_layers) + self._values.size
        self._batch_orders = MAX_WORK // work_per_order

    def steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        """The outputs around each measured arrival. None is skipped, since that saves nothing."""
        n_orders, n_places = arrivals.players.shape
        places = by_player(np.arange(1, n_places + 1), arrivals.players, self._n_players)
        stops = arrivals.stops
        needed = arrivals.needed
        parts = []
        for batch in batches(n_orders, self._batch_orders):
            along = sums_along(self._counts, self._values, places[batch], stops[batch])
            parts.append(along[:, 1 : n_places + 1][needed[batch]])
        sums = np.concatenate(parts) + self._offset
        outputs = sums[:, 0] if self._link is None else self._link(sums)[:, self._column]
        return Steps.around(arrivals, outputs)
