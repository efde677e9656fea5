"""All domains' rows on one set of principal axes, where wide, tall and kernel data look alike."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from .._types import Array, Matrix
from ..linalg import FeatureRows, KernelRows, Rows
from ..linalg.products import lower_gram, multiply
from ..linalg.rows import EPSILON, as_slice
from ..linalg.spectrum import Spectrum, centred_spectrum, eigen

COPY_UP_TO = 2**22  # Bytes of wide data that a fit keeps for itself. It only refers to more.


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
    pooled, target : Rows
        The rows of all domains, and the target's.
    spectrum : Spectrum
        That of the pooled, centred Gram matrix, on its smaller side.
    """

    def __init__(self, pooled: Rows, target: Rows, spectrum: Spectrum) -> None:
        self.values, vectors = spectrum
        self.pooled = pooled if pooled.wide else None
        self.basis = pooled.centre(vectors) / np.sqrt(self.values) if pooled.wide else vectors
        # New rows are measured from the target's mean, or from zero if there is no intercept.
        self.origin = target.combine(np.full((target.n, 1), target.constants.shape[1] / target.n))
        origins = target.origins if isinstance(target, FeatureRows) else None
        if origins is not None and target.intercepts is not None:
            self.origin += origins[target.intercepts[0]][:, None]

    def coef(self, theta: Array) -> Array:
        """Turn coefficients on the axes into coefficients on the features."""
        weights = multiply(self.basis, theta)
        return weights if self.pooled is None else self.pooled.combine(weights)

    def coordinates(self, rows: Rows) -> Array:
        """Return the centred coordinates of one domain's training rows."""
        if self.pooled is None:
            return rows.centre(rows.dot(self.basis))
        return self.basis[as_slice(np.searchsorted(self.pooled.index, rows.index))] * self.values

    def detach(self) -> None:
        """Stop depending on the caller's array, unless that means copying a large, wide X."""
        if self.pooled is not None:
            rows = self.pooled = copy(self.pooled)
            large = isinstance(rows.X, np.ndarray) and rows.X.nbytes > COPY_UP_TO
            if isinstance(rows, KernelRows) or not large:
                rows.X = rows.X.copy()
            if isinstance(rows, FeatureRows):
                self.pooled = FeatureRows(rows.X, rows.index, rows.intercepts, rows.origins)
            self.fingerprint = self._probe()

    def check_unchanged(self) -> None:
        """Refuse to go on if the caller has overwritten the rows that span the axes."""
        if self.pooled is not None:
            change = abs(self._probe() - self.fingerprint).max()
            if not change <= 1e-9 * abs(self.fingerprint).max():
                raise ValueError(
                    "return_std needs the training rows, and X has been overwritten since fit. "
                    "A large, wide X is not copied: leave it as it is, or fit on X.copy()."
                )

    def locate(self, X: Matrix) -> tuple[Array, Array]:
        """Return new rows' coordinates, a column each, and their squared distance off the axes."""
        rows = self.pooled
        if isinstance(rows, KernelRows):
            products, middle = rows.kernel(rows.X, X), rows.dot(self.origin)
            lengths = rows.kernel(X, X).diagonal() + self.origin[:, 0] @ (middle - 2 * products)
            products -= middle
        else:
            steps = np.asarray(X - self.origin.T).T
            lengths = np.einsum("ij,ij->j", steps, steps)
            products = steps if rows is None else rows.dot(steps)
        Z = multiply(self.basis.T, products)
        return Z, np.maximum(lengths - np.einsum("ij,ij->j", Z, Z), 0)

    def _probe(self) -> Array:
        assert self.pooled is not None
        return self.pooled.dot(np.cos(np.arange(len(self.origin)))[:, None])


def whole_blocks(axes: Axes, parts: Sequence[Rows], y: Array) -> list[Block]:
    """Return each domain's block, with all its rows."""
    return [_block(rows, axes.coordinates(rows), y) for rows in parts]


def tall_blocks(parts: Sequence[Rows], y: Array) -> tuple[Spectrum, list[Block]]:
    """Return the pooled spectrum, and each domain's block of at most p rows."""
    blocks = []
    for rows in parts:
        if rows.wide:
            blocks.append(_block(rows, rows.centre(rows.dot(np.eye(rows.X.shape[1]))), y))
        else:
            values, vectors = centred_spectrum(rows)
            lengths = np.sqrt(values)[:, None]
            block = _block(rows, lengths * vectors.T, y)
            blocks.append(block._replace(y=multiply(vectors.T, rows.combine(block.y)) / lengths))
    spectrum = eigen(lower_gram(np.vstack([block.Z for block in blocks]).T))
    return spectrum, [block._replace(Z=multiply(block.Z, spectrum.vectors)) for block in blocks]


def centre_response(y: Array) -> Array:
    """Subtract each column's mean, leaving exact zeros of a column that is constant."""
    centred = y - y.mean(axis=0)
    centred -= centred.mean(axis=0)
    return centred * (np.ptp(y, axis=0) > 8 * EPSILON * abs(y).max(axis=0))


def _block(rows: Rows, Z: Array, y: Array) -> Block:
    y = y[rows.index] if rows.intercepts is None else centre_response(y[rows.index])
    return Block(Z, y, (y**2).sum(axis=0), rows.free_rows)
