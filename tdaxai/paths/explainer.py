"""Credit for a table's features, along paths from references to the sample."""

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.explainer import Explainer
from tdaxai.explanation import Explanation
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten
from tdaxai.paths.background import Background, Library
from tdaxai.paths.geometry.discrete import Discreteness, find_features
from tdaxai.paths.geometry.likely import Cost, Neighbourhood
from tdaxai.paths.geometry.routes import Path, lay_paths
from tdaxai.paths.problem import Problem
from tdaxai.paths.settings import PathSettings
from tdaxai.paths.trace import Ruler, Trace, mean_distance, trace_path
from tdaxai.tabular.table import Table, split_rows

ORDERS_IN_A_TRACE = 1024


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

    def __init__(
        self,
        model: Any,
        background: Any,
        *,
        path: Path = "straight",
        discrete: Any = "auto",
        data: Any = None,
        weights: Any = None,
        gradient: Callable[[Any], Any] | None = None,
        transition_cost: Cost | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(PathSettings(path=path, **settings))
        self.model = model
        called = self.model_for(self.settings.output)
        self.table = Table.read(background, called.input_names, called.n_inputs)
        self.data = self.table.rows
        if data is not None:
            self.table, self.data = self._read_many(data, "data")
        self._discreteness = Discreteness(discrete, self.data, self.table.names)
        self._neighbourhood = Neighbourhood(self.data, self.table.coded, transition_cost)
        self._library = Library(self.data.shape[1], gradient)
        self._background = Background(len(self.references), weights, self._library)

    @property
    def references(self) -> Floats:
        return self.table.rows

    @property
    def weights(self) -> Floats:
        """Each reference's share."""
        return self._background.weights

    def model_for(self, output: str = "auto") -> Model:
        return Model(flatten(self.model), output)

    def against(self, references: Any, weights: Any = None) -> "PathExplainer":
        """A copy with other references, which shares the parsed model and the data."""
        other = copy.copy(self)
        (table, rows) = self._read_many(references, "references")
        other.table = replace(table, rows=rows)
        other.finished = {}
        other._background = Background(len(rows), weights, self._library)
        return other

    def outputs(self, matrix: Any, **settings: Any) -> Floats:
        """The explained output on numeric rows. Give a `target` to hold one class for all."""
        chosen = replace(self.settings, **settings)
        rows = np.array(matrix, dtype=float, ndmin=2)
        model = self.model_for(chosen.output)
        scores = self.table.apply(model.scores, rows)
        columns = model.choose_columns(chosen.target, self.table.decode(rows), scores)
        return scores[np.arange(len(rows)), columns]

    def routes(self, sample: Any, *, order: Any = None, **settings: Any) -> list[Floats]:
        """A numeric polyline of (vertices, features) from each reference to the sample.

        The interventional path has a staircase for each `order` of the features. This lists
        names or positions, and any that it leaves out follow in the table's order.
        """
        problem = self._problem(sample, settings)
        paths = self._lay(problem, self._order(order))
        return [polyline for _, legs in paths for polyline in legs.polylines()]

    def trace(
        self, sample: Any, reference: Any = None, *, order: Any = None, **settings: Any
    ) -> Trace:
        """The output, the running credits and the crossings along one path.

        `reference` is a row, which may be left out if the background has just one.
        """
        explainer = self if reference is None else self.against(reference)
        if len(explainer.references) != 1:
            raise ValueError(
                f"A trace follows one path, but there are {len(explainer.references)} references. "
                "Pass one row as the reference."
            )
        problem = explainer._problem(sample, settings)
        [(_, legs)] = self._lay(problem, self._order(order))
        ruler = Ruler(legs, self._neighbourhood.spread, problem.table.coded)
        terms = problem.reading.terms
        effort = problem.effort(ORDERS_IN_A_TRACE)
        return trace_path(terms, problem.table, legs, ruler, problem.scores[0], effort)

    def straying(self, sample: Any, **settings: Any) -> float:
        """The mean distance from the paths to the nearest row of the data, in standard deviations.

        For the interventional path, each reference gets random orders and their reverses.
        """
        problem = self._problem(sample, settings)
        (n_references, n_features) = self.references.shape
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
        return self._problem(sample, vars(settings)).estimates(0)

    def _explain_one(self, sample: Any, settings: PathSettings) -> Iterator[Explanation]:
        return self._explain_batch([sample], settings)

    def _explain_batch(self, samples: list[Any], settings: PathSettings) -> Iterator[Explanation]:
        for table, group in itertools.groupby(map(self._read, samples), lambda row: row.table):
            rows = np.array([row.numbers for row in group])
            owners, problems = self._problems(table, rows, settings)
            if len(rows) > 1 and any(each.is_exception for each in problems.values()):
                for row in rows:
                    yield from self._explain_batch([Row(table, row)], settings)
                continue
            results = {column: problem.results() for column, problem in problems.items()}
            yield from (next(results[column]) for column in owners)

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

    def _problem(self, sample: Any, settings: dict[str, Any]) -> Problem:
        """A problem stands in for its sample, which saves a model call for each further path."""
        if isinstance(sample, Problem):
            return replace(sample, settings=replace(sample.settings, **settings))
        table, row = self._read(sample)
        [problem] = self._problems(table, row[None], replace(self.settings, **settings))[1].values()
        return problem

    def _problems(
        self, table: Table, rows: Floats, settings: PathSettings
    ) -> tuple[list[int], dict[int, Problem]]:
        """Each row's output column, and a problem for the rows of each column."""
        model = self.model_for(settings.output)
        background = self._background
        problems = {}
        scores, scored = background.score(model, table, rows)
        columns = model.choose_columns(settings.target, table.decode(rows.copy()), scores)
        for column in set(columns):
            chosen = np.equal(columns, column)
            own = scores[chosen, column]
            problems[column] = Problem(
                model=model,
                column=column,
                reading=background.read(model, column, table, scored, rows[chosen], own),
                table=table,
                rows=rows[chosen],
                predictions=own,
                scored=scored,
                weights=background.weights,
                discreteness=self._discreteness,
                neighbourhood=self._neighbourhood,
                settings=settings,
            )
        return columns, problems

    def _order(self, order: Any) -> Ints:
        n_features = self.references.shape[1]
        first = find_features(
            [] if order is None else list(order), n_features, self.table.names, "order"
        )
        return np.array(list(dict.fromkeys([*first, *range(n_features)])))

    def _lay(self, problem: Problem, orders: Ints) -> Iterator[Any]:
        ends = problem.ends(0)
        orders = np.broadcast_to(orders, ends.references.shape)
        return lay_paths(problem.settings.path, ends, self._neighbourhood, orders)
