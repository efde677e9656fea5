"""Read one domain: weight its rows, take out its free effects, and summarise it if it is tall."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import row_norms

from .._types import Array, Index, Matrix
from ..data import Data
from ..linalg.design import EPSILON
from ..linalg.products import BATCH, as_slice, cuts, dense, lower_gram, multiply
from ..linalg.spectrum import eigen

TALL, FEW_ROWS = 2, 60  # A domain is summarised above this many rows a column, and this many rows.
WILD = 30  # A cell this many times further out than is usual is a slip, or a code for "missing".
ROUNDING = 1e-13  # What is left of a column's sum of squares, as a share, if it was constant.


class Layout(NamedTuple):
    """The multiple in which X is read, and the free effects: some columns, and an intercept."""

    unit: float
    fixed: Index
    intercept: bool


class Unshrunk(NamedTuple):
    """The least-squares fit, on a domain's free effects, of X, Z and y."""

    origin: Array  # The row from which X and the fixed effects are measured.
    X: Array
    Z: Array
    y: Array
    covariance: Array  # Of its coefficients, in noise variances.
    rank: int


@dataclass(frozen=True)
class Block:
    """One domain's rows, or for a tall one fewer rows with the same sums of products."""

    X: Matrix
    Z: Matrix  # The sample of each row, as indicators.
    y: Array
    basis: Array  # Orthonormal columns that span the free effects.
    samples: Index  # A code that twins share.
    free: int  # The degrees of freedom that the free effects leave.
    rest: Array  # Each response's sum of squares beyond the rows of a summary.
    unshrunk: Unshrunk

    def emptied(self) -> "Block":
        """Return the block with no rows."""
        rows = self.X[:0], self.Z[:0], self.y[:0], self.basis[:0], self.samples[:0]
        return Block(*rows, 0, 0 * self.rest, self.unshrunk)


class Reader:
    """One domain's weighted columns: the free effects F, then X, Z and y."""

    def __init__(self, data: Data, rows: Index, Z: Matrix, layout: Layout) -> None:
        self.data, self.rows, self.layout = data, rows, layout
        self.n, self.p = len(rows), data.X.shape[1]
        self.width = self.p + len(np.unique(Z.indices))
        self.tall = self.n > max(TALL * self.width, FEW_ROWS)
        self.origin, self.y_origin = np.zeros(self.p), np.zeros(data.y.shape[1])
        self.roots = np.ones(self.n) if data.weights is None else np.sqrt(data.weights[rows])
        if self.n:
            self._choose_origin()
            self._calm_wild_rows()

        covariates = self._columns(layout.fixed)
        ones = np.ones((self.n, int(layout.intercept)))
        self.F = self.roots[:, None] * np.hstack([ones, covariates])
        self.Z = sparse.csr_array(Z.multiply(self.roots[:, None])) if Z.nnz else Z
        self.y = self.roots[:, None] * (data.y[rows] - self.y_origin)

    def whole(self, out: Array | None = None) -> Block:
        """Return all the rows: centred, in ``out``, or else left sparse."""
        if out is None:
            X = self._weighted(slice(None))
        else:
            X = out[: self.n]
            for batch in self._batches():
                X[batch] = dense(self._weighted(batch))
        basis, y, unshrunk = self._project(multiply(X.T, self.F).T)
        if out is not None:
            for batch in self._batches():
                X[batch] -= multiply(self.F[batch], unshrunk.X)
        samples, rest = self.data.units[self.rows], np.zeros(y.shape[1])
        return Block(X, self.Z, y, basis, samples, self.n - unshrunk.rank, rest, unshrunk)

    def summary(self, out: Array) -> Block:
        """Return as many rows as there are independent columns, with X in ``out``."""
        used, n_free = np.unique(self.Z.indices), self.F.shape[1]
        gram = np.zeros((self.width, self.width), order="F")
        products = np.zeros((self.width, n_free + self.y.shape[1]))
        for batch in self._batches():
            X, Z = self._weighted(batch), self.Z[batch][:, used]
            part = sparse.hstack([X, Z]) if sparse.issparse(X) else np.hstack([X, Z.toarray()])
            gram = lower_gram(part.T, add_to=gram)
            products += multiply(part.T, np.hstack([self.F[batch], self.y[batch]]))
        with_F, with_y = np.hsplit(products, [n_free])
        _, y, unshrunk = self._project(with_F[: self.p].T)

        fitted, raw = unshrunk.covariance @ with_F.T, gram.diagonal().copy()
        gram -= with_F @ fitted
        with_y -= fitted.T @ (self.F.T @ self.y)
        # At unit length, no column is lost in another's rounding error.
        varies = gram.diagonal() > ROUNDING * raw
        lengths = np.sqrt(np.where(varies, gram.diagonal(), np.inf))
        values, vectors = eigen(gram / np.outer(lengths, lengths), (raw / lengths**2).sum())
        columns = np.sqrt(values)[:, None] * vectors.T * np.where(varies, lengths, 0)
        summary = vectors.T @ (with_y / lengths[:, None]) / np.sqrt(values)[:, None]

        n = len(values)
        X, Z = out[:n], np.zeros((n, self.Z.shape[1]))
        X[:], Z[:, used] = np.hsplit(columns, [self.p])
        rest = np.maximum((y**2).sum(axis=0) - (summary**2).sum(axis=0), 0)
        no_twins, free = -1 - self.rows[:n], self.n - unshrunk.rank
        return Block(X, sparse.csr_array(Z), summary, X[:, :0], no_twins, free, rest, unshrunk)

    def _project(self, with_X: Array) -> tuple[Array, Array, Unshrunk]:
        """Return a basis of F, what it leaves of y, and the fit on it, given ``F' X``."""
        lengths = np.linalg.norm(self.F, axis=0)
        lengths[lengths == 0] = 1
        basis, values, vectors = linalg.svd(self.F / lengths, full_matrices=False)
        kept = values**2 > ROUNDING
        root = vectors[kept].T / values[kept] / lengths[:, None]
        covariance = root @ root.T
        on_X, on_Z = covariance @ with_X, covariance @ (self.Z.T @ self.F).T
        on_y = covariance @ (self.F.T @ self.y)
        y = self.y - self.F @ on_y
        y[:, abs(y).max(axis=0, initial=0) <= 8 * EPSILON * abs(self.y_origin)] = 0
        if self.layout.intercept:
            on_y[0] += self.y_origin
        return basis[:, kept], y, Unshrunk(self.origin, on_X, on_Z, on_y, covariance, kept.sum())

    def _choose_origin(self) -> None:
        """Measure from an ordinary row, to save digits. The intercept absorbs it."""
        if self.layout.intercept:
            ordinary = self.rows[np.argsort(self._distances())[(self.n - 1) // 2]]
            self.y_origin = self.data.y[ordinary]
            if not sparse.issparse(self.data.X):
                self.origin = self.data.X[ordinary].astype(np.float64) / self.layout.unit

    def _calm_wild_rows(self) -> None:
        """Weight down a row that is far from the rest, for a cell that is far from its column's.

        Such a row would force that column's coefficient to zero, and drown the other rows.
        """
        distances = self._distances()
        usual = np.quantile(distances, 0.75, method="lower")
        for i in np.flatnonzero(distances > WILD * usual) if usual else []:
            worst = abs(dense(self._read(slice(i, i + 1)))).argmax()
            cells = abs(self._columns(np.array([worst]))[:, 0])
            excess = min(distances[i] / usual, cells[i] / np.median(cells[cells > 0])) / WILD
            self.roots[i] /= max(excess, 1) ** 2

    def _batches(self) -> list[slice]:
        size = self.n if sparse.issparse(self.data.X) else max(BATCH // self.p, 1)
        return cuts(self.n, max(size, 1))

    def _columns(self, columns: Index) -> Array:
        cells = dense(self.data.X[np.ix_(self.rows, columns)]).astype(np.float64)
        return cells / self.layout.unit - self.origin[columns]

    def _read(self, batch: slice) -> Matrix:
        """Return some rows less the origin, with zeros in place of the fixed effects."""
        rows = self.data.X[as_slice(self.rows[batch])].astype(np.float64)
        factors = np.full(self.p, 1 / self.layout.unit)
        factors[self.layout.fixed] = 0
        if sparse.issparse(rows):
            return sparse.csr_array(rows @ sparse.diags_array(factors))
        return rows * factors - self.origin * (factors > 0)

    def _weighted(self, batch: slice) -> Matrix:
        rows = self.roots[batch, None] * self._read(batch)
        return rows.tocsr() if sparse.issparse(rows) else rows

    def _distances(self) -> Array:
        return np.concatenate([row_norms(self._read(batch)) for batch in self._batches()])
