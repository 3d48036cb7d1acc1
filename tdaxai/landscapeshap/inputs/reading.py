"""What an explainer has read from a user's model, for as long as the model stays as it was."""

import operator
from typing import Any

from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from tdaxai.landscapeshap.inputs.featurizers import EachDiagram, read_featurizer
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline
from tdaxai.landscapeshap.inputs.players import Intake
from tdaxai.models.model import Model
from tdaxai.models.steps import Union, flatten


class Reading:
    """A model taken apart: its persistence steps, its featurizer, and what follows.

    Attributes
    ----------
    steps : list
        The steps that start from a diagram.
    is_known : bool
        Whether the featurizer is made of landscapes and sums over points.
    """

    def __init__(self, model: Any, featurizer: Any) -> None:
        self._marks = _marks([featurizer, model])
        self.intake = Intake([*map(_as_step, flatten(featurizer)), *flatten(model)])
        steps = self.intake.rest
        Model(steps)
        if len(steps) == 1 and hasattr(steps[0], "n_features_in_"):
            raise ValueError(
                f"This {type(steps[0]).__name__} takes features, not diagrams. "
                "Pass the fitted featurizer as the second argument, or a pipeline of both."
            )
        if not hasattr(steps[-1], "predict") and hasattr(steps[-1], "transform"):
            # A transformer's own columns are the outputs.
            steps = [*steps, FunctionTransformer()]
        self.steps = steps
        self._structure = read_featurizer(steps)
        self.is_known = self._structure is not None
        self._pipelines: dict[str, KnownPipeline] = {}

    def is_current(self, model: Any, featurizer: Any) -> bool:
        """False once a step has been fitted again or replaced."""
        marks = _marks([featurizer, model])
        return len(marks) == len(self._marks) and all(map(operator.is_, marks, self._marks))

    def pipeline(self, output: str) -> KnownPipeline:
        """The featurizer's structure, with the model for one output."""
        if self._structure is None:
            raise ValueError("This needs a landscape or an additive featurizer, not a black box.")
        if output not in self._pipelines:
            leaves, tail = self._structure
            self._pipelines[output] = KnownPipeline(leaves, Model(tail, output))
        return self._pipelines[output]


def _marks(models: list[Any]) -> list[Any]:
    """Every step and its attributes. Fitting binds new objects to some of them."""
    marks = []
    for step in (step for model in models for step in flatten(model)):
        marks += [step, *getattr(step, "__dict__", {}).values()]
        if type(step) is FeatureUnion:
            marks += _marks([part for branch in Union.of(step).branches for part in branch])
    return marks


def _as_step(featurizer: Any) -> Any:
    if hasattr(featurizer, "transform"):
        return featurizer
    if callable(featurizer):
        return EachDiagram(featurizer)
    raise TypeError(
        "A featurizer is a fitted transformer or a function of one diagram, "
        f"not {type(featurizer).__name__}."
    )
