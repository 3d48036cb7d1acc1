"""Results in the form that shap's plots take."""

import numpy as np
import shap

from tdaxai.compiled import Ints
from tdaxai.explanation import SAMPLING_ERROR, Explanation, Explanations
from tdaxai.players import Players


def export_result(result: Explanation) -> shap.Explanation:
    """One result, as `Explanation.to_shap` describes it."""
    if not len(result.values):
        return shap.Explanation(result.values.copy(), result.base_value)
    is_whole = result.adds_up and len(result.top) == len(result.values)
    shown = np.arange(len(result.values)) if is_whole else result.top
    entries = _entries(result, shown, with_remainder=not is_whole)
    names = _names(result.players, shown, with_remainder=not is_whole)
    return shap.Explanation(base_values=result.base_value, feature_names=names, **entries)


def export_results(results: Explanations) -> shap.Explanation:
    """The rows of a table, as `Explanations.to_shap` describes them."""
    players = results.shared_players()
    targets = list(results.by_target())
    if len(targets) > 1:
        raise ValueError(
            f"These rows explain different classes, {targets}. "
            "Explain them with one target, or export by_target()[label]."
        )
    is_shown = ~np.any([result.rough for result in results], axis=0)
    for result in results:
        is_shown[result.top] = True
    shown = np.flatnonzero(is_shown)
    with_remainder = not all(result.adds_up for result in results)
    rows = [_entries(result, shown, with_remainder) for result in results]
    if with_remainder:
        for row, result in zip(rows, results, strict=True):
            row.update(_bounds(result, shown))
    entries = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    names = _names(players, shown, with_remainder)
    return shap.Explanation(base_values=results.base_values, feature_names=names, **entries)


def _entries(result: Explanation, shown: Ints, with_remainder: bool) -> dict[str, np.ndarray]:
    """One result's credits and data for some of its players, under shap's keywords."""
    values = result.values[shown]
    data = result.players.data[shown]
    if with_remainder:
        values = np.append(values, result.remainder(shown))
        data = np.append(data, np.nan)
    return {"values": values, "data": data}


def _bounds(result: Explanation, shown: Ints) -> dict[str, np.ndarray]:
    """The intervals of some players and of their remainder, under shap's keywords."""
    remainder = result.remainder(shown)
    room_below = (result.values - result.lower)[shown].sum()
    room_above = (result.upper - result.values)[shown].sum()
    # The remainder is lowest when all the credits shown are at their highest.
    return {
        "lower_bounds": np.append(result.lower[shown], remainder - room_above),
        "upper_bounds": np.append(result.upper[shown], remainder + room_below),
    }


def _names(players: Players, shown: Ints, with_remainder: bool) -> list[str]:
    names = [str(players.names[player]) for player in shown]
    if with_remainder:
        n_others = len(players.names) - len(shown)
        names.append(f"{n_others} others" if n_others else SAMPLING_ERROR)
    return names
