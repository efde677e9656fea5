"""All domains' rows on one set of principal axes, where wide, tall and kernel data look alike."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from .._types import Array, Matrix
from ..linalg import Design, KernelDesign, LinearDesign
from ..linalg.design import EPSILON
from ..linalg.products import as_slice, lower_gram, multiply
from ..linalg.spectrum import centred_eigen, eigen

Spectrum = tuple[Array, Array]


class Block(NamedTuple):
    """One domain's centred rows Z and responses y, or fewer rows with the same Z'Z and Z'y.

    The domain has ``free_rows`` degrees of freedom, and the sum of squares ``squares``. On
    average it measures each physical sample ``copies`` times.
    """

    Z: Array
    y: Array
    squares: Array
    free_rows: int
    copies: float = 1.0

    def response(self, k: int) -> "Block":
        """Return the block of one response."""
        return self._replace(y=self.y[:, k], squares=self.squares[k])


class Axes:
    """The principal axes of the pooled rows, each centred in its own domain.

    Parameters
    ----------
    pooled, target : Design
        The rows of all domains, and the target's.
    spectrum : Spectrum
        That of the pooled, centred Gram matrix, on its smaller side.
    """

    def __init__(self, pooled: Design, target: Design, spectrum: Spectrum) -> None:
        self.values, vectors = spectrum
        self.pooled = pooled if pooled.wide else None
        self.basis = pooled.centre(vectors) / np.sqrt(self.values) if pooled.wide else vectors
        # New rows are measured from the target's mean, or from zero if there is no intercept.
        self.origin = target.combine(np.full((target.n, 1), target.constants.shape[1] / target.n))
        if isinstance(target, LinearDesign) and target.intercepts is not None:
            self.origin = np.reshape(target.X[target.index].mean(axis=0, dtype=np.float64), (-1, 1))
            self.origin = np.asarray(self.origin)

    def coef(self, theta: Array) -> Array:
        """Turn coefficients on the axes into coefficients on the features."""
        weights = multiply(self.basis, theta)
        return weights if self.pooled is None else self.pooled.combine(weights)

    def coordinates(self, rows: Design) -> Array:
        """Return the centred coordinates of one domain's training rows."""
        if self.pooled is None:
            return rows.centre(rows.dot(self.basis))
        return self.basis[as_slice(np.searchsorted(self.pooled.index, rows.index))] * self.values

    def detach(self) -> None:
        """Stop depending on the caller's array, by copying it if it is wide."""
        if isinstance(rows := self.pooled, KernelDesign):
            self.pooled = copy(rows)
            self.pooled.X = rows.X.copy()
        elif rows is not None:
            self.pooled = LinearDesign(rows.X.copy(), rows.index, rows.intercepts)

    def locate(self, X: Matrix) -> tuple[Array, Array]:
        """Return new rows' coordinates, a column each, and their squared distance off the axes."""
        rows = self.pooled
        if isinstance(rows, KernelDesign):
            products, middle = rows.kernel(rows.X, X), rows.dot(self.origin)
            lengths = rows.kernel(X, X).diagonal() + self.origin[:, 0] @ (middle - 2 * products)
            products -= middle
        else:
            steps = np.asarray(X - self.origin.T).T
            lengths = np.einsum("ij,ij->j", steps, steps)
            products = steps if rows is None else rows.dot(steps)
        Z = multiply(self.basis.T, products)
        return Z, np.maximum(lengths - np.einsum("ij,ij->j", Z, Z), 0)


def whole_blocks(axes: Axes, parts: Sequence[Design], y: Array) -> list[Block]:
    """Return each domain's block, with all its rows."""
    return [_block(rows, axes.coordinates(rows), y) for rows in parts]


def tall_blocks(parts: Sequence[Design], y: Array) -> tuple[Spectrum, list[Block]]:
    """Return the pooled spectrum, and each domain's block of at most p rows."""
    blocks = []
    for rows in parts:
        if rows.wide:
            blocks.append(_block(rows, rows.centre(rows.dot(np.eye(rows.X.shape[1]))), y))
        else:
            values, vectors = centred_eigen(rows)
            lengths = np.sqrt(values)[:, None]
            block = _block(rows, lengths * vectors.T, y)
            blocks.append(block._replace(y=multiply(vectors.T, rows.combine(block.y)) / lengths))
    spectrum = eigen(lower_gram(np.vstack([block.Z for block in blocks]).T))
    return spectrum, [block._replace(Z=multiply(block.Z, spectrum[1])) for block in blocks]


def centre_response(y: Array) -> Array:
    """Subtract each column's mean, leaving exact zeros of a column that is constant."""
    centred = y - y.mean(axis=0)
    centred -= centred.mean(axis=0)
    return centred * (np.ptp(y, axis=0) > 8 * EPSILON * abs(y).max(axis=0))


def _block(rows: Design, Z: Array, y: Array) -> Block:
    y = y[rows.index] if rows.intercepts is None else centre_response(y[rows.index])
    return Block(Z, y, (y**2).sum(axis=0), rows.free_rows)
