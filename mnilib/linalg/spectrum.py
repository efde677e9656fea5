"""The principal axes of centred rows, from which every penalty's ridge fit follows."""

import numpy as np
from scipy import linalg

from .._types import Array, Index
from .design import EPSILON, Design
from .linear import LinearDesign
from .products import multiply


def eigen(lower: Array, scale: float = 0.0) -> tuple[Array, Array]:
    """Return the eigenvalues above rounding error, in increasing order, and their vectors.

    ``lower`` is a lower triangle, which is overwritten. Its errors are relative to ``scale``.
    """
    scale = max(scale, lower.trace())
    values, vectors = linalg.eigh(lower, driver="evd", overwrite_a=True, check_finite=False)
    if len(values) and values[0] < -1e-6 * max(scale, values[-1]):
        raise ValueError(
            "The kernel is not positive semi-definite on these rows (it has the eigenvalue "
            f"{values[0]:.3g}), so it defines no norm. Choose another kernel."
        )
    first = np.searchsorted(values, 16 * EPSILON * scale, side="right")
    return values[first:], vectors[:, first:]


def centred_eigen(design: Design) -> tuple[Array, Array]:
    """Decompose the Gram matrix of the centred rows, on its smaller side."""
    gram, diagonal = design.centred_gram()
    return eigen(gram, diagonal.sum())


class Spectrum:
    """The thin SVD of a design's centred rows, ``U diag(sqrt(values)) V'``, wide or tall."""

    def __init__(self, design: LinearDesign) -> None:
        self.design = design
        self.values, self._vectors = centred_eigen(design)
        self._roots = np.sqrt(self.values)

    def left(self, rows: Index) -> Array:
        """Return some rows of U, given in increasing order."""
        if self.design.wide:
            return self._vectors[rows]
        return multiply(self.design.centred_rows(rows), self._vectors) / self._roots

    def project(self, y: Array) -> Array:
        """Return ``U' y`` for centred responses."""
        if self.design.wide:
            return multiply(self._vectors.T, y)
        return multiply(self._vectors.T, self.design.combine(y)) / self._roots[:, None]

    def coef(self, fitted: Array) -> Array:
        """Return the shortest coefficients whose fitted values are ``U @ fitted``."""
        if self.design.wide:
            weights = multiply(self._vectors, fitted / self.values[:, None])
            return self.design.combine(self.design.centre(weights))
        return multiply(self._vectors, fitted / self._roots[:, None])
