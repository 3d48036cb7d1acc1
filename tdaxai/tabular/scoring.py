"""A user's model on the rows of a table: its checked scores, and the game that they make."""

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.checks import check_repeatable
from tdaxai.models.model import Model
from tdaxai.tabular.game import TableGame
from tdaxai.tabular.table import Table

N_WITNESSES = 16


def score_sample(
    model: Model, table: Table, sample: Floats, background_scores: Floats
) -> tuple[Floats, int]:
    """A sample's scores and the rows spent, once it is sure that the model repeats its answers.

    The sample is scored alone, and then again among some background rows.
    """
    [scores] = table.apply(model.scores, sample[None])
    spaced = np.linspace(len(table.rows) - 1, 0, min(N_WITNESSES, len(table.rows)))
    witnesses = spaced.astype(np.int64)
    rows = np.vstack([sample, table.rows[witnesses]])

    def ask() -> Floats:
        return table.apply(model.scores, rows)

    earlier = np.vstack([scores, background_scores[witnesses]])
    spread = float(np.ptp(np.vstack([scores, background_scores]), axis=0).max())
    check_repeatable(model, earlier, ask(), ask, spread)
    return scores, 1 + len(rows)


def game_of(
    model: Model,
    column: int,
    table: Table,
    sample: Floats,
    prediction: float,
    background_scores: Floats,
    weights: Floats,
) -> TableGame:
    """The game in which the model itself is called on mixes of the sample and the background."""
    return TableGame(
        score=lambda rows: table.apply_in_place(model.scores, rows)[:, column],
        sample=sample,
        prediction=prediction,
        rows=table.rows,
        row_scores=background_scores,
        weights=weights,
        batch_size=table.batch_size,
    )
