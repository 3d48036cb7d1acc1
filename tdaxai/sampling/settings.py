"""The keywords that every explainer shares."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral, Real

from sklearn.utils import check_scalar

METHODS = ("auto", "exact", "sampling", "plain")
OUTPUTS = ("auto", "margin", "probability", "prediction")
TOLERANCE = 0.02
TOP_K_TOLERANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Keywords for an explainer, or for one call of its methods.

    Attributes
    ----------
    target : label, int or None
        The class to explain, by label, or a column number for a function with several outputs.
        By default the positive class of two, else the class predicted for the sample.
    output : {"auto", "margin", "probability", "prediction"}
        Auto is the first of the three that the model has.
    method : {"auto", "exact", "sampling", "plain"}
        Auto is the fastest right method, and plain is the paper's sampler as printed.
    n_samples : int or None
        Draw this many samples, rounded up to whole blocks (plain draws exactly this many).
    tolerance : float or None
        Otherwise stop once no half-width exceeds this share of the largest credit.
        By default 0.02, or 0.05 for the top k.
    confidence : float
        The level of the intervals.
    max_samples : int
        A run that ends here warns, and is not `converged`.
    random_state : int or None
        The same seed gives the same numbers.
    k : int or None
        Find only the k players with the largest absolute credit, pruning the others.

    Examples
    --------
    >>> Settings().precision, Settings(k=5).precision
    (0.02, 0.05)
    >>> Settings(n_samples=500).budget
    500
    """

    target: Hashable = None
    output: str = "auto"
    method: str = "auto"
    n_samples: int | None = None
    tolerance: float | None = None
    confidence: float = 0.95
    max_samples: int = 16_384
    random_state: int | None = 0
    k: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.method, "method", METHODS)
        check_choice(self.output, "output", OUTPUTS)
        check_scalar(self.max_samples, "max_samples", Integral, min_val=1)
        for name, least in (("n_samples", 1), ("k", 1), ("random_state", 0)):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=least)
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            raise ValueError(f"confidence lies between 0 and 1, not at {self.confidence!r}.")
        if not (isinstance(self.precision, Real) and self.precision >= 0):
            raise ValueError(f"tolerance is a share from 0 up, not {self.tolerance!r}.")

    @property
    def precision(self) -> float:
        """The tolerance in force."""
        if self.tolerance is not None:
            return self.tolerance
        return TOLERANCE if self.k is None else TOP_K_TOLERANCE

    @property
    def budget(self) -> int:
        """The number of samples at which a run ends at the latest."""
        return self.n_samples or self.max_samples


def check_choice(value: object, name: str, choices: tuple[str, ...]) -> None:
    """Refuse a keyword that is none of its choices."""
    if value not in choices:
        raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}, not {value!r}.")
