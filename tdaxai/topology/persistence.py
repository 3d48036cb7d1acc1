"""Persistent homology as a scikit-learn transformer."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tdaxai.batches import spread
from tdaxai.compiled import Floats
from tdaxai.topology.filtrations import Filtration
from tdaxai.topology.landscape import read_degrees


class Persistence(TransformerMixin, BaseEstimator):
    """Turn point clouds, distance matrices or images into persistence diagrams.

    A diagram is an array of (birth, death) rows, longest bar first. If `dims` is a list, rows
    go by degree, which is a third column. Coefficients are in Z/2.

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
        dims: Any = 1,
        metric: Any = "euclidean",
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
        return Filtration(self.complex, self.metric, self.max_edge)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Set the noise threshold; only "auto" has to compute the diagrams for that."""
        self._fit_threshold(self._diagrams(X) if self.min_persistence == "auto" else [])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> list[Floats]:
        """Fit and transform, computing each diagram once."""
        diagrams = self._diagrams(X)
        self._fit_threshold(diagrams)
        return self._denoise(diagrams)

    def transform(self, X: Any) -> list[Floats]:
        """One diagram per sample."""
        check_is_fitted(self)
        return self._denoise(self._diagrams(X))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Diagrams are always arrays; this lets a whole pipeline's output be set."""
        return self

    def _diagrams(self, X: Any) -> list[Floats]:
        settings = self.filtration(), read_degrees(self.dims), self.keep_infinite
        return spread(_diagrams, settings, X, self.n_jobs)

    def _fit_threshold(self, diagrams: list[Floats]) -> None:
        self.filtration()
        if isinstance(self.min_persistence, Real) and self.min_persistence >= 0:
            self.min_persistence_ = float(self.min_persistence)
        elif self.min_persistence == "auto":
            births, deaths, _ = np.concatenate([np.empty((0, 3)), *diagrams]).T
            origin = births.min(initial=np.inf) if self.complex == "cubical" else 0.0
            deaths = deaths[np.isfinite(deaths)] - origin
            self.min_persistence_ = 0.02 * float(np.percentile(deaths, 99)) if len(deaths) else 0.0
        else:
            raise ValueError(
                f"min_persistence is 'auto' or a number from 0 up, not {self.min_persistence!r}."
            )

    def _denoise(self, diagrams: list[Floats]) -> list[Floats]:
        width = 3 if np.ndim(self.dims) else 2
        return [d[d[:, 1] - d[:, 0] >= self.min_persistence_, :width] for d in diagrams]


def _diagrams(settings: tuple[Filtration, list[int], bool], samples: list[Any]) -> Iterator[Floats]:
    return (_diagram(sample, *settings) for sample in samples)


def _diagram(
    sample: Any, filtration: Filtration, degrees: list[int], keep_infinite: bool
) -> Floats:
    groups = filtration.bars(filtration.read(sample), degrees)
    rows = []
    for degree, bars in zip(degrees, groups, strict=True):
        bars = bars[np.lexsort([bars[:, 0], bars[:, 0] - bars[:, 1]])]
        if degree == 0 and not keep_infinite:
            bars = bars[1:]
        rows.append(np.column_stack([bars, np.full(len(bars), degree)]))
    return np.concatenate(rows)
