"""What tdaxai needs to know about one kind of model."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from tdaxai.models.structure import Member, Structure, Transformation

Flatten = Callable[[Any], list[Any]]


class Adapter:
    """How to call a model. For a library that tdaxai does not know, subclass this.

    Define `scores`, and `gradient` if you have one. Pass an instance wherever a model is taken.

    Parameters
    ----------
    model
        Any object, which is kept as ``self.model``.

    Attributes
    ----------
    outputs : sequence of str
        Which of "margin", "probability" and "prediction" `scores` can give. The first is the
        default.
    classes : sequence or None
        A classifier's labels, in the order of its columns.
    input_names : sequence or None
        The names of the columns that the model takes. A table is matched to them.
    n_inputs : int or None
        The number of those columns.
    resolution : float
        The relative precision of the scores. Those in single precision are recognised.

    Examples
    --------
    >>> import tdaxai as tx
    >>> class Product(tx.Adapter):
    ...     def scores(self, rows, output):
    ...         return self.model * rows[:, 0] * rows[:, 1]
    ...     def gradient(self, rows, output):
    ...         return self.model * rows[:, ::-1]
    >>> result = tx.PathExplainer(Product(3), [0, 0]).explain([1, 2])
    >>> result.values.round(9), result.exact
    (array([3., 3.]), True)
    """

    outputs: Sequence[str] = ("prediction",)
    classes: Sequence[Any] | None = None
    input_names: Sequence[Hashable] | None = None
    n_inputs: int | None = None
    resolution: float = 1e-9

    def __init__(self, model: Any = None) -> None:
        self.model = model

    def scores(self, rows: Any, output: str) -> ArrayLike:
        """One of the `outputs` for a table of rows, which comes in the background's form.

        Return a number or a row of numbers for each. A classifier gives a column per class; or
        one margin for the second of two classes; or, as its prediction, a label.
        """
        raise NotImplementedError(f"{type(self).__name__} must define scores(rows, output).")

    def gradient(self, rows: Any, output: str) -> ArrayLike:
        """The gradient of `scores`, as (rows, features) or (rows, columns, features).

        If it is not defined, paths differentiate the scores numerically.
        """
        raise NotImplementedError

    def scale(self, output: str) -> str:
        """What an output is in a user's words, such as "log-odds"."""
        return output

    # The library adapters also say what is inside a model. All of it is checked before use.

    @staticmethod
    def take_apart(model: Any, flatten: Flatten) -> list[Any]:
        """The steps of a wrapper that only passes data through them, else the model alone."""
        return [model]

    @staticmethod
    def native_state(model: Any) -> Hashable:
        """Something that changes with training, for a model whose state is not in Python."""
        return None

    @staticmethod
    def transformation(step: Any, n_inputs: int) -> Transformation | None:
        """What a transformer does to its columns, or None if that is not known."""
        return None

    def structure(self, output: str) -> Structure | None:
        """What computes an output, or None if that is not known."""
        return None

    def members(self) -> list[Member]:
        """The models inside, if the outputs depend on the rows through those alone."""
        return []

    def method_output(self, name: str) -> str | None:
        """The output that one of the model's methods returns, if it is one."""
        return None
