"""What every explainer offers: explain, stream and explain_many."""

import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from tdaxai.batches import spread
from tdaxai.explanation import Explanation, Explanations
from tdaxai.models.model import Model
from tdaxai.sampling.settings import Settings

MAX_BATCH = 256


class Explainer(ABC):
    """The three methods of every explainer. Each takes the keywords of `Settings` for one call.

    Attributes
    ----------
    settings : Settings
        The keywords given when the explainer was made.
    finished : dict
        If `explain_many` failed or was interrupted, the explanations it had made, by index.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.finished: dict[int, Explanation] = {}

    @abstractmethod
    def model_for(self, output: str = "auto") -> Model:
        """The model as the explainer calls it, which knows its classes and outputs."""

    @abstractmethod
    def _estimates(self, sample: Any, settings: Any) -> Iterator[Explanation]:
        """Ever better explanations of one sample."""

    def _explain_one(self, sample: Any, settings: Any) -> Iterator[Explanation]:
        """As `_estimates`, but a subclass may skip those that only serve as previews."""
        return self._estimates(sample, settings)

    def _split(self, samples: Any) -> list[Any]:
        """A collection as a list of what `_estimates` takes."""
        return list(samples)

    def _explain_batch(self, samples: list[Any], settings: Any) -> Iterator[Explanation]:
        """An explanation per sample; a subclass may share work among them."""
        return (last(self._estimates(sample, settings)) for sample in samples)

    def estimates(self, sample: Any, **settings: Any) -> Iterator[Explanation]:
        """As `stream`, but without a warning if the last result has not converged."""
        return self._estimates(sample, replace(self.settings, **settings))

    def stream(self, sample: Any, **settings: Any) -> Iterator[Explanation]:
        """Yield ever better explanations, the last equal to `explain(sample)`."""
        for result in self.estimates(sample, **settings):
            yield result
        warn_unless_converged([result], replace(self.settings, **settings))

    def explain(self, sample: Any, **settings: Any) -> Explanation:
        """Explain one sample."""
        chosen = replace(self.settings, **settings)
        result = last(self._explain_one(sample, chosen))
        warn_unless_converged([result], chosen)
        return result

    def explain_many(
        self, samples: Any, n_jobs: int | None = None, **settings: Any
    ) -> Explanations:
        """Explain each sample as `explain` would, on `n_jobs` joblib workers."""
        chosen = replace(self.settings, **settings)
        items = self._split(samples)
        n_workers = effective_n_jobs(n_jobs)
        self.finished = {}
        size = MAX_BATCH if n_workers == 1 else min(len(items) // (8 * n_workers) + 1, MAX_BATCH)
        try:
            with tqdm(total=len(items), delay=2, leave=False, unit="sample") as progress:
                results = spread(
                    _explain_batch, (self, chosen), items, n_jobs, size, progress.update
                )
        except BaseException as error:
            self.finished = getattr(error, "finished", {})
            if self.finished:
                error.add_note("They are in explainer.finished too.")
            raise
        warn_unless_converged(results, chosen)
        return Explanations(results)


def last(results: Iterator[Explanation]) -> Explanation:
    """Run a stream to its end."""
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


def _explain_batch(job: tuple[Explainer, Settings], samples: list[Any]) -> Iterator[Explanation]:
    explainer, settings = job
    return explainer._explain_batch(samples, settings)
