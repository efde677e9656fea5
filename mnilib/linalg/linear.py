"""Chosen rows of a data matrix, read in tiles so that the matrix is never copied whole."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._types import Array, Index, Matrix
from .design import EPSILON, Design
from .products import as_slice, cuts, dense, lower_gram, multiply

ALL = slice(None)
SMALL_TILE, LARGE_TILE = 2**15, 2**18  # In entries.
THINNEST_TILE = 512  # Across a large design. BLAS slows down on thinner ones.
CLEARLY_APART = 1e-7  # At this angle from the others a row counts, however short it is.
DISTANT = 8  # A row is far from zero if it is this much longer, squared, than a step between rows.


class LinearDesign(Design):
    """Minimum-norm least squares on the rows of X, which are factored once for all their solves.

    Responses have shape (n, r) and coefficients (p, r): every column is its own problem.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n_all, p)
        Finite numbers, which are neither checked nor copied.
    index : ndarray of shape (n,), optional
        The rows of X to use, in increasing order. The default is all of them.
    intercepts : ndarray of shape (n,), optional
        A code for each row. Rows with one code share a free intercept, outside the norm.
    scales : ndarray of shape (p,), optional
        Factors for the columns, applied as they are read.

    Examples
    --------
    >>> import numpy as np
    >>> from mnilib.interpolators import LinearDesign
    >>> LinearDesign(np.array([[1, 2]])).solve(np.array([[5.0, 10.0]])).round(6)
    array([[1., 2.],
           [2., 4.]])
    """

    def __init__(
        self,
        X: Matrix,
        index: Index | None = None,
        intercepts: Index | None = None,
        scales: Array | None = None,
    ) -> None:
        index = np.arange(X.shape[0]) if index is None else index
        self.p, self.scales = X.shape[1], scales
        super().__init__(X, index, intercepts, self.p)

    def dot(self, coef: Array) -> Array:
        """Return ``X @ coef``, up to a constant for each intercept."""
        total = np.zeros((self.n, coef.shape[1]))
        for rows, columns, tile in self._tiles():
            total[rows] += multiply(tile, coef[columns])
        return total

    def combine(self, weights: Array) -> Array:
        """Return the coefficients ``X.T @ weights``, for centred weights."""
        total = np.zeros((self.p, weights.shape[1]))
        for rows, columns, tile in self._tiles():
            total[columns] += multiply(tile.T, weights[rows])
        return total

    def intercept(self, y: Array, coef: Array) -> Array:
        """Return the intercept that goes with ``coef``, for rows that share one or have none."""
        intercept = super().intercept(y, coef)
        if self._origins is None or self.intercepts is None:
            return intercept
        unscaled = coef if self.scales is None else self.scales[:, None] * coef
        return intercept - multiply(self._origins, unscaled)[self.intercepts[0]]

    def centred_rows(self, rows: slice | Index, columns: slice | Index = ALL) -> Array:
        """Return some entries as a dense array, less the means of their intercepts."""
        tile = dense(self._read(rows, columns))
        if self.intercepts is None:
            return tile
        return tile - multiply(self.constants[rows], self._sums[columns].T)

    def centred_batches(self) -> Iterator[tuple[slice, Array]]:
        """Yield a few of the centred rows at a time, after their positions."""
        for rows in cuts(self.n, max(SMALL_TILE // self.p, 1)):
            yield rows, self.centred_rows(rows)

    def rescaled(self, scales: Array) -> Self:
        """Return the design of the same rows of X, with each column multiplied by its scale."""
        if self.scales is None and (scales == 1).all():
            return self
        return type(self)(self.X, self.index, self.intercepts, scales)

    def spreads(self) -> Array:
        """Return each column's root mean square about its intercepts; zero for a constant one."""
        if sparse.issparse(self.X):
            means, variances = mean_variance_axis(self._whole, axis=0)
            squares = self.n * (variances + means**2) - (self._sums**2).sum(axis=1)
            rounding = 8 * self.n * EPSILON * (self._sums**2).sum(axis=1)
        else:
            squares = np.zeros(self.p)
            for rows, columns in self._cuts():
                tile = self.centred_rows(rows, columns)
                squares[columns] += np.einsum("ij,ij->j", tile, tile)
            rounding = (8 * self.n * EPSILON) ** 2 * (self._sums**2).sum(axis=1)
        return np.sqrt(np.where(squares > rounding, squares, 0) / self.n)

    @cached_property
    def _sums(self) -> Array:
        return np.zeros((self.p, 0)) if self.intercepts is None else self.combine(self.constants)

    @cached_property
    def _origins(self) -> Array | None:
        """A row for each intercept, to subtract as the rows are read, if they lie far from zero.

        The intercepts absorb any origin, and a near one saves the digits that centring the Gram
        matrix would cancel. It costs a copy of each tile, so data near zero go without.
        """
        if self.intercepts is None or sparse.issparse(self.X):
            return None
        members = self.intercepts == np.arange(self.intercepts.max() + 1)[:, None]
        first = self.X[self.index[members.argmax(axis=1)]].astype(np.float64, copy=False)
        last = self.X[self.index[::-1][members[:, ::-1].argmax(axis=1)]]
        distant = (first**2).sum(axis=1) > DISTANT * ((first - last) ** 2).sum(axis=1)
        return first if distant.any() or self.scales is not None else None

    @cached_property
    def _whole(self) -> Matrix:
        """All the rows, if they are sparse or can be used without a copy, and otherwise None."""
        run = as_slice(self.index)
        if sparse.issparse(self.X):
            rows = self.X[run].astype(np.float64, copy=False)
            return rows if self.scales is None else rows @ sparse.diags_array(self.scales)
        as_stored = self.X.dtype == np.float64 and self._origins is None and self.scales is None
        if as_stored and isinstance(run, slice) and self.X[run].flags.forc:
            return self.X[run]
        return None

    def _read(self, rows: slice | Index, columns: slice | Index) -> Matrix:
        if self._whole is not None:
            return self._whole[rows, columns]
        tile = self.X[as_slice(self.index[rows]), columns].astype(np.float64)
        if self._origins is not None and self.intercepts is not None:
            tile -= self._origins[self.intercepts[rows] if len(self._origins) > 1 else 0, columns]
        if self.scales is not None:
            tile *= self.scales[columns]
        return tile

    def _cuts(self) -> Iterator[tuple[slice, slice]]:
        """Cut the longer side into eighths, unless the pieces would be very small or large."""
        short, long = (self.n, self.p) if self.wide else (self.p, self.n)
        largest = max(THINNEST_TILE, LARGE_TILE // short)
        for cut in cuts(long, max(min(long // 8, largest), SMALL_TILE // short, 1)):
            yield (ALL, cut) if self.wide else (cut, ALL)

    def _tiles(self) -> Iterator[tuple[slice, slice, Matrix]]:
        if self._whole is not None:
            yield ALL, ALL, self._whole
        else:
            for rows, columns in self._cuts():
                yield rows, columns, self._read(rows, columns)

    def _gram(self) -> Array:
        gram = None
        for _, _, tile in self._tiles():
            gram = lower_gram(tile if self.wide else tile.T, add_to=gram)
        return np.asarray(gram)

    def _stable_inverse_root(self) -> Array:
        """Work from a QR factorisation of the data, so that the condition is not squared."""
        triangle, lengths = self._triangle()
        # Judge rank with each row (or column) at unit length: small units are not rounding error.
        _, values, vectors = linalg.svd(triangle / lengths, check_finite=False)
        rounding = 4 * EPSILON * np.sqrt(max(self.n, self.p)) * max(values[0], 1)
        directions = vectors.T / lengths[:, None]
        if self.wide:  # A row may be short because its terms cancelled, which left their errors.
            magnified = rounding * np.linalg.norm(directions * lengths.max(), axis=0)
            rounding = np.minimum(magnified, CLEARLY_APART)
        kept = (values > rounding) & (np.arange(len(values)) < self.free_rows)
        root = directions[:, kept] / values[kept]
        null = linalg.qr(directions[:, ~kept], mode="economic", check_finite=False)[0]
        return root - multiply(null, multiply(null.T, root))

    def _annuls(self, weights: Array, length: float) -> bool:
        """Ask the data, since the Gram matrix cannot tell a near repeat from an exact one."""
        columns = cuts(weights.shape[1], max(LARGE_TILE // self.p, 1))
        left = max(np.linalg.norm(self.combine(weights[:, k]), axis=0).max() for k in columns)
        return bool(left <= 4 * EPSILON * np.sqrt(max(self.n, self.p)) * length)

    def _triangle(self) -> tuple[Array, Array]:
        """Return R with R'R the centred Gram matrix, and the length of what each column holds."""
        size = self.gram_size
        triangle = np.zeros((size, size), order="F")
        skip_empty = self.wide and sparse.issparse(self.X)  # Empty columns add nothing.
        used = np.unique(self._whole.indices) if skip_empty else None
        for rows, cut in self._cuts():
            tile = self.centred_rows(rows, cut if used is None else used[cut])
            if tile.size:
                stacked = tile.T if self.wide else tile
                triangle = lapack.dtpqrt(0, min(size, 32), triangle, stacked, overwrite_a=True)[0]
        squares = np.einsum("ij,ij->j", triangle, triangle)
        if self.intercepts is not None:  # Rounding error scales with the data before centring.
            means = self._sums.T * self.constants.max(axis=0)[:, None]
            offsets = (means**2).max(axis=0)
            offsets += 0 if self._origins is None else (self._origins**2).max(axis=0)
            squares += offsets.sum() + squares.mean() if self.wide else self.n * offsets
        return triangle, np.sqrt(np.where(squares > 0, squares, 1))

    def _select(self, index: Index, intercepts: Index | None) -> Self:
        part = type(self)(self.X, index, intercepts, self.scales)
        part._origins = self._origins  # A Gram matrix cut from ours is measured from these.
        return part
