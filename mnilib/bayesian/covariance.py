"""The responses' covariance K, and two ways to apply its inverse P.

Each *term* is a set of features A whose coefficients have a shared part and a part of each domain's
own. With ``d`` the domain of each row, a term adds to the responses' covariance K

    rho[d] rho[d]' * (A W A')  +  blocks(A_q W_q A_q'),

and the noise and the samples' effects add ``blocks(v_q I) + g Z Z'``.
"""

from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from .._types import Array, Matrix
from ..linalg.products import BATCH, cuts, mirrored, multiply, weighted_gram
from .rows import Rows

SHARED = 0  # Arrays by part have a row for the shared one, and then a row for each domain's own.


class Term:
    """Features A, and their coefficients' prior variances and means: by part, or one for all."""

    def __init__(self, rows: Rows, A: Matrix, weights: Array, means: Array | float = 0) -> None:
        self.rows, self.A = rows, A
        self.weights = np.broadcast_to(weights, (1 + len(rows.blocks), A.shape[1]))
        self.means = np.broadcast_to(means, self.weights.shape)
        self.shared: Any = None  # ``A W A'``, unless the columns are few.
        if not rows.few_columns:
            self.shared = self._gram(self.weights[SHARED], slice(None))
        if weights.ndim == 1 and self.shared is not None:
            self.own = [self.shared[block, block] for block in rows.slices]
        else:
            self.own = [
                self._gram(w, k) for w, k in zip(self.weights[1:], rows.slices, strict=True)
            ]

    def times_shared(self, values: Array) -> Array:
        """Return ``A W A' values``."""
        if self.shared is not None:
            return multiply(self.shared, values)
        return multiply(self.A, self.weights[SHARED][:, None] * multiply(self.A.T, values))

    def _gram(self, weights: Array, block: slice) -> Array:
        gram = weighted_gram(self.A[block], weights)
        return self.rows.centre_within(block, gram) if sparse.issparse(self.A) else gram


Sized = list[tuple[Term, Array]]  # Each term, and the factor on its weights in each part.


class Cholesky:
    """P as a whole, from the Cholesky factor of K."""

    def __init__(
        self, rows: Rows, terms: Sized, slope: Array, private: list[Array], g: float
    ) -> None:
        self.rows, self.slope = rows, slope
        K = self._sloped(reduce(np.add, (sizes[SHARED] * t.shared for t, sizes in terms)))
        for k, block in zip(rows.slices, private, strict=True):
            K[k, k] += block
        if rows.Z.size:
            K += g * rows.twins
        self.root, self.log_determinant = factor(K)
        # A fitted model keeps this alone. Unlike P, the root keeps its digits without noise.
        self.quadratics = partial(quadratics_by_root, self.root)

    @cached_property
    def P(self) -> Array:
        """The inverse of K."""
        return _inverse(self.root)

    @property
    def blocks(self) -> list[Array]:
        """Each domain's diagonal block of P."""
        return [self.P[block, block] for block in self.rows.slices]

    def solve(self, values: Array) -> Array:
        """Return P times some columns."""
        return lapack.dpotrs(self.root, values, lower=True)[0]

    def shared_trace(self, term: Term) -> float:
        """Return the trace of P times a term's shared covariance."""
        return float(self.slope @ multiply(self.P * term.shared, self.slope))

    def shared_informations(self, A: Matrix) -> Array:
        """Return ``c' P c``, where c is the column of each shared coefficient on A."""
        if sparse.issparse(A):
            return quadratics(self._sloped(self.rows.centre_within(slice(None), self.P)), A)
        batches = cuts(A.shape[1], max(BATCH // len(A), len(A)))
        return np.concatenate([self.quadratics(self.slope[:, None] * A[:, k]) for k in batches])

    def _sloped(self, matrix: Array) -> Array:
        matrix *= self.slope
        matrix *= self.slope[:, None]
        return matrix


class Woodbury:
    """P by Woodbury's identity, as ``inverse(blocks) - V V'``, if the shared columns are few."""

    def __init__(
        self, rows: Rows, terms: Sized, slope: Array, private: list[Array], g: float
    ) -> None:
        self.slices, self.slope, self.private = rows.slices, slope[:, None], private
        shared = [term.A * np.sqrt(sizes[SHARED] * term.weights[SHARED]) for term, sizes in terms]
        self.U = np.hstack([self.slope * np.hstack(shared), np.sqrt(g) * rows.Z])
        factors = [factor(block.copy()) for block in private]
        self.inverses = [_inverse(root) for root, _ in factors]
        whitened = self._by_block(self.inverses, self.U)
        inner = np.eye(self.U.shape[1]) + multiply(self.U.T, whitened)
        root = linalg.cholesky(inner, lower=True)
        self.V = linalg.solve_triangular(root, whitened.T, lower=True).T
        self.log_determinant = sum(log for _, log in factors) + 2 * np.log(root.diagonal()).sum()
        pairs = zip(self.inverses, self.slices, strict=True)
        self.blocks = [inverse - multiply(self.V[k], self.V[k].T) for inverse, k in pairs]

    def solve(self, values: Array) -> Array:
        """Return P times some columns."""
        # With little noise the two terms nearly cancel, so one round of refinement follows.
        first = self._apply(values)
        fitted = self._by_block(self.private, first) + multiply(self.U, multiply(self.U.T, first))
        return first + self._apply(values - fitted)

    def shared_trace(self, term: Term) -> float:
        """Return the trace of P times a term's shared covariance."""
        return self.shared_informations(term.A) @ term.weights[SHARED]

    def shared_informations(self, A: Matrix) -> Array:
        """Return ``c' P c``, where c is the column of each shared coefficient on A."""
        return self.quadratics(self.slope * A)

    def quadratics(self, values: Array) -> Array:
        """Return ``c' P c`` for each column c."""
        return (values * self.solve(values)).sum(axis=0)

    def _apply(self, values: Array) -> Array:
        return self._by_block(self.inverses, values) - multiply(self.V, multiply(self.V.T, values))

    def _by_block(self, blocks: list[Array], values: Array) -> Array:
        return np.vstack([multiply(B, values[k]) for B, k in zip(blocks, self.slices, strict=True)])


def factor(matrix: Array) -> tuple[Array, float]:
    """Overwrite a covariance matrix, and return its root and its log determinant."""
    if not matrix.size:
        return matrix, 0.0
    stored = matrix if matrix.flags.f_contiguous else matrix.T
    root, failed = lapack.dpotrf(stored, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The responses' covariance is not positive definite.")
    return root, 2 * np.log(root.diagonal()).sum()


def _inverse(root: Array) -> Array:
    return mirrored(lapack.dpotri(root, lower=True)[0]) if root.size else root


def quadratics_by_root(root: Array, values: Array) -> Array:
    """Return ``c' inverse(root root') c`` for each column c."""
    whitened = blas.dtrsm(1.0, root, values.T, side=1, lower=True, trans_a=True)
    return np.einsum("ij,ij->i", whitened, whitened)


def quadratics(P: Array, A: Matrix) -> Array:
    """Return the diagonal of ``A' P A``."""
    columns = A.T.tocsr() if sparse.issparse(A) else A.T
    batches = cuts(A.shape[1], max(BATCH // max(len(P), 1), len(P)))
    return np.concatenate([(columns[k] * multiply(columns[k], P)).sum(axis=1) for k in batches])
