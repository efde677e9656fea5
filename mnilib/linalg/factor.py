"""The pseudo-inverse of a centred Gram matrix: by Cholesky where that is accurate."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from .._types import Array
from .products import column_major, multiply
from .rows import Rows

# Limits on the factor by which solving with the Gram matrix magnifies its rounding errors.
REFINE_ABOVE = 30.0
CHOLESKY_UP_TO = 1e8


@dataclass(frozen=True)
class Factor:
    """A factored Gram matrix G.

    Attributes
    ----------
    matrix : ndarray
        L with L L' = G if ``triangular``, and otherwise W with W W' the pseudo-inverse of G.
    rank : int
        The rank of the centred design.
    refinements : int
        How many rounds of iterative refinement make a solution as accurate as the SVD's.
    """

    matrix: Array
    triangular: bool
    rank: int
    refinements: int

    def solve(self, values: Array) -> Array:
        """Apply the pseudo-inverse of G."""
        if self.triangular:
            stored, transposed = column_major(self.matrix)
            return lapack.dpotrs(stored, values, lower=not transposed)[0]
        return multiply(self.matrix, multiply(self.matrix.T, values))

    def inverse_root(self) -> Array:
        """Return W with W W' the pseudo-inverse of G."""
        return lapack.dtrtri(self.matrix, lower=True)[0].T if self.triangular else self.matrix


def factorise(rows: Rows) -> Factor:
    """Factor the centred Gram matrix of the rows, on its smaller side."""
    gram = rows.gram()
    scale = gram.diagonal().max()
    if rows.intercepts is not None:
        gram = _centre_gram(rows, gram, scale or 1.0)
    lower, failed = lapack.dpotrf(gram, lower=True, overwrite_a=True)
    if not failed:
        accuracy = lapack.dpocon(lower, scale or 1.0, uplo="L")[0]
        if accuracy * CHOLESKY_UP_TO > 1:
            rank = rows.free_rows if rows.wide else len(lower)
            return Factor(lower, True, rank, refinements=int(accuracy * REFINE_ABOVE < 1))
    del gram, lower
    root = rows.inverse_root()
    return Factor(root, False, root.shape[1], refinements=1 if rows.wide else 3)


def centre_column_gram(rows: Rows, gram: Array) -> Array:
    """Turn the lower triangle of X'X into that of the centred data, in place."""
    return blas.dsyrk(-1.0, rows.combine(rows.constants), 1.0, gram, lower=1, overwrite_c=1)


def _centre_gram(rows: Rows, gram: Array, scale: float) -> Array:
    """Turn the Gram matrix of the data into that of the centred data, in place."""
    if not rows.wide:
        return centre_column_gram(rows, gram)
    # Centring makes the constants null vectors. Giving them the eigenvalue `scale` lets Cholesky
    # through, and changes no solution for a centred response.
    constants = rows.constants
    product = blas.dsymm(1.0, gram, constants, lower=True)
    corner = multiply(constants.T, product) + scale * np.eye(constants.shape[1])
    half = product - multiply(constants, corner / 2)
    return blas.dsyr2k(-1.0, constants, half, 1.0, gram, lower=True, overwrite_c=True)
