import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, linalg, optimize, sparse, stats
from sklearn.linear_model import RidgeCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.scale import peak_bytes
from literal import assert_close
from mnilib import BayesianTransfer, Covariance, Scenario
from mnilib.bayesian import posterior as bayesian
from mnilib.bayesian import priors as bayesian_priors
from mnilib.bayesian.axes import Block
from mnilib.bayesian.model import Model, Variances
from mnilib.linalg import MAX_GRAM_SIZE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Target and source sizes, and p: all wide; wide domains but a tall pool; tall sources; all tall.
SHAPES = [((12, 20, 25), 80), ((12, 20, 25), 40), ((8, 60, 70), 15), ((40, 60, 70), 6)]
GIVEN = Variances(
    0.7, np.array([0.1, 0.3, 2.0]), np.array([0.5, 1.5, 0.2]), np.array([1, 0.8, -0.4])
)


def draw(seed, sizes=(20, 80, 80), p=120, shifts=(0, 0.2, 0.2), noise=0.3, decay=0.7):
    """Return X, y and domain, then new target rows and their mean responses."""
    rng = np.random.default_rng(seed)
    scales = np.arange(1.0, p + 1) ** -decay
    domain = np.repeat(np.arange(len(sizes)), sizes)
    X, new = (rng.standard_normal((n, p)) * scales for n in (len(domain), 200))
    own = np.array(shifts)[: len(sizes), None] * rng.standard_normal((len(sizes), p))
    coefs = rng.standard_normal(p) + own
    y = (X * coefs[domain]).sum(axis=1) + noise * rng.standard_normal(len(X))
    return X, y, domain, new, new @ coefs[0]


def predict(X, y, domain, new, groups=None, **options):
    model = BayesianTransfer(0, **options).fit(X, y, domain, groups)
    return np.array(model.predict(new, return_std=True))


def risk(X, y, domain, new, truth, groups=None):
    return np.mean((predict(X, y, domain, new, groups)[0] - truth) ** 2)


def ridge_risk(X, y, domain, new, truth):
    model = RidgeCV(np.logspace(-6, 3, 28)).fit(X[domain == 0], y[domain == 0])
    return np.mean((model.predict(new) - truth) ** 2)


def blocks_of(X, y, domain):
    return [Block(X[k], y[k], y[k] @ y[k], k.sum()) for k in domain == np.unique(domain)[:, None]]


def dense_covariance(X, domain, shape, given):
    """The model as the book states it, with no rotation or shortcut."""
    t, s, v, rho = given
    between = t * np.outer(rho, rho) + np.diag(s)
    covariance = between[np.ix_(domain, domain)] * (X * shape @ X.T) + np.diag(v[domain])
    return covariance, between[0, domain] * (X * shape).T


def dense_loss(X, y, domain, shape, given):
    covariance = dense_covariance(X, domain, shape, given)[0]
    return y @ linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]


@parametrize_with_checks([BayesianTransfer(), BayesianTransfer(kernel="rbf")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("sizes", "p"), SHAPES)
def test_the_posterior_is_the_dense_gaussian_one(sizes, p):
    X, y, domain, *_ = draw(0, sizes, p)
    shape, source = np.linspace(3, 0.5, p), domain > 0
    covariance, cross = dense_covariance(X, domain, shape, GIVEN)
    belief, distance, log_determinant = Model(blocks_of(X, y, domain), shape).posterior(GIVEN)
    assert_close(belief.mean, cross @ linalg.solve(covariance, y))
    prior = np.diag((GIVEN.t + GIVEN.s[0]) * shape)
    assert_close(belief.covariance, prior - cross @ linalg.solve(covariance, cross.T))
    joint = dense_loss(X, y, domain, shape, GIVEN)
    sources = dense_loss(X[source], y[source], domain[source], shape, GIVEN)
    assert_close(distance + log_determinant, joint - sources)


@pytest.mark.parametrize(("sizes", "p"), SHAPES)
def test_the_evidence_and_its_gradient_are_the_dense_ones(sizes, p):
    X, y, domain, *_ = draw(0, sizes, p)
    shape = np.linspace(3, 0.5, p)

    def loss(x):
        given = Variances(np.exp(x[0]), np.exp(x[1:4]), np.exp(x[4:7]), x[7:])
        return dense_loss(X, y, domain, shape, given)

    x = np.r_[np.log(np.r_[GIVEN.t, GIVEN.s, GIVEN.v]), GIVEN.rho]
    value, gradient, _ = Model(blocks_of(X, y, domain), shape).evidence(GIVEN)
    assert_close(value, loss(x))
    assert_close(gradient, [(loss(x + h) - loss(x - h)) / 2e-5 for h in 1e-5 * np.eye(10)], 1e-6)


def test_the_search_finds_the_mode_that_scipy_finds():
    X, y, domain, *_ = draw(1, (12, 30), 25)
    shape, priors = np.ones(25), bayesian_priors

    def loss(x):
        t, s0, s1, v0, v1, rho, v = x
        given = Variances(np.exp(t), np.exp([s0, s1]), np.exp([v0, v1]), np.array([1, rho]))
        terms = [(t - v, priors.SIGNAL_TO_NOISE), (rho, priors.SLOPE)]
        terms += [(s0 - t, priors.TARGET_SHIFT), (s1 - t, priors.SOURCE_SHIFT)]
        terms += [(v0 - v, priors.NOISE_SPREAD), (v1 - v, priors.NOISE_SPREAD)]
        log_prior = sum(stats.t.logpdf(u, law.df, law.centre, law.scale) for u, law in terms)
        return dense_loss(X, y, domain, shape, given) - 2 * log_prior

    best = optimize.minimize(loss, [0, -3, -3, -2, -2, 1, -2]).x
    found, _ = priors.most_probable(Model(blocks_of(X, y, domain), shape), 0, 0, np.zeros(2))
    assert_close(np.log(np.r_[found.t, found.s, found.v]), best[:5], 1e-3)
    assert_close(found.rho[1], best[5], 1e-3)


def test_the_target_alone_is_ridge_integrated_over_its_variances():
    X, y, domain, *_ = draw(2, (9,), 14)
    gram, log_v = X @ X.T * 9 / (X**2).sum(), np.linspace(-40, 12, 800)
    ratios = bayesian_priors.LOG_RATIOS
    law, masses, means = bayesian_priors.SIGNAL_TO_NOISE, [], []
    for ratio in np.exp(ratios):
        covariance = ratio * gram + np.eye(9)
        weights = linalg.solve(covariance, y)
        loss = y @ weights / np.exp(log_v) + 9 * log_v + np.linalg.slogdet(covariance)[1]
        masses.append(integrate.trapezoid(np.exp(-loss / 2), log_v))
        means.append(ratio * 9 / (X**2).sum() * X.T @ weights)
    prior = stats.t.pdf(ratios, law.df, law.centre, law.scale)
    belief, evidence = bayesian.alone(blocks_of(X, y, domain)[0], 1.0)
    assert_close(belief.mean, np.average(means, axis=0, weights=prior * masses), 1e-3)
    assert_close(evidence, np.log(prior @ masses / prior.sum() / bayesian.ALONE_RANGE), 1e-3)


@pytest.mark.parametrize("kernel", ["linear", lambda A, B: A @ B.T])
@pytest.mark.parametrize(("sizes", "p"), SHAPES)
def test_predictions_are_those_of_a_dense_process_with_free_intercepts(
    sizes, p, kernel, monkeypatch
):
    def fixed(values, blocks, distinct):
        belief = Model(blocks, np.ones(len(values))).posterior(GIVEN)[0]
        return bayesian.Posterior(belief, 1.0, 0.0, GIVEN.rho, GIVEN.v)

    monkeypatch.setattr("mnilib.bayesian.regressor.posterior", fixed)
    X, y, domain, new, _ = draw(3, sizes, p)
    X, y, new = X + 5 * domain[:, None] + 9, y + 3 * domain, new + 9
    # Kriging: the best predictor among those that are unbiased whatever the intercepts.
    covariance, cross = dense_covariance(X, domain, np.ones(p), GIVEN)
    members = np.eye(3)[domain]
    system = np.block([[covariance, members], [members.T, np.zeros((3, 3))]])
    right = np.vstack([cross.T @ new.T, np.tile([[1], [0], [0]], len(new))])
    weights = linalg.solve(system, right)
    prior = (GIVEN.t + GIVEN.s[0]) * (new**2).sum(axis=1) + GIVEN.v[0]
    mean, sd = predict(X, y, domain, new, kernel=kernel)
    assert_close(mean, y @ weights[:-3], 1e-7)
    assert_close(sd**2, prior - (right * weights).sum(axis=0), 1e-7)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(SHAPES), st.booleans(), st.sampled_from([0, 1, 9]))
def test_units_order_and_storage_change_nothing(seed, shape, fit_intercept, digits):
    X, y, domain, new, _ = draw(seed, *shape)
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
        fit(X, y, kernel=lambda A, B: A @ B.T),
        fit(X, np.column_stack([X[:, 0], y, np.full(len(y), 2.0)]))[..., 1],
    ):
        assert_close(other, expected, 1e-6)


def test_attributes_recover_the_truth():
    X, y, domain, *_ = draw(4, (300, 300, 300), 150, shifts=(0, 0.3, 2), noise=0, decay=0)
    y += np.array([1, 3, 0.5])[domain] * np.random.default_rng(5).standard_normal(len(y))
    model = BayesianTransfer("a").fit(X, y, np.array(["a", "near", "far"])[domain])
    assert model.relatedness_["near"] == pytest.approx(1 / np.hypot(1, 0.3), abs=0.04)
    assert model.relatedness_["far"] == pytest.approx(1 / np.hypot(1, 2), abs=0.2)
    noises = model.noise_variance_[["a", "near", "far"]]
    np.testing.assert_allclose(noises, [1, 9, 0.25], rtol=0.4)
    assert model.transfer_probability_ > 0.99


def test_intervals_cover():
    hits = []
    for seed in range(30):
        *data, truth = draw(seed)
        mean, sd = predict(*data)
        responses = truth + 0.3 * np.random.default_rng([seed, 1]).standard_normal(len(truth))
        hits.append(abs(responses - mean) < stats.norm.ppf(0.95) * sd)
    assert 0.86 < np.mean(hits) < 0.94


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "noise"),
    [(1, 1e3, 0), (1, 1e-3, 0), (1e3, 1, 0), (1, -1, 0), (1, 0, 0), (1, 0, 3), (1, 1, 100)],
)
def test_a_spoilt_source_does_not_spoil_a_good_one(x_unit, y_unit, noise):
    risks = []
    for seed in range(4):
        X, y, domain, *test = draw(seed)
        spoilt, rng = domain == 2, np.random.default_rng([seed, 1])
        X[spoilt] *= x_unit
        y[spoilt] = y_unit * y[spoilt] + noise * rng.standard_normal(80)
        risks.append([risk(X[k], y[k], domain[k], *test) for k in (domain >= 0, ~spoilt)])
    with_it, without = np.mean(risks, axis=0)
    assert with_it < 1.2 * without


@pytest.mark.parametrize("sizes", [(20,), (20, 1), (20, 80, 80)])
def test_useless_sources_leave_about_target_only_ridge(sizes):
    draws = [draw(seed, sizes, shifts=(0, 30, 30)) for seed in range(10)]
    assert sum(risk(*data) for data in draws) < 1.1 * sum(ridge_risk(*data) for data in draws)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_tiny_target_borrows_the_sources_coefficients(n):
    X, y, domain, new, truth = draw(5, (n, 80, 80), noise=0.05)
    mean, sd = predict(X, y, domain, new)
    assert np.var(mean - truth) < 0.1 * truth.var()
    assert np.isfinite(sd).all()


def with_twins(seed, copies, jitter):
    """Return 30 samples, measured ``copies[q]`` times in domain q, and the samples alone."""
    X, y, domain, *test = alone = draw(seed, (30,), noise=0.6, decay=1)
    sample, domain = np.tile(np.arange(30), sum(copies)), np.repeat([0, 1], 30 * np.array(copies))
    error = jitter * X.std(axis=0) * np.random.default_rng(0).standard_normal((len(sample), 120))
    return (X[sample] + error, y[sample] + 7 * domain, domain, *test), sample, alone


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("copies", [(1, 1), (3, 0), (5, 2)])
def test_twins_do_not_pass_for_a_lack_of_noise(copies, jitter, labelled):
    for seed in range(3):
        data, sample, alone = with_twins(seed, copies, jitter)
        groups = sample if labelled else None
        assert risk(*data, groups) < 1.2 * risk(*alone)
        assert predict(*data[:4], groups)[1].mean() > 0.85 * predict(*alone[:4])[1].mean()


def test_groups_reveal_twins_that_coarse_responses_hide():
    (X, y, domain, *_), sample, _ = with_twins(0, (3, 0), 0.05)
    hidden, told = (BayesianTransfer(0).fit(X, y.round(), domain, g) for g in (None, sample))
    assert hidden.noise_variance_[0] < 0.01 < 0.1 < told.noise_variance_[0]


def test_groups_that_are_not_samples_change_nothing():
    X, y, domain, new, _ = draw(6)
    assert_close(predict(X, y, domain, new, np.arange(len(y)) % 4), predict(X, y, domain, new))


def test_a_source_of_twins_is_not_trusted_unseen():
    X, y, domain, new, truth = alone = draw(7, (30,))
    twice = np.vstack([X, X[:, ::-1]]), np.tile(y, 2), np.r_[domain, domain + 1]
    assert risk(*twice, new, truth) < 1.15 * risk(*alone)


@pytest.mark.parametrize("p", [10, 120])
def test_degenerate_data(p):
    X, y, domain, new, truth = draw(8, (20, 80, 80), p, shifts=(0, 0, 0), noise=0)
    exact = predict(X, y, domain, new)
    assert_close(exact[0], truth, 1e-4)
    assert exact[1].max() < 1e-2
    padded = [np.hstack([rows, np.full((len(rows), 2), 3.0)]) for rows in (X, new)]
    assert_close(predict(padded[0], y, domain, padded[1]), exact, 1e-5)
    assert_close(predict(X, np.full(len(y), 0.1), domain, new), [[0.1] * 200, [0] * 200])
    assert_close(predict(np.ones_like(X), y, domain, new)[0], np.full(200, y[:20].mean()))


@pytest.mark.parametrize(("sizes", "p"), [((20, 80), 30_000), ((20, 30_000), 100)])
def test_large_data_are_copied_at_most_once(sizes, p):
    X, y, domain, new, _ = draw(9, sizes, p)
    assert peak_bytes(lambda: predict(X, y, domain, new[:3])) < (0.5 + (p > sum(sizes))) * X.nbytes


def test_overwriting_a_large_wide_array_changes_nothing():
    X, y, domain, new, _ = draw(9, (20, 40), 10_000)
    model = BayesianTransfer(0).fit(X, y, domain)
    expected = model.predict(new, return_std=True)
    X[:] = 0
    assert_close(pickle.loads(pickle.dumps(model)).predict(new, return_std=True), expected)


def test_too_many_rows_in_all_are_refused():
    n = MAX_GRAM_SIZE + 10
    with pytest.raises(ValueError, match="the limit is 20,000"):
        BayesianTransfer(0).fit(sparse.eye_array(n, format="csr"), np.ones(n), np.arange(n) % 3)


@pytest.mark.parametrize("second_lab", [False, True])
def test_groups_find_twins_whose_assays_differ_a_little(second_lab):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 200)) / np.arange(1, 201)
    y = X @ rng.standard_normal(200) + 0.5 * rng.standard_normal(60)
    both, labels = np.vstack([X, X + 1e-4 * rng.standard_normal(X.shape)]), np.arange(120) % 60
    domain = np.repeat([0, int(second_lab)], 60)

    def noise(error):
        again = y + 3 * second_lab + error * y.std() * rng.standard_normal(60)
        model = BayesianTransfer(0).fit(both, np.r_[y, again], domain, groups=labels)
        return model.noise_variance_[0]

    assert noise(0.02) == pytest.approx(noise(0), rel=0.2)


def test_batches_of_distinct_samples_are_not_twins():
    X, y, domain = Scenario.random(30, Covariance.isotropic(90), 9).with_source(50).draw(0)
    fits = [BayesianTransfer(0).fit(X, y, domain, groups) for groups in (None, np.arange(80) // 5)]
    np.testing.assert_allclose(fits[0].coef_, fits[1].coef_)
