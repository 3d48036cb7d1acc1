import itertools
import pickle
from datetime import date
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
import xgboost
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

import tdaxai as tx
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


def seen_by(table, rows):
    """What a function is given for each row, when it is applied to them all at once."""
    batches = []

    def note(batch):
        batches.append(batch)
        return np.column_stack([np.full(batch.shape[0], len(batches) - 1), range(batch.shape[0])])

    return [batches[batch][at : at + 1] for batch, at in table.apply(note, np.array(rows))]


@pytest.fixture
def polars_frame():
    return pl.DataFrame(
        {
            "float": [0.5, np.nan, -1.0],
            "null": pl.Series([0.5, 1.5, None], dtype=pl.Float32),
            "both": [None, np.nan, 1.0],
            "apart": [np.nan, 1.0, None],
            "int": pl.Series([1, 2, None], dtype=pl.Int16),
            "huge": [2**60 + 1, None, 5],
            "bool": [True, None, False],
            "text": ["a", None, "b"],
            "enum": pl.Series(["x", None, "y"], dtype=pl.Enum(["z", "y", "x"])),
            "category": pl.Series(["q", "p", None], dtype=pl.Categorical),
            "date": [date(2020, 1, 1), None, date(2021, 6, 1)],
            "instant": pl.Series([1, None, 3]).cast(pl.Datetime("ns", "Europe/Oslo")),
            "span": pl.Series([1, 2, None]).cast(pl.Duration("ms")),
            "decimal": [Decimal("1.5"), None, Decimal("2.5")],
            "nothing": [None] * 3,
        }
    )


def as_arrow(frame):
    labels = pa.DictionaryArray.from_arrays(pa.array([2, None, 1], pa.int8()), ["z", "y", "x"])
    return frame.drop("enum", "category").to_arrow().append_column("enum", labels)


def assert_same_frame(got, want):
    assert type(got) is type(want) and got.schema == want.schema
    if isinstance(got, pa.Table):
        assert got["enum"].chunk(0).dictionary.equals(want["enum"].chunk(0).dictionary)
        got, want = pl.from_arrow(got), pl.from_arrow(want)
    polars.testing.assert_frame_equal(got, want, check_exact=True)


@pytest.mark.parametrize("convert", [lambda frame: frame, as_arrow], ids=["polars", "pyarrow"])
@pytest.mark.parametrize("n_references", [1, 2, 3])
def test_other_frames_come_back_in_their_own_kind(polars_frame, convert, n_references):
    frame = convert(polars_frame)
    table, sample = Table.read(frame[:n_references]).with_sample(split_rows(frame)[2])
    table = pickle.loads(pickle.dumps(table))
    assert_same_frame(table.decode(table.rows.copy()), frame[:n_references])
    assert_same_frame(seen_by(table, [sample])[0], frame[2:])
    assert_same_frame(table.decode(sample[None]), frame[2:])


@pytest.mark.parametrize("row", range(3))
def test_a_dict_is_a_row_of_a_polars_frame(polars_frame, row):
    frame = polars_frame.drop("instant")  # Python's datetime has no nanoseconds
    table, sample = Table.read(frame[:1]).with_sample(frame.row(row, named=True))
    assert_same_frame(table.decode(sample[None]), frame[row])


def test_a_sample_from_another_library_takes_the_backgrounds_kind():
    ours = pl.DataFrame({"n": [1, None], "v": [0.5, None], "t": ["a", None]})
    theirs = pd.DataFrame({"n": [1, np.nan], "v": [0.5, np.nan], "t": ["a", None]})
    table, samples = Table.read(ours).with_samples(theirs)
    assert [row.row(0) for row in seen_by(table, samples)] == ours.rows()
    table, samples = Table.read(theirs).with_samples(ours)
    assert_frame_equal(pd.concat(seen_by(table, samples), ignore_index=True), theirs)


def test_a_lazy_frame_is_collected_and_an_unknown_one_is_named():
    frame = pl.DataFrame({"u": [1, 2], "v": [0.5, 1.0]})
    table = Table.read(frame.lazy(), ("v", "u"))
    assert_same_frame(table.decode(table.rows.copy()), frame.select("v", "u"))
    with pytest.raises(TypeError, match="RecordBatch, whose columns cannot be read"):
        Table.read(pa.record_batch({"u": [1]}))


@pytest.mark.parametrize("dtype", ["Sparse[float]", "int32[pyarrow]", "Float32", "float16"])
def test_pandas_keeps_its_other_numeric_types(dtype):
    frame = pd.DataFrame({"u": [1, 0, None], "v": [2, 3, 4]}).astype(dtype)
    table, samples = Table.read(frame).with_samples(frame)
    assert_frame_equal(table.decode(samples), frame)
    assert seen_by(table, [[0.1, 2]])[0]["u"][0] == 0.1


@pytest.mark.parametrize(
    "labels", [pd.MultiIndex.from_tuples([("p", "a"), ("p", 1)], names=["x", "y"]), [7, 3]]
)
def test_labels_that_xgboost_turned_into_text(labels):
    frame = pd.DataFrame([[0.0, 1.0], [2.0, 3.0]], columns=labels)
    fitted = xgboost.XGBRegressor(n_estimators=1).fit(frame, [0, 1]).feature_names_in_
    table, sample = Table.read(frame.iloc[:, ::-1], tuple(fitted)).with_sample(frame.iloc[1, ::-1])
    assert_frame_equal(table.decode(np.array([table.rows[0], sample])), frame)


def entries(matrix):
    stored = matrix.tocoo()
    return {int(at): str(value) for at, value in zip(stored.col, stored.data, strict=True)}


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
@pytest.mark.parametrize("family", [sparse.csr_matrix, sparse.csr_array])
def test_absent_entries_stored_zeros_and_nan_are_three_values(family, layout):
    values = np.array([0, np.nan, 0, 2], dtype=np.float32)
    matrix = family((values, ([0, 0, 1, 1], [0, 1, 2, 3])), shape=(2, 4)).asformat(layout)
    reference, row = split_rows(matrix)
    table, sample = Table.read(reference).with_sample(row)
    assert differs(sample, table.rows).all() and table.show(sample).tolist() == [0, 0, 0, 2]
    mixed = table.decode(hybrids(sample, table.rows, np.array([0]), np.arange(4)[None] == 2))
    assert type(mixed) is type(row) is type(matrix) and mixed.dtype == row.dtype == np.float32
    assert entries(mixed) == {0: "0.0", 1: "nan", 2: "0.0"}
    assert entries(table.decode(sample[None])) == {2: "0.0", 3: "2.0"}


def drop_stored_zeros(rows):
    return sparse.csr_array(rows.toarray()) if sparse.issparse(rows) else rows


@pytest.mark.parametrize("step", [lambda rows: rows, drop_stored_zeros])
@pytest.mark.parametrize("is_sample_sparse", [False, True])
def test_xgboost_reads_dense_and_sparse_ends_as_the_user_gave_them(is_sample_sparse, step):
    X = np.array([[0, 1], [1, 1], [np.nan, 1]] * 10)
    model = xgboost.XGBRegressor(n_estimators=1, eta=1, reg_lambda=0).fit(X, [0, 1, 9] * 10)
    ends = [sparse.csr_array(X[:1]), X[:1]]
    background, sample = ends[::-1] if is_sample_sparse else ends
    table, row = Table.read(background, None, 2).with_sample(sample)
    expected = [model.predict(background)[0], model.predict(sample)[0]]
    assert abs(expected[0] - expected[1]) > 8
    assert (
        table.apply(lambda rows: model.predict(step(rows)), np.vstack([table.rows, row])).tolist()
        == expected
    )


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    ("first", "second"),
    list(itertools.permutations([np.float32, np.float64, np.int64, np.uint8], 2)),
)
def test_each_end_keeps_its_type_and_mixed_rows_get_the_wider(wrap, first, second):
    table = Table.read(wrap(np.array([[1, 2]], first)))
    table, sample = table.with_sample(wrap(np.array([[3, 4]], second)))
    seen = seen_by(table, [[1, 4], sample, table.rows[0]])
    arrays = [row.toarray() if sparse.issparse(row) else np.asarray(row) for row in seen]
    assert [row.dtype for row in arrays] == [np.promote_types(first, second), second, first]
    assert np.vstack(arrays).tolist() == [[1, 4], [3, 4], [1, 2]]
    assert not table.is_plain and table.as_doubles().is_plain == (table.form != "sparse")
    assert table.single_columns == ([0, 1] if np.float32 in (first, second) else [])


def test_a_sample_keeps_its_own_order_of_categories():
    def frame(values, categories):
        return pd.DataFrame({"c": pd.Categorical(values, categories), "v": 1.0})

    table, sample = Table.read(frame(["a", "b"], ["a", "b"])).with_sample(
        frame(["c"], ["c", "b", "a"]).assign(v=2.0)
    )
    seen = seen_by(table, [table.rows[1], sample, [sample[0], 1.0]])
    assert [row["c"].item() for row in seen] == ["b", "c", "c"]
    assert ["".join(row["c"].cat.categories) for row in seen] == ["ab", "cba", "abc"]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_a_rows_type_does_not_depend_on_its_batch(dtype):
    rows = [[0.1, 1], [1, 2], [2, 0.3], [3, 4]]
    seen = seen_by(Table.read(np.ones((1, 2), dtype)), rows)
    assert [row.dtype for row in seen] == [np.float64, dtype] * 2
    assert np.vstack(seen).tolist() == rows


def test_whole_integers_and_booleans_stay_beside_a_point_between_rows():
    frame = pd.DataFrame({"u": np.float32([1]), "v": np.float32([1]), "n": [3], "b": [True]})
    table = Table.read(frame)
    between, own = seen_by(table, [[0.1, 1, 3, 1], [2, 1, 3, 0]])
    assert between.dtypes.tolist() == [float, float, np.int64, bool]
    assert own.dtypes.equals(frame.dtypes)
    assert table.as_doubles().decode(table.rows).dtypes.tolist() == [float, float, float, bool]


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame])
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_a_frame_of_integers_for_a_model_fitted_without_names(wrap):
    seconds = 1_700_000_000 + np.arange(60)
    model = lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1)
    model.fit(seconds[:, None].astype(float), np.arange(60))
    frame = wrap({"t": seconds})
    table, samples = Table.read(frame[:5], None, 1, ignores_names=True).with_samples(frame)
    assert table.form == "array" and len(set(model.predict(frame))) > 5
    np.testing.assert_array_equal(table.apply(model.predict, samples), model.predict(frame))


def test_a_list_of_arrays_keeps_their_type():
    rows = np.float32([[0.1, 0.2], [0.3, 0.4]])
    table, samples = Table.read(rows).with_samples(list(rows))
    assert table.decode(samples).dtype == np.float32


def test_a_key_that_only_some_rows_have_is_named():
    rows = [{"u": 1, "v": 2}, {"u": 1, "V": 2}]
    with pytest.raises(ValueError, match=r"Rows 0 and 1 .* \['V', 'v'\]"):
        Table.read(rows)
    explainer = tx.PathExplainer(lambda frame: frame["u"] + frame["v"], rows[0])
    with pytest.raises(ValueError, match=r"Sample 1: .* lacks the columns \['v'\]"):
        explainer.explain_many(rows)
