"""Chosen rows of a data matrix, read in tiles so that the matrix is never copied whole."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from .._types import Array, Index, Matrix
from .products import lower_gram, multiply
from .rows import EPSILON, Rows, as_slice

ALL = slice(None)


class FeatureRows(Rows):
    """Rows whose features are the columns of ``X``; ``index`` must increase.

    Attributes
    ----------
    origins : ndarray of shape (n_codes, p) or None
        A point subtracted from the rows of each intercept as they are read.
    """

    def __init__(
        self,
        X: Matrix,
        index: Index,
        intercepts: Index | None = None,
        origins: Array | None = None,
    ) -> None:
        self.p = X.shape[1]
        super().__init__(X, index, intercepts, self.p)
        self.origins = self._distant_origins() if origins is None else origins
        self._whole: Matrix = None
        run = as_slice(index)
        if not isinstance(X, np.ndarray):
            self._whole = X[run].astype(np.float64, copy=False)
        elif isinstance(run, slice) and self.origins is None and X.dtype == np.float64:
            self._whole = view if (view := X[run]).flags.forc else None

    def _distant_origins(self) -> Array | None:
        """Return a row of each intercept if the data lie far from zero, as spectra do.

        The intercepts absorb any origin, and a near one saves the digits that centring the Gram
        matrix would cancel. It costs a copy of each tile, so data near zero go without.
        """
        if self.intercepts is None or not isinstance(self.X, np.ndarray):
            return None
        members = self.intercepts == np.arange(self.intercepts.max() + 1)[:, None]
        first = self.X[self.index[members.argmax(axis=1)]].astype(np.float64, copy=False)
        step = first - self.X[self.index[-1 - members[:, ::-1].argmax(axis=1)]]
        distant = (first**2 - 8 * step**2).sum(axis=1) > 0
        return first if distant.any() else None

    def read(self, rows: slice | Index, columns: slice = ALL) -> Matrix:
        """Return a tile in double precision, less its origins. Sparse data stay sparse."""
        if self._whole is not None:
            return self._whole[rows, columns]
        tile = self.X[as_slice(self.index[rows]), columns]
        if self.origins is None or self.intercepts is None:
            return tile.astype(np.float64, copy=False)
        codes = self.intercepts[rows] if len(self.origins) > 1 else 0
        return np.subtract(tile, self.origins[codes, columns], dtype=np.float64)

    def _cuts(self) -> Iterator[tuple[slice, slice]]:
        """Cut the longer side into eighths, or into as many pieces as keeps each one small."""
        short, long = (self.n, self.p) if self.wide else (self.p, self.n)
        step = max(min(long // 8, max(512, 2**18 // short)), 2**15 // short, 1)
        for start in range(0, long, step):
            cut = slice(start, start + step)
            yield (ALL, cut) if self.wide else (cut, ALL)

    def tiles(self) -> Iterator[tuple[slice, slice, Matrix]]:
        """Yield rows, columns and their tile: a single one if it needs no copy."""
        if self._whole is not None:
            yield ALL, ALL, self._whole
        else:
            yield from ((rows, columns, self.read(rows, columns)) for rows, columns in self._cuts())

    def dot(self, coef: Array) -> Array:
        """Return ``X @ coef``, up to a constant for each intercept."""
        if self._whole is not None:
            return multiply(self._whole, coef)
        total = np.zeros((self.n, coef.shape[1]))
        for rows, columns, tile in self.tiles():
            total[rows] += multiply(tile, coef[columns])
        return total

    def combine(self, weights: Array) -> Array:
        """Return the coefficients ``X.T @ weights``, for centred weights."""
        if self._whole is not None:
            return multiply(self._whole.T, weights)
        total = np.zeros((self.p, weights.shape[1]))
        for rows, columns, tile in self.tiles():
            total[columns] += multiply(tile.T, weights[rows])
        return total

    def intercept(self, y: Array, coef: Array) -> Array:
        """Return the mean of ``y - X @ coef``, for rows that share one intercept."""
        mean = (y - self.dot(coef)).mean(axis=0)
        if self.origins is None or self.intercepts is None:
            return mean
        return mean - multiply(self.origins, coef)[self.intercepts[0]]

    def inverse_root(self) -> Array:
        """Return W of full column rank with W W' the pseudo-inverse of the centred Gram matrix.

        It comes from a QR factorisation of the data, so the condition number is not squared.
        """
        triangle, lengths = self._triangle()
        # Judge rank with each row (or column) at unit length: small units are not rounding error.
        _, values, vectors = linalg.svd(triangle / lengths, check_finite=False)
        rounding = 4 * EPSILON * np.sqrt(max(self.n, self.p)) * max(values[0], 1)
        rank = min(np.count_nonzero(values > rounding), self.free_rows)
        directions = vectors.T / lengths[:, None]
        root = directions[:, :rank] / values[:rank]
        null = linalg.qr(directions[:, rank:], mode="economic", check_finite=False)[0]
        return root - multiply(null, multiply(null.T, root))

    def _triangle(self) -> tuple[Array, Array]:
        """Return R with R'R the centred Gram matrix, and the length of what each column holds."""
        size = self.gram_size
        triangle = np.zeros((size, size), order="F")
        sums = self.combine(self.constants) if self.intercepts is not None else None
        by_column = self._whole.tocsc() if self.wide and sparse.issparse(self._whole) else None
        for rows, columns in self._cuts():
            tile = self.read(rows, columns) if by_column is None else by_column[:, columns]
            used: slice | Index = ALL
            if by_column is not None:  # Empty columns add nothing to the rows' Gram matrix.
                used = np.flatnonzero(np.diff(tile.indptr))
            tile = tile[:, used].toarray() if sparse.issparse(tile) else tile
            if tile.size == 0:
                continue
            if sums is not None:
                tile = tile - multiply(self.constants[rows], sums[columns][used].T)
            stacked = tile.T if self.wide else tile
            triangle = lapack.dtpqrt(0, min(size, 32), triangle, stacked, overwrite_a=True)[0]
        squares = np.einsum("ij,ij->j", triangle, triangle)
        if sums is not None:  # Rounding error scales with the data as stored, before centring.
            means = sums.T * self.constants.max(axis=0)[:, None]
            offsets = (means**2).max(axis=0)
            offsets += 0 if self.origins is None else (self.origins**2).max(axis=0)
            squares += offsets.sum() + squares.mean() if self.wide else self.n * offsets
        return triangle, np.sqrt(np.where(squares > 0, squares, 1))

    def _gram(self) -> Array:
        gram = None
        for _, _, tile in self.tiles():
            gram = lower_gram(tile if self.wide else tile.T, add_to=gram)
        return np.asarray(gram)

    def _select(self, index: Index, intercepts: Index | None) -> Self:
        return type(self)(self.X, index, intercepts, self.origins)


def linear_predictions(X: Matrix, coef: Array) -> Array:
    """Return ``X @ coef`` in double precision, converting other types a batch at a time."""
    if X.dtype == np.float64 or sparse.issparse(X):
        return X @ coef
    step = max(2**16 // X.shape[1], 8)
    return np.vstack([X[first : first + step] @ coef for first in range(0, len(X), step)])
