"""A design matrix, factored once for all its solves."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .._types import Array, Index
from .factor import Factor, factorise
from .products import multiply
from .rows import EPSILON, Rows


class Design:
    """Minimum-norm least squares on fixed rows, with their intercepts outside the norm.

    Responses have shape (n, r) and coefficients (p, r): every column is its own problem.

    Parameters
    ----------
    rows : Rows
        The rows. They are factored when first needed.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @cached_property
    def factor(self) -> Factor:
        """The factored Gram matrix."""
        return factorise(self.rows)

    @property
    def independent(self) -> bool:
        """Whether every response can be interpolated."""
        return self.rows.wide and self.factor.rank == self.rows.free_rows

    def subset(self, keep: Index) -> "Design":
        """Return the design of the rows at the positions ``keep``, in increasing order."""
        return Design(self.rows.subset(keep))

    def residuals(self, y: Array, coef: Array) -> Array:
        """Return ``y - X @ coef``, less the best intercepts."""
        return self.rows.centre(self.rows.centre(y) - self.rows.dot(coef))

    def solve(self, y: Array) -> Array:
        """Return the shortest coefficients among those with the least squared error."""
        coef = self._pseudo_inverse(self.rows.centre(y))
        for _ in range(self.factor.refinements):
            coef += self._pseudo_inverse(self.residuals(y, coef))
        return coef

    def project(self, coef: Array) -> Array:
        """Return the orthogonal projection of the coefficients on the row space."""
        return self.solve(self.rows.dot(coef))

    def interpolates(self, y: Array, coef: Array) -> bool:
        """Say whether the least-squares coefficients ``coef`` fit every response exactly."""
        return self.independent or self.fits_exactly(y, coef)

    def fits_exactly(self, y: Array, coef: Array) -> bool:
        """Say whether the residuals of any coefficients are no more than rounding error."""
        tolerance = 1e-8 * abs(self.rows.centre(y)).max(axis=0) + 8 * EPSILON * abs(y).max(axis=0)
        return bool((abs(self.residuals(y, coef)) <= tolerance).all())

    def held_out_residuals(self, y: Array, train: Index, test: Index) -> Array:
        """Return the residuals on the rows ``test`` of the fit to the rows ``train``.

        Independent rows need no refit. Holding a row out frees its response, and the fit that is
        left has the responses that minimise the norm ``|W'(y - residuals)|``, where W W' is the
        inverse Gram matrix. The rows must share one intercept, or have none.
        """
        held_out = np.ones(self.rows.n, dtype=bool)
        held_out[train] = False
        if not self.independent:
            kept = np.flatnonzero(~held_out)
            residuals = self.residuals(y, self.subset(kept).solve(y[kept]))
            offset = 0 if self.rows.intercepts is None else residuals[kept].mean(axis=0)
            return residuals[test] - offset
        root, residuals = self._inverse_root, np.zeros(y.shape)
        if len(freed := root[held_out]):
            solution = lapack.dgels(freed.T, multiply(root.T, self.rows.centre(y)))[1]
            residuals[held_out] = solution[: len(freed)]
        return residuals[test]

    @cached_property
    def _inverse_root(self) -> Array:
        return self.rows.centre(self.factor.inverse_root())

    def _pseudo_inverse(self, y: Array) -> Array:
        if self.rows.wide:
            return self.rows.combine(self.rows.centre(self.factor.solve(y)))
        return self.factor.solve(self.rows.combine(y))
