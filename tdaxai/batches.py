"""Work on many samples through joblib, which names a bad sample and keeps what was finished."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from tdaxai.interrupts import abandoned_when

Shared = TypeVar("Shared")
Result = TypeVar("Result")

BATCHES_PER_ROUND = 4  # for each worker


def spread(
    work: Callable[[Shared, list[Any]], Iterable[Result]],
    shared: Shared,
    samples: Iterable[Any],
    n_jobs: int | None,
    batch_size: int = 1,
    on_result: Callable[[], object] = lambda: None,
) -> list[Result]:
    """The results of ``work(shared, batch)``, one per sample and in their order.

    An error or interrupt gets the attribute `finished`: the results so far, by index.

    Parameters
    ----------
    work : callable
        Yields a result for each sample of a batch.
    shared
        What all batches need, such as an explainer. It reaches each Dask worker once.
    samples : iterable
        They are read as they are needed, so they may be generated lazily.
    n_jobs : int or None
        The number of workers, as in joblib.
    batch_size : int
        The number of samples that `work` is given at a time.
    on_result : callable
        Called in this thread after each result.
    """
    job = _Job(work, shared)
    batches = _batches(samples, batch_size)
    is_parallel = effective_n_jobs(n_jobs) > 1
    finished: dict[int, Result] = {}
    outcomes = _on_workers(job, batches, n_jobs) if is_parallel else _here(job, batches)
    try:
        for index, outcome in outcomes:
            if isinstance(outcome, Exception):
                raise _name_sample(outcome, index)
            finished[index] = outcome
            on_result()
    except BaseException as error:
        job.is_abandoned = True
        outcomes.close()
        vars(error)["finished"] = dict(sorted(finished.items()))
        if finished:
            error.add_note(f"The {len(finished)} finished results are in this error's `finished`.")
        raise
    return [finished[index] for index in range(len(finished))]


@dataclass
class _Batch:
    """Consecutive samples, and the index of the first."""

    start: int
    samples: list[Any]


@dataclass(repr=False, eq=False)
class _Job(Generic[Shared, Result]):
    """The work that `spread` was given. joblib cannot stop its threads, so they check a flag."""

    work: Callable[[Shared, list[Any]], Iterable[Result]]
    shared: Shared
    is_abandoned: bool = False
    # Each thread has its own, and it can change what a pipeline predicts.
    sklearn_config: dict[str, Any] = field(default_factory=get_config)

    def attempt(self, batch: _Batch) -> Iterator[tuple[int, Result | Exception]]:
        """Each sample's index with its result, up to the first with an error instead."""
        n_done = 0
        try:
            for result in self.work(self.shared, batch.samples):
                yield batch.start + n_done, result
                n_done += 1
                if self.is_abandoned:
                    return
        except Exception as error:
            if len(batch.samples) == 1 or self.is_abandoned:
                yield batch.start + n_done, error
                return
            # Work shared by a batch fails as a whole, so look for the culprit one by one.
            for offset in range(n_done, len(batch.samples)):
                alone = _Batch(batch.start + offset, [batch.samples[offset]])
                [(index, outcome)] = self.attempt(alone)
                yield index, outcome
                if isinstance(outcome, Exception):
                    return


class _Parcel:
    """A function that returns its content, which Dask does not look into."""

    def __init__(self, content: object) -> None:
        self._content = content

    def __call__(self) -> object:
        return self._content


def _batches(samples: Iterable[Any], size: int) -> Iterator[_Batch]:
    remaining = iter(samples)
    start = 0
    while chunk := list(itertools.islice(remaining, size)):
        yield _Batch(start, chunk)
        start += size


def _here(
    job: _Job[Shared, Result], batches: Iterator[_Batch]
) -> Generator[tuple[int, Result | Exception]]:
    """The outcomes, computed in this thread."""
    for batch in batches:
        yield from job.attempt(batch)


def _on_workers(
    job: _Job[Shared, Result], batches: Iterator[_Batch], n_jobs: int | None
) -> Generator[tuple[int, Result | Exception]]:
    """The outcomes from the active joblib backend's workers, in any order."""
    backend, _ = get_active_backend()
    if not backend.supports_return_generator:
        yield from _in_rounds(job, batches, n_jobs)
        return
    if client := getattr(backend, "client", None):
        # As a Dask task's result, it reaches each worker once and outlives a worker's death.
        job = client.submit(_Parcel(job), pure=False)
    calls = (delayed(_attempt_on_worker)(job, batch) for batch in batches)
    arriving = Parallel(n_jobs, return_as="generator_unordered")(calls)
    try:
        for outcomes in arriving:
            yield from outcomes
    except GeneratorExit:
        # An error makes joblib stop its workers; closing its generator would also make it warn.
        with suppress(InterruptedError):
            arriving.throw(InterruptedError())


def _in_rounds(
    job: _Job[Shared, Result], batches: Iterator[_Batch], n_jobs: int | None
) -> Iterator[tuple[int, Result | Exception]]:
    """The outcomes from a backend that returns nothing until all is done, as "multiprocessing"."""
    # That backend's own pickler refuses a lambda.
    sent = wrap_non_picklable_objects(job, keep_wrapper=False)
    round_size = BATCHES_PER_ROUND * effective_n_jobs(n_jobs)
    with Parallel(n_jobs) as parallel:
        while some := list(itertools.islice(batches, round_size)):
            for outcomes in parallel(delayed(_attempt_on_worker)(sent, batch) for batch in some):
                yield from outcomes


def _attempt_on_worker(
    job: _Job[Shared, Result], batch: _Batch
) -> list[tuple[int, Result | Exception]]:
    # Inside Dask, a forest would otherwise use all cores and add its trees in any order.
    with (
        parallel_config(backend="sequential"),
        config_context(**job.sklearn_config),
        abandoned_when(lambda: job.is_abandoned),
    ):
        return list(job.attempt(batch))


def _name_sample(error: Exception, index: int) -> Exception:
    """The error, with the index of the sample that caused it."""
    if type(error) in (ValueError, TypeError):
        error.args = (f"Sample {index}: {error}",)
    else:
        error.add_note(f"This happened on sample {index}.")
    return error
