"""Credit for a table's features, along paths from references to the sample."""

import copy
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats, Ints
from tdaxai.explainer import Explainer
from tdaxai.explanation import Explanation
from tdaxai.models.checks import check_same_columns
from tdaxai.models.model import Model
from tdaxai.models.refits import WhileFitted
from tdaxai.models.steps import flatten
from tdaxai.paths import solve
from tdaxai.paths.background import Background, Scored
from tdaxai.paths.geometry.discrete import Discreteness, find_features
from tdaxai.paths.geometry.likely import Cost, Neighbourhood
from tdaxai.paths.geometry.routes import Path, lay_paths
from tdaxai.paths.geometry.segments import Segments
from tdaxai.paths.problem import Problem
from tdaxai.paths.readings import Gradient, Readings
from tdaxai.paths.settings import PathSettings
from tdaxai.paths.trace import Ruler, Trace, mean_distance, trace_path
from tdaxai.progress import progress
from tdaxai.tabular.table import Table, split_rows

ORDERS_IN_A_TRACE = 1024

# Features by name or position.
Order = Iterable[Hashable] | None


class Row(NamedTuple):
    """A sample that has been read, and the table that can decode it."""

    table: Table
    numbers: Floats


class PathExplainer(Explainer):
    """Share out the change in a model's output along paths from references to the sample.

    Parameters
    ----------
    model : estimator, pipeline or function
        A fitted model, or a function from a table of rows to a number (or a row) for each.
    background : array, DataFrame or sparse matrix
        One reference or many. The credits are the mean over all of them.
    path : {"straight", "interventional", "serial", "likely"} or callable
        Generalized Integrated Gradients; Shapley values; serial cost sharing; the most probable
        chain through the data; or ``path(reference, sample)``, which returns a polyline.
    discrete : "auto", list, bool or None
        The features that switch whole, by name or position. Auto finds those with two values in
        the data. Booleans, categories and features missing at one end always switch.
    data : table or None
        Tells which features are discrete and where the data lies. By default the background.
    weights : array or None
        A weight for each reference.
    gradient : callable or None
        From rows to the (rows, features) gradient of the explained output, for a model that would
        otherwise be differentiated by differences.
    transition_cost : callable or None
        For the likely path: from two numeric matrices to the cost of each step from a row of the
        first to that row of the second, such as minus its log probability.
    **settings
        The other keywords of `PathSettings`.

    Attributes
    ----------
    table : Table
        Reads rows as numeric vectors and back.
    references, data : ndarray
        The background and the data, as numeric matrices.

    Examples
    --------
    >>> explainer = PathExplainer(lambda rows: rows[:, 0] ** 2 * rows[:, 1], [0, 0])
    >>> explainer.explain([1, 1]).values.round(3)
    array([0.667, 0.333])
    >>> explainer.explain([1, 1], path="interventional").values
    array([0.5, 0.5])
    """

    settings: PathSettings

    @progress("Reading the model and the data")
    def __init__(
        self,
        model: Any,
        background: Any,
        *,
        path: Path = "straight",
        discrete: Any = "auto",
        data: Any = None,
        weights: ArrayLike | None = None,
        gradient: Gradient | None = None,
        transition_cost: Cost | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(PathSettings(path=path, **settings))
        self.model = model
        called = self.model_for(self.settings.output)
        self._fitted_on = called.input_names
        self.table = Table.read(
            background, called.input_names, called.n_inputs, called.ignores_names
        )
        self.data = self.table.rows
        if data is not None:
            self.table, self.data = self._read_many(data, "data")
        self._discreteness = Discreteness(discrete, self.data, self.table.names)
        self._neighbourhood = Neighbourhood(self.data, self.table.coded, transition_cost)
        self._gradient = gradient
        self._readings: WhileFitted[Readings] = WhileFitted()
        self._background = Background(len(self.references), weights)

    @property
    def references(self) -> Floats:
        """The background, as a numeric matrix."""
        return self.table.rows

    @property
    def weights(self) -> Floats:
        """Each reference's share."""
        return self._background.weights

    def model_for(self, output: str = "auto") -> Model:
        return Model(flatten(self.model), output)

    def against(self, references: Any, weights: ArrayLike | None = None) -> "PathExplainer":
        """A cheap copy with other references, which shares the parsed model and the data.

        Parameters
        ----------
        references : row or table
        weights : array or None
            A weight for each reference.

        Returns
        -------
        PathExplainer
        """
        other = copy.copy(self)
        table, rows = self._read_many(references, "references")
        other.table = replace(table, rows=rows)
        other.finished = {}
        other._background = Background(len(rows), weights)
        return other

    def outputs(self, matrix: Any, **settings: Any) -> Floats:
        """The explained output on numeric rows, such as the points of a route.

        Parameters
        ----------
        matrix : array of shape (rows, features)
        **settings
            `output` and `target`. Without a target, each row gives that of its predicted class.

        Returns
        -------
        ndarray of shape (rows,)
        """
        chosen = replace(self.settings, **settings)
        rows = np.array(matrix, dtype=float, ndmin=2)
        model = self._current_readings().model(chosen.output)
        scores = self.table.apply(model.scores, rows)
        columns = model.choose_columns(chosen.target, self.table.decode(rows), scores)
        return scores[np.arange(len(rows)), columns]

    @progress("Laying paths")
    def routes(self, sample: Any, *, order: Order = None, **settings: Any) -> list[Floats]:
        """The path from each reference to a sample.

        Parameters
        ----------
        sample : row
        order : list or None
            The interventional path has a staircase for each order of the features. This lists
            names or positions, and any that it leaves out follow in the table's order.
        **settings
            Keywords of `PathSettings`.

        Returns
        -------
        list of ndarray
            For each reference, a numeric polyline of shape (vertices, features).

        Examples
        --------
        >>> explainer = PathExplainer(lambda rows: rows.sum(axis=1), [0, 0], path="serial")
        >>> explainer.routes([1, 3])[0].tolist()
        [[0.0, 0.0], [1.0, 1.0], [1.0, 3.0]]
        """
        problem = self._problem(sample, settings)
        paths = self._lay(problem, self._order(order))
        return [polyline for _, segments in paths for polyline in segments.polylines()]

    @progress("Tracing a path")
    def trace(
        self, sample: Any, reference: Any = None, *, order: Order = None, **settings: Any
    ) -> Trace:
        """The output, the running credits and the crossings along one path.

        Parameters
        ----------
        sample : row
        reference : row or None
            Where the path starts. It may be left out if the background has just one row.
        order, **settings
            As in `routes`.

        Returns
        -------
        Trace

        Examples
        --------
        >>> trace = PathExplainer(lambda rows: rows @ [1, 2], [0, 0]).trace([1, 1])
        >>> trace.credits[-1].round(9)
        array([1., 2.])
        """
        explainer = self if reference is None else self.against(reference)
        if len(explainer.references) != 1:
            raise ValueError(
                f"A trace follows one path, but there are {len(explainer.references)} references. "
                "Pass one row as the reference."
            )
        problem = explainer._problem(sample, settings)
        [(_, segments)] = self._lay(problem, self._order(order))
        ruler = Ruler(segments, self._neighbourhood.spread, problem.table.coded)
        terms = problem.reading.terms
        effort = problem.effort(ORDERS_IN_A_TRACE)
        return trace_path(terms, problem.table, segments, ruler, problem.scores[0], effort)

    @progress("Measuring paths")
    def straying(self, sample: Any, **settings: Any) -> float:
        """The mean distance from the paths to the nearest row of the data, in standard deviations.

        For the interventional path, each reference gets random orders and their reverses.

        Parameters
        ----------
        sample : row
        **settings
            Keywords of `PathSettings`.

        Returns
        -------
        float
        """
        problem = self._problem(sample, settings)
        n_references, n_features = self.references.shape
        orders = [self._order(None)]
        if problem.settings.path == "interventional":
            shape = (1 if n_features <= 2 else 1 + 16 // n_references, n_references, n_features)
            drawn = np.random.default_rng(problem.settings.random_state).random(shape).argsort()
            orders = [*drawn, *drawn[..., ::-1]]
        about = self.weights, self._neighbourhood, problem.table.coded
        return float(np.mean([mean_distance(self._lay(problem, each), *about) for each in orders]))

    def _split(self, samples: Any) -> list[Any]:
        try:
            table, rows = self.table.with_samples(samples)
        except (TypeError, ValueError):
            return split_rows(samples)  # read one by one, the bad sample is named
        return [Row(table, row) for row in rows]

    def _estimates(self, sample: Any, settings: PathSettings) -> Iterator[Explanation]:
        return solve.estimates(self._problem(sample, vars(settings)), 0)

    def _explain_one(self, sample: Any, settings: PathSettings) -> Iterator[Explanation]:
        return self._explain_batch([sample], settings)

    def _explain_batch(self, samples: list[Any], settings: PathSettings) -> Iterator[Explanation]:
        for table, group in itertools.groupby(map(self._read, samples), lambda row: row.table):
            rows = np.array([row.numbers for row in group])
            scored = self._score(table, rows, settings)
            if scored.has_failed and len(rows) > 1:
                # The reading may still hold for the other rows.
                for row in rows:
                    yield from self._explain_batch([Row(table, row)], settings)
                continue
            results = {
                column: solve.results(self._pose(table, rows, scored, column, settings))
                for column in scored.readings
            }
            yield from (next(results[column]) for column in scored.columns)

    def _read(self, sample: Any) -> Row:
        return sample if isinstance(sample, Row) else Row(*self.table.with_sample(sample))

    def _read_many(self, rows: Any, role: str) -> tuple[Table, Floats]:
        try:
            table, matrix = self.table.with_samples(rows)
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace("sample", role)) from None
        if not len(matrix):
            raise ValueError(f"The {role} must have at least one row.")
        matrix.setflags(write=False)
        return table, matrix

    def _current_readings(self) -> Readings:
        return self._readings.get(self._read_model, self.model)

    def _read_model(self) -> Readings:
        readings = Readings(self.model, self.data.shape[1], self._gradient)
        check_same_columns(readings.model("auto"), self._fitted_on)
        return readings

    def _score(self, table: Table, rows: Floats, settings: PathSettings) -> Scored:
        scored = self._background.score(self._current_readings(), table, rows, settings)
        if scored.has_failed:
            # A native booster can be overwritten in place, which only its scores show.
            self._readings.forget()
            scored = self._background.score(self._current_readings(), table, rows, settings)
        return scored

    def _problem(self, sample: Any, overrides: dict[str, Any]) -> Problem:
        settings = replace(self.settings, **overrides)
        table, row = self._read(sample)
        scored = self._score(table, row[None], settings)
        return self._pose(table, row[None], scored, scored.columns[0], settings)

    def _pose(
        self, table: Table, rows: Floats, scored: Scored, column: int, settings: PathSettings
    ) -> Problem:
        """The problem of those rows for which a column is to be explained."""
        chosen = np.equal(scored.columns, column)
        return Problem(
            model=scored.model,
            column=column,
            reading=scored.readings[column],
            table=table,
            samples=rows[chosen],
            predictions=scored.scores[chosen, column],
            baseline=scored.baseline,
            weights=self.weights,
            discreteness=self._discreteness,
            neighbourhood=self._neighbourhood,
            settings=settings,
        )

    def _order(self, order: Order) -> Ints:
        n_features = self.references.shape[1]
        first = find_features(
            [] if order is None else list(order), n_features, self.table.names, "order"
        )
        return np.array(list(dict.fromkeys([*first, *range(n_features)])))

    def _lay(self, problem: Problem, orders: Ints) -> Iterator[tuple[slice, Segments]]:
        ends = problem.ends(0)
        orders = np.broadcast_to(orders, ends.references.shape)
        return lay_paths(problem.settings.path, ends, self._neighbourhood, orders)
