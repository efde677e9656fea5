"""Matrix products that copy nothing and stay in SciPy's BLAS.

NumPy and SciPy each bundle a BLAS with its own threads. Factorisations need SciPy's, and
alternating between the two makes their threads compete, so the products use SciPy's too.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import blas
from sklearn.utils.extmath import safe_sparse_dot

from .._types import Array, Index, Matrix

STRIP = 512  # The most columns in a batch of a large Gram product.
TILE = 128  # The width of the strips that are transposed within the cache.
BATCH = 2**16  # The most entries of a large matrix that are copied at once.


def cuts(n: int, size: int) -> list[slice]:
    """Cut n positions into runs. On small data, `gen_batches` takes longer than the products."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def column_major(matrix: Array) -> tuple[Array, bool]:
    """Return the matrix or its transpose, whichever BLAS reads in place, and say which."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def multiply(matrix: Matrix, columns: Array) -> Array:
    """Return ``matrix @ columns`` for one column or several."""
    if columns.ndim == 1:
        return multiply(matrix, columns[:, None])[:, 0]
    if not isinstance(matrix, np.ndarray) or matrix.size == 0 or columns.size == 0:
        return matrix @ columns
    stored, transposed = column_major(matrix)
    if columns.shape[1] == 1:
        return blas.dgemv(1.0, stored, columns[:, 0], trans=transposed)[:, None]
    return blas.dgemm(1.0, stored, columns, trans_a=transposed)


def lower_gram(matrix: Matrix, add_to: Array | None = None) -> Array:
    """Return a column-major array whose lower triangle is that of ``matrix @ matrix.T``.

    ``add_to``, an earlier result, is added to in place.
    """
    if not isinstance(matrix, np.ndarray):
        # Straight into a dense array: SciPy would first build a sparse one that is nearly full.
        product = np.asfortranarray(safe_sparse_dot(matrix, matrix.T, dense_output=True).T)
        return product if add_to is None else np.add(add_to, product, out=add_to)
    stored, transposed = column_major(matrix)
    beta = float(add_to is not None)
    return blas.dsyrk(1.0, stored, beta, add_to, trans=transposed, lower=True, overwrite_c=True)


def weighted_gram(A: Matrix, weights: Array) -> Array:
    """Return ``A diag(weights) A'``, copying only a few columns of a dense A at a time."""
    if min(A.shape) == 0:
        return np.zeros((A.shape[0],) * 2)
    if sparse.issparse(A):
        return lower_gram(A @ sparse.diags_array(np.sqrt(weights)))
    lower = None
    for columns in cuts(A.shape[1], max(BATCH // len(A), min(len(A), STRIP))):
        lower = lower_gram(A[:, columns] * np.sqrt(weights[columns]), add_to=lower)
    return mirrored(np.asarray(lower))


def weighted_products(A: Matrix, weights: Array, B: Matrix) -> Array:
    """Return ``A diag(weights) B'`` as an array. A is copied, so it should be the smaller."""
    if sparse.issparse(A):
        return safe_sparse_dot(A @ sparse.diags_array(weights), B.T, dense_output=True)
    return multiply(B, (A * weights).T).T


def mirrored(lower: Array) -> Array:
    """Complete, in place, a symmetric matrix whose upper triangle is zero."""
    for start in range(0, len(lower), TILE):
        strip = slice(start, start + TILE)
        corner, below = lower[strip, strip], slice(start + TILE, None)
        corner += corner.T.copy()
        lower[strip, below] = lower[below, strip].T
    lower.flat[:: len(lower) + 1] /= 2
    return lower


def dense(matrix: Matrix) -> Array:
    """Return a sparse matrix as an array, and an array as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def as_slice(index: Index) -> slice | Index:
    """Turn an increasing run without gaps into a slice, which indexes without copying."""
    if len(index) and index[-1] - index[0] == len(index) - 1:
        return slice(int(index[0]), int(index[-1]) + 1)
    return index
