"""The linear mixed model, given its variances."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._types import Array, Matrix
from ..data import TARGET
from ..linalg.products import multiply
from .covariance import SHARED, Cholesky, Term, Woodbury, quadratics
from .rows import Rows

MANY = 30  # With more domains, the curvature between them costs more than it saves.


class Variances(NamedTuple):
    """The sizes of the shared part, of each domain's own and noise, and of a sample's effect."""

    t: float
    s: Array
    v: Array
    g: float
    rho: Array  # Each domain's multiple of the shared part. The target's is one.


class Response(NamedTuple):
    """One centred response, and each domain's sum of squares beyond the rows of a summary."""

    y: Array
    rest: Array

    @classmethod
    def of(cls, rows: Rows, column: int, scales: Array | None = None) -> "Response":
        """Take one column of the responses, with a factor for each domain."""
        scales = np.ones(len(rows.blocks)) if scales is None else scales
        y = np.concatenate([block.y[:, column] for block in rows.blocks])
        rest = np.array([block.rest[column] for block in rows.blocks])
        return cls(scales[rows.domain] * y, scales**2 * rest)

    def squares(self, rows: Rows) -> Array:
        """Return each domain's sum of squares."""
        return np.bincount(rows.domain, self.y**2, len(self.rest)) + self.rest


class Gaussian:
    """The model conditioned on one response. P is the inverse of K, and ``alpha = P (y - mean)``.

    The weights of the ``dense`` term are multiplied by t and s. Those of ``sites`` are not.
    """

    def __init__(
        self, dense: Term, given: Variances, response: Response, sites: Term | None = None
    ) -> None:
        self.dense, self.sites, self.given = dense, sites, given
        rows = self.rows = dense.rows
        self.terms = [(dense, np.r_[given.t, given.s])]
        means = np.zeros((len(rows.domain), 2))
        if sites is not None:
            self.terms.append((sites, np.ones(1 + len(given.s))))
            means = rows.signals(sites.A, sites.means)
        self.slope, self.shared_mean = given.rho[rows.domain], means[:, 0]
        self.private = [
            sum(sizes[1 + q] * term.own[q] for term, sizes in self.terms) + v * np.eye(len(block.y))
            for q, (v, block) in enumerate(zip(given.v, rows.blocks, strict=True))
        ]
        way = Woodbury if rows.few_columns else Cholesky
        self.precision = way(rows, self.terms, self.slope, self.private, given.g)
        self.mean = self.slope * self.shared_mean + means[:, 1]
        # Rows beyond a summary are noise, and those taken by the intercepts do not count.
        self.spare = rows.free - np.bincount(rows.domain, minlength=len(given.v))
        self._condition(response)

    def also(self, response: Response) -> Self:
        """Return the same model conditioned on another response, without factoring K again."""
        other = copy(self)
        other._condition(response)
        return other

    def _condition(self, response: Response) -> None:
        surprise, self.rest, v = response.y - self.mean, response.rest, self.given.v
        self.alpha = self.precision.solve(surprise[:, None])[:, 0]
        noise_only = (self.rest / v + self.spare * np.log(v)).sum()
        self.loss = (surprise * self.alpha).sum() + self.precision.log_determinant + noise_only

    @property
    def noises(self) -> Array:
        """The variance of a new sample's response about its signal, in each domain."""
        return self.given.v + self.given.g * (self.rows.Z.size > 0)

    def derivatives(self) -> tuple[Array, Matrix]:
        """Return the loss's gradient and curvature in (log t, log s, log v, log g, rho).

        The loss is minus twice the log marginal likelihood. The curvature is the average of the
        observed and the expected information, which costs no more than the gradient.
        """
        (_, s, v, g, _), rows, alpha, Q = self.given, self.rows, self.alpha, len(self.given.s)
        # Each derivative of K is applied to alpha. Those of s, v and rho change one domain's rows.
        shared = self._times_shared(self.slope[:, None] * alpha[:, None])
        pull = np.sum(shared, axis=0)[:, 0]
        own = np.concatenate(list(map(multiply, self.dense.own, (alpha[k] for k in rows.slices))))
        local = np.c_[s[rows.domain] * own, v[rows.domain] * alpha, pull + 2 * self.shared_mean]
        common = np.c_[
            self.slope * shared[0][:, 0], g * multiply(rows.Z, multiply(rows.Z.T, alpha))
        ]
        on_s, on_v, on_rho = (np.bincount(rows.domain, alpha * column, Q) for column in local.T)
        on_rho = on_rho + np.bincount(rows.domain, alpha * pull, Q)
        on_t, on_g = multiply(common.T, alpha)
        gradient = self._traces - np.r_[on_t, on_s, on_v, on_g, on_rho]
        curvature = self._curvature(common, local) if Q <= MANY else self._blocks(common, local)
        noises = 1 + len(s) + np.arange(len(s))
        gradient[noises] += self.spare - self.rest / v
        curvature[noises, noises] += (np.maximum(self.spare, 0) + self.rest / v) / 2
        return gradient, curvature

    def _times_shared(self, values: Array) -> list[Array]:
        return [sizes[SHARED] * term.times_shared(values) for term, sizes in self.terms]

    def _curvature(self, common: Array, local: Array) -> Array:
        member = self.rows.domain[:, None] == np.arange(len(self.given.s))
        on_s, on_v, on_rho = (member * column[:, None] for column in local.T)
        on_rho += self.slope[:, None] * sum(self._times_shared(member * self.alpha[:, None]))
        changes = np.column_stack([common[:, 0], on_s, on_v, common[:, 1], on_rho])
        return multiply(changes.T, self.precision.solve(changes))

    def _blocks(self, common: Array, local: Array) -> Matrix:
        """Return the curvature within each domain. Among many, none sways the shared part."""
        Q = len(self.given.s)
        pairs = zip(self.precision.blocks, self.rows.slices, strict=True)
        blocks = [multiply(local[k].T, multiply(P, local[k])) for P, k in pairs]
        together = multiply(common.T, self.precision.solve(common))
        by_domain = sparse.bsr_array((blocks, np.arange(Q), np.arange(Q + 1)))
        curvature = sparse.block_diag([together, by_domain], format="csr")
        s_v_rho = 2 + 3 * np.arange(Q) + np.arange(3)[:, None]
        order = np.r_[0, s_v_rho[0], s_v_rho[1], 1, s_v_rho[2]]
        return curvature[order][:, order]

    def scores(self, A: Matrix) -> Array:
        """Return ``c' alpha`` by part, where c is the column of a coefficient on A."""
        alpha = self.rows.centre(self.alpha[:, None])[:, 0]
        own = [multiply(A[k].T, alpha[k]) for k in self.rows.slices]
        return np.array([multiply(A.T, self.slope * alpha), *own])

    def informations(self, A: Matrix) -> Array:
        """Return ``c' P c`` by part, for the same columns."""
        blocks: Iterable = zip(self.precision.blocks, self.rows.slices, strict=True)
        if sparse.issparse(A):  # Dense rows are centred already.
            blocks = ((self.rows.centre_within(k, P), k) for P, k in blocks)
        own = [quadratics(P, A[k]) for P, k in blocks]
        return np.maximum([self.precision.shared_informations(A), *own], 0)

    def coefficients(self) -> list[Array]:
        """Return the posterior mean of the target's coefficients, in each term."""
        parts = [
            term.means + sizes[:, None] * term.weights * self.scores(term.A)
            for term, sizes in self.terms
        ]
        return [part[SHARED] + part[1 + TARGET] for part in parts]

    def target_signal(self) -> Array:
        """Return what the target's coefficients predict at the rows of all domains."""
        pairs = zip(self.terms, self.coefficients(), strict=True)
        signals = np.column_stack([multiply(term.A, coef) for (term, _), coef in pairs])
        return self.rows.centre(signals).sum(axis=1)

    def typical_error(self) -> float:
        """Return the median variance of a row's response, given all the others."""
        return 1 / np.median(np.concatenate([P.diagonal() for P in self.precision.blocks]))

    @cached_property
    def _traces(self) -> Array:
        """Return the trace of P times each derivative of K."""
        (_, s, v, g, rho), blocks, Z = self.given, self.precision.blocks, self.rows.Z
        by_domain = partial(np.bincount, self.rows.domain, minlength=len(s))
        own = s * [_trace(P, gram) for P, gram in zip(blocks, self.dense.own, strict=True)]
        noise = v * [P.trace() for P in blocks]
        effects = g * by_domain((self.precision.solve(Z) * Z).sum(axis=1)) if Z.size else 0 * s
        # P K is the identity, so the shared terms have what the others leave of each domain's rows.
        private = [_trace(P, D) for P, D in zip(blocks, self.private, strict=True)]
        shared = by_domain() - private - effects
        dense = shared.sum() - (self.precision.shared_trace(self.sites) if self.sites else 0)
        return np.r_[dense, own, noise, effects.sum(), 2 * shared / rho]


def _trace(A: Array, B: Array) -> float:
    """Return the trace of the product of two symmetric matrices."""
    return np.einsum("ij,ij", A, B)
