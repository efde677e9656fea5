"""The regressors as a competent user would compose them from scikit-learn's parts.

Each takes a function that makes an interpolating regressor, and the data already split into
domains, target first. Each returns a function that predicts.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold


def mni(make, samples):
    return make().fit(*samples[0]).predict


def transfer(make, samples):
    (X, y), source = samples[0], make().fit(*samples[1])
    return _sum_of([source, make().fit(X, y - source.predict(X))], [1, 1])


def pooled(make, samples):
    model = make()
    if not getattr(model, "fit_intercept", False):
        Xs, ys = zip(*samples, strict=True)
        X = sparse.vstack(Xs) if sparse.issparse(Xs[0]) else np.vstack(Xs)
        return model.fit(X, np.concatenate(ys)).predict
    # Centring makes each domain's rows dependent, so one of each must go if the data are wide.
    skip = int(sum(len(y) for _, y in samples) <= samples[0][0].shape[1])
    X = np.vstack([np.asarray(X)[skip:] - np.asarray(X).mean(axis=0) for X, _ in samples])
    y = np.concatenate([y[skip:] - y.mean(axis=0) for _, y in samples])
    model.set_params(fit_intercept=False).fit(X, y)
    model.intercept_ = np.mean(samples[0][1] - model.predict(np.asarray(samples[0][0])), axis=0)
    return lambda X_new: model.predict(np.asarray(X_new))


def weighted(make, samples):
    """Algorithm 1, with each source fitted once and one multi-output fit for each fold."""
    (X, y), sources = samples[0], [make().fit(*sample) for sample in samples[1:]]
    starts = np.stack([np.zeros_like(y), *(source.predict(X) for source in sources)], axis=1)
    rest = (y[:, None] - starts).reshape(len(y), -1)
    rows, losses = np.asarray(X) if hasattr(X, "iloc") else X, []
    for train, test in KFold(5, shuffle=True, random_state=0).split(y):
        errors = rest[test] - make().fit(rows[train], rest[train]).predict(rows[test])
        losses.append(np.mean(errors**2, axis=0).reshape(starts.shape[1:]))
    mean, spread = np.mean(losses, axis=0), np.std(losses, axis=0, ddof=1)[0]
    weights = (mean[1:] - mean[0] <= 0.5 * np.maximum(spread, 0.01 * mean[0])) / mean[1:]
    weights /= np.maximum(weights.sum(axis=0), 1e-300)
    last = make().fit(X, y - (starts[:, 1:] * weights).sum(axis=1))
    return _sum_of([*sources, last], [*weights, 1])


def _sum_of(models, weights):
    """Return the predictor of a weighted sum: one model, if they are linear."""
    pairs = [(model, w) for model, w in zip(models, weights, strict=True) if np.any(w)]
    if not hasattr(models[-1], "coef_"):
        return lambda X: sum(w * model.predict(X) for model, w in pairs)
    coef = sum(w * model.coef_.T for model, w in pairs).T
    models[-1].intercept_ = sum(w * model.intercept_ for model, w in pairs)
    models[-1].coef_ = coef
    return models[-1].predict


def sgd(samples, compiled):
    """Two passes, as a NumPy loop or through scikit-learn's compiled SGD, a step size at a time."""
    model = SGDRegressor(penalty=None, fit_intercept=False, learning_rate="constant", shuffle=False)
    w = np.zeros(samples[0][0].shape[1])
    for X, y in samples[1], samples[0]:
        X_mean, y_mean = X.mean(axis=0), y.mean()
        X, y, n = X - X_mean, y - y_mean, len(y)
        steps = 0.5 ** (np.arange(n) * np.log2(n) // n) / np.einsum("ij,ij->i", X, X).max()
        if compiled:
            edges = [0, *(np.flatnonzero(np.diff(steps)) + 1), n]
            for first, end in pairwise(edges):
                w = (
                    model.set_params(eta0=steps[first])
                    .partial_fit(X[first:end], y[first:end])
                    .coef_
                )
        else:
            for x, response, step in zip(X, y, steps, strict=True):
                w += step * (response - x @ w) * x
    return lambda X_new: (X_new - X_mean) @ w + y_mean
