"""Work on many samples through joblib, which names a bad sample and keeps what was finished."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

Work = Callable[[Any, list[Any]], Iterable[Any]]


def spread(
    work: Work,
    shared: Any,
    samples: Iterable[Any],
    n_jobs: int | None,
    batch_size: int = 1,
    on_result: Callable[[], Any] = lambda: None,
) -> list[Any]:
    """The results of ``work(shared, batch)``, one per sample and in their order.

    An error or interrupt gets the attribute `finished`: the results so far, by index.
    """
    finished: dict[int, Any] = {}
    try:
        for index, outcome in _outcomes(work, shared, iter(samples), n_jobs, batch_size):
            if isinstance(outcome, Exception):
                raise _blame(outcome, index)
            finished[index] = outcome
            on_result()
    except BaseException as error:
        vars(error)["finished"] = dict(sorted(finished.items()))
        if finished:
            error.add_note(f"The {len(finished)} finished results are in this error's `finished`.")
        raise
    return [finished[index] for index in range(len(finished))]


def _outcomes(
    work: Work, shared: Any, samples: Iterator[Any], n_jobs: int | None, size: int
) -> Iterator[tuple[int, Any]]:
    batches = zip(iter(lambda: list(itertools.islice(samples, size)), []), itertools.count(0, size))
    if effective_n_jobs(n_jobs) == 1:
        return (outcome for batch in batches for outcome in _attempt(work, shared, *batch))
    if client := getattr(get_active_backend()[0], "client", None):
        # As a Dask task's result, it reaches each worker once and outlives a worker's death.
        shared = client.submit(_Parcel(shared), pure=False)
    jobs = (delayed(_attempt_all)(work, shared, *batch) for batch in batches)
    return itertools.chain.from_iterable(Parallel(n_jobs, return_as="generator_unordered")(jobs))


class _Parcel:
    """A function that returns its content, which Dask does not look into."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __call__(self) -> Any:
        return self._content


def _attempt(work: Work, shared: Any, samples: list[Any], start: int) -> Iterator[tuple[int, Any]]:
    """Each sample's index with its result, up to the first with an error instead."""
    done = 0
    try:
        for result in work(shared, samples):
            yield start + done, result
            done += 1
    except Exception as error:
        if len(samples) == 1:
            yield start, error
            return
        # Work shared by a batch fails as a whole, so look for the culprit one by one.
        for index in range(done, len(samples)):
            [outcome] = _attempt(work, shared, [samples[index]], start + index)
            yield outcome
            if isinstance(outcome[1], Exception):
                return


def _attempt_all(*arguments: Any) -> list[tuple[int, Any]]:
    # Inside Dask, a forest would otherwise use all cores and add its trees in any order.
    with parallel_config(backend="sequential"):
        return list(_attempt(*arguments))


def _blame(error: Exception, index: int) -> Exception:
    if type(error) in (ValueError, TypeError):
        error.args = (f"Sample {index}: {error}",)
    else:
        error.add_note(f"This happened on sample {index}.")
    return error
