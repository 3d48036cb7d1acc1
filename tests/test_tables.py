import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

from tdaxai.models.model import Model
from tdaxai.tabular.table import Table, differs, hybrids, split_rows


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "float": [0.5, np.nan, -1.0],
            "single": np.array([0.1, 0.2, np.nan], dtype=np.float32),
            "int": [1, 2, 3],
            "huge": [2**60 + 1, 2**60 + 2, 5],
            "bool": [True, False, True],
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "maybe": pd.array([True, None, False], dtype="boolean"),
            "text": ["a", None, "<b>x</b>"],
            "object": pd.Series(["a", None, np.nan], dtype=object),
            "category": pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], ordered=True),
            "numbered": pd.Categorical([10, 20, 10]),
            "date": pd.to_datetime(["2020-01-01", None, "2021-06-01"]),
            "zoned": pd.date_range("2020", periods=3, tz="Europe/Oslo"),
            "span": pd.to_timedelta([1, 2, None], unit="D"),
        }
    )


def test_every_type_comes_back_as_it_went_in(mixed):
    table = pickle.loads(pickle.dumps(Table.read(mixed)))
    decoded = table.decode(table.rows.copy())
    assert_frame_equal(decoded, mixed, check_exact=True)
    assert decoded["object"][1] is None
    assert list(mixed.columns[~table.categorical]) == ["float", "single", "int", "nullable"]


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize(
    "pick", [lambda f, i: f.iloc[i], lambda f, i: f.iloc[[i], ::-1], lambda f, i: split_rows(f)[i]]
)
def test_a_background_row_as_the_sample_equals_itself(mixed, row, pick):
    table, sample = Table.read(mixed).with_sample(pick(mixed, row))
    assert not differs(sample, table.rows)[row].any()
    assert_frame_equal(table.decode(table.rows.copy()), mixed, check_exact=True)


def test_hybrids_match_pandas(mixed):
    table, sample = Table.read(mixed.iloc[:2]).with_sample(mixed.iloc[2])
    coalitions = np.random.default_rng(0).random((20, mixed.shape[1])) < 0.5
    references = np.arange(20) % 2
    sources = np.where(coalitions, 2, references[:, None])
    expected = pd.concat(
        [mixed[name].iloc[sources[:, at]].reset_index(drop=True) for at, name in enumerate(mixed)],
        axis=1,
    )
    assert_frame_equal(table.decode(hybrids(sample, table.rows, references, coalitions)), expected)


@pytest.mark.parametrize(
    ("background", "value"),
    [
        ([1, 2], 2.5),
        ([1, 2], 2**60 + 1),
        ([True, False], 0.25),
        (np.array([1, 2], dtype=np.uint8), -300),
        (np.array([1, 2], dtype=np.float32), 0.1),
        (pd.array([1, None], dtype="Int64"), 0.5),
        (["a", "b"], "new"),
        (pd.Categorical(["a", "b"]), "new"),
        (pd.to_datetime(["2020", "2021"]), pd.Timestamp("2022-03-04")),
    ],
)
def test_a_sample_keeps_a_value_that_the_background_lacks(background, value):
    frame = pd.DataFrame({"u": background, "v": [0.0, 1.0]})
    table, sample = Table.read(frame).with_sample({"u": value, "v": 0.0})
    decoded = table.decode(np.vstack([sample, table.rows]))["u"].tolist()
    assert decoded[:2] == [value, frame["u"][0]]
    assert table.show(sample)[0] == value


def test_fractions_between_integers_are_not_rounded():
    table = Table.read(np.array([[1, 2], [3, 4]]))
    assert table.decode(table.rows.copy()).dtype == np.int64
    assert table.decode(np.array([[1.5, 2.0]])).tolist() == [[1.5, 2.0]]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
def test_arrays_keep_their_form_and_type(dtype, wrap):
    array = np.eye(3, dtype=dtype)
    given = wrap(array)
    table, samples = Table.read(given).with_samples(given)
    decoded = table.decode(samples)
    assert sparse.issparse(decoded) == sparse.issparse(given)
    assert isinstance(decoded, pd.DataFrame) == isinstance(given, pd.DataFrame)
    dense = decoded.toarray() if sparse.issparse(decoded) else np.asarray(decoded)
    np.testing.assert_array_equal(dense, array, strict=True)


def test_lists_with_text_keep_their_numbers():
    table, sample = Table.read([[1, "a"], [2, "b"]]).with_sample([3, "c"])
    assert table.decode(np.vstack([table.rows, sample])).tolist() == [[1, "a"], [2, "b"], [3, "c"]]


def test_samples_are_copied_and_may_need_a_wider_type():
    samples = np.array([[0.1, 2.0]])
    for dtype in (np.float64, np.float32):
        table, matrix = Table.read(np.ones((2, 2), dtype)).with_samples(samples)
        assert not np.shares_memory(matrix, samples)
        np.testing.assert_array_equal(table.decode(matrix), samples, strict=True)


def test_a_masked_value_is_missing():
    table = Table.read(np.ma.array([[1.0, 2.0]], mask=[[False, True]]))
    np.testing.assert_array_equal(table.rows, [[1.0, np.nan]])


def test_a_model_cannot_change_the_background():
    background = np.ones((3, 2))
    table = Table.read(background)
    table.apply(lambda rows: np.multiply(rows, 0, out=rows), table.rows)
    assert background.all() and table.rows.all()


def test_columns_follow_the_model():
    frame = pd.DataFrame({"u": [0.0, 1.0], "v": [2.0, 5.0]})
    model = LinearRegression().fit(frame, [0, 1])
    table = Table.read(
        frame.assign(label=0)[["v", "label", "u"]],
        Model([model]).input_names,
        Model([model]).n_inputs,
    )
    assert_frame_equal(table.decode(table.rows.copy()), frame)
    assert Table.read(
        frame.to_numpy(), Model([model]).input_names, Model([model]).n_inputs
    ).names == ("u", "v")
    with pytest.raises(ValueError, match="could follow either"):
        table.with_sample([0.0, 1.0])
    with pytest.raises(ValueError, match=r"lacks the columns \['v'\]"):
        Table.read(frame[["u"]], Model([model]).input_names, Model([model]).n_inputs)


def test_names_that_lightgbm_changed_or_made_up():
    frame = pd.DataFrame({"a b": np.arange(50.0), "c": 1.0})
    named = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(frame, frame["a b"])
    bare = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(frame.to_numpy(), frame["a b"])
    assert Table.read(
        frame[["c", "a b"]], Model([named]).input_names, Model([named]).n_inputs
    ).names == ("a b", "c")
    assert Table.read(
        frame[["c", "a b"]], Model([named.booster_]).input_names, Model([named.booster_]).n_inputs
    ).names == ("a b", "c")
    assert Table.read(frame, Model([bare]).input_names, Model([bare]).n_inputs).names == (
        "a b",
        "c",
    )


@pytest.mark.parametrize(
    ("sample", "error", "message"),
    [
        ([1.0], ValueError, "has 1 columns, but 2"),
        ({"u": 1.0}, ValueError, r"lacks the columns \['t'\]"),
        ({"u": "ten", "t": "a"}, ValueError, "Column 'u' is float64.*'ten'"),
        ([[1.0, "a"], [2.0, "b"]], ValueError, "one row, not 2"),
        ([[1.0, "a"], [2.0]], ValueError, "rows of one length"),
        (np.zeros((1, 1, 2)), ValueError, "must be one row"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_a_bad_sample_is_named(sample, error, message):
    with pytest.raises(error, match=message):
        Table.read(pd.DataFrame({"u": [0.5], "t": ["a"]})).with_sample(sample)


def test_an_empty_or_oversized_background_is_refused():
    with pytest.raises(ValueError, match="at least one row"):
        Table.read(np.zeros((0, 3)))
    with pytest.raises(ValueError, match="Pass fewer rows"):
        Table.read(sparse.csr_array((10**5, 10**5)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, bool])
@pytest.mark.parametrize("sample", [[0, 1], np.array([0.0, 1.0])])
def test_a_narrow_background_does_not_narrow_the_sample(dtype, sample):
    table, row = Table.read(np.ones((2, 2), dtype)).with_sample(sample)
    first, second = table.decode(row[None]).T
    assert (first - 100 * second - 100 * second).tolist() == [-200]
    assert first.dtype == np.asarray(sample).dtype


@pytest.mark.parametrize("background", [np.zeros((1, 3)), pd.DataFrame(np.zeros((1, 3)))])
def test_column_numbers_match_as_labels(background):
    sample = pd.Series({2: 7, 0: 5, 1: 6})
    assert Table.read(background).with_sample(sample)[1].tolist() == [5, 6, 7]
    shuffled = Table.read(pd.DataFrame([[0, 0, 0]], columns=[2, 0, 1]))
    assert shuffled.with_sample(pd.Series([5, 6, 7]))[1].tolist() == [7, 5, 6]
