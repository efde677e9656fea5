"""Ridge regression whose penalty is chosen by exact leave-one-out: the baseline to beat."""

from collections.abc import Iterator

import numpy as np

from .._types import Array, Index
from ..linalg import FeatureRows
from ..linalg.products import multiply
from ..linalg.spectrum import Spectrum

PENALTIES = np.geomspace(1e3, 1e-7, 31)  # In mean squared lengths of a centred row.


def tuned_ridge(rows: FeatureRows, spectrum: Spectrum, y: Array, groups: Index | None) -> Array:
    """Return the coefficients, for each response, at the penalty that best predicts held-out rows.

    The intercepts are free, and are refitted without the held-out rows. Rows that share a code in
    ``groups`` are held out together. One eigendecomposition serves every penalty.
    """
    y, (values, vectors) = rows.centre(y), spectrum
    if not len(values):
        return np.zeros((rows.p, y.shape[1]))
    inverses = 1 / (values + PENALTIES[:, None] * values.sum() / rows.n)
    projected = multiply(vectors.T, y if rows.wide else rows.combine(y))
    gains = inverses * values if rows.wide else inverses

    means = None if rows.wide else multiply(rows.combine(rows.constants).T, vectors)

    def scores(batch: Index) -> Array:
        """Return these rows of Z, where the hat matrix of a penalty is ``Z diag(gain) Z'``."""
        if means is None:
            return vectors[batch]
        tile = multiply(rows.read(batch), vectors)
        return tile - multiply(rows.constants[batch], means)

    groups = np.arange(rows.n) if groups is None else groups
    # An intercept that leaves with its only group cannot be refitted: those rows stay centred.
    constants = rows.constants[:, [np.ptp(groups[c > 0]) > 0 for c in rows.constants.T]]
    all_gains = np.hstack([gains, np.ones((len(gains), constants.shape[1]))])
    fitted = np.moveaxis(gains[..., None] * projected, 0, 1).reshape(len(values), -1)
    losses = np.zeros((len(PENALTIES), y.shape[1]))
    for batch in _batches(groups, most=2**21 // max(fitted.shape)):
        ordered = np.sort(batch, axis=None)
        Z, positions = scores(ordered), np.searchsorted(ordered, batch)
        errors = y[ordered, None] - multiply(Z, fitted).reshape(len(Z), len(PENALTIES), -1)
        Z = np.hstack([Z, constants[ordered]])
        losses += _held_out_losses(Z[positions], all_gains, errors[positions])
    solution = multiply(vectors, inverses[losses.argmin(axis=0)].T * projected)
    return rows.combine(rows.centre(solution)) if rows.wide else solution


def _batches(groups: Index, most: int) -> Iterator[Index]:
    """Yield positions of shape (m, size): whole groups of one size, about ``most`` rows in all."""
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    for size in np.unique(counts):
        members = order[counts[codes[order]] == size].reshape(-1, size)
        yield from np.array_split(members, min(len(members), members.size // max(most, 1) + 1))


def _held_out_losses(Z: Array, gains: Array, errors: Array) -> Array:
    """Sum the squared held-out errors, which for a group are ``(I - its hat block)^-1 errors``.

    Z has shape (m, size, k), gains (n_penalties, k) and errors (m, size, n_penalties, r).
    """
    _, size, k = Z.shape
    if size == 1:
        return ((errors[:, 0] / (1 - multiply(Z[:, 0] ** 2, gains.T))[..., None]) ** 2).sum(axis=0)
    losses = np.zeros(errors.shape[2:])
    if size > k:  # Holding out changes the errors only within the span of Z.
        basis, Z = np.linalg.qr(Z)
        inside = np.einsum("msk,msar->mkar", basis, errors, optimize=True)
        losses += (errors**2).sum(axis=(0, 1)) - (inside**2).sum(axis=(0, 1))
        errors = inside
    for i, gain in enumerate(gains):
        block = np.eye(Z.shape[1]) - (Z * gain) @ Z.mT
        losses[i] += (np.linalg.solve(block, errors[:, :, i]) ** 2).sum(axis=(0, 1))
    return losses
