"""Charts of many rows of one table, which share their players."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tdaxai.explanation import Explanations
from tdaxai.plots.chart import Chart
from tdaxai.plots.credits import grouped_bars


def mean_credits(results: Explanations) -> Chart:
    """Each player's mean absolute credit, with a bar for each class."""
    index = results.shared_players().index
    means = {}
    rough = []
    for group in results.by_target().values():
        means[group[0].quantity] = np.abs(group.values).mean(axis=0)
        rough.append(np.any([result.rough for result in group], axis=0))
    table = pd.DataFrame(means, index)
    return grouped_bars("Mean absolute credit", "credit", table, rough=np.column_stack(rough))


def top_shares(results: Mapping[str, Explanations], k: int | None = None) -> Chart:
    """How often each player is in the top k, with a bar for each named batch and each class."""
    table = pd.concat([batch.top_share(k) for batch in results.values()], axis=1)
    series = [
        (name, group[0].quantity)
        for name, batch in results.items()
        for group in batch.by_target().values()
    ]
    is_one_quantity = len({quantity for _, quantity in series}) == 1
    table.columns = [
        name if name and is_one_quantity else f"{name} {quantity}".strip()
        for name, quantity in series
    ]
    return grouped_bars("In the top k", "share of rows", table, n=8)
