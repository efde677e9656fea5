"""Tables, sparse matrices and lab files as libraries and people really build them."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from literal import assert_close, related_samples
from mnilib import (
    BayesianTransfer,
    MinNormInterpolator,
    PooledMNI,
    PretrainedSGD,
    TransferAroundBoundary,
    TransferMNI,
    TunedRidge,
    WeightedTransferMNI,
    compare,
    stack,
)
from mnilib.data import Data
from mnilib.tab import LassoLogistic, NeighbourVote

pytestmark = pytest.mark.filterwarnings("error")
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
REGRESSORS = [TransferMNI, WeightedTransferMNI, PooledMNI, PretrainedSGD, BayesianTransfer]
X, Y, DOMAIN = stack(dict(zip("ta", related_samples(0, [20, 40], 80), strict=True)))
COLUMNS = {f"x{j}": column for j, column in enumerate(X.T)}
BACKWARDS = dict(reversed(COLUMNS.items()))


@pytest.fixture(params=LIBRARIES)
def table(request):
    return LIBRARIES[request.param]


@pytest.mark.parametrize("other", LIBRARIES.values())
def test_stack_matches_any_two_kinds_of_table_by_name(table, other):
    target, source = table({"a": [1], "b": [0], "c": [0]}), other({"c": [0.0], "b": [1], "a": [1]})
    X, y, domain = stack({"t": (target, [1]), "s": (source, [4])})
    assert type(X) is (type(target) if table is other else pd.DataFrame)
    model = TransferMNI("t", fit_intercept=False).fit(X, y, domain)
    assert_close(model.coef_, [1, 2, 0])
    assert_close(model.predict(other({"c": [5], "b": [1], "a": [0]})), [2])
    with pytest.raises(ValueError, match=r"missing \['c'\], 1 unexpected \['d'\]"):
        stack({"t": (target, [1]), "s": (other({"d": [0], "b": [1], "a": [1]}), [4])})


def test_stack_keeps_text_gaps_and_named_responses(table):
    first = table({"x": [1, 2], "kind": ["a", None]}), table({"u": [1, 2], "v": [3, 4]})
    second = table({"kind": ["b"], "x": [0.5]}), table({"v": [6], "u": [5]})
    X, y, _ = stack({"t": first, "s": second})
    assert np.asarray(y).tolist() == [[1, 3], [2, 4], [5, 6]]
    assert np.asarray(X["x"]).tolist() == [1, 2, 0.5]
    assert pd.isna(np.asarray(X["kind"])).tolist() == [False, True, False]


@pytest.mark.parametrize("model", [*REGRESSORS, TunedRidge, TransferAroundBoundary])
def test_every_estimator_matches_columns_by_name(table, model):
    y = Y > 0 if model is TransferAroundBoundary else Y
    labels = table({"y": y, "domain": DOMAIN})
    expected = model("t").fit(X, y, DOMAIN).predict(X)
    fitted = model("t").fit(table(COLUMNS), labels["y"], labels["domain"])
    assert_close(1.0 * fitted.predict(table(BACKWARDS)), 1.0 * expected, 1e-7)
    assert list(fitted.feature_names_in_) == list(COLUMNS)


def test_compare_and_source_coef_take_any_table(table):
    labels = table({"y": Y, "domain": DOMAIN})
    found = compare(table(COLUMNS), labels["y"], labels["domain"], "t")
    pd.testing.assert_frame_equal(found, compare(X, Y, DOMAIN, "t"))
    start = table({name: column[:1] for name, column in BACKWARDS.items()})
    named = TransferMNI(source_coef=start).fit(table(COLUMNS), Y)
    assert_close(named.coef_, TransferMNI(source_coef=X[0]).fit(X, Y).coef_)
    both = compare(X, table({"u": Y, "v": -Y}), DOMAIN, "t", [PooledMNI()])
    assert both["response"].tolist() == ["u", "u", "v", "v"]


def repeated_entries(dense):
    """CSR that stores each entry as two halves, with the columns in reverse."""
    n, p = dense.shape
    halves = np.tile(dense[:, ::-1] / 2, 2).ravel()
    indices, starts = np.tile(np.arange(p)[::-1], 2 * n), 2 * p * np.arange(n + 1)
    return sparse.csr_array((halves, indices, starts), shape=dense.shape)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "cosine", "chi2", "ntk"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix, sparse.csc_array])
def test_repeated_sparse_entries_are_summed_in_a_copy(kernel, form):
    dense = np.array([[2.0, 1, 0], [0, 1, 3], [1, 0, 1]])
    stored = form(repeated_entries(dense))
    before = stored.data.copy(), stored.indices.copy()
    model = MinNormInterpolator(kernel=kernel).fit(stored, [1, 2, 4])
    assert_close(model.predict(stored), [1, 2, 4])
    clean = MinNormInterpolator(kernel=kernel).fit(dense, [1, 2, 4])
    assert_close(model.predict(repeated_entries(dense + 1)), clean.predict(dense + 1))
    np.testing.assert_equal((stored.data, stored.indices), before)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize(
    "model",
    [
        LassoLogistic(),
        NeighbourVote(),
        TransferAroundBoundary(None, LogisticRegression(solver="liblinear")),
    ],
)
def test_classifiers_take_64_bit_indices_and_repeated_entries(model, output):
    dense, y = X * (abs(X) > 1), X[:, 0] > 0
    wide = sparse.csr_array((dense[dense != 0], np.nonzero(dense)), shape=X.shape)
    assert wide.indices.dtype == np.int64
    expected = clone(model).fit(sparse.csr_array(dense), y).predict(sparse.csr_array(dense))
    with config_context(transform_output=output):
        for stored in wide, repeated_entries(dense):
            assert np.array_equal(clone(model).fit(stored, y).predict(stored), expected)


def masked(values):
    mask = np.zeros(np.shape(values), dtype=bool)
    mask[2] = True
    return np.ma.array(values, mask=mask)


@pytest.mark.parametrize("name", ["X", "y", "domain", "groups"])
@pytest.mark.parametrize("classes", [False, True])
def test_a_masked_cell_is_refused_like_nan(name, classes):
    data = {"X": X, "y": (Y > 0) * 1 if classes else Y, "domain": DOMAIN, "groups": np.arange(60)}
    model = TransferAroundBoundary("t") if classes else WeightedTransferMNI("t")
    model.fit(**data | {name: np.ma.array(data[name])})  # Nothing is masked.
    for call in model.fit, lambda **data: compare(**data, target="t"):
        with pytest.raises(ValueError, match="NaN"):
            call(**data | {name: masked(data[name])})


def test_masks_survive_stack_predict_and_source_coef():
    with pytest.raises(ValueError, match=r"y contains NaN.*row 2"):
        MinNormInterpolator(0).fit(*stack({0: (np.eye(3), masked([1, 2, -9999]))}))
    with pytest.raises(ValueError, match="X contains NaN"):
        MinNormInterpolator().fit(X, Y).predict(masked(X))
    with pytest.raises(ValueError, match="source_coef contains NaN"):
        TransferMNI(source_coef=masked(X[0])).fit(X, Y)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["1.5"] * 7 + ["n.d."] * 53, "'n.d.', which is not a number, in column 'odd', row 7"),
        ([date(2020, 1, 1)] * 60, "2020.*not a number, in column 'odd', row 0"),
        (pd.date_range("2020", periods=60).to_numpy(), "2020.*column 'odd', row 0"),
        ([1.0] * 7 + [None] * 53, "NaN.*column 'odd', row 7"),
        ([True] * 7 + [None] * 53, "NaN.*column 'odd', row 7"),
        ([1.0] * 7 + [np.inf] * 53, "infinity in column 'odd', row 7"),
    ],
    ids=["text", "date", "time", "blank", "blank flag", "infinite"],
)
def test_a_bad_cell_is_named_with_its_remedy(table, cells, problem):
    bad, message = table(COLUMNS | {"odd": cells}), f"{problem}.*Drop that column"
    fitted = PooledMNI().fit(table(COLUMNS | {"odd": Y}), Y)
    with pytest.raises(ValueError, match=message):
        fitted.predict(bad)
    with pytest.raises(ValueError, match=message):
        PooledMNI().fit(bad, Y)
    with pytest.raises(ValueError, match=message):
        compare(bad, Y, DOMAIN, "t")


@pytest.mark.parametrize("cell", [None, np.nan, "<LOD"])
def test_a_bad_response_is_named_by_its_row(cell):
    y = [*Y[:7], cell, *Y[8:]]
    for form in y, pd.Series(y):
        with pytest.raises(ValueError, match=r"row 7.*drop the rows"):
            PooledMNI().fit(X, form)
        with pytest.raises(ValueError, match="row 7"):
            compare(X, form, DOMAIN, "t")
    with pytest.raises(ValueError, match=r"row 7.*drop the rows"):
        compare(X, [*"ababbab", None, *"ab" * 26], DOMAIN, "t")


@pytest.mark.parametrize("model", [PooledMNI("z"), PooledMNI(), TransferMNI(0), PooledMNI(0, "z")])
def test_messages_stay_short_among_many_labels(model):
    with pytest.raises(ValueError) as error:
        model.fit(np.ones((20_000, 1)), np.ones(20_000), np.arange(20_000))
    assert len(str(error.value)) < 250


def test_return_std_is_routed_through_a_pipeline():
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), BayesianTransfer("t")).fit(X, Y, domain=DOMAIN)
        found = pipeline.predict(X, return_std=True)
    assert_close(found, pipeline[-1].predict(pipeline[0].transform(X), return_std=True))


def test_validated_data_cannot_be_changed_but_the_callers_still_can():
    data = Data.of(X, Y, DOMAIN, "t", np.arange(60), np.ones(60))
    for values in data.X, data.y, data.domain, data.groups, data.weights, data.subset([0]).X:
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 1
    with pytest.raises(AttributeError):
        data.y = Y
    assert X.flags.writeable and Y.flags.writeable
