"""What every explainer offers: explain, stream and explain_many."""

import math
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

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
        return last(self.stream(sample, **settings))

    def explain_many(
        self, samples: Any, n_jobs: int | None = None, **settings: Any
    ) -> Explanations:
        """Explain each sample as `explain` would, on `n_jobs` joblib workers."""
        chosen, items = replace(self.settings, **settings), self._split(samples)
        self.finished = {}
        finished: dict[int, Explanation] = {}
        try:
            with tqdm(total=len(items), delay=2, leave=False, unit="sample") as progress:
                for index, result in self._outcomes(items, chosen, n_jobs):
                    if isinstance(result, Exception):
                        raise _blame(result, index)
                    finished[index] = result
                    progress.update()
        except BaseException as error:
            self.finished = dict(sorted(finished.items()))
            error.add_note(f"The {len(finished)} finished explanations are in explainer.finished.")
            raise
        results = [finished[index] for index in range(len(items))]
        warn_unless_converged(results, chosen)
        return Explanations(results)

    def _outcomes(self, items: list[Any], settings: Settings, n_jobs: int | None) -> Iterator[Any]:
        n_workers = effective_n_jobs(n_jobs)
        size = MAX_BATCH if n_workers == 1 else math.ceil(len(items) / (8 * n_workers)) or 1
        size = min(size, MAX_BATCH)
        batches = [(items[at : at + size], at, settings) for at in range(0, len(items), size)]
        if n_workers == 1:
            return (outcome for batch in batches for outcome in _attempt(self, *batch))
        jobs = (delayed(_attempt_all)(self, *batch) for batch in batches)
        outcomes = Parallel(n_jobs, return_as="generator_unordered")(jobs)
        return (outcome for batch in outcomes for outcome in batch)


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


def _attempt(explainer: Explainer, samples: list[Any], start: int, settings: Any) -> Iterator[Any]:
    """Each sample's index with its explanation, up to the first with an error instead."""
    done = 0
    try:
        for result in explainer._explain_batch(samples, settings):
            yield start + done, result
            done += 1
    except Exception as error:
        if len(samples) == 1:
            yield start, error
            return
        # Work shared by a batch fails as a whole, so look for the culprit one by one.
        for index in range(done, len(samples)):
            [outcome] = _attempt(explainer, [samples[index]], start + index, settings)
            yield outcome
            if isinstance(outcome[1], Exception):
                return


def _attempt_all(*arguments: Any) -> list[Any]:
    return list(_attempt(*arguments))


def _blame(error: Exception, index: int) -> Exception:
    if type(error) in (ValueError, TypeError):
        error.args = (f"Sample {index}: {error}",)
    else:
        error.add_note(f"This happened on sample {index}.")
    return error
