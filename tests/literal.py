"""Slow, literal versions of the estimators, written from their definitions."""

import numpy as np
from scipy.linalg import lstsq


def centre(X, y, fit_intercept):
    return (X - X.mean(axis=0), y - y.mean(axis=0)) if fit_intercept else (X, y)


def mni(X, y, fit_intercept=False):
    return lstsq(*centre(X, y, fit_intercept), cond=1e-12)[0]


def transfer(X, y, start, fit_intercept=False):
    X, y = centre(X, y, fit_intercept)
    projection = np.linalg.pinv(X, rcond=1e-12) @ X
    return mni(X, y) + (np.eye(X.shape[1]) - projection) @ start


def pooled(samples, fit_intercept=False):
    centred = [centre(X, y, fit_intercept) for X, y in samples]
    return mni(np.vstack([X for X, _ in centred]), np.concatenate([y for _, y in centred]))


def held_out(X, y, start, train, test, fit_intercept=False):
    coef = transfer(X[train], y[train], start, fit_intercept)
    intercept = np.mean(y[train] - X[train] @ coef) if fit_intercept else 0
    return y[test] - X[test] @ coef - intercept


def weighted(samples, folds, threshold=0.5, fit_intercept=False):
    """Algorithm 1: the coefficients, the weights and the CV losses."""
    (X, y), *sources = samples
    starts = [np.zeros(X.shape[1])] + [mni(*source, fit_intercept) for source in sources]
    losses = np.array(
        [[np.mean(held_out(X, y, s, *fold, fit_intercept) ** 2) for fold in folds] for s in starts]
    )
    means = losses.mean(axis=1)
    margin = threshold * max(losses[0].std(ddof=1), 0.01 * means[0])
    weights = np.array([1 / loss if loss - means[0] <= margin else 0 for loss in means[1:]])
    if not weights.any():
        return mni(X, y, fit_intercept), weights, means
    weights /= weights.sum()
    return weights @ [transfer(X, y, s, fit_intercept) for s in starts[1:]], weights, means


def sgd(X, y, start, rate, fit_intercept=False):
    X, y = centre(X, y, fit_intercept)
    n, w = len(y), start.copy()
    if rate is None:
        rate = 1 / max(x @ x for x in X)
    for t in range(n):
        halvings = int(t / (n / np.log2(n)) + 1e-12) if n > 1 else 0
        w -= rate / 2**halvings * (X[t] @ w - y[t]) * X[t]
    return w


def related_samples(seed, sizes, p, offset=0.0):
    """A target, then ever less related sources."""
    rng = np.random.default_rng(seed)
    beta, samples = rng.standard_normal(p), []
    for q, n in enumerate(sizes):
        X = rng.standard_normal((n, p)) + offset * rng.standard_normal(p)
        coef = beta + 0.3 * q**2 * rng.standard_normal(p)
        samples.append((X, X @ coef + rng.standard_normal(n) + 3 * q))
    return samples


def with_condition(seed, n, p, condition):
    rng, k = np.random.default_rng(seed), min(n, p)
    left, right = (np.linalg.qr(rng.standard_normal((m, k)))[0] for m in (n, p))
    return left * np.geomspace(1, 1 / condition, k) @ right.T


def assert_close(actual, expected, tolerance=1e-9):
    """Compare on the scale of the whole array, as some entries are zero by cancellation."""
    scale = np.abs(np.asarray(expected)).max(initial=0) or 1
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def transfer_problem(seed, sizes=(20, 80, 80), p=120, shifts=(0, 0.2, 0.2), noise=0.3, decay=0.7):
    """Return X, y and domain, then new target rows and their mean responses."""
    rng = np.random.default_rng(seed)
    scales = np.arange(1.0, p + 1) ** -decay
    domain = np.repeat(np.arange(len(sizes)), sizes)
    X, new = (rng.standard_normal((n, p)) * scales for n in (len(domain), 200))
    own = np.array(shifts)[: len(sizes), None] * rng.standard_normal((len(sizes), p))
    coefs = rng.standard_normal(p) + own
    y = (X * coefs[domain]).sum(axis=1) + noise * rng.standard_normal(len(X))
    return X, y, domain, new, new @ coefs[0]


def dense_covariance(X, domain, groups, given, widths, weights=None):
    """The model as the book states it: Cov(y), Cov(target's coefficients, y), their prior."""
    t, s, v, g, rho = given
    shared, *own = np.r_[t, s][:, None] + widths + np.zeros(X.shape[1])
    sloped, private = rho[domain, None] * X, X * np.array(own)[domain]
    covariance = sloped * shared @ sloped.T + (domain[:, None] == domain) * (private @ X.T)
    covariance += np.diag(v[domain] / (1 if weights is None else weights))
    if groups is not None:
        covariance += g * (groups[:, None] == groups)
    return covariance, (sloped * shared + (domain == 0)[:, None] * private).T, shared + own[0]


def kriging(X, y, domain, groups, weights, fixed, given, widths, centres):
    """The mean and covariance of the target's coefficients and intercept."""
    p, shrunk = X.shape[1], ~np.isin(range(X.shape[1]), fixed)
    covariance, cross, prior = dense_covariance(X * shrunk, domain, groups, given, widths, weights)
    free = np.column_stack([X[:, fixed], np.ones(len(y))])
    F = np.hstack([free * (domain == q)[:, None] for q in range(domain.max() + 1)])
    wanted = np.zeros((F.shape[1], p + 1))
    wanted[range(free.shape[1]), [*fixed, p]] = 1
    right = np.vstack([np.column_stack([cross.T, np.zeros(len(y))]), wanted])
    system = np.block([[covariance, F], [F.T, np.zeros((F.shape[1],) * 2)]])
    solution = np.linalg.solve(system, right)
    y = y - given.rho[domain] * (X @ centres[0]) - (X * centres[1 + domain]).sum(axis=1)
    mean = np.r_[centres[0] + centres[1], 0] + y @ solution[: len(y)]
    return mean, np.diag(np.r_[prior * shrunk, 0]) - right.T @ solution
