"""The paper's panels as a competent user would write them in plain NumPy.

Every fit forms its Gram matrix and solves by Cholesky, every fold is refitted, and SGD is a loop.
Each source is fitted once a replicate, one refit of a fold serves all sources, and a diagonal
covariance stays a vector. It borrows mnilib's generator, the fastest that NumPy has.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.model_selection import KFold

from mnilib import paper


def mni(X, y):
    return X.T @ cho_solve(cho_factor(X @ X.T, check_finite=False), y, check_finite=False)


def sgd(X, y, w, rate):
    n = len(y)
    w = w.copy()
    for x, response, step in zip(X, y, rate / 2 ** (np.arange(n) * np.log2(n) // n), strict=True):
        w += step * (response - x @ w) * x
    return w


def wtm_weights(X, y, starts, folds):
    starts = np.column_stack([np.zeros(X.shape[1]), *starts])
    losses = []
    for train, test in folds:
        coefs = starts + mni(X[train], y[train, None] - X[train] @ starts)
        losses.append(np.mean((y[test, None] - X[test] @ coefs) ** 2, axis=0))
    mean, spread = np.mean(losses, axis=0), np.std(losses, axis=0, ddof=1)[0]
    weights = (mean[1:] - mean[0] <= 0.5 * max(spread, 0.01 * mean[0])) / mean[1:]
    return weights / (weights.sum() or 1)


def replicate(X, y, rows, models, folds):
    """Return the coefficients of each estimator on one draw."""
    X0, y0 = X[rows[0]], y[rows[0]]
    starts = [mni(X[source], y[source]) for source in rows[1:]]
    coefs = {"Target-only MNI": mni(X0, y0)}
    for q, start in enumerate(starts, start=1):
        coefs[f"TM{q}"] = start + mni(X0, y0 - X0 @ start)
        if f"Pooled-MNI{q}" in models:
            both = np.r_[rows[0], rows[q]]
            coefs[f"Pooled-MNI{q}"] = mni(X[both], y[both])
        if model := models.get(f"SGD{q}"):
            w = sgd(X[rows[q]], y[rows[q]], np.zeros(X.shape[1]), model.pretrain_rate)
            coefs[f"SGD{q}"] = sgd(X0, y0, w, model.finetune_rate)
    if "WTM" in models:
        weights = wtm_weights(X0, y0, starts, folds)
        average = sum(w * coefs[f"TM{q}"] for q, w in enumerate(weights, start=1))
        coefs["WTM"] = average if weights.any() else coefs["Target-only MNI"]
    if "Pooled-MNI" in models:
        coefs["Pooled-MNI"] = mni(X, y)
    return coefs


def risks(scenario, models, draws):
    """Return the risks, estimator by estimator, in the order of mnilib's tables."""
    ends = np.cumsum([task.n for task in scenario.tasks])
    rows = [slice(end - task.n, end) for task, end in zip(scenario.tasks, ends, strict=True)]
    folds = list(KFold(5, shuffle=True, random_state=0).split(np.arange(max(ends[0], 5))))
    eigenvalues, table = scenario.target.covariance.eigenvalues, []
    for X, y, beta in draws:
        coefs = replicate(X, y, rows, models, folds)
        table.append([eigenvalues @ (coefs[name] - beta) ** 2 for name in models])
    return np.ravel(table, order="F")


def simulate(scenario, models, replicates):
    draws = ((*scenario.draw(0, r)[:2], scenario.target.coef) for r in range(replicates))
    return risks(scenario, models, draws)


def reproduce(panels, dims=paper.DIMS, replicates=50):
    return np.concatenate(
        [
            simulate(paper.scenario(panel, p), paper.estimators(panel), replicates)
            for panel in panels
            for p in dims
        ]
    )
