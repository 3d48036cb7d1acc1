"""The steps whose structure is known, with every setting that they are known to have.

A step with any other setting may compute something else, so it is called instead of parsed.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tdaxai.models.libraries.known_settings import library_of
from tdaxai.models.preprocessing import Front
from tdaxai.models.steps import flatten

# A fitted transformer of any library. They share no base class.
Step = Any


class KnownStep(NamedTuple):
    """A step's role, its settings, the attributes that are read, and the values that must hold."""

    role: Literal["rows", "landscape", "sum"]
    settings: str
    attributes: str = ""
    values: Mapping[str, object] = {}


# By library and class name, so that a library is imported only by those who use it.
KNOWN_STEPS = {
    "gudhi.DimensionSelector": KnownStep("rows", "index"),
    "gudhi.DiagramSelector": KnownStep(
        "rows", "use limit point_type", values={"point_type": "finite"}
    ),
    "gudhi.DiagramScaler": KnownStep("rows", "use scalers"),
    "gudhi.BirthPersistenceTransform": KnownStep("rows", ""),
    "gudhi.Landscape": KnownStep(
        "landscape",
        "num_landscapes resolution sample_range keep_endpoints",
        "grid_ sample_range_fixed_",
    ),
    "gudhi.PersistenceImage": KnownStep("sum", "bandwidth weight resolution im_range"),
    "gudhi.BettiCurve": KnownStep(
        "sum", "resolution sample_range predefined_grid keep_endpoints", "grid_"
    ),
    "gudhi.Atol": KnownStep(
        "sum", "quantiser weighting_method contrast", "centers", {"weighting_method": "cloud"}
    ),
    "persim.PersistenceImager": KnownStep(
        "sum", "weight weight_params kernel kernel_params", "resolution"
    ),
    "tdaxai.Landscape": KnownStep("landscape", "n_layers grid dims spacing", "grid_ dims_"),
    "tdaxai.TotalPersistence": KnownStep("sum", "power"),
    "tdaxai.EulerCurve": KnownStep("sum", "grid", "grid_"),
}


def kind_of(step: Step) -> str:
    """A step's library and class, such as "gudhi.Landscape"."""
    return f"{library_of(step)}.{type(step).__name__}"


def why_called(step: Step) -> str | None:
    """Why a step cannot be parsed, or None if it can."""
    known = KNOWN_STEPS.get(kind_of(step))
    name = type(step).__name__
    if known is None:
        return "The featurizer has no known structure"
    for attribute in f"{known.settings} {known.attributes}".split():
        if not hasattr(step, attribute):
            return f"{name} lacks the attribute {attribute}"
    for setting in _settings_of(step):
        if setting not in known.settings.split():
            return f"{name} has the unknown setting {setting}"
    for setting, value in known.values.items():
        if getattr(step, setting) != value:
            return f"{name} has {setting}={getattr(step, setting)!r}"
    if name == "PersistenceImager" and 0 in step.resolution:
        return f"{name} has a range of no width, and so no pixels"
    if name == "Atol" and step.centers.shape[1] != 2:
        return f"{name} was not fitted on pairs of birth and death"
    if name == "DiagramScaler" and step.use:
        for _, scaler in step.scalers:
            if not _scales_each_value_alone(scaler):
                return f"{name} has a {type(scaler).__name__} that may depend on other bars"
    return None


def _scales_each_value_alone(scaler: Step) -> bool:
    return kind_of(scaler) == "gudhi.Clamping" or Front(flatten(scaler), 1).lineage.is_known


def _settings_of(step: Step) -> list[str]:
    if hasattr(step, "get_params"):
        return list(step.get_params(deep=False))
    return [name for name in vars(step) if not name.startswith("_")]
