"""The result of every method: one explanation, or those of several samples."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.players import Players, read_players

if TYPE_CHECKING:
    import shap
    from matplotlib.figure import Figure

Array = TypeVar("Array", bound=np.ndarray)
N_PRINTED = 5
# What the remainder is called when every player is shown.
SAMPLING_ERROR = "sampling error"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation:
    """One prediction, shared out among its players: a diagram's points or a table's features.

    It is immutable, and can be pickled.

    Attributes
    ----------
    values : ndarray
        A credit per player, in the order of the input's rows (diagrams) or columns (tables).
    lower, upper : ndarray
        Confidence bounds. They equal `values` if nothing was sampled.
    base_value, prediction : float
        The model's output on the empty diagram (or its mean over the background) and on the
        sample. The credits add up to the difference, except in a sampled top-k result.
    method : str
        The algorithm that ran.
    output : str
        The kind of output that was explained, as the keyword `output` names it.
    target
        The class or column that was explained, or None if the model has just one.
    is_class : bool
        Whether `target` is a class.
    scale : str or None
        The output in plain words, such as "log-odds" or "log of the prediction".
    exact : bool
        Whether the credits took neither sampling nor numerical differentiation.
    converged : bool
        Whether the tolerance was met.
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
    columns : tuple or None
        Tables only: the features' labels.
    data : ndarray or None
        Tables only: the sample's values.
    points, dims : ndarray or None
        Diagrams only: birth and death, and the degree where it is known.
    sources : ndarray or None
        Averaged diagrams only: the diagram that each point comes from.

    Examples
    --------
    >>> from tdaxai import TopShapExplainer
    >>> result = TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0], [2, 0]]).explain([2, 5])
    >>> result
    The prediction goes from 3 at the baseline to 11; exact (enumeration).
      +5  x1
      +3  x0
    >>> result.values, result.top
    (array([3., 5.]), array([1, 0]))
    """

    values: Floats
    lower: Floats
    upper: Floats
    base_value: float
    prediction: float
    method: str
    output: str
    target: Hashable = None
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
    columns: tuple[Hashable, ...] | None = None
    data: NDArray[Any] | None = None
    points: Floats | None = None
    dims: Ints | None = None
    sources: Ints | None = None

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __getstate__(self) -> dict[str, Any]:
        # Without the cached properties, a pickle names no class of ours but this one.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = _read_only(value) if isinstance(value, np.ndarray) else value

    @cached_property
    def players(self) -> Players:
        """The object that names and tabulates the players."""
        return read_players(
            len(self.values),
            columns=self.columns,
            data=self.data,
            points=self.points,
            dims=self.dims,
            sources=self.sources,
        )

    @property
    def names(self) -> tuple[Any, ...]:
        """A name for each player."""
        return self.players.names

    @cached_property
    def top(self) -> Ints:
        """Players by falling absolute credit: all of them, or the top k and their ties."""
        players = np.arange(len(self.values)) if self.finalists is None else self.finalists
        order = np.argsort(-np.abs(self.values[players]), kind="stable")
        return _read_only(players[order])

    @property
    def pruned(self) -> Bools:
        """Which players dropped out of a search for the top k."""
        if self.pruned_at is None:
            return np.zeros(len(self.values), dtype=bool)
        return self.pruned_at >= 0

    @property
    def rough(self) -> Bools:
        """Which credits were left as rough estimates when their players were pruned."""
        return self.pruned & (self.lower < self.upper)

    @property
    def sampled(self) -> bool:
        """Whether the credits are estimates with intervals.

        A result that is neither sampled nor exact comes from numerical differentiation.
        """
        return not self.exact and (self.n_samples > 0 or bool((self.lower < self.upper).any()))

    @property
    def adds_up(self) -> bool:
        """Whether the credits sum to ``prediction - base_value``. A sampled top k's do not."""
        return self.finalists is None or not self.sampled

    @property
    def subject(self) -> str:
        """The `output` with its target, such as "margin of class 3". It keys `top_share`."""
        return self._with_target(self.output)

    @property
    def scale_name(self) -> str:
        """The `scale`, or the `output` of a result that has none."""
        return self.scale or self.output

    @property
    def quantity(self) -> str:
        """The scale with its target, such as "log-odds of class 3", for sentences and axes."""
        return self._with_target(self.scale_name)

    def describe(self) -> str:
        """Say in one sentence what was explained, from where to where, and how well."""
        return (
            f"The {self.quantity} goes from {self.base_value:.4g} at the baseline "
            f"to {self.prediction:.4g}; {self._accuracy()}."
        )

    def remainder(self, players: Ints) -> float:
        """The part of ``prediction - base_value`` that these players' credits leave open.

        It is better known than the sum of the other credits, which may be rough.
        """
        return self.prediction - self.base_value - float(self.values[players].sum())

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the result.

        Returns
        -------
        DataFrame
            A row per player, in the input's order: what is known about it, and then `credit`,
            `lower` and `upper`. A top-k result also has `top`, `rough` and `pruned_at`.
        """
        columns: dict[str, Any] = {"credit": self.values, "lower": self.lower, "upper": self.upper}
        if self.finalists is not None:
            columns["top"] = np.isin(np.arange(len(self.values)), self.finalists)
            columns["rough"] = self.rough
            columns["pruned_at"] = self.pruned_at
        return pd.DataFrame(self.players.facts() | columns, index=self.players.index, copy=True)

    def to_shap(self) -> "shap.Explanation":
        """Export the result for shap's plots.

        Returns
        -------
        shap.Explanation
            Its values lead from the base value to the prediction. A top-k result gives its top
            players, and one entry for all others. A point's `data` is its persistence.
        """
        from tdaxai.shap_export import export_result

        return export_result(self)

    def plot(self) -> "Figure":
        """Draw the largest credits, beside the diagram or the top k's intervals.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from tdaxai import plots

        return plots.explanation(self)

    def _with_target(self, output: str) -> str:
        if self.target is None:
            return output
        return f"{output} {'of class' if self.is_class else 'in column'} {self.target}"

    def _accuracy(self) -> str:
        if self.exact:
            return f"exact ({self.method})"
        if not self.sampled:
            return f"by numerical differentiation ({self.method})"
        half_widths = (self.upper - self.lower) / 2
        widest = half_widths[~self.rough].max(initial=0.0)
        scope = f" on the top {len(self.top):,}" if self.rough.any() else ""
        verdict = "converged" if self.converged else "not converged"
        return f"±{widest:.2g}{scope} after {self.n_samples:,} samples, {verdict}"

    def _repr_html_(self) -> str:
        from tdaxai import plots

        return plots.to_html(self)

    def __repr__(self) -> str:
        leaders = [
            f"  {self.values[player]:+.4g}  {self.names[player]}" for player in self.top[:N_PRINTED]
        ]
        return "\n".join([self.describe(), *leaders, *self.notes])


class Explanations(Sequence[Explanation]):
    """The explanations of several samples, in their order.

    Parameters
    ----------
    explanations : iterable of Explanation

    Examples
    --------
    >>> from tdaxai import TopShapExplainer
    >>> explainer = TopShapExplainer(lambda rows: rows @ [3, 1], [[0, 0]])
    >>> results = explainer.explain_many([[1, 1], [1, 5], [2, 0]])
    >>> results.values
    array([[3., 1.],
           [3., 5.],
           [6., 0.]])
    >>> results.top_share(1).round(2)
        prediction
    x0        0.67
    x1        0.33
    """

    def __init__(self, explanations: Iterable[Explanation]) -> None:
        self._items = tuple(explanations)

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Explanation: ...

    @overload
    def __getitem__(self, index: slice) -> "Explanations": ...

    def __getitem__(self, index: int | slice) -> "Explanation | Explanations":
        if isinstance(index, slice):
            return Explanations(self._items[index])
        return self._items[index]

    @property
    def values(self) -> Floats | list[Floats]:
        """For tables an array of (rows, features); for diagrams a list with an array each."""
        values = [result.values for result in self]
        return np.array(values) if all(result.players.are_shared for result in self) else values

    @property
    def base_values(self) -> Floats:
        """Each explanation's base value."""
        return np.array([result.base_value for result in self])

    @property
    def predictions(self) -> Floats:
        """Each explanation's prediction."""
        return np.array([result.prediction for result in self])

    def shared_players(self) -> Players:
        """The players that all results have in common. It is an error if there are none."""
        if not self:
            raise ValueError("There are no explanations, so they share no players.")
        players = self[0].players
        if not players.are_shared:
            raise ValueError(
                f"Each sample has {players.noun}s of its own, so these results share no players. "
                "Use one explanation at a time, or to_frame()."
            )
        for index, result in enumerate(self):
            if result.names != players.names:
                raise ValueError(
                    f"Explanation {index} has other {players.noun}s than the first, so they share "
                    "no players. Keep the results for each table apart."
                )
        return players

    def by_target(self) -> dict[Any, "Explanations"]:
        """Split the results by class, since credits for two classes do not compare.

        Returns
        -------
        dict
            The `Explanations` of each target.
        """
        targets = sorted({result.target for result in self}, key=str)
        return {
            target: Explanations(result for result in self if result.target == target)
            for target in targets
        }

    def top_share(self, k: int | None = None) -> pd.DataFrame:
        """Count how often each feature of a table is in the top.

        Parameters
        ----------
        k : int or None
            Cut each result's `top` to this length.

        Returns
        -------
        DataFrame
            The share of the rows, for each feature. Each class has a column, named by its
            `subject`.
        """
        players = self.shared_players()
        shares = {}
        for group in self.by_target().values():
            picks = np.concatenate([result.top[:k] for result in group])
            counts = np.bincount(picks, minlength=len(players.names))
            shares[group[0].subject] = counts / len(group)
        return pd.DataFrame(shares, index=players.index)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate all results.

        Returns
        -------
        DataFrame
            A row per sample and player, with the columns of `Explanation.to_frame` and `target`.
        """
        if not self:
            return pd.DataFrame()
        frames = [
            result.to_frame().assign(target=[result.target] * len(result.values)) for result in self
        ]
        return pd.concat(frames, keys=range(len(frames)), names=["sample", "player"])

    def to_shap(self) -> "shap.Explanation":
        """Export rows of a table, explained for one class, for shap's plots.

        Returns
        -------
        shap.Explanation
            Of shape (rows, features). Each row leads from its base value to its prediction.
            After a sampled search for the top k, the features that are rough in some row and in
            the top of none share one last column. A feature in the top of one row keeps its
            rough estimate in the others, with its interval in `lower_bounds` and `upper_bounds`.
        """
        from tdaxai.shap_export import export_results

        return export_results(self)

    def plot(self) -> "Figure":
        """Draw, for each class, where in the diagram credit lies, or which features carry it.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from tdaxai import plots

        return plots.summary(self)

    def __repr__(self) -> str:
        n_exact = sum(result.exact for result in self)
        return f"<{len(self)} explanations, {n_exact} of them exact>"


def _read_only(array: Array) -> Array:
    array = array.copy()
    array.setflags(write=False)
    return array
