"""Classifiers with a fixed or tuned threshold, which changes the prediction and no score."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from tdaxai.models.libraries.adapter import Adapter
from tdaxai.models.libraries.scikit_learn.adapter import ScikitLearnAdapter
from tdaxai.models.libraries.scikit_learn.wrappers import inner_classifier


class ThresholdAdapter(ScikitLearnAdapter):
    """The margin and the columns' names are those of the classifier inside, in its library."""

    def __init__(self, model: Any, adapt: Callable[[Any], Adapter]) -> None:
        super().__init__(model)
        self._inner = adapt(inner_classifier(model))
        self.input_names = self._inner.input_names

    def scores(self, rows: Any, output: str) -> ArrayLike:
        if output == "margin":
            return self._inner.scores(rows, output)
        return super().scores(rows, output)

    def scale(self, output: str) -> str:
        return self._inner.scale(output) if output == "margin" else output
