"""The keywords of a `PathExplainer`."""

from dataclasses import dataclass
from numbers import Real

from tdaxai.paths.geometry.routes import PATHS, Path
from tdaxai.sampling.settings import Settings, check_choice


@dataclass(frozen=True, kw_only=True)
class PathSettings(Settings):
    """The keywords of `Settings`, and two more.

    Every reference is used, unless `tolerance`, `n_samples` or ``method="sampling"`` asks for an
    early stop. A sample is then one reference.

    Attributes
    ----------
    path : {"straight", "interventional", "serial", "likely"} or callable
        A function takes a reference and the sample as numeric vectors, and returns the vertices
        of a polyline from the one to the other. Features that are not numbers go from 0 to 1.
    accuracy : float
        The error allowed in an integral, as a share of the absolute credit along its path.
    """

    path: Path = "straight"
    accuracy: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.path):
            if not isinstance(self.path, str):
                raise TypeError(
                    f"path is a name or a function, not {type(self.path).__name__}. For fixed "
                    "waypoints pass lambda reference, sample: [reference, *waypoints, sample]."
                )
            check_choice(self.path, "path", PATHS)
        if not (isinstance(self.accuracy, Real) and 0 < self.accuracy < 1):
            raise ValueError(f"accuracy is a share between 0 and 1, not {self.accuracy!r}.")
        if self.k is not None:
            raise ValueError("A path gives every feature's credit. For k, use TopShapExplainer.")

    def stops_early(self, n_references: int) -> bool:
        """Whether the user has asked for fewer references than there are."""
        if self.method == "exact" or (self.n_samples or 0) >= n_references:
            return False
        return self.method != "auto" or (self.tolerance, self.n_samples) != (None, None)
