"""Data as people hold it gives the fit that clean data gives, or an error that names the cause."""

import pickle
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import literal
from literal import assert_close, related_samples
from mnilib import (
    BayesianTransfer,
    MinNormInterpolator,
    PooledMNI,
    PretrainedSGD,
    TargetKFold,
    TransferMNI,
    WeightedTransferMNI,
    stack,
)

pytestmark = pytest.mark.filterwarnings("error")

MODELS = {
    "MNI": MinNormInterpolator("t"),
    "TM": TransferMNI("t", "a"),
    "WTM": WeightedTransferMNI("t"),
    "pooled": PooledMNI("t"),
    "SGD": PretrainedSGD("t", "a"),
    "Bayesian": BayesianTransfer("t"),
    "RBF WTM": WeightedTransferMNI("t", kernel="rbf"),
    "RBF Bayesian": BayesianTransfer("t", kernel="rbf"),
}
# The Bayesian fit is iterative, so rounding can move it by more than it moves a linear solve.
same = partial(assert_close, tolerance=1e-7)


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.fixture(params=[60, 5], ids=["wide", "tall"])
def data(request):
    """Small non-negative integers, which every numeric type holds exactly."""
    samples = related_samples(0, [12, 20, 15], request.param)
    X, y, domain = stack(dict(zip("tab", samples, strict=True)))
    return np.clip(np.round(3 * X + 2), 0, None), np.round(y), domain


def predictions(model, X, y, domain, new=None):
    """Fit, and predict at every row; with the standard deviations, if there are any."""
    options = {"return_std": True} if isinstance(model, BayesianTransfer) else {}
    return np.array(
        clone(model).fit(X, y, domain=domain).predict(X if new is None else new, **options)
    )


def named(X):
    return pd.DataFrame(X).add_prefix("x")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


X_FORMS = {
    "lists": np.ndarray.tolist,
    "int64": np.int64,
    "uint8": np.uint8,
    "float16": np.float16,
    "float32": np.float32,
    "object": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "frame": named,
    "frame with any index": lambda X: named(X).set_axis(np.arange(len(X))[::-1] // 2),
    "frame of wavelengths": lambda X: pd.DataFrame(X).rename(columns=lambda j: 400 + j / 2),
    "frame of mixed types": lambda X: named(X).astype({"x0": "Int64", "x1": "u1", "x2": "Float32"}),
    "csr": sparse.csr_array,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "sparse int8": lambda X: sparse.csr_matrix(X.astype(np.int8)),
    "sparse float32": lambda X: sparse.csr_array(X.astype(np.float32)),
}


@pytest.mark.parametrize("form", X_FORMS)
def test_any_form_of_x(model, data, form):
    X, y, domain = data
    same(predictions(model, X_FORMS[form](X), y, domain), predictions(model, *data))


def test_boolean_features(model, data):
    X, y, domain = data
    same(predictions(model, X > 2, y, domain), predictions(model, 1.0 * (X > 2), y, domain))


def test_any_form_of_y(model, data):
    X, y, domain = data
    expected = predictions(model, *data)
    backwards = pd.Series(y, index=np.arange(len(y))[::-1])
    for form in [list(y), np.int8(y), np.float32(y), backwards, backwards.astype("Int64")]:
        same(predictions(model, X, form, domain), expected)
    same(predictions(model, X, y[:, None], domain), expected[..., None])


@pytest.mark.parametrize(
    "labels",
    [(0, 1, 2), (7, -1, 0), (0.5, 2.0, 1.0), ("", "x y", "é"), (1, "1", 2.5),
     ((1, "a"), (1, "b"), (0, "a")),
     tuple(pd.to_datetime(["2021-03-01", "2020-01-01", "2022-01-01"]))],
    ids=["0 first", "integers", "floats", "strings", "mixed", "tuples", "dates"],
)  # fmt: skip
def test_any_labels_in_any_container(model, data, labels):
    X, y, domain = data
    new = dict(zip("tab", labels, strict=True))
    expected, relabelled = predictions(model, *data), [new[label] for label in domain]
    model.set_params(
        target=new["t"], **({"source": new["a"]} if model.get_params().get("source") else {})
    )
    column = pd.Series(relabelled)
    stacked = stack({new[q]: (X[domain == q], y[domain == q]) for q in "tab"})[2]
    for form in [relabelled, column, column.astype("category"), column.to_frame(), stacked]:
        same(predictions(model, X, y, form), expected)


def test_results_are_reported_by_label(data):
    X, y, domain = data
    y = np.where(domain == "a", X @ literal.mni(X[:12], y[:12], True), y)  # A perfect source.
    swapped = np.select([domain == "a", domain == "b"], ["b", "a"], "t")
    for cls, name in [(WeightedTransferMNI, "source_weights_"), (BayesianTransfer, "relatedness_")]:
        one, other = (getattr(cls("t").fit(X, y, domain=d), name) for d in (domain, swapped))
        same(one[["a", "b"]], other[["b", "a"]])
        assert one["a"] > one["b"] or X.shape[1] < 12  # A tall target leaves TM no freedom.


def test_domains_may_be_interleaved(model, data):
    X, y, domain = data
    places = np.random.default_rng(0).permutation(domain)
    order = np.empty(len(y), dtype=int)
    for label in "tab":
        order[places == label] = np.flatnonzero(domain == label)
    same(predictions(model, X[order], y[order], domain[order], X), predictions(model, *data))


@pytest.mark.parametrize("name", ["MNI", "TM", "pooled", "Bayesian"])
def test_the_order_of_rows_matters_only_to_folds_and_sgd(name, data):
    order = np.random.default_rng(0).permutation(len(data[1]))
    shuffled = [part[order] for part in data]
    same(predictions(MODELS[name], *shuffled, data[0]), predictions(MODELS[name], *data))


def test_single_precision_spectra(model):
    rng = np.random.default_rng(0)
    X = (50 + rng.standard_normal((40, 300)).cumsum(axis=1).cumsum(axis=1) / 1e3).astype(np.float32)
    y, domain = rng.standard_normal(40), np.repeat(["t", "a"], [15, 25])
    same(predictions(model, X, y, domain), predictions(model, X.astype(float), y, domain))
    if not isinstance(model, PretrainedSGD | BayesianTransfer) and model.kernel == "linear":
        assert_close(model.fit(X, y, domain=domain).predict(X[:15]), y[:15], 1e-9)


def test_each_domain_has_its_own_offset(model, data):
    X, y, domain = data
    expected = clone(model).fit(*data).predict(X)
    same(model.fit(X, y + 100 * (domain == "t"), domain).predict(X), expected + 100)
    same(model.fit(X, y + 1e4 * (domain == "a"), domain).predict(X), expected)
    same(model.fit(X + 1e5, y, domain).predict(X + 1e5), expected)
    if getattr(model, "kernel", "linear") == "linear":
        same(model.fit(X + 1e3 * (domain == "a")[:, None], y, domain).predict(X), expected)


@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1, 1e-3), (1, 1e6), (1e-3, 1), (1e6, 1), (1e-12, 1e12)]
)
def test_units(model, data, x_unit, y_unit):
    X, y, domain = data
    same(predictions(model, x_unit * X, y_unit * y, domain), y_unit * predictions(model, *data))
    scaled, plain = clone(model).fit(x_unit * X, y_unit * y, domain), model.fit(*data)
    for name in {"source_weights_", "relatedness_"} & set(vars(plain)):
        same(getattr(scaled, name), getattr(plain, name))


def test_constant_columns_change_nothing(model, data):
    X, y, domain = data
    padded = np.column_stack([np.zeros(len(y)), X, np.full(len(y), 0.3)])
    same(predictions(model, padded, y, domain), predictions(model, *data))


def test_a_constant_response_is_predicted(model, data):
    X, y, domain = data
    same(model.fit(X, 0 * y + 0.3, domain).predict(X), np.full(len(y), 0.3))


def test_a_one_row_source_fits_only_its_own_intercept(model, data):
    X, y, domain = data
    keep = np.r_[np.flatnonzero(domain != "b"), len(y) - 1]
    with_it = clone(model).fit(X[keep], y[keep], domain[keep]).predict(X)
    assert np.isfinite(with_it).all()
    same(model.fit(X[keep], y[keep] + 50 * (domain[keep] == "b"), domain[keep]).predict(X), with_it)
    assert np.isfinite(
        model.set_params(fit_intercept=False).fit(X[keep], y[keep], domain[keep]).predict(X)
    ).all()


@pytest.mark.parametrize("name", ["MNI", "TM", "pooled"])
def test_doubling_every_row_changes_no_interpolator(name, data):
    doubled = [np.repeat(part, 2, axis=0) for part in data]
    same(predictions(MODELS[name], *doubled, data[0]), predictions(MODELS[name], *data))


def test_duplicate_rows_within_and_across_domains(model, data):
    X, y, domain = data
    X = X.copy()
    X[[1, 12, 13, 40]] = X[0]
    fitted = model.fit(X, y, domain).predict(X)
    assert abs(fitted).max() < 5 * abs(y).max()
    assert not model.interpolates_
    same(clone(model).fit(sparse.csr_array(X), y, domain).predict(X), fitted)


def test_several_responses_are_fitted_as_if_alone(model, data):
    X, y, domain = data
    Y = pd.DataFrame({"y": y, "flipped": 1e6 * np.where(domain == "a", -y, y), "flat": 2.0})
    together, fitted = predictions(model, X, Y, domain), clone(model).fit(X, Y, domain)
    for j, name in enumerate(Y):
        same(together[..., j], predictions(model, X, Y[name], domain))
        alone = model.fit(X, Y[name], domain)
        for attribute in {"source_weights_", "relatedness_"} & set(vars(alone)):
            same(getattr(fitted, attribute)[name], getattr(alone, attribute))


@pytest.mark.parametrize("frame", [named, pd.DataFrame], ids=["names", "numbers"])
def test_columns_are_matched_by_name(model, data, frame):
    X, y, domain = data
    X = frame(X)
    parts = {q: (X[domain == q], pd.Series(y[domain == q])) for q in "tab"}
    parts["a"] = parts["a"][0].iloc[:, ::-1], parts["a"][1]
    same(predictions(model, *stack(parts), X.iloc[:, ::-1]), predictions(model, *data))
    model.fit(X, y, domain)
    assert frame is not named or list(model.feature_names_in_) == list(X)
    with pytest.raises(ValueError, match=rf"1 missing \[{X.columns[3]!r}\]"):
        model.predict(X.drop(columns=X.columns[3]))
    with pytest.raises(ValueError, match=r"1 unexpected \['id'\]"):
        model.predict(X.assign(id=1))


def test_stack_aligns_responses_and_names_a_missing_column():
    X, Y = named(np.eye(2, 3)), pd.DataFrame({"u": [1, 2], "v": [3, 4]})
    assert stack({"t": (X, Y), "a": (X, Y[["v", "u"]])})[1]["u"].tolist() == [1, 2, 1, 2]
    with pytest.raises(ValueError, match=r"domain 'a'.*missing \['x1'\]"):
        stack({"t": (X, Y), "a": (X.drop(columns="x1"), Y)})
    assert sparse.issparse(stack({"t": (np.eye(2), [1, 2]), "a": (sparse.eye(2), [3, 4])})[0])


def test_source_coef_stands_in_for_the_sources_rows(data):
    X, y, domain = data
    X, own, Y = named(X), domain == "t", pd.DataFrame({"u": y, "v": y**2})
    expected = TransferMNI("t", "a").fit(X, Y, domain).coef_
    source = MinNormInterpolator("a").fit(X, Y, domain).coef_
    by_name = pd.DataFrame(source, index=["u", "v"], columns=X.columns).iloc[::-1, ::-1]
    for coef in [source, source.tolist(), by_name]:
        same(clone(TransferMNI(source_coef=coef)).fit(X[own], Y[own]).coef_, expected)
    same(TransferMNI(source_coef=by_name.loc["u"]).fit(X[own], y[own]).coef_, expected[0])
    same(TransferMNI("t", source_coef=source[0]).fit(X, y, domain).coef_, expected[0])


@pytest.mark.parametrize("shape", [(300, 100_000), (30_000, 400)], ids=["wide", "tall"])
@pytest.mark.parametrize("name", ["MNI", "TM", "WTM", "pooled", "SGD", "Bayesian"])
def test_sparse_matrices_stay_sparse(name, shape):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=5 / min(shape) / 10, format="csr", rng=rng)
    y, domain = rng.standard_normal(shape[0]), np.repeat(["t", "a"], shape[0] // 2)
    tracemalloc.start()
    predictions(MODELS[name], X, y, domain)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    squares = 8 * 40 * min(shape) ** 2 * (name == "Bayesian")  # Its matrices on the shorter side.
    assert peak < 8 * np.prod(shape) / 4 + squares


def test_a_pipeline_scales_all_domains_alike(model, data):
    X, y, domain = data
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, y, domain=domain)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    same(pipeline.predict(X), model.fit(scaled, y, domain).predict(scaled))


def scores_by_hand(model, X, y, domain, groups):
    for _, test in TargetKFold("t", 3).split(X, y, groups, domain):
        assert set(domain[test]) == {"t"}
        train = ~np.isin(groups, groups[test])
        takes_groups = isinstance(model, WeightedTransferMNI | BayesianTransfer)
        extra = {"groups": groups[train]} if takes_groups else {}
        fitted = clone(model).fit(X[train], y[train], domain=domain[train], **extra)
        yield r2_score(y[test], fitted.predict(X[test]))


def test_cross_val_score_and_grid_search_match_a_loop(model, data):
    X, y, domain = data
    labels = {"domain": domain, "groups": np.arange(len(y)) % 25}
    expected = [
        list(scores_by_hand(clone(model).set_params(fit_intercept=choice), X, y, **labels))
        for choice in (True, False)
    ]
    cv = TargetKFold("t", 3)
    with config_context(enable_metadata_routing=True):
        same(cross_val_score(model, named(X), y, cv=cv, params=labels), expected[0])
        search = GridSearchCV(model, {"fit_intercept": [True, False]}, cv=cv, scoring="r2")
        search.fit(X, y, **labels)
    same(search.cv_results_["mean_test_score"], np.mean(expected, axis=1))


def test_without_routing_the_error_names_the_switch(model, data):
    X, y, domain = data
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        make_pipeline(StandardScaler(), model).fit(X, y)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        cross_val_score(model, X, y, cv=TargetKFold("t"), params={"domain": domain})


def test_score_uses_only_the_targets_rows(model, data):
    X, y, domain = data
    own, new = domain == "t", np.roll(X, 1, axis=0)
    expected = r2_score(y[own], model.fit(*data).predict(new[own]))
    same(model.score(new, y, domain=domain), expected)


def test_wtm_takes_a_target_k_fold_and_splitters_that_ignore_groups(data):
    y = data[1]
    expected = WeightedTransferMNI("t", KFold(3, shuffle=True, random_state=4)).fit(*data)
    model = WeightedTransferMNI("t", TargetKFold("t", 3, random_state=4)).fit(*data)
    same(model.cv_losses_, expected.cv_losses_)
    model = WeightedTransferMNI("t", LeaveOneOut())
    same(clone(model).fit(*data, groups=range(len(y))).cv_losses_, model.fit(*data).cv_losses_)


def test_leave_one_out_refits_the_intercept():
    model = WeightedTransferMNI(cv=LeaveOneOut()).fit(np.eye(3, 4), [1, 2, 6])
    assert_close(model.fold_losses_[:, 0], np.square([-3, -1.5, 4.5]))


@pytest.mark.parametrize("cls", [MinNormInterpolator, TransferMNI, PooledMNI])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_short_row_is_not_discarded(cls, form):
    model = cls(fit_intercept=False).fit(form([[1, 0, 0], [0, 1e-7, 0]]), [1, 1])
    np.testing.assert_allclose(model.coef_, [1, 1e7, 0], rtol=1e-12, atol=1e-12)


def test_pickle_clone_and_refit(model, data):
    X, y, domain = data
    expected = model.fit(named(X), y, domain).predict(named(X))
    same(pickle.loads(pickle.dumps(model)).predict(named(X).iloc[:, ::-1]), expected)
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    same(
        model.fit(X[:, :3], y, domain).predict(X[:, :3]),
        clone(model).fit(X[:, :3], y, domain).predict(X[:, :3]),
    )


def test_the_fit_does_not_depend_on_the_callers_arrays_afterwards(model, data):
    X, y, domain = data
    expected, new = predictions(model, *data), X.copy()
    model.fit(X, y, domain)
    X[:], y[:] = 0, 0
    options = {"return_std": True} if isinstance(model, BayesianTransfer) else {}
    same(model.predict(new, **options), expected)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, named, sparse.csr_array])
def test_a_fit_changes_neither_the_data_nor_global_state(model, data, form):
    def state():
        values = X.toarray() if sparse.issparse(X) else np.asarray(X)
        generator = np.random.get_state()  # noqa: NPY002
        return (
            values.tobytes(),
            y.tobytes(),
            list(domain),
            repr(generator),
            get_config(),
            np.geterr(),
        )

    X, y, domain = form(data[0]), *data[1:]
    if "random_state" in model.get_params():
        model.set_params(random_state=None)
    before = state()
    predictions(model, X, y, domain)
    assert state() == before


def test_importing_changes_no_global_state():
    code = """
import matplotlib, numpy, pandas, seaborn, sklearn
def state():
    generator = numpy.random.get_state()
    settings = dict.copy(matplotlib.rcParams)
    return generator[1].tolist(), generator[2:], sklearn.get_config(), settings
before = state()
import mnilib, mnilib.plots
assert state() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def spoil(values, bad):
    values = values.astype(type(bad) if isinstance(bad, float) else object)
    values[-1] = bad
    return values


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("X", lambda X: spoil(X, np.nan), "NaN"),
        ("X", lambda X: spoil(X, np.inf), "infinity"),
        ("X", lambda X: spoil(X, "n.d."), "n.d."),
        ("X", lambda X: sparse.csr_array(spoil(X, np.nan)), "NaN"),
        ("X", lambda X: named(X).assign(site="north"), "north"),
        ("X", lambda X: named(spoil(X, np.nan)).astype("Int64"), "NaN"),
        ("X", lambda X: X[:, 0], "2D array"),
        ("X", lambda X: X[:, :0], "0 feature"),
        ("X", lambda X: X * 1j, "Complex"),
        ("X", lambda X: X[1:], "inconsistent numbers"),
        ("y", lambda y: spoil(y, np.inf), "infinity"),
        ("y", lambda y: spoil(y, "high"), "high"),
        ("y", lambda y: pd.Series(spoil(y, np.nan), dtype="Int64"), "NaN"),
        ("y", lambda y: None, "y"),
        ("domain", lambda d: pd.Series(spoil(d, None), dtype="category"), "missing label"),
        ("domain", lambda d: "t", "one label for each"),
        ("domain", lambda d: np.column_stack([d, d]), "one label for each"),
        ("domain", lambda d: [label.upper() for label in d], "Unknown target label 't'.*'T'"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_old_fit(model, name, change, cause):
    X, y, domain = stack(dict(zip("ta", related_samples(0, [6, 8], 9), strict=True)))
    good = {"X": np.round(X), "y": np.round(y), "domain": domain}
    with pytest.raises(ValueError, match=cause):
        model.fit(**good).fit(**good | {name: change(good[name])})
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("cls", [WeightedTransferMNI, BayesianTransfer])
def test_bad_groups_name_their_cause(cls, data):
    with pytest.raises(ValueError, match="groups must hold one label"):
        cls("t").fit(*data, groups=[1, 2])
    with pytest.raises(ValueError, match="groups has a missing label"):
        cls("t").fit(*data, groups=spoil(data[1], np.nan))


def test_with_no_labels_all_rows_are_the_targets(data):
    X, y, _ = data
    for cls in (MinNormInterpolator, TransferMNI, WeightedTransferMNI, PooledMNI):
        same(cls().fit(X, y).coef_, literal.mni(X, y, True))
