from typing import ClassVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from literal import assert_close, related_samples
from mnilib import (
    BayesianTransfer,
    MinNormInterpolator,
    PooledMNI,
    PretrainedSGD,
    TargetKFold,
    TransferAroundBoundary,
    TransferMNI,
    TunedRidge,
    WeightedTransferMNI,
    compare,
    plots,
    stack,
)
from mnilib.tab import NeighbourVote

pytestmark = pytest.mark.filterwarnings("error")
RIDGE = "Target-only ridge"


def problem(p=60, sizes=(15, 20, 12), seed=0):
    """Three domains with their rows shuffled together, and groups that cut across them."""
    X, y, domain = stack(dict(zip("tab", related_samples(seed, sizes, p, offset=5), strict=False)))
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order], domain[order], order % 13


X, Y, DOMAIN, GROUPS = problem()
OWN = DOMAIN == "t"


def errors(table):
    return table.set_index("estimator")["error"]


def by_hand(fit, X=X, y=Y, domain=DOMAIN, groups=None, cv=5):
    """Each target row's squared error, where fit(train) returns a fitted model."""
    losses = np.full(len(y), np.nan)
    for train, test in TargetKFold("t", cv).split(X, y, groups, domain):
        losses[test] = (fit(train).predict(X[test]) - y[test]) ** 2
    return losses[domain == "t"]


@given(st.integers(0, 2**16), st.integers(2, 5), st.booleans())
def test_folds_test_each_target_row_once_and_train_on_all_but_its_twins(seed, n_splits, grouped):
    X, y, domain, groups = problem(2, seed=seed)
    units = groups if grouped else np.arange(len(y))
    cv = TargetKFold("t", n_splits)
    folds = list(cv.split(X, y, groups if grouped else None, domain))
    assert len(folds) == cv.get_n_splits() == n_splits
    assert sorted(np.concatenate([test for _, test in folds])) == list(
        np.flatnonzero(domain == "t")
    )
    for train, test in folds:
        assert list(train) == [i for i in range(len(y)) if units[i] not in units[test]]


def test_folds_follow_a_splitter_for_the_targets_rows():
    own = np.flatnonzero(OWN)
    for given_cv, splitter in [
        (3, KFold(3, shuffle=True, random_state=0)),
        (TimeSeriesSplit(3),) * 2,
    ]:
        folds = TargetKFold("t", given_cv).split(X.tolist(), domain=list(DOMAIN))
        for (train, test), (inner, held) in zip(folds, splitter.split(own), strict=True):
            assert set(train) == {*own[inner], *np.flatnonzero(~OWN)} and set(test) == set(
                own[held]
            )
    assert TargetKFold("t", LeaveOneOut()).get_n_splits(X, domain=DOMAIN) == 15
    assert TargetKFold("t", LeaveOneGroupOut()).get_n_splits(X, Y, GROUPS, DOMAIN) == 13


def penalties(X, domain):
    centred = X - pd.DataFrame(X).groupby(domain).transform("mean").to_numpy()
    return np.geomspace(1e-7, 1e3, 31) * (centred**2).sum(axis=1).mean()


@pytest.mark.parametrize("p", [3, 60])
@pytest.mark.parametrize("seed", range(3))
def test_the_target_only_ridge_is_ridge_cv(p, seed):
    X, y = related_samples(seed, [25], p, offset=5)[0]
    expected = RidgeCV(penalties(X, np.zeros(25))).fit(X, y)
    assert_close(TunedRidge().fit(X, y).predict(2 * X), expected.predict(2 * X), 1e-7)


@given(st.integers(0, 2**16), st.sampled_from([2, 12, 40]), st.sampled_from([99, 11, 3]))
@settings(max_examples=15)
def test_the_pooled_ridge_matches_refitting_without_each_group(seed, p, n_groups):
    X, y, domain, _ = problem(p, (10, 14, 1), seed)
    y, groups = y + 3 * np.random.default_rng(seed).normal(size=25), np.arange(25) % n_groups
    design = np.column_stack([X, domain[:, None] == ["t", "a", "b"]])

    def solve(rows, penalty):
        stacked = np.vstack([design[rows], np.sqrt(penalty) * np.eye(p, p + 3)])
        return np.linalg.lstsq(stacked, np.r_[y[rows], np.zeros(p)])[0]

    def loss(penalty):  # The one-row source cannot be predicted without itself.
        folds = [(groups != g, (groups == g) & (domain != "b")) for g in set(groups)]
        return sum(((design[b] @ solve(a, penalty) - y[b]) ** 2).sum() for a, b in folds)

    expected = solve(slice(None), min(penalties(X, domain), key=loss))
    for form in (np.array, sparse.csr_array):
        model = TunedRidge("t", pooled=True).fit(form(X), y, domain, groups)
        assert_close(np.r_[model.coef_, model.intercept_], expected[: p + 1], 1e-5)


@pytest.mark.parametrize("p", [4, 18, 44, 60])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_default_table_matches_separate_fits(p, grouped):
    X, y, domain, groups = problem(p)
    groups = groups if grouped else None
    models = {
        RIDGE: TunedRidge("t"),
        "Pooled ridge": TunedRidge("t", pooled=True),
        "Target-only MNI": MinNormInterpolator("t"),
        "TM (a)": TransferMNI("t", "a"),
        "TM (b)": TransferMNI("t", "b"),
        "Pooled-MNI": PooledMNI("t"),
        "WTM": WeightedTransferMNI("t"),
        "Bayesian": BayesianTransfer("t"),
    }

    def fit(model, rows):
        takes = grouped and isinstance(model, TunedRidge | WeightedTransferMNI | BayesianTransfer)
        return model.fit(X[rows], y[rows], domain[rows], *([groups[rows]] if takes else []))

    losses = pd.DataFrame(
        {
            name: by_hand(lambda i, m=m: fit(m, i), X, y, domain, groups)
            for name, m in models.items()
        }
    )
    table = compare(X, y, domain, "t", groups=groups).set_index("estimator")
    assert set(table.index) == set(models) and set(table["reference"]) == {RIDGE}
    assert table["error"].is_monotonic_increasing
    losses = losses[table.index]
    differences = losses.sub(losses[RIDGE], axis=0)
    np.testing.assert_allclose(table["error"], losses.mean(), rtol=1e-6)
    assert_close(table["difference"], differences.mean(), 1e-6)
    if not grouped:
        assert_close(table["error_se"], losses.sem(), 1e-6)
        assert_close(table["difference_se"], differences.sem(), 1e-6)


def test_repeats_of_a_row_or_of_a_fold_do_not_shrink_the_standard_errors():
    models, groups = {RIDGE: DummyRegressor(), "MNI": MinNormInterpolator()}, np.arange(len(Y))
    once = compare(X, Y, DOMAIN, "t", models, groups=groups)
    X2, y2, domain2, groups2 = (np.repeat(part, 2, axis=0) for part in (X, Y, DOMAIN, groups))
    pd.testing.assert_frame_equal(compare(X2, y2, domain2, "t", models, groups=groups2), once)
    folds = list(TargetKFold("t").split(X, Y, groups, DOMAIN))
    pd.testing.assert_frame_equal(compare(X, Y, DOMAIN, "t", models, cv=folds * 3), once)


class Spy(RegressorMixin, BaseEstimator):
    """Its one feature is the row's number. It asks scikit-learn's routing for nothing."""

    calls: ClassVar = []

    def fit(self, X, y, domain=None, groups=None):
        self.rows_ = np.asarray(X)[:, 0].astype(int)
        assert list(domain) == list(DOMAIN[self.rows_])
        assert list(groups) == [f"id {g}" for g in GROUPS[self.rows_]]
        return self

    def predict(self, X):
        Spy.calls.append((self.rows_, np.asarray(X)[:, 0].astype(int)))
        return np.zeros(len(X))


@pytest.mark.parametrize(
    "model",
    [Spy(), make_pipeline(SimpleImputer(), Spy()), GridSearchCV(make_pipeline(Spy()), {}, cv=3)],
    ids=["alone", "pipeline", "search"],
)
@pytest.mark.parametrize(
    "cv", [5, LeaveOneOut(), KFold(3), TargetKFold("t", 4), LeaveOneGroupOut()]
)
def test_only_target_rows_are_tested_and_no_twin_is_trained_on(model, cv):
    Spy.calls.clear()
    rows, groups = np.arange(len(Y))[:, None], [f"id {g}" for g in GROUPS]
    compare(rows, Y, DOMAIN, "t", [model], cv, groups)
    assert len(Spy.calls) >= 3
    # Half of the fits are to the target alone, for sources_help.
    assert 2 * sum(OWN[train].all() for train, _ in Spy.calls) == len(Spy.calls)
    for train, test in Spy.calls:
        assert OWN[test].all()
        assert not set(GROUPS[train]) & set(GROUPS[test])


def test_twins_would_flatter_transfer():
    X_own, noise = X[OWN], np.random.default_rng(0).normal(size=15)
    data = stack({"t": (X_own, noise), "a": (X_own, noise)})
    with pytest.warns(UserWarning, match="15 test rows are repeated.*row 0 equals row 15.*groups"):
        assert errors(compare(*data, "t"))["TM (a)"] < 1e-12
    assert errors(compare(*data, "t", groups=np.tile(range(15), 2)))["TM (a)"] > 0.1


def test_users_estimators_match_loops_and_are_left_alone():
    grid = {"pooledmni__fit_intercept": [True, False]}
    pipeline = make_pipeline(StandardScaler(), PooledMNI())
    models = {
        "plain": Ridge(),
        "pipeline": pipeline,
        "search": GridSearchCV(pipeline, grid, scoring="neg_mean_squared_error", cv=3),
        "swap": GridSearchCV(
            Pipeline([("last", PooledMNI())]), {"last": [TransferMNI(source="a")]}
        ),
        "kernel": TransferMNI("t", "a", kernel="rbf"),
        "no intercept": WeightedTransferMNI(fit_intercept=False),
        "coef": TransferMNI(source_coef=np.ones(60)),
        "sgd": PretrainedSGD(source="a"),
        "frozen": FrozenEstimator(Ridge().fit(X[~OWN], Y[~OWN])),
    }
    before = repr(models), get_config()
    table = errors(compare(X, Y, DOMAIN, "t", models))
    assert (repr(models), get_config()) == before
    assert set(table.index) == {*models, RIDGE}

    aimed = make_pipeline(StandardScaler(), PooledMNI("t"))
    loops = {name: models[name] for name in ("kernel", "no intercept", "coef", "sgd")}
    loops = {name: clone(model).set_params(target="t") for name, model in loops.items()} | {
        "pipeline": aimed,
        "search": clone(models["search"]).set_params(estimator=aimed, cv=TargetKFold("t", 3)),
        "swap": TransferMNI("t", "a"),
    }
    with config_context(enable_metadata_routing=True):
        for name, model in loops.items():
            losses = by_hand(lambda i, m=model: m.fit(X[i], Y[i], domain=DOMAIN[i]))
            assert_close(table[name], losses.mean())
    assert_close(table["plain"], by_hand(lambda i: Ridge().fit(X[i][OWN[i]], Y[i][OWN[i]])).mean())
    assert_close(table["frozen"], by_hand(lambda _: models["frozen"]).mean())


def test_a_search_with_its_own_target_k_fold_trains_on_the_sources_too():
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=TargetKFold("t", 2))
    table = errors(compare(X, Y, DOMAIN, "t", {"pooled": search}))
    assert_close(table["pooled"], by_hand(lambda i: Ridge().fit(X[i], Y[i])).mean())


def test_a_list_is_named_by_class_and_may_hold_anything():
    search = GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=2)
    boosted = make_pipeline(AdaBoostRegressor(Ridge(), n_estimators=2))
    models = [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        ("mine", PooledMNI()),
        search,
        boosted,
    ]
    table = compare(X, Y, DOMAIN, "t", models, groups=GROUPS)
    expected = {"Ridge", "Ridge 2", "mine", "GridSearchCV", "AdaBoostRegressor", RIDGE}
    assert set(table["estimator"]) == expected


def test_pipelines_may_clean_the_data():
    frame = (
        pd.DataFrame(X[:, :4]).add_prefix("x").assign(site=np.where(GROUPS % 2, "north", "south"))
    )
    frame.iloc[::5, 0] = np.nan
    clean = make_column_transformer((OneHotEncoder(), ["site"]), remainder=SimpleImputer())
    y = 10.0 * (frame["site"] == "north")
    assert compare(frame, y, DOMAIN, "t", make_pipeline(clean, PooledMNI()))["error"].max() < 1e-6
    gaps = frame.drop(columns="site").to_numpy()
    assert len(compare(gaps, Y, DOMAIN, "t", make_pipeline(SimpleImputer(), PooledMNI()))) == 2


def test_the_numbers_do_not_depend_on_the_workers_or_on_global_state():
    forest = {"forest": RandomForestRegressor(3), "WTM": WeightedTransferMNI(random_state=None)}
    before = repr(np.random.get_state())  # noqa: NPY002
    for models in (None, forest):
        one, two = (compare(X, Y, DOMAIN, "t", models, 5, GROUPS, n_jobs) for n_jobs in (None, 2))
        pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert repr(np.random.get_state()) == before  # noqa: NPY002


def test_any_form_of_the_data_and_integer_responses():
    counts, y = np.round(X), np.round(Y / 5)
    expected, frame = errors(compare(counts, y, DOMAIN, "t")), pd.DataFrame(counts, index=GROUPS)
    assert RIDGE in expected
    for data in [
        (counts.astype(int).tolist(), y.astype(int).tolist(), DOMAIN.tolist()),
        (frame, pd.Series(y, GROUPS, "Int64"), pd.Series(DOMAIN, GROUPS, "category")),
        (sparse.coo_matrix(counts), y[:, None], DOMAIN),
        (np.float32(counts), y.astype(object), DOMAIN),
    ]:
        assert_close(errors(compare(*data, "t"))[expected.index], expected, 1e-7)
    scaled = errors(compare(1e-6 * counts, 1e3 * y, DOMAIN, "t"))
    assert_close(scaled[expected.index], 1e6 * expected, 1e-7)


@pytest.mark.parametrize("models", [None, [RidgeCV(), PooledMNI(kernel="rbf")]])
def test_several_responses_are_compared_as_if_alone(models):
    responses = pd.DataFrame({"u": Y, "v": 1e3 * np.sin(Y)})
    table = compare(X, responses, DOMAIN, "t", models)
    for name, rows in table.groupby("response"):
        alone = errors(compare(X, responses[name], DOMAIN, "t", models))
        assert_close(errors(rows)[alone.index], alone, 1e-7)
    with pytest.raises(ValueError, match="'u', 'v'"):
        plots.comparison(table)
    drawn = plots.comparison(table, "v").collections[1].get_offsets()[:, 0]
    assert_close(drawn, table.query("response == 'v'")["difference"])


def test_small_targets_vanishing_sources_and_no_sources():
    X, y, domain, _ = problem(30, (5, 8, 1))
    groups = np.arange(14)
    groups[domain == "b"] = groups[domain == "t"][0]
    table = errors(compare(X, y, domain, "t", groups=groups))
    assert_close(table["TM (b)"], table["Target-only MNI"])
    assert set(compare(X, y, None, None)["estimator"]) == {RIDGE, "Target-only MNI", "Bayesian"}
    codes = pd.factorize(domain, sort=True)[0]
    assert {"TM0", "TM1"} < set(compare(X, y, codes, 2)["estimator"])


def two_classes():
    rng = np.random.default_rng(0)
    X, domain = rng.normal(size=(340, 2)), np.repeat(["t", "a"], [40, 300])
    return X, (X[:, 0] + rng.normal(size=340) / 2 > 0).astype(int), domain


@pytest.mark.parametrize(
    "form",
    [np.array, np.bool_, lambda y: 2.0 * y - 1, lambda y: pd.Series(y + 3, dtype="category"),
     lambda y: pd.Series(np.where(y, "yes", "no")), lambda y: np.where(y, "yes", "no").tolist()],
)  # fmt: skip
def test_classes_are_compared_by_error_rate(form):
    X, y, domain = two_classes()
    cv = TargetKFold("t", StratifiedKFold(5, shuffle=True, random_state=0))
    table, own = compare(X, form(y), domain, "t"), domain == "t"
    assert set(table["reference"]) == {"Target-only"}
    for name, fit in {
        "Target-only": lambda i: NeighbourVote().fit(X[i][own[i]], y[i][own[i]]),
        "Source-only": lambda _: NeighbourVote().fit(X[~own], y[~own]),
        "Pooled": lambda i: NeighbourVote().fit(X[i], y[i]),
        "TAB": lambda i: TransferAroundBoundary("t").fit(X[i], y[i], domain[i]),
    }.items():
        assert_close(errors(table)[name], by_hand(fit, X, y, domain, cv=cv).mean())


def test_the_task_follows_the_estimators_unless_it_is_given():
    X, y, domain = two_classes()
    assert RIDGE in errors(compare(X, y, domain, "t", [Ridge()]))
    assert RIDGE in errors(compare(X, y, domain, "t", task="regression"))
    assert "TAB" in errors(
        compare(X, y + 1, domain, "t", groups=np.arange(340) % 30, task="classification")
    )
    three, folds = y + (X[:, 1] > 0), KFold(4)
    table = errors(compare(X, three, domain, "t", [LogisticRegression()], folds))
    accuracy = cross_val_score(LogisticRegression(), X[:40], three[:40], cv=folds).mean()
    assert_close(table["LogisticRegression"], 1 - accuracy)
    assert "Target-only" in table


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"target": "z"}, "Unknown target label 'z'"),
        ({"target": None}, "no target"),
        ({"X": np.where(X > 9, np.nan, X)}, "X contains NaN"),
        ({"y": [None, *Y[1:]]}, "y contains NaN"),
        ({"y": ["n.d.", *Y[1:]]}, "n.d."),
        ({"y": Y[1:]}, "inconsistent numbers"),
        ({"groups": GROUPS[1:]}, "groups must hold one label"),
        ({"groups": DOMAIN}, "5 folds from 1 groups"),
        ({"cv": 16}, "16 folds from 15 target rows"),
        ({"cv": 1}, "n_splits=2 or more"),
        ({"cv": 0.2}, "cv must be"),
        ({"cv": "loo"}, "cv must be"),
        ({"cv": []}, "Each split"),
        ({"cv": list(KFold().split(X))}, "must test rows of the target"),
        ({"cv": TargetKFold("a")}, "has target='a'"),
        ({"estimators": []}, "empty"),
        ({"estimators": [Ridge]}, "instances"),
        ({"estimators": ["WTM"]}, "instances"),
        ({"estimators": [Ridge(), LogisticRegression()]}, "mixes"),
        ({"estimators": [make_pipeline(PooledMNI("a"))]}, "has target='a'"),
        (
            {"estimators": [AdaBoostRegressor(PooledMNI())]},
            "refused, as its AdaBoostRegressor takes no domain",
        ),
        ({"estimators": {"mine": TransferMNI()}}, "(?s)several sources.*testing 'mine'"),
        ({"estimators": [TransferMNI(source="z")]}, "Unknown source label"),
        ({"estimators": [WeightedTransferMNI(threshold="low")]}, "threshold"),
        ({"task": "ranking"}, "Unknown task"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        compare(**{"X": X, "y": Y, "domain": DOMAIN, "target": "t", **changes})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def tick_labels(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_yticklabels()]


def test_the_comparison_plot_shows_paired_intervals_under_plain_labels():
    table = compare(X, Y, DOMAIN, "t", {r"$\oops$": PooledMNI(), "_mine": Ridge(), 3: RidgeCV()})
    ax = plots.comparison(table)
    assert tick_labels(ax) == [str(name).replace("$", r"\$") for name in table["estimator"]]
    low, high = np.array(ax.collections[0].get_segments())[..., 0].T
    assert_close((low + high) / 2, table["difference"])
    assert_close(high - low, 4 * table["difference_se"])


def test_the_weights_plot_shows_losses_and_weights_under_plain_labels():
    domain = np.where(DOMAIN == "a", r"$\oops$", DOMAIN)
    model = WeightedTransferMNI("t").fit(X, pd.DataFrame({"u": Y, "v": Y**2}), domain)
    above, below = plots.source_weights(make_pipeline(model), "u").axes
    assert tick_labels(above) == ["target only", r"\$\oops\$", "b"]
    assert_close(above.collections[1].get_offsets()[:, 0], model.cv_losses_["u"])
    assert_close([bar.get_width() for bar in below.patches], model.source_weights_["u"])
    with pytest.raises(ValueError, match="not fitted"):
        plots.source_weights(WeightedTransferMNI())
    with pytest.raises(TypeError, match="WeightedTransferMNI"):
        plots.source_weights(Ridge())
