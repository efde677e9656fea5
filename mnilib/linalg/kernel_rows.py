"""Rows whose features are known only through a kernel."""

from collections.abc import Callable
from typing import Self

import numpy as np

from .._types import Array, Index, Matrix
from .products import multiply
from .rows import Rows, as_slice
from .spectrum import centred_spectrum

Kernel = Callable[[Matrix, Matrix], Array]


def evaluate(kernel: Kernel, points: Matrix, X: Matrix, coef: Array) -> Array:
    """Return the function ``sum_i coef[i] kernel(., X[i])`` at the points, a batch at a time."""
    values = np.zeros((points.shape[0], coef.shape[1]))
    used = as_slice(np.flatnonzero(coef.any(axis=1)))
    centres, coef = X[used], coef[used]
    if len(coef):
        step = max(256, 2**22 // len(coef))
        for start in range(0, len(values), step):
            batch = slice(start, start + step)
            values[batch] = multiply(kernel(points[batch], centres), coef)
    return values


class KernelRows(Rows):
    """Rows in a kernel's feature space, where coefficients are weights on all rows of ``X``."""

    def __init__(self, X: Matrix, index: Index, intercepts: Index | None, kernel: Kernel) -> None:
        super().__init__(X, index, intercepts, np.inf)
        self.kernel = kernel
        self._others: Index = np.empty(0, dtype=np.intp)
        self._cross: Array = np.empty((self.n, 0))

    def gram(self) -> Array:
        """Return the kernel matrix, which callers may overwrite."""
        return self.remember_gram().copy(order="F")

    def dot(self, coef: Array) -> Array:
        """Return the function's values at these rows."""
        elsewhere = np.asarray(coef.any(axis=1))
        elsewhere[self.index] = False
        if elsewhere.sum() > elsewhere[self._others].sum():  # Keep the kernel for the next call.
            self._others = np.flatnonzero(elsewhere)
            self._cross = self.kernel(self.X[as_slice(self.index)], self.X[as_slice(self._others)])
        own = multiply(self.remember_gram(), coef[self.index])
        return own + multiply(self._cross, coef[self._others])

    def combine(self, weights: Array) -> Array:
        """Return the coefficients of the function with these weights on these rows."""
        coef = np.zeros((self.X.shape[0], weights.shape[1]))
        coef[self.index] = weights
        return coef

    def intercept(self, y: Array, coef: Array) -> Array:
        """Return the mean residual, for rows that share one intercept."""
        return (y - self.dot(coef)).mean(axis=0)

    def inverse_root(self) -> Array:
        """Return W of full column rank with W W' the pseudo-inverse of the centred Gram matrix."""
        values, vectors = centred_spectrum(self)
        return vectors / np.sqrt(values)

    def _gram(self) -> Array:
        rows = self.X[as_slice(self.index)]
        return self.kernel(rows, rows).T  # Symmetric, and the transpose is column-major.

    def _select(self, index: Index, intercepts: Index | None) -> Self:
        return type(self)(self.X, index, intercepts, self.kernel)
