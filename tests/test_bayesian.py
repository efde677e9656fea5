"""The Gaussian computation against dense, literal versions, and the estimator's conventions."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, sparse, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.scale import peak_bytes
from literal import assert_close, dense_covariance, kriging, transfer_problem
from mnilib import BayesianTransfer
from mnilib.bayesian import learning, priors, sparsity
from mnilib.bayesian.belief import Belief
from mnilib.bayesian.blocks import Layout
from mnilib.bayesian.covariance import Term
from mnilib.bayesian.gaussian import Gaussian, Response, Variances
from mnilib.bayesian.posterior import Posterior, blank
from mnilib.bayesian.rows import Rows
from mnilib.bayesian.shape import Axes
from mnilib.data import Data
from mnilib.linalg import MAX_GRAM_SIZE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Target and source sizes, and p: all wide; wide domains but a tall pool; tall sources; all tall.
SHAPES = [((12, 20, 25), 80), ((12, 20, 25), 40), ((8, 65, 70), 15), ((70, 65, 80), 6)]
SHAPES += [((12, 20, 25), 9)]  # Few columns, with every row kept.
GIVEN = Variances(
    0.7, np.array([0.1, 0.3, 2.0]), np.array([0.5, 1.5, 0.2]), 0.6, np.array([1, 0.8, -0.4])
)
NONE = np.zeros(0, dtype=int)


def predict(X, y, domain, new, groups=None, **options):
    model = BayesianTransfer(0, **options).fit(X, y, domain, groups)
    return np.array(model.predict(new, return_std=True))


def rows_of(X, y, domain, groups=None, intercept=True):
    return Rows.of(Data.of(X, y[:, None], domain, 0, groups), Layout(1, NONE, intercept))


def belief_of(fit, axes):
    return Belief.of(fit, axes, priors.Found(None, fit, fit.loss, True))


def sites_for(p):
    rng = np.random.default_rng(0)
    return rng.exponential(size=(4, p)) ** 3, rng.normal(size=(4, p))


def dense_loss(X, y, domain, groups, given, widths=0, centres=None):
    """Minus twice the log density of the contrasts that the intercepts leave."""
    covariance = dense_covariance(X, domain, groups, given, widths)[0]
    if centres is not None:
        y = y - given.rho[domain] * (X @ centres[0]) - (X * centres[1 + domain]).sum(axis=1)
    free = linalg.null_space(np.eye(domain.max() + 1)[domain].T)
    covariance, y = free.T @ covariance @ free, y @ free
    return y @ linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]


@parametrize_with_checks([BayesianTransfer(), BayesianTransfer(kernel="rbf")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("sizes", "p"), SHAPES)
def test_the_evidence_and_its_gradient_are_the_dense_ones(sizes, p, grouped, form):
    X, y, domain, *_ = transfer_problem(0, sizes, p)
    X, groups = X + 2, np.arange(len(y)) % 7 if grouped else None
    widths, centres = sites_for(p)

    def loss(x):
        given = Variances(np.exp(x[0]), np.exp(x[1:4]), np.exp(x[4:7]), np.exp(x[7]), x[8:])
        return dense_loss(X, y, domain, groups, given, widths, centres)

    rows = rows_of(form(X), y, domain, groups)
    dense, sites = (
        Term(rows, Axes(rows, np.ones(p)).coordinates, np.ones(1)),
        Term(rows, rows.X, widths, centres),
    )
    fit = Gaussian(dense, GIVEN, Response.of(rows, 0), sites)
    x = np.r_[np.log(np.r_[GIVEN.t, GIVEN.s, GIVEN.v, GIVEN.g]), GIVEN.rho]
    assert_close(fit.loss, loss(x))
    slopes = [(loss(x + h) - loss(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert_close(fit.derivatives()[0], slopes, 1e-6)


@pytest.mark.parametrize("case", ["plain", "sparse", "kernel", "groups", "weights", "fixed"])
@pytest.mark.parametrize(("sizes", "p"), SHAPES)
def test_given_the_variances_the_estimator_is_dense_kriging(sizes, p, case, monkeypatch):
    X, y, domain, new, _ = transfer_problem(3, sizes, p)
    X, y, new = X + 5 * domain[:, None] + 9, y + 3 * domain, new[:20] + 9
    groups = np.arange(len(y)) % 7 if case == "groups" else None
    weights = np.linspace(0.2, 1.8, len(y)) if case == "weights" else None
    fixed = [1, 4] if case == "fixed" else []
    widths, centres = np.zeros((2, 4, p)) if case == "kernel" else sites_for(p)
    widths[:, fixed] = centres[:, fixed] = 0

    def known(rows, *_):
        axes = Axes(rows, np.ones(rows.X.shape[1]))
        dense = Term(rows, axes.coordinates, np.ones(len(axes.values)))
        sites = None if case == "kernel" else Term(rows, rows.X, widths, centres)
        belief = belief_of(Gaussian(dense, GIVEN, Response.of(rows, 0), sites), axes)
        belief = Belief(belief.coef, belief.effects, belief.noise, belief.doubt)
        return Posterior([belief], np.ones(1), GIVEN.v, blank(2))

    monkeypatch.setattr("mnilib.bayesian.regressor.posterior", known)
    for module in "model", "regressor":
        monkeypatch.setattr(f"mnilib.bayesian.{module}.unit_of", lambda values: 1.0)
    kernel = (lambda A, B: A @ B.T) if case == "kernel" else "linear"
    form = sparse.csr_array if case == "sparse" else np.array
    model = BayesianTransfer(0, kernel=kernel, fixed_effects=fixed)
    model.fit(form(X), y, domain, groups, weights)
    mean, variance = kriging(X, y, domain, groups, weights, fixed, GIVEN, widths, centres)
    rows = np.column_stack([new, np.ones(len(new))])
    noise = GIVEN.v[0] + GIVEN.g * (case == "groups")
    found, sd = model.predict(form(new), return_std=True)
    assert_close(found, rows @ mean, 1e-7)
    assert_close(sd**2, ((rows @ variance) * rows).sum(axis=1) + noise, 1e-6)
    if case != "kernel":
        assert_close(model.coef_, mean[:p], 1e-7)
        assert_close(model.coef_sd_**2, variance.diagonal()[:p], 1e-6)


def test_held_out_scores_are_those_of_refits_without_each_sample():
    X, y, domain, *_ = transfer_problem(1, (8, 10, 10), 30)
    groups = np.r_[0:8, 0:10, 5:15]
    rows = rows_of(X, y, domain, groups)
    axes = Axes(rows, np.ones(30))
    fit = Gaussian(Term(rows, axes.coordinates, np.ones(1)), GIVEN, Response.of(rows, 0))
    errors, variances, nothing = np.zeros(8), np.zeros(8), np.zeros((4, 30))
    for i in range(8):
        k, row = groups != i, np.r_[X[i], 1]
        mean, variance = kriging(
            X[k], y[k], domain[k], groups[k], None, [], GIVEN, nothing, nothing
        )
        errors[i], variances[i] = y[i] - row @ mean, row @ variance @ row + GIVEN.v[0] + GIVEN.g
    factor = (6 + (errors**2 / variances).sum()) / 14
    expected = stats.t.logpdf(errors, 6, scale=np.sqrt(factor * variances))
    assert_close(belief_of(fit, axes).scores, expected, 1e-7)


@pytest.mark.parametrize("tolerance", [priors.TOLERANCE, 1e-6])
def test_the_search_finds_the_mode_that_scipy_finds(monkeypatch, tolerance):
    monkeypatch.setattr(priors, "TOLERANCE", tolerance)
    X, y, domain, *_ = transfer_problem(1, (12, 30), 25)
    groups = np.arange(42) % 30

    def loss(x):
        t, s0, s1, v0, v1, g, rho, v = x
        given = Variances(np.exp(t), np.exp([s0, s1]), np.exp([v0, v1]), np.exp(g), np.r_[1, rho])
        terms = [
            (t - v, priors.SIGNAL_TO_NOISE),
            (rho, priors.SLOPE),
            (g - v, priors.SAMPLE_EFFECT),
        ]
        terms += [(s0 - t, priors.TARGET_SHIFT), (s1 - t, priors.SOURCE_SHIFT)]
        terms += [(v0 - v, priors.NOISE_SPREAD), (v1 - v, priors.NOISE_SPREAD)]
        log_prior = sum(stats.t.logpdf(u, law.df, law.centre, law.scale) for u, law in terms)
        return dense_loss(X, y, domain, groups, given) - 2 * log_prior

    best = optimize.minimize(loss, [0, -3, -3, -2, -2, -3, 1, -2])
    rows, unknowns = rows_of(X, y, domain, groups), priors.Unknowns(np.zeros(2))
    dense = Term(rows, rows.X, np.ones(25))
    found = priors.most_probable(dense, [Response.of(rows, 0)], unknowns, unknowns.start(0, 0))
    assert found.converged and abs(loss(found.x) - best.fun) < len(found.x) * tolerance


def test_the_tilted_moments_are_those_of_a_sum_over_every_case():
    rng = np.random.default_rng(0)
    cavity = sparsity.Cavity(rng.exponential(size=(3, 1)), 2 * rng.normal(size=(3, 1)))
    law = sparsity.Law(0.3, np.array([[0.1, 0.2], [0.6, 0.4]]), np.array([2, 0.5, 1]))
    total, first, second, cases = 0, np.zeros(3), np.zeros(3), np.zeros((2, 2))
    for widths in itertools.product([0, *sparsity.WIDTHS.ravel()], repeat=3):
        large = np.array(widths) > 0
        chances = np.r_[law.matters, law.own[int(large[0])]]
        prior = law.slabs * widths
        variance = prior / (1 + prior * cavity.precision[:, 0])
        mean = variance * cavity.shift[:, 0]
        factors = np.exp(mean * cavity.shift[:, 0] / 2) / np.sqrt(
            1 + prior * cavity.precision[:, 0]
        )
        weight = np.prod(np.where(large, chances / 2, 1 - chances) * factors)
        cases[int(large[0]), int(large[1])] += weight  # Whether it matters; the target's own part.
        total, first, second = (
            total + weight,
            first + weight * mean,
            second + weight * (mean**2 + variance),
        )
    tilted = sparsity.tilt(cavity, law)
    assert_close(tilted.log_evidence, np.log(total))
    assert_close((tilted.gain * cavity.shift)[:, 0], first / total)
    assert_close(tilted.variance[:, 0], second / total - (first / total) ** 2)
    before = cases.sum(axis=1, keepdims=True) * np.c_[1 - law.own[:, 0], law.own[:, 0]]
    assert_close(tilted.selection, special.rel_entr(cases, before).sum() / total)


def test_expectation_propagation_is_near_the_sum_over_all_supports(monkeypatch):
    laws, tilt = [], sparsity.tilt
    monkeypatch.setattr(sparsity, "tilt", lambda cavity, law: laws.append(law) or tilt(cavity, law))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((25, 7))
    y = X @ [3, 0.4, 0, 0, 0, 0, 0] + rng.standard_normal(25)
    eager = priors.Caution(worth_trying=-np.inf)
    learnt = learning.learn(rows_of(X, y, np.zeros(25), intercept=False), [0], eager)[0]
    plain, fit, law = learnt.fits[0].found.fit, learnt.fits[-1].found.fit, laws[-1]

    dense = (fit.given.t + fit.given.s[0]) * fit.dense.weights[0, 0]
    logs, means = [], []
    for widths in itertools.product([0, *sparsity.WIDTHS.ravel()], repeat=7):
        prior = dense + law.slabs[0] * np.array(widths) / np.mean(X**2)
        K = X * prior @ X.T + fit.given.v[0] * np.eye(25)
        chances = np.where(widths, law.matters / 2, 1 - law.matters)
        alpha = np.linalg.solve(K, y)
        logs.append(np.log(chances).sum() - (y @ alpha + np.linalg.slogdet(K)[1]) / 2)
        means.append(prior * (alpha @ X))
    exact = special.softmax(logs) @ means
    gaps = [abs(belief_of(f, learnt.axes).coef - exact).max() for f in (fit, plain)]
    assert gaps[0] < 0.02 < 0.1 < gaps[1]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(SHAPES), st.booleans(), st.sampled_from([0, 1, 9]))
def test_units_order_and_storage_change_nothing(seed, shape, fit_intercept, digits):
    X, y, domain, new, _ = transfer_problem(seed, *shape)
    X, y = X.astype(np.float32).astype(float), y.round(digits)  # Rounding makes ties.
    order, columns = (np.random.default_rng(seed).permutation(n) for n in X.shape)

    def fit(X, y, domain=domain, new=new, **options):
        return predict(X, y, domain, new, fit_intercept=fit_intercept, **options)

    expected = fit(X, y)
    for other in (
        1e4 * fit(1e6 * X, 1e-4 * y, new=1e6 * new),
        fit(X[order], y[order], domain[order]),
        fit(X[:, columns], y, new=new[:, columns]),
        fit(X.astype(np.float32), y),
        fit(sparse.csr_array(X), y, new=sparse.csr_array(new)),
        fit(X, np.column_stack([X[:, 0], y, np.full(len(y), 2.0)]))[..., 1],
    ):
        assert_close(other, expected, 1e-6)


@settings(max_examples=150)
@given(st.data())
def test_any_small_problem_gives_finite_answers(data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    sizes = data.draw(st.lists(st.sampled_from([1, 2, 3, 8, 70]), min_size=1, max_size=3))
    X, y, domain, new, _ = transfer_problem(pick(0, 1, 2), sizes, pick(1, 3, 30), noise=pick(0, 1))
    n, rng = len(y), np.random.default_rng(0)
    X = pick(X, X.round(), X * (rng.random(X.shape) < 0.2), X[np.arange(n) // 2])
    y = pick(y, y.round(), y[np.arange(n) // 2], y * (domain == 0), y * (domain > 0))
    groups = pick(None, np.arange(n) // 2, np.arange(n) % 5, domain, np.zeros(n))
    weights = pick(None, rng.exponential(size=n), 1.0 * (domain != 1))
    model = BayesianTransfer(0, fit_intercept=pick(True, False), kernel=pick("linear", "rbf"))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(pick(np.array, sparse.csr_array)(X), y, domain, groups, weights)
    reports = model.relatedness_, model.relatedness_sd_, model.noise_variance_, model.source_scale_
    for values in *model.predict(new[:5], return_std=True), getattr(model, "coef_sd_", 0), *reports:
        assert np.isfinite(values).all()


@pytest.mark.parametrize("p", [10, 120])
def test_degenerate_data(p):
    X, y, domain, new, truth = transfer_problem(8, (20, 80, 80), p, shifts=(0, 0, 0), noise=0)
    exact = predict(X, y, domain, new)
    assert_close(exact[0], truth, 1e-4)
    assert exact[1].max() < 1e-2
    padded = [np.hstack([rows, np.full((len(rows), 2), 3.0)]) for rows in (X, new)]
    assert_close(predict(padded[0], y, domain, padded[1]), exact, 1e-5)
    assert_close(predict(X, np.full(len(y), 0.1), domain, new), [[0.1] * 200, [0] * 200])
    assert_close(predict(np.ones_like(X), y, domain, new)[0], np.full(200, y[:20].mean()))


@pytest.mark.parametrize(("sizes", "p"), [((20, 80), 30_000), ((20, 30_000), 100)])
def test_large_data_are_copied_at_most_once(sizes, p):
    X, y, domain, new, _ = transfer_problem(9, sizes, p, decay=0)
    assert (
        peak_bytes(lambda: predict(X, y, domain, new[:3]))
        < (2 if p > sum(sizes) else 0.5) * X.nbytes
    )


@pytest.mark.parametrize("p", [40, 10_000])
def test_overwriting_the_callers_array_changes_nothing(p):
    X, y, domain, new, _ = transfer_problem(9, (20, 40), p)
    model, other = (BayesianTransfer(0).fit(Z, y, domain) for Z in (X, X.copy()))
    X[:] = 0
    model = pickle.loads(pickle.dumps(model))
    assert_close(model.predict(new, return_std=True), other.predict(new, return_std=True))
    assert_close(model.coef_sd_, other.coef_sd_)


def test_too_many_rows_in_all_are_refused():
    n = MAX_GRAM_SIZE + 10
    with pytest.raises(ValueError, match="the limit is 20,000"):
        BayesianTransfer(0).fit(sparse.eye_array(n, format="csr"), np.ones(n), np.arange(n) % 3)


def test_a_fit_that_has_not_converged_says_so(monkeypatch):
    X, y, domain, *_ = transfer_problem(0)
    assert BayesianTransfer(0).fit(X, y, domain).converged_
    monkeypatch.setattr(priors, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        assert not BayesianTransfer(0).fit(X, y, domain).converged_
