"""Many samples on threads, processes and a real Dask cluster."""

import os
import signal
import threading

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn import config_context
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import tdaxai as tx
from tdaxai.batches import spread

ROWS = np.random.default_rng(0).normal(size=(24, 15))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


@pytest.fixture(scope="module")
def cases():
    clouds, y = tx.datasets.make_orbits(4, 100, rates=(2.5, 4.3), random_state=1)
    rbf = make_pipeline(tx.Persistence("alpha"), tx.Landscape(3, 20), SVC()).fit(clouds, y)
    forest = RandomForestRegressor(5, random_state=0).fit(ROWS, ROWS[:, 0] * ROWS[:, 1])
    return [
        (tx.DiagramExplainer(rbf, n_samples=32), clouds),
        (tx.TopShapExplainer(forest, ROWS, n_samples=48), ROWS),
        (tx.PathExplainer(forest, ROWS), ROWS),
        (tx.PathExplainer(forest, ROWS, path="interventional"), ROWS),
    ]


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing", "dask"])
def test_every_backend_gives_the_same_numbers(cases, cluster, backend):
    clouds, persistence = cases[0][1], tx.Persistence("alpha", n_jobs=2)
    with joblib.parallel_config(backend=backend):
        from_workers = [explainer.explain_many(samples, n_jobs=2) for explainer, samples in cases]
        diagrams = persistence.fit_transform(clouds)
    for (explainer, samples), results in zip(cases, from_workers, strict=True):
        for alone, result in zip(explainer.explain_many(samples), results, strict=True):
            np.testing.assert_array_equal(result.values, alone.values)
            assert (result.base_value, result.prediction) == (alone.base_value, alone.prediction)
    alone = persistence.set_params(n_jobs=1).transform(clouds)
    np.testing.assert_array_equal(np.concatenate(diagrams), np.concatenate(alone))


def witness(folder, fatal_row=None):
    """A model that logs each process that unpickles it, and can kill its worker once."""
    home = os.getpid()

    class Witness:
        def __setstate__(self, state):
            with (folder / "arrivals").open("a") as log:
                print(os.getpid(), file=log)

        def __getstate__(self):
            return "nothing"

        def __call__(self, rows):
            is_fatal = os.getpid() != home and np.array_equal(rows[0], fatal_row)
            if is_fatal and not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return np.sin(rows).sum(axis=1)

    return Witness()


def test_a_model_reaches_each_dask_worker_once(cluster, tmp_path):
    with joblib.parallel_config(backend="dask"):
        tx.TopShapExplainer(witness(tmp_path), ROWS).explain_many(ROWS, n_jobs=2)
    arrivals = [
        pid for pid in (tmp_path / "arrivals").read_text().split() if pid != str(os.getpid())
    ]
    assert 1 <= len(arrivals) == len(set(arrivals))


def test_a_killed_dask_worker_loses_nothing(cluster, tmp_path):
    explainer = tx.TopShapExplainer(witness(tmp_path, ROWS[11]), ROWS)
    with joblib.parallel_config(backend="dask"):
        results = explainer.explain_many(ROWS, n_jobs=2)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(results.values, explainer.explain_many(ROWS).values)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_bad_sample_is_named_and_finished_work_is_kept(cases, n_jobs):
    explainer, clouds = cases[0]
    spoilt = clouds.copy()
    spoilt[6, 3] = np.nan
    with pytest.raises(ValueError, match=r"^Sample 6: The value at \[3, 0\]"):
        explainer.explain_many(spoilt, n_jobs=n_jobs)
    assert len(explainer.finished) >= 3
    for index, result in explainer.finished.items():
        np.testing.assert_array_equal(result.values, explainer.explain(clouds[index]).values)
    with pytest.raises(ValueError, match=r"^Sample 6: The value") as caught:
        tx.Persistence("alpha").fit_transform(spoilt)
    assert list(caught.value.finished) == list(range(6))


def test_an_interrupt_keeps_finished_work():
    samples = ROWS.copy()
    samples[3] = 100

    def impatient(rows):
        # Only a coalition of sample 3 has some of its values, and not all.
        n_marked = (rows == 100).sum(axis=1)
        if ((n_marked > 0) & (n_marked < rows.shape[1])).any():
            raise KeyboardInterrupt
        return rows.sum(axis=1)

    explainer = tx.TopShapExplainer(impatient, ROWS)
    with pytest.raises(KeyboardInterrupt):
        explainer.explain_many(samples)
    assert list(explainer.finished) == [0, 1, 2]


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing", "dask"])
def test_every_backend_takes_a_lambda_and_names_a_bad_sample(cluster, backend):
    clouds = np.random.default_rng(0).random((20, 8, 2))
    step = tx.Persistence("rips", 0, metric=lambda a, b: np.abs(a - b).sum(), n_jobs=2)
    expected = tx.Persistence("rips", 0, metric="cityblock").fit_transform(clouds)
    with joblib.parallel_config(backend=backend):
        np.testing.assert_array_equal(step.fit_transform(iter(clouds)), expected)
        clouds[13, 0, 0] = np.nan
        with pytest.raises(ValueError, match=r"^Sample 13: "):
            step.transform(clouds)


@pytest.mark.parametrize("outer", ["threading", "loky", "multiprocessing", "dask"])
def test_workers_inside_workers(cluster, outer):
    clouds = np.random.default_rng(0).random((4, 8, 2))
    step = tx.Persistence("alpha", 0, n_jobs=2).fit(clouds)
    with joblib.parallel_config(backend=outer):
        copies = joblib.Parallel(2)(joblib.delayed(step.transform)(clouds) for _ in range(2))
    np.testing.assert_array_equal(copies, [step.set_params(n_jobs=1).transform(clouds)] * 2)


def test_threads_drop_their_batches_after_an_error():
    has_begun, has_failed, has_ended = threading.Event(), threading.Event(), threading.Event()
    done = []

    def work(_, samples):
        if samples[0] == 0:
            has_begun.wait(30)
            raise RuntimeError
        try:
            has_begun.set()
            has_failed.wait(30)
            for sample in samples:
                done.append(sample)
                yield sample
        finally:
            has_ended.set()

    with joblib.parallel_config(backend="threading"), pytest.raises(RuntimeError):
        spread(work, None, range(20), n_jobs=2, batch_size=10)
    has_failed.set()
    assert has_ended.wait(30) and done == [10]


def named_column_doubled():
    """A pipeline that works only while scikit-learn's steps return data frames."""
    scaler = StandardScaler(with_mean=False, with_std=False).fit(ROWS[:, :2])
    return make_pipeline(scaler, FunctionTransformer(lambda frame: 2 * frame[["x0"]]))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_have_the_callers_scikit_learn_config(backend):
    with config_context(transform_output="pandas"), joblib.parallel_config(backend):
        explainer = tx.TopShapExplainer(named_column_doubled(), np.zeros((1, 2)))
        results = explainer.explain_many(ROWS[:4, :2], n_jobs=2)
    np.testing.assert_allclose(results.values, ROWS[:4, :2] * [2, 0])
