"""The one check: a formula is used only if it gives the user's model's own output.

Each method chooses the rows to compare on. They include its ends, and rows between them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.affine import Linear
from tdaxai.models.formula import (
    BorderPart,
    Composite,
    Formula,
    FunctionOfTrees,
    Opaque,
    TreePart,
    TreeScore,
)
from tdaxai.models.model import SINGLE_RESOLUTION, Model
from tdaxai.models.preprocessing import Inputs

UNFAITHFUL = "The model's structure, as read, does not give its own output, so it was only called."
SCORE_ROWS_ALONE = (
    "It must score each row on its own: do not scale by the batch, put a network with batch "
    "normalisation in evaluation mode, and scale features whose size swamps its precision."
)
# Shares of the spread of the model's scores.
LARGEST_ROUNDING = 1e-2
LARGEST_BATCH_EFFECT = 1e-4


class Verdict(NamedTuple):
    """Whether a formula gives the model's own output.

    Attributes
    ----------
    rounding : float
        How far the model's own arithmetic in single precision takes it from the formula, where
        that is more than the last digits of its output. In double precision the two agree.
    """

    is_faithful: bool
    rounding: float = 0.0


def compare(
    formula: Formula,
    model: Model,
    column: int,
    inputs: Inputs,
    rows: Floats,
    own: Floats,
    size: float = 0.0,
) -> Verdict:
    """Compare a formula with the model's `own` scores in a column, whose usual size is `size`."""
    if isinstance(formula, Opaque):
        return Verdict(True)
    try:
        copied = formula(inputs, rows)
    except Exception:  # the model took these rows, so the fault lies in the reading
        return Verdict(False)
    rounds_inputs = bool(inputs.single_columns) and not formula.is_flat
    if agrees(model, copied, own, formula, size, SINGLE_RESOLUTION * rounds_inputs):
        return Verdict(all(_trees_agree(trees, inputs, rows) for trees in _hidden_trees(formula)))
    # Trees do not round a little: they take another branch.
    if formula.tree_parts() or not inputs.single_columns:
        return Verdict(False)
    doubles = inputs.as_doubles()
    unrounded = doubles.apply(model.scores, rows)[:, column]
    rounding = float(np.abs(copied - own).max())
    is_small = rounding <= LARGEST_ROUNDING * max(float(np.ptp(own)), size)
    is_faithful = is_small and agrees(model, formula(doubles, rows), unrounded, formula, size)
    return Verdict(is_faithful, rounding)


def agrees(
    model: Model,
    copied: Floats,
    own: Floats,
    formula: Formula | None = None,
    size: float = 0.0,
    resolution: float = 0.0,
) -> bool:
    """Whether some scores are the model's own, but for rounding.

    Rounding is relative to the largest of the scores, their usual `size`, and what the `formula`
    adds up. It has the coarsest of the model's resolution, its trees' and `resolution`.
    """
    sizes = [size, np.abs(own).max(initial=0.0)]
    resolutions = [resolution, model.resolution]
    if formula is not None:
        for trees in formula.tree_parts():
            sizes.append(trees.magnitude)
            resolutions.append(trees.ensemble.resolution)
        if isinstance(formula, Composite) and isinstance(formula.head, Linear):
            # Where a large offset cancels, only its last digits are lost.
            sizes.append(1e-4 * abs(formula.head.offset))
    slack = max(resolutions) * max(sizes) + 1e-13
    return copied.shape == own.shape and bool(np.abs(copied - own).max(initial=0.0) <= slack)


def check_repeatable(
    model: Model, earlier: Floats, later: Floats, ask_again: Callable[[], Floats], spread: float
) -> None:
    """Refuse a model whose answers for a row differ beyond its rounding.

    `earlier` and `later` are its scores for the same rows in two different batches, and
    `ask_again` repeats the later call. `spread` is the range of its scores.
    """
    is_single = (later.astype(np.float32) == later).all() and (later != np.round(later)).any()
    resolution = SINGLE_RESOLUTION * is_single
    if agrees(model, later, earlier, resolution=resolution):
        return
    again = ask_again()
    if not agrees(model, again, later, resolution=resolution):
        raise ValueError(
            f"The model gave {_furthest_apart(later, again)} when asked twice about one row, so "
            "it is random. Switch off its noise, such as dropout, or pass the mean of its answers."
        )
    if _is_beyond_rounding(np.abs(later - earlier).max(), np.abs(later).max(), spread):
        raise ValueError(
            f"The model gave {_furthest_apart(earlier, later)} when asked twice about one row, "
            f"among different rows. {SCORE_ROWS_ALONE}"
        )


def check_sum(values: Floats, base_value: float, prediction: float, spread: float) -> None:
    """Refuse enumerated credits that miss the ends, which the enumeration has scored again."""
    gap = abs(base_value + values.sum() - prediction)
    size = max(abs(base_value), abs(prediction))
    if _is_beyond_rounding(gap, size, max(spread, np.abs(values).sum())):
        raise ValueError(
            f"The model's answers moved by {gap:.3g} when asked twice about the same rows, among "
            f"different rows. {SCORE_ROWS_ALONE}"
        )


def check_same_columns(model: Model, fitted_on: tuple | None) -> None:
    """Refuse a model that has been fitted again on other columns than it had at first."""
    if model.input_names != fitted_on:
        raise ValueError(
            f"The model was fitted again, on the columns {model.input_names} instead of "
            f"{fitted_on}. Make a new explainer for it."
        )


def _is_beyond_rounding(gap: float, size: float, spread: float) -> bool:
    # A model may compute in single precision inside, which rounds by the size of the batch.
    return gap > LARGEST_BATCH_EFFECT * spread + 1e-6 * size


def _furthest_apart(first: Floats, second: Floats) -> str:
    at = np.abs(first - second).argmax()
    return f"{first.flat[at]:.12g} and {second.flat[at]:.12g}"


def _hidden_trees(formula: Formula) -> list[TreePart]:
    """The models of trees that say where a formula jumps, but take no part in its value."""
    parts = [part for part in formula.jumping_parts() if isinstance(part, FunctionOfTrees)]
    members = dict.fromkeys(trees for part in parts for trees in part.members)
    return [trees for trees in members if not isinstance(trees, BorderPart)]


def _trees_agree(trees: TreePart, inputs: Inputs, rows: Floats) -> bool:
    copied = trees.ensemble.linked(trees.state(inputs, rows))
    own = inputs.apply(trees.model.scores, rows)
    return agrees(trees.model, copied, own, TreeScore(trees, 0))
