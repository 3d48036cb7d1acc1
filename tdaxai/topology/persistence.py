"""Persistent homology as a scikit-learn transformer."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tdaxai.batches import spread
from tdaxai.compiled import Floats
from tdaxai.progress import progress
from tdaxai.topology.distances import Metric
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.landscape import read_degrees

# The automatic threshold is this share of that percentile of the deaths, as in Milićević,
# "LandscapeSHAP".
NOISE_SHARE = 0.02
NOISE_PERCENTILE = 99


class Persistence(TransformerMixin, BaseEstimator):
    """Turn point clouds, distance matrices or images into persistence diagrams.

    A diagram is an array of (birth, death) rows, longest bar first. If `dims` is a list, rows
    go by degree, which is a third column. Coefficients are in Z/2. A sample whose complex would
    not fit in memory is refused.

    Parameters
    ----------
    complex : {"alpha", "rips", "cubical"}
        Alpha measures radii and Rips distances. Cubical adds pixels from low values to high.
    dims : int or sequence of int
        The degrees: 0 for clusters, 1 for loops, 2 for voids.
    metric : str or callable
        For Rips: a SciPy metric, or "precomputed" if samples are distance matrices.
    min_persistence : float or "auto"
        Shorter bars are dropped. Auto is 2% of the 99th percentile of the training deaths,
        which for images are measured from the lowest birth.
    n_jobs : int or None
        Workers over samples, as in joblib.
    keep_infinite : bool
        Keep the one H0 bar that never dies.
    max_edge : float
        For Rips: stop at this distance. Bars still alive get the death inf; later ones are missed.
        Only the pairs within it are stored, so a small one allows many more points.

    Attributes
    ----------
    min_persistence_ : float
        The threshold in use.

    Examples
    --------
    >>> square = [(0, 0), (6, 0), (6, 6), (0, 6)]
    >>> Persistence("alpha").fit_transform([square])[0].round(2)
    array([[3.  , 4.24]])
    """

    min_persistence_: float

    def __init__(
        self,
        complex: str,
        dims: int | Sequence[int] = 1,
        metric: Metric = "euclidean",
        min_persistence: float | str = 0,
        n_jobs: int | None = None,
        *,
        keep_infinite: bool = False,
        max_edge: float = math.inf,
    ) -> None:
        self.complex = complex
        self.dims = dims
        self.metric = metric
        self.min_persistence = min_persistence
        self.n_jobs = n_jobs
        self.keep_infinite = keep_infinite
        self.max_edge = max_edge

    def filtration(self) -> Filtration:
        """The filtration that the parameters describe."""
        if self.complex not in ("alpha", "rips", "cubical"):
            raise ValueError(f"complex is 'alpha', 'rips' or 'cubical', not {self.complex!r}.")
        if self.complex != "rips" and (self.metric != "euclidean" or self.max_edge != math.inf):
            raise ValueError(f"metric and max_edge apply to 'rips', not to {self.complex!r}.")
        if not (isinstance(self.max_edge, Real) and self.max_edge >= 0):
            raise ValueError(f"max_edge is a distance from 0 up, or inf, not {self.max_edge!r}.")
        return Filtration(self.complex, self.metric, self.max_edge)

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        """Set the noise threshold. Only "auto" has to compute the diagrams for that.

        Parameters
        ----------
        X : iterable of array-like
            The training samples.
        y
            Ignored.

        Returns
        -------
        Persistence
            This transformer.
        """
        self.filtration()
        diagrams = self._diagrams(X) if self.min_persistence == "auto" else []
        self.min_persistence_ = self._threshold(diagrams)
        return self

    def fit_transform(self, X: Iterable[ArrayLike], y: object = None) -> list[Floats]:
        """As `fit` and then `transform`, but computing each diagram once."""
        diagrams = self._diagrams(X)
        self.min_persistence_ = self._threshold(diagrams)
        return self._drop_noise(diagrams)

    def transform(self, X: Iterable[ArrayLike]) -> list[Floats]:
        """Compute the samples' diagrams.

        Parameters
        ----------
        X : iterable of array-like
            Clouds with a row per point, distance matrices or images. Their sizes may differ.

        Returns
        -------
        list of ndarray
            A diagram for each sample.
        """
        check_is_fitted(self)
        return self._drop_noise(self._diagrams(X))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing, since diagrams are arrays. This lets a whole pipeline's output be set."""
        return self

    def _diagrams(self, X: Iterable[ArrayLike]) -> list[Floats]:
        """Each sample's bars, however short, as rows of birth, death and degree."""
        request = _Request(self.filtration(), read_degrees(self.dims), self.keep_infinite)
        total = operator.length_hint(X) or None
        with progress("Computing persistence", total, "samples") as task:
            return spread(_Request.diagrams, request, X, self.n_jobs, on_result=task.advance)

    def _threshold(self, diagrams: list[Floats]) -> float:
        """The length below which a bar is noise."""
        if isinstance(self.min_persistence, Real) and self.min_persistence >= 0:
            return float(self.min_persistence)
        if self.min_persistence != "auto":
            raise ValueError(
                f"min_persistence is 'auto' or a number from 0 up, not {self.min_persistence!r}."
            )
        births, deaths, _ = np.concatenate([np.empty((0, 3)), *diagrams]).T
        deaths = deaths[np.isfinite(deaths)]
        if not len(deaths):
            return 0.0
        origin = births.min() if self.complex == "cubical" else 0.0
        return NOISE_SHARE * float(np.percentile(deaths - origin, NOISE_PERCENTILE))

    def _drop_noise(self, diagrams: list[Floats]) -> list[Floats]:
        """The diagrams without short bars, and without degrees if `dims` is one number."""
        n_columns = 3 if np.ndim(self.dims) else 2
        return [
            rows[rows[:, 1] - rows[:, 0] >= self.min_persistence_, :n_columns] for rows in diagrams
        ]


class _Request(NamedTuple):
    """What a worker needs to compute diagrams."""

    filtration: Filtration
    degrees: list[int]
    keep_infinite: bool

    def diagrams(self, samples: list[ArrayLike]) -> Iterator[Floats]:
        """Each sample's rows of birth, death and degree."""
        return map(self._diagram, samples)

    def _diagram(self, sample: ArrayLike) -> Floats:
        groups = self.filtration.bars(self.filtration.read(sample), self.degrees)
        rows = []
        for degree, bars in zip(self.degrees, groups, strict=True):
            births, deaths = bars.T
            longest_first = np.lexsort([births, births - deaths])
            kept = longest_first[1:] if degree == 0 and not self.keep_infinite else longest_first
            rows.append(np.column_stack([bars[kept], np.full(len(kept), degree)]))
        return np.concatenate(rows)
