"""Credit for the points of a persistence diagram, under any model.

Theorem numbers in this package refer to Milićević, "LandscapeSHAP" (arXiv 2609.31469).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats
from tdaxai.explainer import Explainer, last
from tdaxai.explanation import Explanation, Explanations
from tdaxai.landscapeshap import bounds
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.inputs.own_steps import OwnSteps
from tdaxai.landscapeshap.inputs.persistence_steps import list_samples
from tdaxai.landscapeshap.inputs.reading import Reading
from tdaxai.landscapeshap.inputs.samples import Average, SampleDiagram
from tdaxai.landscapeshap.pose import pose_known, pose_opaque
from tdaxai.landscapeshap.problem import KnownProblem, Problem, linear_weights
from tdaxai.landscapeshap.sampled.cells import tent_sizes
from tdaxai.landscapeshap.sampled.solve import solve
from tdaxai.landscapeshap.solve import DiagramSettings, solve_known
from tdaxai.models.model import Model
from tdaxai.models.refits import WhileFitted
from tdaxai.progress import progress
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import DiagramLike

# A probability near 0 or 1 can take this long to settle, which is seconds without model calls.
PARSED_MAX_SAMPLES = 65_536

TAKEN_AS_DIAGRAM = (
    "The leading function was given subsets of the sample's rows as diagrams. "
    'If it computes persistence, pass starts_from="data".'
)


class _Given(NamedTuple):
    """A diagram that skips the persistence step."""

    diagram: DiagramLike


class _Data(NamedTuple):
    """A sample for the user's own persistence step, even if it could be read as a diagram."""

    sample: Any


class DiagramExplainer(Explainer):
    """Share a prediction among the points of a persistence diagram (LandscapeSHAP).

    Credit is exact for linear models and sums of trees, and sampled with intervals otherwise.
    The baseline is the empty diagram.

    Parameters
    ----------
    model
        A fitted pipeline that includes the featurizer, or an estimator or function of rows of
        features. A sample is whatever the first step takes.
    featurizer
        If `model` starts from features: a fitted transformer, or any function of one diagram.
    k : int or None
        Find only the k points with the largest absolute credit, pruning the others.
    starts_from : {"auto", "data"}
        What a leading function or transformer of your own takes. With "auto" it computes
        persistence if the sample cannot be a diagram. With "data" it always does.
    **settings
        The keywords of `Settings`, and `max_states`, past which trees are sampled.

    Examples
    --------
    >>> from tdaxai import Landscape
    >>> diagram = [(1, 5), (2, 6), (3, 4)]
    >>> landscape = Landscape(n_layers=1, grid=[3.5]).fit([diagram])
    >>> explainer = DiagramExplainer(lambda rows: rows[:, 0], landscape)
    >>> explainer.explain(diagram).values.round(3)
    array([0.667, 0.667, 0.167])
    """

    @progress("Reading the model and the data")
    def __init__(
        self,
        model: Any,
        featurizer: Any = None,
        *,
        k: int | None = None,
        starts_from: Literal["auto", "data"] = "auto",
        **settings: Any,
    ) -> None:
        super().__init__(DiagramSettings(k=k, **settings))
        if starts_from not in ("auto", "data"):
            raise ValueError(f"starts_from is 'auto' or 'data', not {starts_from!r}.")
        self.model = model
        self.featurizer = featurizer
        self.starts_from = starts_from
        self._readings: WhileFitted[Reading] = WhileFitted()
        route = self._reading().route()
        output = self.settings.output
        self.model_for(output)
        is_parsed = route.is_known and route.pipeline(output).structure(0).is_parsed
        if is_parsed and "max_samples" not in settings:
            self.settings = replace(self.settings, max_samples=PARSED_MAX_SAMPLES)

    def model_for(self, output: str = "auto") -> Model:
        return Model(self._reading().route().intake.rest, output)

    def explain(
        self, sample: Any = None, *, diagram: DiagramLike = None, **settings: Any
    ) -> Explanation:
        """Explain one sample.

        Parameters
        ----------
        sample
            Whatever the pipeline's first step takes, such as a point cloud or a diagram.
        diagram
            In place of a sample, a diagram, which skips the pipeline's persistence step.
        **settings
            The keywords of `Settings`, for this call.

        Returns
        -------
        Explanation
            A credit for each row of the diagram.
        """
        return super().explain(_either(sample, diagram), **settings)

    def stream(
        self, sample: Any = None, *, diagram: DiagramLike = None, **settings: Any
    ) -> Iterator[Explanation]:
        """Yield ever better explanations, the last equal to what `explain` returns."""
        return super().stream(_either(sample, diagram), **settings)

    def explain_many(
        self,
        samples: Any = None,
        n_jobs: int | None = None,
        *,
        diagrams: Any = None,
        **settings: Any,
    ) -> Explanations:
        """Explain several samples, each as `explain` would.

        Parameters
        ----------
        samples, diagrams
            A collection of either, as in `explain`.
        n_jobs : int or None
            The number of joblib workers.
        **settings
            The keywords of `Settings`, for this call.

        Returns
        -------
        Explanations
            A result for each sample, in their order.
        """
        return super().explain_many(self._all_of(samples, diagrams), n_jobs, **settings)

    @progress("Explaining")
    def explain_average(
        self,
        samples: Any = None,
        weights: ArrayLike | None = None,
        *,
        diagrams: Any = None,
        **settings: Any,
    ) -> Explanation:
        """Explain the prediction for the weighted mean of several samples' features (Theorem 4.4).

        Parameters
        ----------
        samples, diagrams
            A collection of either, as in `explain`.
        weights : array-like or None
            A weight for each, which are scaled to sum to 1. By default they are equal.

        Returns
        -------
        Explanation
            A credit for each of the diagrams' rows, one diagram after another.
        """
        parts = self._read(self._all_of(samples, diagrams))
        shares = np.ones(len(parts)) if weights is None else np.array(weights, dtype=float)
        if shares.shape != (len(parts),) or (shares < 0).any() or not 0 < shares.sum() < np.inf:
            raise ValueError(
                f"An average of {len(parts)} samples needs at least one, and a weight from 0 up "
                f"for each, not all 0. These weights are {shares}."
            )
        if len({part.n_data_steps for part in parts}) > 1:
            raise ValueError(
                "These diagrams enter the model at different steps, so their features cannot be "
                "averaged. Pass them all as samples, or all as diagrams."
            )
        return self.explain(Average(parts, (shares / shares.sum()).tolist()), **settings)

    @progress("Reading the diagram")
    def players(self, sample: Any = None, *, diagram: DiagramLike = None) -> SampleDiagram:
        """A sample's diagram, which every method takes in its place; `keep` drops points."""
        return self._read([_either(sample, diagram)])[0]

    def scores(self, sample: Any, output: str = "auto") -> Floats:
        """The model's own output for a sample or its `players`, with an entry for each class."""
        part = self.players(sample)
        own = OwnSteps.split(self._reading().route(part).steps, output, part)
        return own.answer(Average([part]), [[part.whole_source()]]).scores[0]

    @progress("Finding cycles")
    def cycles(self, sample: Any, players: SampleDiagram | None = None) -> Cycles:
        """Find the loop, cluster or pixels behind each point of a sample's diagram.

        Parameters
        ----------
        sample
            A point cloud, distance matrix or image.
        players : SampleDiagram or None
            The sample's `players`, or some of them, so that the diagram is not computed again.

        Returns
        -------
        Cycles
            A representative for each row of the diagram.
        """
        return self._reading().route().intake.cycles(sample, players)

    @property
    def has_cycles(self) -> bool:
        """Whether the pipeline builds a filtration that `cycles` can follow."""
        return self._reading().route().intake.filtration is not None

    def landscapes(self, sample: Any) -> list[TentBlock]:
        """The points, grid and number of layers of each landscape that the model sees."""
        part = self.players(sample)
        route = self._reading().route(part)
        return route.pipeline(self.settings.output).landscapes(part) if route.is_known else []

    @progress("Explaining")
    def flow(
        self,
        sample: Any,
        layers: Sequence[int] | None = None,
        span: tuple[float, float] = (-np.inf, np.inf),
        **settings: Any,
    ) -> Explanation:
        """Find the credit that passes through part of the landscape, under a linear model.

        Parameters
        ----------
        sample
            As in `explain`.
        layers : sequence of int or None
            The layers, counted from 1. By default, all.
        span : (float, float)
            The first and last position on the grid.

        Returns
        -------
        Explanation
            Its `prediction` is the base value plus this credit.
        """
        problem = self._pose(sample, settings)
        weights = linear_weights(problem)
        if weights is None:
            raise ValueError("Only under a linear model does credit split by layer and grid point.")
        kept = np.zeros(len(weights), dtype=bool)
        for block in problem.blocks:
            if isinstance(block, TentBlock):
                numbers = np.arange(1, block.n_layers + 1)
                in_layers = np.isin(numbers, numbers if layers is None else layers)
                in_span = (span[0] <= block.grid) & (block.grid <= span[1])
                kept[block.columns] = np.outer(in_layers, in_span).ravel()
        values, _ = linear_credit(problem.blocks, weights * kept, problem.average.starts[-1])
        problem.notes.append("This is the credit through part of the landscape only.")
        prediction = problem.base_value + float(values.sum())
        return problem.result(values, "closed form", 0, prediction=prediction)

    @progress("Bounding the credit")
    def stability_bound(
        self, sample: Any, shift: float, lipschitz: float | None = None, **settings: Any
    ) -> float:
        """Bound how far any credit can move when the points move (Theorem 5.2).

        Parameters
        ----------
        sample
            As in `explain`.
        shift : float
            The most that any birth or death moves.
        lipschitz : float or None
            A bound on the output's change per unit of ℓ1 change in the landscape. It is derived
            for linear models; trees have none.

        Returns
        -------
        float
            The bound, in the units of the output.
        """
        problem = self._pose(sample, settings)
        return bounds.stability_bound(problem.blocks, _lipschitz(problem, lipschitz), shift)

    @progress("Counting permutations")
    def hoeffding_samples(
        self, sample: Any, error: float, lipschitz: float | None = None, **settings: Any
    ) -> int:
        """Count the plain permutations that put all credits within an error (Theorem 5.7).

        Parameters
        ----------
        sample, lipschitz
            As in `stability_bound`.
        error : float
            The largest distance from a true credit.

        Returns
        -------
        int
            The count at the explainer's `confidence`. Measured intervals need far fewer.
        """
        problem = self._pose(sample, settings)
        confidence = replace(self.settings, **settings).confidence
        constant = _lipschitz(problem, lipschitz)
        return bounds.hoeffding_samples(tent_sizes(problem.cells), constant, error, confidence)

    @property
    def _fitted_parts(self) -> tuple[Any, ...]:
        return self.model, self.featurizer

    def _reading(self) -> Reading:
        def read() -> Reading:
            return Reading(self.model, self.featurizer, self.starts_from == "data")

        return self._readings.get(read, *self._fitted_parts, self.starts_from)

    def _all_of(self, samples: Any, diagrams: Any) -> list[Any]:
        if (samples is None) == (diagrams is None):
            raise TypeError("Pass samples or diagrams=..., and not both.")
        if diagrams is not None:
            return [_Given(diagram) for diagram in list_samples(diagrams)]
        samples = list_samples(samples)
        # Decided here for all of them, since a batch of clouds may all pass for diagrams.
        if self._reading().are_data([sample for sample in samples if _is_raw(sample)]):
            return [_Data(sample) if _is_raw(sample) else sample for sample in samples]
        return samples

    def _split(self, samples: Any) -> list[Any]:
        return list_samples(samples)

    def _estimates(self, sample: Any, settings: DiagramSettings) -> Iterator[Explanation]:
        reading = self._reading()
        average = sample if isinstance(sample, Average) else Average(_read(reading, [sample]))
        route = reading.route(average.parts[0])
        if route.is_known:
            [known] = pose_known(route.pipeline(settings.output), [average], settings.target)
            if (results := solve_known(known, settings)) is not None:
                return results
        cause = route.why_called or "The featurizer departs from its parsed form"
        is_ambiguous = reading.starts_with_function and not average.parts[0].n_data_steps
        advice = [TAKEN_AS_DIAGRAM] if is_ambiguous else []
        try:
            problem, game = pose_opaque(route.steps, settings.output, average, settings.target)
            problem.notes += [f"{cause}, so it was called as it is.", *advice]
            results = solve(problem, game, settings)
        except Exception as error:
            for note in advice:
                error.add_note(note)
            raise
        return (_with_notes(result, problem) for result in results)

    def _explain_batch(
        self, samples: list[Any], settings: DiagramSettings
    ) -> Iterator[Explanation]:
        reading = self._reading()
        route = reading.route()
        is_shared = route.is_known and not reading.starts_with_function
        if not is_shared or settings.method not in ("auto", "exact"):
            return super()._explain_batch(samples, settings)
        pipeline = route.pipeline(settings.output)
        if pipeline.structure(0).linear is None:
            return super()._explain_batch(samples, settings)
        averages = [Average([part]) for part in _read(reading, samples)]
        return (
            last(solve_known(problem, settings) or self._estimates(problem.average, settings))
            for problem in pose_known(pipeline, averages, settings.target)
        )

    def _read(self, samples: list[Any]) -> list[SampleDiagram]:
        return _read(self._reading(), samples)

    def _pose(self, sample: Any, overrides: dict[str, Any]) -> KnownProblem:
        settings = replace(self.settings, **overrides)
        part = self.players(sample)
        pipeline = self._reading().route(part).pipeline(settings.output)
        [problem] = pose_known(pipeline, [Average([part])], settings.target)
        is_finite = np.isfinite(problem.features).all()
        if not is_finite or (problem.linear is None and not problem.has_its_features()):
            raise ValueError(
                "This needs a landscape or an additive featurizer, but this one departs from its "
                "parsed form. Only explain and stream can call it as it is."
            )
        return problem


def _read(reading: Reading, samples: list[Any]) -> list[SampleDiagram]:
    """The diagram of each sample, with one call of a library's persistence step for them all."""
    raw = [sample for sample in samples if _is_raw(sample)]
    computed = iter(reading.read(raw) if raw else [])
    parts = []
    for sample in samples:
        if isinstance(sample, _Given):
            parts.append(reading.read_diagram(sample.diagram))
        elif isinstance(sample, _Data):
            parts.append(reading.read_data(sample.sample))
        else:
            parts.append(next(computed) if _is_raw(sample) else sample)
    return parts


def _is_raw(sample: Any) -> bool:
    return not isinstance(sample, SampleDiagram | _Given | _Data)


def _with_notes(result: Explanation, problem: Problem) -> Explanation:
    """A result with the notes that have arisen since its run began."""
    late = [note for note in problem.notes if note not in result.notes]
    return replace(result, notes=(*result.notes, *late)) if late else result


def _either(sample: Any, diagram: Any) -> Any:
    if (sample is None) == (diagram is None):
        raise TypeError("Pass a sample or diagram=..., and not both.")
    return sample if diagram is None else _Given(diagram)


def _lipschitz(problem: KnownProblem, given: float | None) -> float:
    if problem.structure.formula.tree_parts():
        raise ValueError("Trees jump, so they have no Lipschitz constant and no such bound.")
    if given is not None:
        return given
    weights: Floats | None = linear_weights(problem)
    if weights is None:
        raise ValueError("Only a linear model's Lipschitz constant is derived. Pass lipschitz=...")
    return float(np.abs(weights).max())
