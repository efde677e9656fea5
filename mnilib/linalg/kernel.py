"""Rows whose features are known only through a kernel."""

from collections.abc import Callable
from typing import Self

import numpy as np

from .._types import Array, Index, Matrix
from .design import Design, check_gram_size
from .products import as_slice, cuts, multiply
from .spectrum import centred_eigen, eigen

Kernel = Callable[[Matrix, Matrix], Array]
BATCH = 2**22  # The most kernel values that a prediction holds at once.


def evaluate(kernel: Kernel, points: Matrix, X: Matrix, coef: Array) -> Array:
    """Return the function ``sum_i coef[i] kernel(., X[i])`` at the points."""
    values = np.zeros((points.shape[0], coef.shape[1]))
    used = as_slice(np.flatnonzero(coef.any(axis=1)))
    centres, coef = X[used], coef[used]
    if len(coef):
        for batch in cuts(len(values), max(BATCH // len(coef), 1)):
            values[batch] = multiply(kernel(points[batch], centres), coef)
    return values


class KernelDesign(Design):
    """Rows in a kernel's feature space, where coefficients are weights on all rows of ``X``."""

    def __init__(self, X: Matrix, index: Index, intercepts: Index | None, kernel: Kernel) -> None:
        super().__init__(X, index, intercepts, np.inf)
        self.kernel = kernel
        self._others: Index = np.empty(0, dtype=np.intp)
        self._cross: Array = np.empty((self.n, 0))

    def dot(self, coef: Array) -> Array:
        """Return the function's values at these rows."""
        elsewhere = np.asarray(coef.any(axis=1))
        elsewhere[self.index] = False
        if elsewhere.sum() > elsewhere[self._others].sum():  # Keep the kernel for the next call.
            self._others = np.flatnonzero(elsewhere)
            self._cross = self.kernel(self.X[as_slice(self.index)], self.X[as_slice(self._others)])
        own = multiply(self._keep_gram(), coef[self.index])
        return own + multiply(self._cross, coef[self._others])

    def combine(self, weights: Array) -> Array:
        """Return the coefficients of the function with these weights on these rows."""
        coef = np.zeros((self.X.shape[0], weights.shape[1]))
        coef[self.index] = weights
        return coef

    def prepare(self) -> None:
        """Evaluate the kernel now. Most use NumPy's BLAS, which is slow to alternate with ours."""
        super().prepare()
        self._keep_gram()

    def _gram(self) -> Array:
        rows = self.X[as_slice(self.index)]
        return self.kernel(rows, rows).T  # Symmetric, and the transpose is column-major.

    def _stable_inverse_root(self) -> Array:
        values, vectors = centred_eigen(self)
        return vectors / np.sqrt(values)

    def _select(self, index: Index, intercepts: Index | None) -> Self:
        return type(self)(self.X, index, intercepts, self.kernel)


class KernelFeatures:
    """Coordinates in the part of a kernel's feature space that the rows of X span."""

    def __init__(self, X: Matrix, kernel: Kernel) -> None:
        check_gram_size(X.shape[0])
        self.X, self.kernel = X.copy(), kernel
        values, vectors = eigen(kernel(X, X))
        self.training, self._basis = vectors * np.sqrt(values), vectors / np.sqrt(values)

    def of(self, points: Matrix) -> tuple[Array, Array]:
        """Return the coordinates of some points, and their squared distance from the span."""
        located = multiply(self.kernel(points, self.X), self._basis)
        lengths = self.kernel(points, points).diagonal()
        return located, np.maximum(lengths - (located**2).sum(axis=1), 0)

    def dual(self, coef: Array) -> Array:
        """Turn coefficients on the coordinates into weights on the rows of X."""
        return multiply(self._basis, coef)
