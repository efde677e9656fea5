"""Weighted rows with their intercepts and fixed effects taken out: all that the model sees."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from .._types import Array, Index, Mask, Matrix
from ..data import TARGET, Data
from ..linalg.design import EPSILON, check_gram_size
from ..linalg.products import as_slice, lower_gram, multiply
from ..linalg.spectrum import eigen

BATCH = 2**16  # The most entries of X that are read at once.
TALL, FEW_ROWS = 2, 60  # A domain is summarised above this many rows a column, and this many rows.
WILD = 30  # A row this many times further out than is usual holds a slip or a code for "missing".
ROUNDING = 1e-13  # What is left of a column's sum of squares, as a share, if it was constant.


class Unshrunk(NamedTuple):
    """The least-squares fit, on the target's intercept and fixed effects, of everything else."""

    origin: Array  # The row from which the fixed effects, X and y are measured.
    X: Array
    Z: Array
    y: Array
    covariance: Array  # Of its coefficients, in noise variances.
    rank: int


class Block(NamedTuple):
    """One domain's rows, or for a tall one fewer rows with the same sums of products."""

    X: Matrix
    Z: Matrix  # The sample of each row, as indicators.
    y: Array
    basis: Array  # Orthonormal columns that span the intercept and the fixed effects.
    free: int  # The degrees of freedom that these leave.
    rest: Array  # Each response's sum of squares beyond the rows of a summary.
    samples: Index  # A code that twins share.
    unshrunk: Unshrunk

    def emptied(self) -> "Block":
        """Return the block with no rows."""
        X, Z, y, basis, samples = (
            a[:0] for a in (self.X, self.Z, self.y, self.basis, self.samples)
        )
        return Block(X, Z, y, basis, 0, 0 * self.rest, samples, self.unshrunk)


@dataclass(frozen=True, eq=False)
class Rows:
    """The blocks of all domains, the target's first. A sparse X is centred only as it is used."""

    X: Matrix
    blocks: list[Block]

    @classmethod
    def of(cls, data: Data, unit: float, fixed: Index, intercept: bool, effects: bool) -> Self:
        """Read the data, with X in multiples of ``unit``. With ``effects``, groups get columns."""
        n, p = data.X.shape
        Z = sparse.csr_array((n, 0))
        if effects:
            Z = sparse.csr_array((np.ones(n), (np.arange(n), data.units)))
        members = np.split(np.argsort(data.domain, kind="stable"), np.cumsum(_sizes(data))[:-1])
        readers = [_Reader(data, rows, Z[rows], unit, fixed, intercept) for rows in members]
        size = sum(min(reader.n, reader.width) if reader.tall else reader.n for reader in readers)
        check_gram_size(min(size, p + Z.shape[1]))

        if sparse.issparse(data.X) and size < TALL * p and not any(r.tall for r in readers):
            blocks = [reader.whole() for reader in readers]
            return cls(sparse.vstack([block.X for block in blocks], format="csr"), blocks)
        X, blocks, start = np.zeros((size, p)), [], 0
        for reader in readers:
            block = reader.summary(X[start:]) if reader.tall else reader.whole(X[start:])
            blocks.append(block)
            start += len(block.y)
        return cls(X[:start], blocks)

    @cached_property
    def slices(self) -> list[slice]:
        """The rows of each domain."""
        ends = np.cumsum([len(block.y) for block in self.blocks]).tolist()
        return [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]

    @cached_property
    def domain(self) -> Index:
        """The domain of each row."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.y) for block in self.blocks])

    @cached_property
    def free(self) -> Index:
        """Each domain's degrees of freedom."""
        return np.array([block.free for block in self.blocks])

    @cached_property
    def Z(self) -> Array:
        """The centred indicators of the samples."""
        return self.centre(sparse.vstack([block.Z for block in self.blocks]).toarray())

    @cached_property
    def twins(self) -> Array:
        """``Z Z'``."""
        return weighted_gram(self.Z, np.ones(self.Z.shape[1]))

    @property
    def few_columns(self) -> bool:
        """Whether the shared columns are so few that no matrix of all the rows need be formed."""
        return TALL * (self.X.shape[1] + self.Z.shape[1]) <= self.X.shape[0]

    def centre(self, values: Array) -> Array:
        """Take the intercepts and the fixed effects out of each column."""
        centred = np.array(values, dtype=np.float64)
        for rows, block in zip(self.slices, self.blocks, strict=True):
            centred[rows] -= multiply(block.basis, multiply(block.basis.T, centred[rows]))
        return centred

    def centre_within(self, block: slice, matrix: Array) -> Array:
        """Centre both sides of a symmetric matrix, whose rows are one domain's or all."""
        if block == slice(None):
            return self.centre(self.centre(matrix).T)
        basis = self.blocks[self.slices.index(block)].basis
        half = matrix - basis @ (basis.T @ matrix)
        return half - (half @ basis) @ basis.T

    def gram(self, weights: Array) -> Array:
        """Return the centred ``X diag(weights) X'``."""
        gram = weighted_gram(self.X, weights)
        return self.centre_within(slice(None), gram) if sparse.issparse(self.X) else gram

    @cached_property
    def squares(self) -> Array:
        """Each domain's centred sums of squares, of shape (domains, p)."""
        squares = np.array([row_norms(block.X.T, squared=True) for block in self.blocks])
        explained = np.array(
            [((block.X.T @ block.basis) ** 2).sum(axis=1) for block in self.blocks]
        )
        return np.where(squares - explained > ROUNDING * squares, squares - explained, 0)

    def signals(self, A: Matrix, coefs: Array) -> Array:
        """Return the centred signals of shared coefficients and of each domain's, in two columns."""
        own = [A[rows] @ coef for rows, coef in zip(self.slices, coefs[1:], strict=True)]
        return self.centre(np.column_stack([A @ coefs[0], np.concatenate(own)]))

    def sums_of_squares(self, column: int) -> Array:
        """Return each domain's sum of squares of one response."""
        return np.array([(b.y[:, column] ** 2).sum() + b.rest[column] for b in self.blocks])

    def without(self, domains: Mask) -> Self:
        """Return these rows with some domains left empty."""
        if not domains[self.domain].any():
            return self
        blocks = [b.emptied() if gone else b for b, gone in zip(self.blocks, domains, strict=True)]
        return type(self)(self.X[~domains[self.domain]], blocks)

    @cached_property
    def target_only(self) -> Self:
        """The target's rows."""
        return type(self)(self.blocks[TARGET].X, self.blocks[:1])


def weighted_gram(A: Matrix, weights: Array) -> Array:
    """Return ``A diag(weights) A'``, copying only a few columns of a dense A at a time."""
    if min(A.shape) == 0:
        return np.zeros((A.shape[0],) * 2)
    if sparse.issparse(A):
        return lower_gram(A @ sparse.diags_array(np.sqrt(weights)))
    lower = None
    for columns in gen_batches(A.shape[1], max(BATCH // len(A), len(A))):
        lower = lower_gram(A[:, columns] * np.sqrt(weights[columns]), add_to=lower)
    return mirrored(np.asarray(lower))


def mirrored(lower: Array) -> Array:
    """Complete, in place, a symmetric matrix whose upper triangle is zero."""
    lower += lower.T.copy(order="K")
    lower[np.diag_indices_from(lower)] /= 2
    return lower


def _sizes(data: Data) -> Index:
    return np.bincount(data.domain, minlength=len(data.labels))


class _Reader:
    """One domain's weighted columns: the intercept and the fixed effects, then X, Z and y."""

    def __init__(
        self, data: Data, rows: Index, Z: Matrix, unit: float, fixed: Index, intercept: bool
    ) -> None:
        self.data, self.rows, self.unit, self.fixed, self.intercept = (
            data,
            rows,
            unit,
            fixed,
            intercept,
        )
        self.n, self.p = len(rows), data.X.shape[1]
        self.width = self.p + len(np.unique(Z.indices))
        self.tall = self.n > max(TALL * self.width, FEW_ROWS)
        self.batches = list(gen_batches(self.n, max(BATCH // self.p, 1))) if self.n else []
        if sparse.issparse(data.X) and self.n:
            self.batches = [slice(0, self.n)]

        # Measuring from an ordinary row saves digits, and shows up a row that is far from all others.
        self.origin, self.y_origin = np.zeros(self.p), np.zeros(data.y.shape[1])
        distances = self._distances()
        if intercept and self.n:
            ordinary = rows[np.argsort(distances)[(self.n - 1) // 2]]
            self.y_origin = data.y[ordinary]
            if not sparse.issparse(data.X):
                self.origin = data.X[ordinary].astype(np.float64) / unit
                distances = self._distances()
        self.roots = np.ones(self.n) if data.weights is None else np.sqrt(data.weights[rows])
        if self.n and (limit := WILD * np.quantile(distances, 0.75, method="lower")) > 0:
            self.roots *= (limit / np.maximum(distances, limit)) ** 2

        covariates = data.X[:, fixed][rows]
        covariates = covariates.toarray() if sparse.issparse(covariates) else covariates
        covariates = covariates.astype(np.float64) / unit - self.origin[fixed]
        self.F = self.roots[:, None] * np.hstack([np.ones((self.n, int(intercept))), covariates])
        self.Z = sparse.diags_array(self.roots, shape=(self.n, self.n)) @ Z if self.n else Z
        self.y = self.roots[:, None] * (data.y[rows] - self.y_origin)

    def whole(self, out: Array | None = None) -> Block:
        """Return all the rows, centred in ``out`` or else left sparse."""
        if out is None:
            X = self._weighted(slice(0, self.n)) if self.n else sparse.csr_array((0, self.p))
        else:
            X = out[: self.n]
            for batch in self.batches:
                part = self._weighted(batch)
                X[batch] = part.toarray() if sparse.issparse(part) else part
        basis, y, unshrunk = self._project(safe_sparse_dot(X.T, self.F).T)
        for batch in (
            gen_batches(self.n, max(BATCH // self.p, 1)) if out is not None and self.n else []
        ):
            X[batch] -= multiply(self.F[batch], unshrunk.X)
        free, rest = self.n - basis.shape[1], np.zeros(y.shape[1])
        return Block(X, self.Z, y, basis, free, rest, self.data.units[self.rows], unshrunk)

    def summary(self, out: Array) -> Block:
        """Return as many rows as there are independent columns, with X in ``out``."""
        used = np.unique(self.Z.indices)
        gram, products = None, np.zeros((self.width, self.F.shape[1] + self.y.shape[1]))
        for batch in self.batches:
            part, Z = self._weighted(batch), self.Z[batch][:, used]
            part = (
                sparse.hstack([part, Z])
                if sparse.issparse(part)
                else np.hstack([part, Z.toarray()])
            )
            gram = lower_gram(part.T, add_to=gram)
            products += part.T @ np.hstack([self.F[batch], self.y[batch]])
        with_F, with_y = np.hsplit(products, [self.F.shape[1]])
        basis, y, unshrunk = self._project(with_F[: self.p].T)
        fitted = unshrunk.covariance @ with_F.T
        centred, raw = gram - with_F @ fitted, np.diagonal(gram)
        varies = centred.diagonal() > ROUNDING * raw
        lengths = np.sqrt(np.where(varies, centred.diagonal(), np.inf))
        values, vectors = eigen(centred / np.outer(lengths, lengths), (raw / lengths**2).sum())
        columns = np.sqrt(values)[:, None] * vectors.T * np.where(varies, lengths, 0)
        with_y = with_y - fitted.T @ (self.F.T @ self.y)
        summary = vectors.T @ (with_y / lengths[:, None]) / np.sqrt(values)[:, None]

        X, Z = out[: len(values)], np.zeros((len(values), self.Z.shape[1]))
        X[:], Z[:, used] = np.hsplit(columns, [self.p])
        rest = np.maximum((y**2).sum(axis=0) - (summary**2).sum(axis=0), 0)
        free, samples = self.n - basis.shape[1], -1 - self.rows[: len(X)]
        return Block(
            X, sparse.csr_array(Z), summary, np.zeros((len(X), 0)), free, rest, samples, unshrunk
        )

    def _project(self, with_X: Array) -> tuple[Array, Array, Unshrunk]:
        """Return a basis of F, what it leaves of y, and the fit on it, given ``F' X``."""
        lengths = np.linalg.norm(self.F, axis=0)
        lengths[lengths == 0] = 1
        basis, values, vectors = linalg.svd(self.F / lengths, full_matrices=False)
        kept = values**2 > ROUNDING
        root = vectors[kept].T / values[kept] / lengths[:, None]
        covariance = root @ root.T
        fit = covariance @ (self.F.T @ self.y)
        y = self.y - self.F @ fit
        y[:, abs(y).max(axis=0, initial=0) <= 8 * EPSILON * abs(self.y_origin)] = 0
        with_Z = (self.Z.T @ self.F).T
        if self.intercept:
            fit[0] += self.y_origin
        unshrunk = Unshrunk(
            self.origin, covariance @ with_X, covariance @ with_Z, fit, covariance, kept.sum()
        )
        return basis[:, kept], y, unshrunk

    def _read(self, batch: slice) -> Matrix:
        """Return some rows less the origin, with zeros in place of the fixed effects."""
        rows = self.data.X[as_slice(self.rows[batch])].astype(np.float64) / self.unit
        shrunk = np.ones(self.p)
        shrunk[self.fixed] = 0
        return (
            rows @ sparse.diags_array(shrunk)
            if sparse.issparse(rows)
            else (rows - self.origin) * shrunk
        )

    def _weighted(self, batch: slice) -> Matrix:
        rows, roots = self._read(batch), self.roots[batch]
        return sparse.diags_array(roots) @ rows if sparse.issparse(rows) else roots[:, None] * rows

    def _distances(self) -> Array:
        return np.concatenate([[], *(row_norms(self._read(batch)) for batch in self.batches)])
