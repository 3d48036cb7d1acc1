"""Steps that compute persistence: those of tdaxai and gudhi, and a user's own functions."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.landscapeshap.inputs.own_steps import EachSample, Unroll
from tdaxai.landscapeshap.inputs.unions import first_steps
from tdaxai.models.libraries.known_settings import library_of
from tdaxai.models.steps import transform
from tdaxai.topology.diagram import DiagramLike, is_frame, read_diagram
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.gudhi_steps import transform_interruptibly
from tdaxai.topology.landscape import read_degrees
from tdaxai.topology.persistence import Persistence

DIAGRAM_LIBRARIES = {"gudhi", "persim", "tdaxai"}


def is_persistence(step: Step) -> bool:
    """Whether this is a library's persistence step."""
    is_gudhi = library_of(step) == "gudhi" and hasattr(step, "homology_dimensions")
    return is_gudhi or isinstance(step, Persistence)


def gives_groups(step: Step) -> bool:
    """Whether a persistence step was given a list of degrees, and so labels or groups its bars."""
    return bool(np.ndim(step.dims if isinstance(step, Persistence) else step.homology_dimensions))


def degrees_of(step: Step) -> list[int]:
    """The degrees that a persistence step gives, in its order."""
    if isinstance(step, Persistence):
        return read_degrees(step.dims)
    return np.atleast_1d(step.homology_dimensions).tolist()


def filtration_of(step: Step) -> Filtration | None:
    """The filtration that a persistence step builds, if it is of a known kind."""
    if isinstance(step, Persistence):
        return step.filtration()
    match type(step).__name__, getattr(step, "input_type", None):
        case "RipsPersistence", "point cloud":
            return Filtration("rips", "euclidean", step.threshold)
        case "RipsPersistence", "full distance matrix":
            return Filtration("rips", "precomputed", step.threshold)
        case "CubicalPersistence", "top_dimensional_cells":
            return Filtration("cubical")
        case "CechPersistence", None if step.threshold == np.inf:
            return Filtration("alpha")
    return None


def run_steps(steps: list[Step], samples: Sequence[Any]) -> list[Any]:
    """What some steps give for each sample."""
    *before, last = steps
    batch = transform(before, _as_batch(steps[0], samples))
    if library_of(last) != "gudhi" or not is_persistence(last):
        # A function may depend on this process's state, and `Persistence` looks after itself.
        return list_samples(transform([last], batch))
    return list_samples(transform_interruptibly(last, batch))


def list_samples(samples: Any) -> list[Any]:
    """A collection as a list. A data frame has a sample per row, or a diagram's arrays."""
    if is_frame(samples):
        rows = nw.from_native(samples, eager_only=True).to_numpy()
        return [list(row) if row.dtype == object else row for row in rows]
    return list(samples)


def check_order(step: Step, groups: list[NDArray[Any]], degrees: list[int]) -> None:
    """Refuse a list of arrays whose bars show that it is not in a step's order of degrees."""
    name = getattr(step, "complex", type(step).__name__)
    starts_at_zero = name in ("rips", "alpha", "RipsPersistence", "CechPersistence")
    if starts_at_zero:
        sign = "are all born at 0"
        like_h0 = [len(bars) > 0 and not bars[:, 0].any() for bars in groups]
    else:
        sign = "include an infinite one"
        like_h0 = [bool(np.isinf(bars[:, 1]).any()) for bars in groups]
    if 0 in degrees and like_h0[degrees.index(0)]:
        return
    for position, (degree, bars) in enumerate(zip(degrees, groups, strict=True)):
        if degree and like_h0[position]:
            cause = f"its bars {sign}, as in degree 0"
        elif position and not degree and starts_at_zero and len(bars) and bars[:, 0].all():
            cause = "none of its bars is born at 0"
        else:
            continue
        raise ValueError(
            f"This pipeline reads a list of arrays as degrees {degrees}, so array {position} "
            f"would be degree {degree}, but {cause}. Pass {{degree: pairs}} instead."
        )


def takes_diagrams(steps: list[Step]) -> bool:
    """Whether the steps start with one of a library's steps on diagrams."""
    return any(
        library_of(step) in DIAGRAM_LIBRARIES and type(step) not in (EachSample, Unroll)
        for step in first_steps(steps)
    )


def why_no_diagram(sample: Any) -> str | None:
    """Why a sample cannot be read as a diagram, or None if it can."""
    try:
        read_diagram(sample)
    except ValueError as error:
        return str(error)
    return None


def find_diagram(steps: list[Step], sample: Any) -> tuple[int, DiagramLike] | None:
    """Run a user's own leading steps on a sample until they give a diagram.

    Returns the number of steps and their output, or None if no diagram comes out.
    """
    found = None
    for index, step in enumerate(steps[:-1]):
        if takes_diagrams([step]) or type(step) is Unroll:
            break
        [output] = run_steps([step], [sample])
        if why_no_diagram(output) is None:
            found = (index + 1, output)
            # A moved or scaled cloud may pass for a diagram too, but it keeps the cloud's shape.
            if not _is_moved_copy(output, sample):
                break
        elif found:
            break
        sample = output
    return found


def _is_moved_copy(output: Any, sample: Any) -> bool:
    is_alike = isinstance(output, np.ndarray) and output.shape == getattr(sample, "shape", None)
    return is_alike and bool(output[..., 0].any())


def _as_batch(first_step: Step, samples: Sequence[Any]) -> Any:
    """One array if the samples stack, since a step before persistence may compute with it."""
    if is_persistence(first_step) or type(first_step) is EachSample:
        return list(samples)
    if not all(isinstance(each, np.ndarray | pd.Series | list | tuple) for each in samples):
        return list(samples)
    try:
        return np.array(samples)
    except ValueError:
        return list(samples)
