"""imbalanced-learn's pipelines and ensembles, which differ from scikit-learn's only in fitting."""

from typing import Any

from tdaxai.models.libraries.adapter import Flatten
from tdaxai.models.libraries.known_settings import is_known_kind, unknown_settings
from tdaxai.models.libraries.scikit_learn.adapter import ScikitLearnAdapter


class ImbalancedLearnAdapter(ScikitLearnAdapter):
    """Its ensembles are read as the classes of scikit-learn that they extend."""

    @staticmethod
    def take_apart(model: Any, flatten: Flatten) -> list[Any]:
        """A pipeline skips its samplers when it predicts."""
        is_pipeline = type(model).__name__ == "Pipeline" and is_known_kind(model)
        if not is_pipeline or unknown_settings(model):
            return [model]
        parts = [part for _, part in model.steps if not hasattr(part, "fit_resample")]
        return [step for part in parts for step in flatten(part)]
