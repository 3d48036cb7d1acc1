"""What every explainer offers: explain, stream and explain_many."""

import itertools
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning

from tdaxai.batches import spread
from tdaxai.explanation import Explanation, Explanations
from tdaxai.models.model import Model
from tdaxai.models.refits import Snapshot
from tdaxai.progress import progress
from tdaxai.sampling.settings import Settings

MAX_BATCH = 256
BATCHES_PER_WORKER = 8


class Explainer(ABC):
    """The methods of every explainer. Each takes the keywords of `Settings` for one call.

    A call that takes over two seconds shows its progress.

    Attributes
    ----------
    settings : Settings
        The keywords given when the explainer was made.
    finished : dict
        If `explain_many` failed or was interrupted, the explanations it had made, by index.

    Examples
    --------
    >>> from tdaxai import PathExplainer
    >>> explainer = PathExplainer(lambda rows: rows @ [1.0, 2.0], [[0.0, 0.0]])
    >>> explainer.explain([1.0, 1.0]).values.round(3)
    array([1., 2.])
    >>> explainer.explain_many([[1.0, 1.0], [3.0, 2.0]]).values.round(3)
    array([[1., 2.],
           [3., 4.]])
    """

    model: Any

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.finished: dict[int, Explanation] = {}

    def explain(self, sample: Any, **settings: Any) -> Explanation:
        """Explain the model's output for one sample.

        Parameters
        ----------
        sample
            One input of the model.
        **settings
            Keywords of `Settings`, for this call only.

        Returns
        -------
        Explanation
            A credit for each player. It warns if sampling ended at `max_samples`.
        """
        chosen = replace(self.settings, **settings)
        with progress("Explaining", chosen.n_samples, "samples drawn") as task:
            for result in self._explain_one(sample, chosen):
                task.done = result.n_samples
        warn_unless_converged([result], chosen)
        return result

    def stream(self, sample: Any, **settings: Any) -> Iterator[Explanation]:
        """Yield ever better explanations of one sample.

        Parameters
        ----------
        sample
            One input of the model.
        **settings
            Keywords of `Settings`, for this call only.

        Yields
        ------
        Explanation
            The estimate so far. The last one equals ``explain(sample)``.
        """
        with progress("Explaining"):
            estimates = self.estimates(sample, **settings)
            result = next(estimates)
        while True:
            yield result
            with progress("Explaining"):
                following = next(estimates, None)
            if following is None:
                break
            result = following
        warn_unless_converged([result], replace(self.settings, **settings))

    def estimates(self, sample: Any, **settings: Any) -> Iterator[Explanation]:
        """As `stream`, but with no display of progress and no warning, for use in an explorer."""
        chosen = replace(self.settings, **settings)
        return self._following_refits(self._estimates(sample, chosen), sample, chosen)

    def explain_many(
        self, samples: Any, n_jobs: int | None = None, **settings: Any
    ) -> Explanations:
        """Explain each of several samples as `explain` would.

        Parameters
        ----------
        samples
            A collection of the model's inputs.
        n_jobs : int or None
            The number of workers, as in joblib. The numbers do not depend on it.
        **settings
            Keywords of `Settings`, for this call only.

        Returns
        -------
        Explanations
            A result for each sample, in their order. After an error or an interrupt, those that
            were made are in `finished`.
        """
        chosen = replace(self.settings, **settings)
        self.finished = {}
        with progress("Explaining", unit="samples") as task:
            items = self._split(samples)
            task.total = len(items)
            size = _batch_size(len(items), effective_n_jobs(n_jobs))
            try:
                results = spread(_explain_batch, (self, chosen), items, n_jobs, size, task.advance)
            except BaseException as error:
                self.finished = getattr(error, "finished", {})
                if self.finished:
                    error.add_note("They are in explainer.finished too.")
                raise
        warn_unless_converged(results, chosen)
        return Explanations(results)

    @abstractmethod
    def model_for(self, output: str = "auto") -> Model:
        """The model as the explainer calls it, which knows its classes and outputs."""

    @abstractmethod
    def _estimates(self, sample: Any, settings: Any) -> Iterator[Explanation]:
        """Ever better explanations of one sample."""

    def _following_refits(
        self, estimates: Iterator[Explanation], sample: Any, settings: Settings
    ) -> Iterator[Explanation]:
        """A stream that catches up with the new fit, if the model changes between two estimates."""
        result = next(estimates, None)
        snapshot = Snapshot(*self._fitted_parts)
        n_yielded = 0
        while result is not None:
            yield result
            n_yielded += 1
            if snapshot.matches(Snapshot(*self._fitted_parts)):
                result = next(estimates, None)
                continue
            estimates = self._estimates(sample, settings)
            *passed, result = itertools.islice(estimates, n_yielded + 1)
            snapshot = Snapshot(*self._fitted_parts)
            if len(passed) < n_yielded:  # the new stream has ended
                yield result
                return

    @property
    def _fitted_parts(self) -> tuple[Any, ...]:
        """The user's objects that a result depends on."""
        return (self.model,)

    def _explain_one(self, sample: Any, settings: Any) -> Iterator[Explanation]:
        """As `_estimates`, but a subclass may skip those that only serve as previews."""
        return self._estimates(sample, settings)

    def _split(self, samples: Any) -> list[Any]:
        """A collection as a list of what `_estimates` takes."""
        return list(samples)

    def _explain_batch(self, samples: list[Any], settings: Any) -> Iterator[Explanation]:
        """An explanation per sample; a subclass may share work among them."""
        return (last(self._estimates(sample, settings)) for sample in samples)


def last(results: Iterator[Explanation]) -> Explanation:
    """Run a stream to its end, and return its last result."""
    return deque(results, maxlen=1)[0]


def warn_unless_converged(results: list[Explanation], settings: Settings) -> None:
    """Warn about runs that were left to stop by themselves and hit the limit instead."""
    n_open = sum(not result.converged for result in results)
    if n_open and settings.n_samples is None:
        which = "The explanation" if len(results) == 1 else f"{n_open} of the explanations"
        warnings.warn(
            f"{which} had not converged at max_samples={settings.max_samples:,}. "
            "Raise max_samples or tolerance.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _batch_size(n_samples: int, n_workers: int) -> int:
    """Large batches share more work, but each worker needs several so that all end together."""
    if n_workers == 1:
        return MAX_BATCH
    return min(n_samples // (BATCHES_PER_WORKER * n_workers) + 1, MAX_BATCH)


def _explain_batch(job: tuple[Explainer, Settings], samples: list[Any]) -> Iterator[Explanation]:
    """What a worker does with a batch."""
    explainer, settings = job
    return explainer._explain_batch(samples, settings)
