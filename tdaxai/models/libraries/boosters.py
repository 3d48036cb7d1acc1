"""What the adapters of XGBoost and LightGBM have in common."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.models.libraries.adapter import Adapter
from tdaxai.models.structure import Structure
from tdaxai.models.trees import links
from tdaxai.models.trees.ensemble import Ensemble, Link


class Objective(NamedTuple):
    """What a booster's margin is in a user's words, and the link that gives its prediction."""

    scale: str
    link: Link | None


IDENTITY = Objective("prediction", None)
LOGARITHM = Objective("log of the prediction", np.exp)
LOG_ODDS = Objective("log-odds", links.logistic)
SOFTMAX = Objective("margin", links.softmax)


class BoosterAdapter(Adapter, ABC):
    """A native booster, or its wrapper with scikit-learn's interface.

    A native booster's prediction is what its `predict` gives, which may be a probability.

    Attributes
    ----------
    objective : Objective or None
        None if the link is not known, so that only the margin can be read.
    """

    objective: Objective | None = None

    def describe_outputs(self, is_wrapper: bool, n_classes: int, has_probability: bool) -> None:
        """Set the outputs and classes. `n_classes` is 0 unless the columns are classes."""
        self._is_wrapper = is_wrapper
        if is_wrapper:
            has_probability = hasattr(self.model, "predict_proba")
        self.outputs = ["margin", *["probability"] * has_probability, "prediction"]
        if n_classes:
            self.classes = self.model.classes_.tolist() if is_wrapper else range(n_classes)

    @abstractmethod
    def margin(self, rows: Any) -> ArrayLike:
        """The output before the link."""

    @abstractmethod
    def predict(self, rows: Any) -> ArrayLike:
        """What the model's own method for predicting gives."""

    @abstractmethod
    def margin_trees(self) -> Ensemble | None:
        """The trees whose sum is the margin."""

    def scores(self, rows: Any, output: str) -> ArrayLike:
        if output == "margin":
            return self.margin(rows)
        if self._is_wrapper and output == "probability":
            return self.model.predict_proba(rows)
        answer = np.asarray(self.predict(rows))
        if self._predicts_probability and answer.ndim == 1:
            return np.column_stack([1 - answer, answer])
        return answer

    def scale(self, output: str) -> str:
        if output == "margin":
            return "margin" if self.objective is None else self.objective.scale
        return "probability" if self._predicts_probability else output

    def structure(self, output: str) -> Structure | None:
        link: Link | None
        if output == "margin":
            link = None
        elif self.objective is None:
            return None
        elif output == "prediction" and self._is_wrapper and "probability" in self.outputs:
            if self.classes is None:
                return None  # several labels at once
            link = links.winner
        else:
            link = self.objective.link
        trees = self.margin_trees()
        return None if trees is None else links.with_link(trees, link, self.classes)

    def method_output(self, name: str) -> str | None:
        gives_labels = self.classes is not None and not self._predicts_probability
        if name in ("predict", "inplace_predict") and not gives_labels:
            return "prediction"
        return "probability" if name == "predict_proba" else None

    @property
    def _predicts_probability(self) -> bool:
        return "probability" in self.outputs and not self._is_wrapper
