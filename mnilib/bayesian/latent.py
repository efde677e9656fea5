"""The posterior of the signal, given a normal *site* ``exp(shift f - precision f^2 / 2)`` a row.

The rows come domain by domain, and the last column holds ones. Each domain's own intercept has the
variance ``spread``, which changes as it is learnt. There is one way for wide rows and one for tall.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from .._types import Array, Matrix
from ..data import TARGET
from ..linalg.products import dense, multiply, weighted_gram
from .coefficients import Located, Prior
from .covariance import SHARED, quadratics

MAX_ROWS = 10_000
STACKS = 2  # A domain's memory by columns, over p squared, where that by rows is n squared.
COLUMN_COST = 12  # A domain's work by columns, over p cubed, where that by rows is n cubed.


class Marginals(NamedTuple):
    """The posterior at each row, and what the data say of each domain's own intercept."""

    mean: Array
    variance: Array
    scores: Array
    informations: Array
    target: Callable[[], "Signal"]  # Is called for the last sweep alone.


class Signal(NamedTuple):
    """The posterior mean of the target's coefficients, and the variance of the signal at rows."""

    coef: Array
    variances: Callable[[Matrix], Array]


def conditioner(n: int, p: int, n_domains: int, n_fits: int) -> type["ByRows | ByColumns"]:
    """Return the cheaper way to condition on n rows, or refuse if its matrices are too large."""
    by_columns = COLUMN_COST * n_domains * p**3 + 3 * n * p**2 < n**3
    size = np.sqrt(STACKS * n_domains + n_fits) * p if by_columns else np.sqrt(n_fits) * n
    if size > MAX_ROWS:
        raise ValueError(
            f"{n:,} rows of {p:,} columns are too many. The limit is {MAX_ROWS:,} rows for two "
            "classes, and that over the root of their number for more, unless the columns are few. "
            "Subsample the sources, or reduce the columns (for instance by TruncatedSVD)."
        )
    return ByColumns if by_columns else ByRows


class ByRows:
    """Condition through the covariance K of the signal at the rows."""

    def __init__(self, X: Matrix, slices: list[slice], prior: Prior) -> None:
        self.slices, self.prior, self.rows = slices, prior, prior.locate(X)
        self.member = np.repeat(np.eye(len(slices)), [k.stop - k.start for k in slices], axis=0)
        self.slope, self.ones = self.member @ prior.slopes, dense(X[:, [-1]])[:, 0]
        self.K = prior.covariance(self.rows, slices, self.slope)
        self.mean = self.slope * multiply(X, prior.means[SHARED])
        for part, k in enumerate(slices, 1):
            self.mean[k] += multiply(X[k], prior.means[part])

    def __call__(self, precision: Array, shift: Array, spread: float) -> Marginals:
        """Factor ``I + S K S``, where S holds the roots of the precisions."""
        roots = np.sqrt(precision)
        B = np.multiply(self.K, roots, order="F")
        B *= roots[:, None]
        for k in self.slices:
            B[k, k] += spread * np.outer(roots[k] * self.ones[k], roots[k] * self.ones[k])
        B[np.diag_indices_from(B)] += 1
        factor = linalg.cholesky(B, lower=True, overwrite_a=True, check_finite=False)
        root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        variance = (1 - np.einsum("ij,ij->j", root, root)) / precision
        root *= roots  # Now root' root is the inverse covariance of the sites' means.
        alpha = multiply(root.T, multiply(root, shift / precision - self.mean))
        intercepts = self.member * self.ones[:, None]
        scores, informations = alpha @ intercepts, (multiply(root, intercepts) ** 2).sum(axis=0)
        mean = self.mean + multiply(self.K, alpha) + spread * intercepts @ scores
        target = partial(self._target, alpha, root, spread)
        return Marginals(mean, variance, scores, informations, target)

    def _target(self, alpha: Array, root: Array, spread: float) -> Signal:
        prior, X, own = self.prior.with_spread(spread), self.rows[0], self.slices[TARGET]
        coef = prior.target_mean(multiply(X.T, self.slope * alpha), multiply(X[own].T, alpha[own]))
        return Signal(coef, partial(_variances_by_rows, prior, self.rows, self.slope, own, root))


class ByColumns:
    """Condition each domain's own coefficients on the shared ones, and then those on the data."""

    def __init__(self, X: Matrix, slices: list[slice], prior: Prior) -> None:
        self.slices, self.blocks, self.slopes = slices, [X[k] for k in slices], prior.slopes
        columns = prior.locate(np.eye(X.shape[1]))
        self.shared, *own = (prior.gram(part, columns) for part in range(1 + len(slices)))
        self.own = np.array(own)
        self.means = np.outer(prior.slopes, prior.means[SHARED]) + prior.means[1:]

    def __call__(self, precision: Array, shift: Array, spread: float) -> Marginals:
        """Work on stacks of p x p matrices, one for each domain."""
        pairs = list(zip(self.blocks, self.slices, strict=True))
        H = np.array([weighted_gram(X.T, precision[k]) for X, k in pairs])
        pulls = np.array([multiply(X.T, shift[k]) for X, k in pairs])[..., None]
        pulls -= H @ self.means[..., None]
        own, identity, rho = self.own.copy(), np.eye(H.shape[1]), self.slopes[:, None, None]
        own[:, -1, -1] += spread
        passed = np.linalg.inv(identity + H @ own)  # What the own part leaves to the shared one.
        left = passed @ H
        doubt = np.linalg.solve(identity + self.shared @ (rho**2 * left).sum(axis=0), self.shared)
        shared = doubt @ (rho * passed @ pulls).sum(axis=0)
        scores = passed @ (pulls - rho * H @ shared)
        coefs = self.means + (rho * shared + own @ scores)[..., 0]
        covariances = own @ passed + rho**2 * passed.transpose(0, 2, 1) @ doubt @ passed

        mean = np.concatenate(list(map(multiply, self.blocks, coefs)))
        variance = np.concatenate(list(map(_variances_by_columns, covariances, self.blocks)))
        informations = left[:, -1, -1] - self.slopes**2 * quadratics(doubt, left[:, -1].T)
        variances = partial(_variances_by_columns, covariances[TARGET].copy())
        target = partial(Signal, coefs[TARGET], variances)
        return Marginals(mean, variance, scores[:, -1, 0], informations, target)


def _variances_by_rows(
    prior: Prior, rows: Located, slope: Array, own: slice, root: Array, X: Matrix
) -> Array:
    new = prior.locate(X)
    covariances = prior.products(SHARED, new, rows) * slope
    covariances[:, own] += prior.products(1 + TARGET, new, (rows[0][own], rows[1][own]))
    explained = blas.dtrmm(1.0, root, covariances.T, lower=True)
    return np.maximum(prior.variances(new) - (explained**2).sum(axis=0), 0)


def _variances_by_columns(covariance: Array, X: Matrix) -> Array:
    return np.maximum(quadratics(covariance, X.T), 0)
