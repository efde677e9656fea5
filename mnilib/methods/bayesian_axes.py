"""All domains' rows on one set of principal axes, where wide, tall and kernel data look alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from .._types import Array, Matrix
from ..linalg import FeatureRows, KernelRows, Rows
from ..linalg.products import lower_gram, multiply
from ..linalg.rows import EPSILON


class Block(NamedTuple):
    """One domain's centred rows Z and responses y, or fewer rows with the same Z'Z and Z'y."""

    Z: Array
    y: Array
    squares: Array  # y'y, before any rows were dropped.
    free_rows: int


def eigen(lower: Array, scale: float = 0.0) -> tuple[Array, Array]:
    """Return the eigenvalues above rounding error, and their vectors, overwriting the matrix."""
    scale = max(scale, lower.trace())
    values, vectors = linalg.eigh(lower, driver="evd", overwrite_a=True, check_finite=False)
    if len(values) and values[0] < -1e-6 * max(scale, values[-1]):
        raise ValueError(
            "The kernel is not positive semi-definite on these rows (it has the eigenvalue "
            f"{values[0]:.3g}), so it is no covariance. Choose another kernel."
        )
    first = np.searchsorted(values, 16 * EPSILON * scale, side="right")
    return values[first:], vectors[:, first:]


class Axes:
    """The principal axes of the pooled rows, each centred in its own domain.

    Parameters
    ----------
    pooled : Rows
        The rows of all domains.
    target : Rows
        The target's rows, whose mean is the origin if there are intercepts.
    values, vectors : ndarray
        The eigenvalues and eigenvectors of the pooled, centred Gram matrix.
    """

    def __init__(self, pooled: Rows, target: Rows, values: Array, vectors: Array) -> None:
        self.values = values
        self.pooled = pooled if pooled.wide else None
        self.basis = pooled.centre(vectors) / np.sqrt(values) if pooled.wide else vectors
        weights = np.full((target.n, 1), (target.intercepts is not None) / target.n)
        self.origin = target.combine(weights)
        if isinstance(target, FeatureRows) and target.origins is not None:
            self.origin += target.origins.T

    def coef(self, theta: Array) -> Array:
        """Turn coefficients on the axes into coefficients on the features."""
        weights = multiply(self.basis, theta)
        return weights if self.pooled is None else self.pooled.combine(weights)

    def locate(self, X: Matrix) -> tuple[Array, Array]:
        """Return new rows' coordinates, a column each, and their squared distance off the axes."""
        rows = self.pooled
        if isinstance(rows, KernelRows):
            products, middle = rows.kernel(rows.X, X), rows.dot(self.origin)
            lengths = rows.kernel(X, X).diagonal() + (self.origin.T @ (middle - 2 * products))[0]
            products = products - middle
        else:
            steps = np.asarray(X - self.origin.T).T
            lengths = np.einsum("ij,ij->j", steps, steps)
            products = steps if rows is None else rows.dot(steps)
        Z = multiply(self.basis.T, products)
        return Z, np.maximum(lengths - np.einsum("ij,ij->j", Z, Z), 0)


def principal_axes(pooled: Rows, parts: Sequence[Rows], y: Array) -> tuple[Axes, list[Block]]:
    """Return the axes of all the rows, and each domain's block on them, the target's first."""
    pooled.check_size()
    responses = [rows.centre(rows.centre(y[rows.index])) for rows in parts]
    if pooled.wide:
        gram = pooled.gram()
        gram = np.tril(gram) + np.tril(gram, -1).T
        scale = gram.trace()
        values, vectors = eigen(pooled.centre(pooled.centre(gram).T), scale)
        lengths = np.sqrt(values)
        pairs = [
            (rows.centre(vectors[np.searchsorted(pooled.index, rows.index)] * lengths), response)
            for rows, response in zip(parts, responses, strict=True)
        ]
    else:
        pairs = [_few_rows(*pair) for pair in zip(parts, responses, strict=True)]
        values, vectors = eigen(lower_gram(np.vstack([root for root, _ in pairs]).T))
        pairs = [(multiply(root, vectors), response) for root, response in pairs]
    blocks = [
        Block(*pair, (response**2).sum(axis=0), rows.free_rows)
        for pair, response, rows in zip(pairs, responses, parts, strict=True)
    ]
    return Axes(pooled, parts[0], values, vectors), blocks


def _few_rows(rows: Rows, y: Array) -> tuple[Array, Array]:
    """Return a domain's centred rows and responses, cut to at most p rows if it is tall."""
    if rows.wide:
        return rows.centre(rows.dot(np.eye(rows.X.shape[1]))), y
    gram = rows.gram()
    scale = gram.trace()
    if rows.intercepts is not None:
        gram = blas.dsyrk(-1.0, rows.combine(rows.constants), 1.0, gram, lower=1, overwrite_c=1)
    values, vectors = eigen(gram, scale)
    lengths = np.sqrt(values)[:, None]
    return lengths * vectors.T, multiply(vectors.T, rows.combine(y)) / lengths
