"""The result of every method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation:
    """One prediction, shared out among its players: a diagram's points or a table's features.

    Attributes
    ----------
    values : ndarray
        A credit per player, in the order of the input's rows (diagrams) or columns (tables).
    base_value, prediction : float
        The model's output on the empty diagram (or its mean over the background) and on the
        sample. The credits add up to the difference, except in a top-k result.
    lower, upper : ndarray
        Confidence bounds; equal to `values` when the result is exact.
    exact, converged : bool
        Whether no sampling was needed, and whether the tolerance was met.
    method, output, target
        The algorithm that ran, the kind of output explained, and its class or column.
    is_class : bool
        Whether `target` is a class.
    notes : tuple of str
        What a reader should know, such as why a slower method ran.
    n_samples, n_evaluations : int
        Samples drawn, and rows given to the model.
    finalists : ndarray or None
        Top-k only: the top k players and their ties.
    pruned_at : ndarray or None
        Top-k only: the sample at which each player was pruned, or -1 if it never was.
    threshold : float or None
        Top-k only: θ, the absolute credit that a player had to be able to reach.
    columns, data
        Tables only: the features' labels, and the sample's values.
    points, dims : ndarray or None
        Diagrams only: birth and death, and the degree where it is known.
    sources : ndarray or None
        Averaged diagrams only: the diagram that each point comes from.
    """

    values: Floats
    lower: Floats
    upper: Floats
    base_value: float
    prediction: float
    method: str
    output: str
    target: Any = None
    is_class: bool = True
    scale: str | None = None
    exact: bool = True
    converged: bool = True
    notes: tuple[str, ...] = ()
    n_samples: int = 0
    n_evaluations: int = 0
    finalists: Ints | None = None
    pruned_at: Ints | None = None
    threshold: float | None = None
    columns: tuple[Any, ...] | None = None
    data: Any = None
    points: Floats | None = None
    dims: Ints | None = None
    sources: Ints | None = None

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = {name: _frozen(a) for name, a in state.items() if isinstance(a, np.ndarray)}
        vars(self).update(state | arrays)

    @cached_property
    def names(self) -> tuple[Any, ...]:
        """A label per player."""
        if self.points is None:
            return self.columns or tuple(f"x{index}" for index in range(len(self.values)))
        degrees = [""] * len(self.points) if self.dims is None else [f"H{q} " for q in self.dims]
        return tuple(
            f"#{row} {degree}({birth:.3g}, {death:.3g})"
            for row, (degree, (birth, death)) in enumerate(zip(degrees, self.points, strict=True))
        )

    @cached_property
    def top(self) -> Ints:
        """Players by falling absolute credit: all of them, or the top k and their ties."""
        players = np.arange(len(self.values)) if self.finalists is None else self.finalists
        return _frozen(players[np.argsort(-np.abs(self.values[players]), kind="stable")])

    @property
    def rough(self) -> Bools:
        """Which credits were left as rough estimates when their players were pruned."""
        if self.pruned_at is None:
            return np.zeros(len(self.values), dtype=bool)
        return (self.pruned_at >= 0) & (self.lower < self.upper)

    @property
    def subject(self) -> str:
        """What was explained, such as "margin of class 3"."""
        kind = "of class" if self.is_class else "in column"
        return self.output if self.target is None else f"{self.output} {kind} {self.target}"

    def describe(self) -> str:
        """One sentence: what was explained, from where to where, and how well."""
        if self.exact:
            state = f"exact ({self.method})"
        else:
            widest = ((self.upper - self.lower)[~self.rough] / 2).max(initial=0.0)
            state = f"±{widest:.2g} after {self.n_samples:,} samples, "
            state += "converged" if self.converged else "not converged"
        return (
            f"The {self.subject} goes from {self.base_value:.4g} at the baseline "
            f"to {self.prediction:.4g}; {state}."
        )

    def to_frame(self) -> pd.DataFrame:
        """A row per player, in the input's order."""
        about = {"diagram": self.sources, "dim": self.dims, "data": self.data}
        if self.points is not None:
            about |= {"birth": self.points[:, 0], "death": self.points[:, 1]}
        table = {name: column for name, column in about.items() if column is not None}
        table |= {"credit": self.values, "lower": self.lower, "upper": self.upper}
        if self.finalists is not None:
            table["top"] = np.isin(np.arange(len(self.values)), self.finalists)
            table |= {"rough": self.rough, "pruned_at": self.pruned_at}
        return pd.DataFrame(table, index=pd.Index(self.names, tupleize_cols=False), copy=True)

    def to_shap(self) -> Any:
        """A `shap.Explanation`. A top-k result gets one entry for all other players.

        A point's `data` is its persistence.
        """
        import shap

        names = np.array([str(name) for name in self.names], dtype=object)
        values = self.values
        data = self.data if self.points is None else self.points[:, 1] - self.points[:, 0]
        if self.finalists is not None and len(self.top) < len(values):
            rest = self.prediction - self.base_value - values[self.top].sum()
            names = np.append(names[self.top], f"{len(values) - len(self.top)} others")
            values = np.append(values[self.top], rest)
            data = np.append(data[self.top], np.nan)
        if not len(values):
            return shap.Explanation(values.copy(), self.base_value)
        return shap.Explanation(
            values.copy(), self.base_value, np.array(data), feature_names=names.tolist()
        )

    def plot(self) -> "Figure":
        """A matplotlib figure of the largest credits, and of the diagram if there is one."""
        from tdaxai import plots

        return plots.explanation(self)

    def _repr_html_(self) -> str:
        from tdaxai import plots

        return plots.to_html(self)

    def __repr__(self) -> str:
        leaders = [f"  {self.values[i]:+.4g}  {self.names[i]}" for i in self.top[:5]]
        return "\n".join([self.describe(), *leaders, *self.notes])


class Explanations(Sequence[Explanation]):
    """The explanations of several samples, in their order."""

    def __init__(self, explanations: Iterable[Explanation]) -> None:
        self._items = tuple(explanations)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return Explanations(self._items[index]) if isinstance(index, slice) else self._items[index]

    @property
    def values(self) -> Any:
        """For tables an array of (rows, features); for diagrams a list with an array each."""
        values = [item.values for item in self]
        return values if self and self[0].points is not None else np.array(values)

    @property
    def base_values(self) -> Floats:
        """Each explanation's base value."""
        return np.array([item.base_value for item in self])

    @property
    def predictions(self) -> Floats:
        """Each explanation's prediction."""
        return np.array([item.prediction for item in self])

    def by_target(self) -> dict[Any, "Explanations"]:
        """The explanations of each class apart, since credits for two classes do not compare."""
        targets = sorted({item.target for item in self}, key=str)
        return {t: Explanations(item for item in self if item.target == t) for t in targets}

    def top_share(self, k: int | None = None) -> pd.DataFrame:
        """How often each feature is in the top (cut to `k` if given), in a column per class."""
        if not self or self[0].points is not None:
            raise ValueError("top_share compares rows of a table; diagrams share no players.")
        names = self[0].names
        shares = {}
        for group in self.by_target().values():
            picks = np.concatenate([item.top[:k] for item in group])
            shares[group[0].subject] = np.bincount(picks, minlength=len(names)) / len(group)
        return pd.DataFrame(shares, index=pd.Index(names, tupleize_cols=False))

    def to_frame(self) -> pd.DataFrame:
        """A row per sample and player."""
        frames = [item.to_frame().assign(target=[item.target] * len(item.values)) for item in self]
        if not frames:
            return pd.DataFrame()
        return pd.concat(frames, keys=range(len(frames)), names=["sample", "player"])

    def to_shap(self) -> Any:
        """A `shap.Explanation` of (rows, features), for table rows explained for one class."""
        import shap

        if not self or self[0].points is not None:
            raise ValueError("Diagrams share no players. Call to_shap() on one explanation.")
        if len(self.by_target()) > 1:
            raise ValueError(
                f"These rows explain different classes, {list(self.by_target())}. "
                "Explain them with one target, or export by_target()[label]."
            )
        data = np.array([item.data for item in self])
        names = [str(n) for n in self[0].names]
        return shap.Explanation(self.values, self.base_values, data, feature_names=names)

    def plot(self) -> "Figure":
        """For each class, where in the diagram credit lies, or which features carry it."""
        from tdaxai import plots

        return plots.summary(self)

    def __repr__(self) -> str:
        n_exact = sum(item.exact for item in self)
        return f"<{len(self)} explanations, {n_exact} of them exact>"


def _frozen(array: Any) -> Any:
    array = array.copy()
    array.setflags(write=False)
    return array
