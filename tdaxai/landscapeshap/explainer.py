"""Credit for the points of a persistence diagram, under any model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdaxai.compiled import Floats
from tdaxai.explainer import Explainer, last
from tdaxai.explanation import Explanation, Explanations
from tdaxai.landscapeshap import bounds
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.game import tent_sizes
from tdaxai.landscapeshap.inputs.players import Players
from tdaxai.landscapeshap.inputs.reading import Reading
from tdaxai.landscapeshap.problem import (
    Average,
    KnownProblem,
    linear_weights,
    pose_known,
    pose_opaque,
)
from tdaxai.landscapeshap.sampled.solve import solve
from tdaxai.landscapeshap.solve import DiagramSettings, solve_known
from tdaxai.models.model import Model
from tdaxai.topology.cycles import Cycles

# A probability near 0 or 1 can take this long to settle, which is seconds without model calls.
PARSED_MAX_SAMPLES = 65_536


class _Given(NamedTuple):
    """A diagram that skips the persistence step."""

    diagram: Any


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

    def __init__(
        self, model: Any, featurizer: Any = None, *, k: int | None = None, **settings: Any
    ) -> None:
        super().__init__(DiagramSettings(k=k, **settings))
        self.model = model
        self.featurizer = featurizer
        self._reading: Reading | None = None
        parts = self._parts
        output = self.settings.output
        self.model_for(output)
        if "max_samples" not in settings and parts.is_known and parts.pipeline(output).is_parsed:
            self.settings = replace(self.settings, max_samples=PARSED_MAX_SAMPLES)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reading": None}

    @property
    def _parts(self) -> Reading:
        reading = self._reading
        if reading is None or not reading.is_current(self.model, self.featurizer):
            reading = self._reading = Reading(self.model, self.featurizer)
        return reading

    def model_for(self, output: str = "auto") -> Model:
        return Model(self._parts.intake.rest, output)

    def explain(self, sample: Any = None, *, diagram: Any = None, **settings: Any) -> Explanation:
        """Explain a sample, or a `diagram`, which skips the pipeline's persistence step."""
        return super().explain(_either(sample, diagram), **settings)

    def stream(
        self, sample: Any = None, *, diagram: Any = None, **settings: Any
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
        """Explain each of the samples or `diagrams`, on `n_jobs` joblib workers."""
        return super().explain_many(_all_of(samples, diagrams), n_jobs, **settings)

    def explain_average(
        self, samples: Any = None, weights: Any = None, *, diagrams: Any = None, **settings: Any
    ) -> Explanation:
        """Explain the prediction for the weighted mean of several samples' features (Theorem 4.4).

        The players are the diagrams' rows, one diagram after another. Weights are scaled to sum
        to 1.
        """
        parts = self._read(_all_of(samples, diagrams))
        shares = np.ones(len(parts)) if weights is None else np.array(weights, dtype=float)
        if shares.shape != (len(parts),) or (shares < 0).any() or not 0 < shares.sum() < np.inf:
            raise ValueError(
                f"An average of {len(parts)} samples needs at least one, and a weight from 0 up "
                f"for each, not all 0. These weights are {shares}."
            )
        return self.explain(Average(parts, (shares / shares.sum()).tolist()), **settings)

    def players(self, sample: Any = None, *, diagram: Any = None) -> Players:
        """A sample's diagram, which every method takes in its place; `keep` drops points."""
        return self._read([_either(sample, diagram)])[0]

    def cycles(self, sample: Any, players: Players | None = None) -> Cycles:
        """The loop, cluster or pixels behind each point of a sample's diagram.

        Given the sample's `players`, or some of them, the diagram is not computed again.
        """
        return self._parts.intake.cycles(sample, players)

    @property
    def has_cycles(self) -> bool:
        """Whether the pipeline builds a filtration that `cycles` can follow."""
        return self._parts.intake.filtration is not None

    def landscapes(self, sample: Any) -> list[TentBlock]:
        """The points, grid and number of layers of each landscape that the model sees."""
        if not self._parts.is_known:
            return []
        return self._parts.pipeline(self.settings.output).landscapes(self.players(sample))

    def flow(
        self,
        sample: Any,
        layers: Sequence[int] | None = None,
        span: tuple[float, float] = (-np.inf, np.inf),
        **settings: Any,
    ) -> Explanation:
        """The credit that passes through some layers (from 1) and a span of the grid.

        For linear models. The result's `prediction` is the base value plus this credit.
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

    def stability_bound(
        self, sample: Any, shift: float, lipschitz: float | None = None, **settings: Any
    ) -> float:
        """How far any credit can move if no birth or death moves more than `shift` (Theorem 5.2).

        `lipschitz` bounds the output's change per unit of ℓ1 change in the landscape. It is
        derived for linear models; trees have none.
        """
        problem = self._pose(sample, settings)
        return bounds.stability_bound(problem.blocks, _lipschitz(problem, lipschitz), shift)

    def hoeffding_samples(
        self, sample: Any, error: float, lipschitz: float | None = None, **settings: Any
    ) -> int:
        """Plain permutations that surely put all credits within `error` (Theorem 5.7).

        This holds at the explainer's `confidence`, and is far more than measured intervals need.
        """
        problem = self._pose(sample, settings)
        confidence = replace(self.settings, **settings).confidence
        constant = _lipschitz(problem, lipschitz)
        return bounds.hoeffding_samples(tent_sizes(problem.cells), constant, error, confidence)

    def _split(self, samples: Any) -> list[Any]:
        return _listed(samples)

    def _estimates(self, sample: Any, settings: DiagramSettings) -> Iterator[Explanation]:
        average = sample if isinstance(sample, Average) else Average([self.players(sample)])
        parts = self._parts
        if parts.is_known:
            [problem] = pose_known(parts.pipeline(settings.output), [average], settings.target)
            if (results := solve_known(problem, settings)) is not None:
                return results
        opaque, game = pose_opaque(parts.steps, settings.output, average, settings.target)
        opaque.notes.append("The featurizer has no known structure, so it was called as it is.")
        return solve(opaque, game, settings)

    def _explain_batch(
        self, samples: list[Any], settings: DiagramSettings
    ) -> Iterator[Explanation]:
        pipeline = self._parts.pipeline(settings.output) if self._parts.is_known else None
        if pipeline is None or pipeline.affine is None or settings.method not in ("auto", "exact"):
            return super()._explain_batch(samples, settings)
        problems = pose_known(
            pipeline, [Average([p]) for p in self._read(samples)], settings.target
        )
        return (
            last(solve_known(problem, settings) or self._estimates(problem.average, settings))
            for problem in problems
        )

    def _read(self, samples: list[Any]) -> list[Players]:
        intake = self._parts.intake
        raw = [sample for sample in samples if not isinstance(sample, Players | _Given)]
        computed = iter(intake.read(raw) if raw else [])
        given = (intake.read_diagram(s.diagram) if isinstance(s, _Given) else s for s in samples)
        return [sample if isinstance(sample, Players) else next(computed) for sample in given]

    def _pose(self, sample: Any, overrides: dict[str, Any]) -> KnownProblem:
        settings = replace(self.settings, **overrides)
        average = Average([self.players(sample)])
        return pose_known(self._parts.pipeline(settings.output), [average], settings.target)[0]


def _either(sample: Any, diagram: Any) -> Any:
    if (sample is None) == (diagram is None):
        raise TypeError("Pass a sample or diagram=..., and not both.")
    return sample if diagram is None else _Given(diagram)


def _all_of(samples: Any, diagrams: Any) -> list[Any]:
    if (samples is None) == (diagrams is None):
        raise TypeError("Pass samples or diagrams=..., and not both.")
    return _listed(samples) if diagrams is None else [_Given(each) for each in diagrams]


def _listed(samples: Any) -> list[Any]:
    # Iterating a DataFrame would give its column labels.
    return list(samples.to_numpy() if isinstance(samples, pd.DataFrame) else samples)


def _lipschitz(problem: KnownProblem, given: float | None) -> float:
    if problem.pipeline.ensemble is not None:
        raise ValueError("Trees jump, so they have no Lipschitz constant and no such bound.")
    if given is not None:
        return given
    weights: Floats | None = linear_weights(problem)
    if weights is None:
        raise ValueError("Only a linear model's Lipschitz constant is derived. Pass lipschitz=...")
    return float(np.abs(weights).max())
