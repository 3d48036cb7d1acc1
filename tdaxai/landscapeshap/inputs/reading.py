"""A user's pipeline, cut where a sample becomes a diagram and where that becomes features."""

from collections.abc import Sequence
from typing import Any

from sklearn.preprocessing import FunctionTransformer

from tdaxai.landscapeshap.inputs.featurizers import read_featurizer
from tdaxai.landscapeshap.inputs.intake import Intake
from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.landscapeshap.inputs.own_steps import EachSample, OwnSteps, Unroll
from tdaxai.landscapeshap.inputs.persim import with_rows
from tdaxai.landscapeshap.inputs.persistence_steps import (
    find_diagram,
    takes_diagrams,
    why_no_diagram,
)
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten
from tdaxai.topology.diagram import DiagramLike


class Route:
    """A pipeline cut at its diagram: the steps that make it, and those that follow.

    Attributes
    ----------
    steps : list
        The steps that start from a diagram.
    why_called : str or None
        Why the featurizer is not parsed. None if it is made of landscapes and sums over points.
    """

    def __init__(self, steps: list[Step], n_data_steps: int) -> None:
        self.intake = Intake(steps, n_data_steps)
        steps = self.intake.rest
        Model(steps)
        if len(steps) == 1 and hasattr(steps[0], "n_features_in_"):
            raise ValueError(
                f"This {type(steps[0]).__name__} takes features, not diagrams. "
                "Pass the fitted featurizer as the second argument, or a pipeline of both."
            )
        self._featurizer = read_featurizer(steps)
        self.why_called = self._featurizer if isinstance(self._featurizer, str) else None
        self.steps = with_rows(steps)
        if not hasattr(self.steps[-1], "predict") and hasattr(self.steps[-1], "transform"):
            # A transformer's own columns are the outputs.
            self.steps = [*self.steps, FunctionTransformer()]
        self._pipelines: dict[str, KnownPipeline] = {}

    @property
    def is_known(self) -> bool:
        """Whether the featurizer is parsed."""
        return self.why_called is None

    def pipeline(self, output: str) -> KnownPipeline:
        """The featurizer's structure, with the model for one output."""
        featurizer = self._featurizer
        if isinstance(featurizer, str):
            raise ValueError(f"This needs a landscape or an additive featurizer. {featurizer}.")
        if output not in self._pipelines:
            model = Model(self.steps[featurizer.n_steps :], output)
            own = OwnSteps(self.steps[: featurizer.n_steps], model)
            self._pipelines[output] = KnownPipeline(featurizer, own)
        return self._pipelines[output]


class Reading:
    """A model's steps, and where among them a sample becomes a diagram.

    Attributes
    ----------
    starts_with_function : bool
        Whether the first step is the user's own, and no library's step computes persistence.
        Such a step may take diagrams or data.
    """

    def __init__(self, model: Any, featurizer: Any, starts_from_data: bool) -> None:
        self._steps = _as_steps(featurizer, flatten(model))
        self._routes = {0: Route(self._steps, 0)}
        has_persistence = bool(self._routes[0].intake.fronts)
        is_own = not has_persistence and not takes_diagrams(self._steps)
        self.starts_with_function = is_own and len(self._steps) > 1
        if starts_from_data and not has_persistence and not self.starts_with_function:
            raise ValueError(
                'starts_from="data" needs a leading step that computes persistence, but this '
                f"model starts with {type(self._steps[0]).__name__}. Put such a step before it."
            )
        self._starts_from_data = starts_from_data and self.starts_with_function

    def route(self, sample: SampleDiagram | None = None) -> Route:
        """The pipeline as it is cut for a sample, or for a diagram that is given as one."""
        return self._route(int(self._starts_from_data) if sample is None else sample.n_data_steps)

    def are_data(self, samples: Sequence[Any]) -> bool:
        """Whether samples go through the user's own persistence step. One decides for all."""
        if not self.starts_with_function:
            return False
        return self._starts_from_data or any(map(why_no_diagram, samples))

    def read(self, samples: Sequence[Any]) -> list[SampleDiagram]:
        """The diagram of each sample."""
        if not self.are_data(samples):
            return self.route().intake.read(samples)
        return [self.read_data(sample) for sample in samples]

    def read_data(self, sample: Any) -> SampleDiagram:
        """The diagram that the user's own leading steps compute for a sample."""
        fault = why_no_diagram(sample)
        try:
            found = find_diagram(self._steps, sample)
        except Exception as error:
            if fault and not self._starts_from_data:
                error.add_note(f"The sample was taken for data, since it is no diagram. {fault}")
            raise
        if found is None:
            raise ValueError(
                f"{fault or ''} The model's leading steps give no diagram for this sample. If one "
                "of them computes both persistence and features, make it two steps.".lstrip()
            )
        n_data_steps, diagram = found
        return self._route(n_data_steps).intake.read_output(diagram)

    def read_diagram(self, diagram: DiagramLike) -> SampleDiagram:
        """A diagram that skips the persistence step."""
        intake = self.route().intake
        sample = intake.read_diagram(diagram)
        if self._starts_from_data and find_diagram(intake.rest, sample.whole_source()):
            raise ValueError(
                "Several leading steps give diagrams, so it is unclear which ones diagram=... "
                "should skip. Explain the diagram with the steps that follow it, as model[2:]."
            )
        return sample

    def _route(self, n_data_steps: int) -> Route:
        if n_data_steps not in self._routes:
            self._routes[n_data_steps] = Route(self._steps, n_data_steps)
        return self._routes[n_data_steps]


def _as_steps(featurizer: Any, model: list[Step]) -> list[Step]:
    """The steps of both arguments, with a function of one sample made into steps."""
    steps = model
    for step in reversed(flatten(featurizer)):
        if hasattr(step, "transform"):
            steps = [step, *steps]
        elif callable(step):
            steps = [EachSample(step), *([] if takes_diagrams(steps) else [Unroll()]), *steps]
        else:
            raise TypeError(
                "A featurizer is a fitted transformer or a function of one diagram, "
                f"not {type(step).__name__}."
            )
    return steps
