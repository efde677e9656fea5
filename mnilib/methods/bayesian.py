"""The hierarchical model of Bayesian transfer, for one response."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._types import Array
from ..linalg.products import lower_gram
from .bayesian_axes import Block, eigen


class Posterior(NamedTuple):
    """The target's coefficients on the axes, and what was learnt about each domain."""

    mean: Array
    covariance: Array
    outside: float
    new_noise: float
    correlation: Array
    noise: Array


def _pooled_ridge(values: Array, blocks: Sequence[Block], k: int) -> tuple[Array, float, float]:
    squares = sum(b.Z.T @ b.y[:, k] for b in blocks) ** 2 / values
    n = sum(b.free_rows for b in blocks)
    rest = max(sum(b.squares[k] for b in blocks) - squares.sum(), 0) * (n > len(values))
    exponents, ratios = np.linspace(0, 1, 11), np.exp(np.arange(-4, 22, 0.5))
    fits, noises = [], []
    for exponent in exponents:
        signal = values * (values / values.max() + 1e-4) ** -exponent
        variances = 1 + ratios[:, None] * signal * n / signal.sum()
        noises.append(((squares / variances).sum(axis=1) + rest) / n)
        fits.append(-0.5 * (n * np.log(noises[-1]) + np.log(variances).sum(axis=1)) - 3 * exponent)
    weights = np.exp(np.array(fits) - np.max(fits))
    weights /= weights.sum()
    shape = (values / values.max() + 1e-4) ** -(weights.sum(axis=1) @ exponents)
    noise = (weights * np.log(noises)).sum()
    return shape * n / (shape @ values), noise + weights.sum(axis=0) @ np.log(ratios), noise


def posterior(values: Array, blocks: Sequence[Block], k: int) -> Posterior:
    """Fit the hyperparameters for response k, and return the target's posterior."""
    Q, r = len(blocks), len(values)
    total, n = sum(b.squares[k] for b in blocks), sum(b.free_rows for b in blocks)
    if not total or not r:
        noise = total / max(n, 1)
        return Posterior(np.zeros(r), np.zeros((r, r)), 0, noise, np.ones(Q), np.full(Q, noise))
    shape, signal, noise = _pooled_ridge(values, blocks, k)
    parts = []
    for b in blocks:
        Z = b.Z * np.sqrt(shape)
        mu, U = eigen(lower_gram(Z), n) if len(Z) else (np.zeros(0), np.zeros((0, 0)))
        parts.append((mu, U.T @ Z, U.T @ b.y[:, k]))
    mu, A, y = (np.concatenate(part) for part in zip(*parts, strict=True))
    member = np.repeat(np.eye(Q), [len(part[0]) for part in parts], axis=0)
    dof = np.array([b.free_rows for b in blocks]) - member.sum(axis=0)
    rss = np.maximum([b.squares[k] for b in blocks] - y**2 @ member, 0) * (dof > 0)
    rss += 1e-10 * total / n * dof
    K = A @ A.T
    centre = np.r_[signal, signal - 2.5, np.full(Q - 1, signal - 1.5), np.full(Q, noise), [1] * Q]
    spread = np.diag(np.r_[0, 4, np.full(Q - 1, 6.25), [0.49] * Q, 1e-12, [0.16] * (Q - 1)])
    spread[: Q + 1, : Q + 1] += 9
    spread[Q + 1 : 2 * Q + 1, Q + 1 : 2 * Q + 1] += 9
    prior = np.linalg.inv(spread)

    def state(x: Array) -> tuple[float, Array, Array, Array]:
        t, (s, v), rho = np.exp(x[0]), np.exp(x[1 : 2 * Q + 1]).reshape(2, Q), x[-Q:]
        own, loading = mu * (member @ s) + member @ v, member @ rho
        shared = t * K * np.outer(loading, loading)
        lower = linalg.cholesky(shared + np.diag(own), lower=True)
        inverse = linalg.lapack.dpotri(lower, lower=1)[0]
        inverse += np.tril(inverse, -1).T
        alpha, diagonal = inverse @ y, inverse.diagonal()
        loss = y @ alpha + 2 * np.log(lower.diagonal()).sum() + (rss / v + dof * np.log(v)).sum()
        fitted, each = shared @ alpha, member * alpha[:, None]
        moves = [fitted, each * mu[:, None] * s, each * v]
        change = np.column_stack([*moves, (member * fitted[:, None] + shared @ each) / rho])
        leverage = (1 - own * diagonal) @ member
        traces = [[leverage.sum()], s * (mu * diagonal @ member), v * (diagonal @ member)]
        slope = np.concatenate([*traces, 2 * leverage / rho]) - alpha @ change
        slope[Q + 1 : -Q] += dof - rss / v
        curvature = change.T @ inverse @ change
        curvature += np.diag(np.r_[np.zeros(Q + 1), (dof + rss / v) / 2, np.zeros(Q)])
        pull = prior @ (x - centre)
        return loss + pull @ (x - centre), slope + 2 * pull, curvature + 2 * prior, inverse

    x = centre
    now = state(x)
    for _ in range(30):
        step = -np.linalg.solve(now[2], now[1])
        if -step @ now[1] < 1e-5:
            break
        step /= max(1, abs(step).max() / 2)
        for _ in range(10):
            if (trial := state(x + step))[0] < now[0]:
                break
            step /= 2
        x, now = x + step, trial
    t, (s, v), rho = np.exp(x[0]), np.exp(x[1 : 2 * Q + 1]).reshape(2, Q), x[-Q:]
    cross = (A.T * (t * member @ rho + s[0] * member[:, 0])) * np.sqrt(shape)[:, None]
    covariance = np.diag((t + s[0]) * shape) - cross @ now[3] @ cross.T
    correlation = t * rho / np.sqrt((t + s[0]) * (t * rho**2 + s))
    outside = (t + s[0]) * shape[0]
    return Posterior(cross @ (now[3] @ y), covariance, outside, v[0], correlation, v)
