"""Pickles of release 46583ba open whole. See make.py for how they were made."""

import json
import pickle
import re
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils import estimator_html_repr
from stored.make import FOLDER, record_batch, record_result, to_json

import tdaxai as tx

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
PNG = b"\x89PNG"

each_transformer = pytest.mark.parametrize("name", EXPECTED["transformers"])
each_file = pytest.mark.parametrize("file", ["results_fresh", "results_used"])


def load(file):
    # scikit-learn warns about a pipeline that another of its versions pickled.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads((FOLDER / f"{file}.pickle").read_bytes())


def samples_for(name):
    return list(np.array(EXPECTED["samples"][EXPECTED["transformers"][name]["takes"]]))


def words(text):
    return set(re.findall(r"[\w.=']+", text))


def assert_same_rows(rows, expected):
    for row, stored in zip(rows, expected, strict=True):
        np.testing.assert_allclose(row, stored, rtol=1e-6, atol=1e-9)


def assert_holds(found, stored, where=""):
    """All that was recorded is still there, with numbers equal up to rounding."""
    if isinstance(stored, dict):
        for key in stored:
            assert_holds(found[key], stored[key], f"{where}/{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for index, item in enumerate(stored):
            assert_holds(found[index], item, f"{where}/{index}")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-12, abs=1e-12, nan_ok=True), where
    else:
        assert found == stored, where


def without_wording(record):
    """A sentence may be reworded after the semicolon, where it says how good the result is."""
    if "items" in record:
        return record | {"items": [without_wording(item) for item in record["items"]]}
    return record | {"sentence": record["sentence"].partition(";")[0]}


def assert_reads_as(record, stored):
    assert_holds(without_wording(json.loads(to_json(record))), without_wording(stored))


@each_transformer
def test_a_transformer_gives_the_same_numbers(name):
    transformer = load("transformers")[name]
    rows = transformer.transform(samples_for(name))
    assert_same_rows(rows, EXPECTED["transformers"][name]["gives"])


@each_transformer
def test_a_transformer_prints(name):
    transformer = load("transformers")[name]
    # A later scikit-learn may print more of its own parameters.
    assert words(repr(transformer)) >= words(EXPECTED["transformers"][name]["repr"])
    assert type(transformer).__name__ in estimator_html_repr(transformer)


@each_transformer
def test_a_clone_fits_as_the_original_did(name):
    samples = samples_for(name)
    copy = clone(load("transformers")[name]).fit(samples[:2])
    assert_same_rows(copy.transform(samples), EXPECTED["transformers"][name]["gives"])


@pytest.mark.parametrize("name", ["pipeline", "pipeline_with_union"])
def test_a_pipeline_can_be_explained(name):
    explainer = tx.DiagramExplainer(lambda rows: rows.sum(axis=1), load("transformers")[name])
    result = explainer.explain(samples_for(name)[2])
    assert result.prediction == pytest.approx(sum(EXPECTED["transformers"][name]["gives"][2]))


@each_file
@pytest.mark.parametrize("name", EXPECTED["results"])
def test_a_result_describes_tabulates_and_exports(file, name):
    result = load(file)[name]
    assert_reads_as(record_result(result), EXPECTED["results"][name])
    assert repr(result).startswith(result.describe())
    assert not result.values.flags.writeable
    pickled_again = pickle.loads(pickle.dumps(result))
    assert_reads_as(record_result(pickled_again), EXPECTED["results"][name])


@each_file
@pytest.mark.parametrize("name", EXPECTED["batches"])
def test_a_batch_tabulates(file, name):
    assert_reads_as(record_batch(load(file)[name]), EXPECTED["batches"][name])


@each_file
@pytest.mark.parametrize("name", ["many_arrays", "many_frames_with_text", "many_classes"])
def test_a_batch_exports(file, name):
    for results in load(file)[name].by_target().values():
        exported = results.to_shap()
        np.testing.assert_allclose(
            exported.base_values + exported.values.sum(axis=1), results.predictions
        )


@pytest.mark.parametrize("name", EXPECTED["results"])
def test_a_result_plots(name):
    fresh = load("results_fresh")[name]
    assert fresh.plot().get_suptitle().split() == fresh.describe().split()
    assert "data:image/png" in load("results_used")[name]._repr_html_()


@pytest.mark.parametrize("name", sorted(set(EXPECTED["batches"]) - {"many_empty"}))
def test_a_batch_plots(name):
    assert load("results_fresh")[name].plot().axes
    assert load("results_used")[name].plot()._repr_png_().startswith(PNG)
