"""The hierarchical model of one response: its evidence and its posterior.

Domain q has the coefficients ``rho_q b + d_q`` and the noise variance ``v_q``. The target comes
first, and ``rho_0 = 1``. On axis j, b has the variance ``t shape_j`` and d_q has ``s_q shape_j``.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from .._types import Array
from ..linalg.products import lower_gram, multiply
from ..linalg.spectrum import eigen
from .axes import Block


class Variances(NamedTuple):
    """The hyperparameters: t, and each domain's s, v and rho."""

    t: float
    s: Array
    v: Array
    rho: Array


class Gaussian(NamedTuple):
    """The target's coefficients on the axes, their variance off the axes, and its noise."""

    mean: Array
    covariance: Array
    outside: float
    noise: float


class Rotated(NamedTuple):
    """A domain's rows A, turned so that ``A A'`` is the diagonal matrix of ``lengths``.

    In the other ``spare`` directions the responses are noise, whose sum of squares is ``rest``.
    """

    A: Array
    lengths: Array
    y: Array
    rest: float
    spare: int


def rotate(block: Block, shape: Array) -> Rotated:
    """Scale the axes so that the prior is a multiple of I, and make the rows orthogonal."""
    A, y = block.Z * np.sqrt(shape), block.y
    if A.size and block.free_rows:
        lengths, vectors = eigen(lower_gram(A))
        lengths, vectors = lengths[-block.free_rows :], vectors[:, -block.free_rows :]
        A, y = multiply(A.T, vectors).T, y @ vectors
    else:
        A, lengths, y = A[:0], np.zeros(0), y[:0]
    spare = block.free_rows - len(y)
    return Rotated(A, lengths, y, max(float(block.squares - y @ y), 0) if spare else 0.0, spare)


class Model:
    """The domains' blocks of one response, under a prior of the given shape."""

    def __init__(self, blocks: Sequence[Block], shape: Array) -> None:
        self.shape, parts = shape, [rotate(block, shape) for block in blocks]
        self.target, self.free_rows = parts[0], sum(block.free_rows for block in blocks)
        A, lengths, y, rest, spare = zip(*parts, strict=True)
        self.A, self.lengths, self.y = np.vstack(A), np.concatenate(lengths), np.concatenate(y)
        self.rest, self.spare = np.array(rest), np.array(spare)
        self.domain = np.repeat(np.arange(len(parts)), [len(part.y) for part in parts])
        self.gram = lower_gram(self.A) if 0 < len(self.A) < 1.3 * len(shape) else None

    def _whiten(self, given: Variances) -> tuple[Array, Array]:
        """Write ``y = sd (B u + e)``, with standard normal u and e and ``B = diag(scale) A``."""
        sd = np.sqrt(given.s[self.domain] * self.lengths + given.v[self.domain])
        return sd, np.sqrt(given.t) * given.rho[self.domain] / sd

    def _shared(self, scale: Array, columns: Array) -> Array:
        """Return ``B B' columns``."""
        return scale[:, None] * multiply(self.A, multiply(self.A.T, scale[:, None] * columns))

    def _invert(self, scale: Array) -> tuple[Callable[[Array], Array], Array, float]:
        """Invert ``I + B B'``, on B's smaller side: its product, diagonal and log determinant."""
        if self.gram is None:
            Bt = self.A.T * scale
            lower = _cholesky_plus_identity(lower_gram(Bt))
            W = blas.dtrsm(1.0, lower, Bt, lower=True, overwrite_b=True)
            return (
                lambda v: v - multiply(W.T, multiply(W, v)),
                1 - np.einsum("ij,ij->j", W, W),
                _log_determinant(lower),
            )
        lower = _cholesky_plus_identity(self.gram * scale * scale[:, None])
        W = lapack.dtrtri(lower, lower=True)[0]
        diagonal = np.einsum("ij,ij->j", W, W)
        return lambda v: multiply(W.T, multiply(W, v)), diagonal, _log_determinant(lower)

    def evidence(self, given: Variances) -> tuple[float, Array, Array]:
        """Return minus twice the log marginal likelihood, its gradient and its curvature.

        The derivatives are in (log t, log s, log v, rho). The curvature is the average of the
        observed and the expected information, which costs no more than the gradient.
        """
        sd, scale = self._whiten(given)
        solve, diagonal, log_determinant = self._invert(scale)
        member = self.domain[:, None] == np.arange(len(given.s))
        y = (self.y / sd)[:, None]
        errors = solve(y)
        errors += solve(y - errors - self._shared(scale, errors))  # y / sd is huge without noise.
        fitted = y - errors
        loss = (y * errors).sum() + log_determinant + 2 * np.log(sd).sum()
        loss += (self.rest / given.v + self.spare * np.log(given.v)).sum()

        # Each column is one derivative of the covariance of y / sd, applied to the errors.
        noisy = member * given.v / sd[:, None] ** 2
        shares = np.hstack([member - noisy, noisy])
        slopes = (member * fitted + self._shared(scale, member * errors)) / given.rho
        changes = np.hstack([fitted, shares * errors, slopes])
        leverage = (1 - diagonal) @ member
        traces = np.r_[leverage.sum(), diagonal @ shares, 2 * leverage / given.rho]
        gradient = traces - errors[:, 0] @ changes
        curvature = multiply(changes.T, solve(changes))
        noises = 1 + len(given.s) + np.arange(len(given.s))
        gradient[noises] += self.spare - self.rest / given.v
        curvature[noises, noises] += (self.spare + self.rest / given.v) / 2
        return loss, gradient, curvature

    def posterior(self, given: Variances) -> tuple[Gaussian, float, float]:
        """Let the sources make a prior for the target's coefficients, and update it by its rows.

        Also return how the sources predicted the target's responses: the squared Mahalanobis
        distance, and the log determinant of the predicted covariance.
        """
        A, _, y, rest, spare = self.target
        sd, scale = self._whiten(given)
        Bt = self.A.T * (scale * (self.domain > 0))
        lower = _cholesky_plus_identity(lower_gram(Bt) if Bt.size else Bt @ Bt.T)
        u = lapack.dpotrs(lower, multiply(Bt, (self.y / sd)[:, None]), lower=True)[0][:, 0]
        mean, prior = np.sqrt(given.t) * u, lapack.dpotri(lower, lower=True)[0]
        prior += np.tril(prior, -1).T
        prior *= given.t
        prior[np.diag_indices_from(prior)] += given.s[0]

        noise, cross = given.v[0], multiply(prior, A.T)
        root = linalg.cholesky(multiply(A, cross) + noise * np.eye(len(y)), lower=True)
        gain = linalg.solve_triangular(root, cross.T, lower=True)
        surprise = linalg.solve_triangular(root, y - A @ mean, lower=True)
        prior -= multiply(gain.T, gain)
        unit = np.sqrt(self.shape)
        prior *= np.outer(unit, unit)
        # Unseen directions are treated like the weak axes. The very weakest may be an accident.
        outside = (given.t + given.s[0]) * self.shape[len(unit) // 10]
        belief = Gaussian(unit * (mean + surprise @ gain), prior, outside, noise)
        log_determinant = _log_determinant(root) + spare * np.log(noise)
        return belief, surprise @ surprise + rest / noise, log_determinant


def _cholesky_plus_identity(lower: Array) -> Array:
    lower[np.diag_indices_from(lower)] += 1
    return linalg.cholesky(lower, lower=True, overwrite_a=True, check_finite=False)


def _log_determinant(cholesky: Array) -> float:
    return 2 * np.log(cholesky.diagonal()).sum()
