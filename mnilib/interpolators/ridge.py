"""Ridge regression whose penalty is chosen by exact leave-one-out: the baseline to beat."""

from collections.abc import Iterator

import numpy as np

from .._types import Array, Index
from ..base import Samples, TransferRegressor, estimator
from ..linalg import LinearDesign, Spectrum
from ..linalg.products import multiply
from ..linalg.units import column_scales

PENALTIES = np.geomspace(1e3, 1e-7, 31)  # In mean squared lengths of a centred row.
BATCH = 2**21  # The most numbers that a batch of held-out rows may need.


@estimator
class TunedRidge(TransferRegressor):
    """Ridge regression on the target's rows or on all rows, tuned by leave-one-out.

    It chooses among 31 penalties and, if the columns' spreads differ by more than a factor of
    four, between the columns as given and standardised. As given, none counts for more than 100
    times the median spread, so a column of Unix times cannot drown the rest. The intercepts are
    refitted without each held-out row, or group.

    Parameters
    ----------
    {target}
    pooled : bool, default=False
        Whether to fit the sources' rows too.
    {fit_intercept}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from mnilib import TunedRidge
    >>> TunedRidge().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).coef_.round(3)
    array([2.])
    """

    pooled: bool = False

    @property
    def uses_sources(self) -> bool:
        """Whether the sources' rows are pooled with the target's."""
        return self.pooled

    def _estimate(self, samples: Samples) -> Array:
        data = samples.data
        design, y, rows = samples.linear(data.target, *(data.sources if self.pooled else []))
        design.prepare()
        best, least = samples.zero_coef(), np.full(y.shape[1], np.inf)
        for scales in column_scales(design.spreads()):
            coef, loss = tuned_ridge(design.rescaled(scales), y, data.units[rows])
            better = loss < least
            best[:, better], least[better] = (scales[:, None] * coef)[:, better], loss[better]
        self.interpolates_ = False
        return best


def tuned_ridge(design: LinearDesign, y: Array, groups: Index) -> tuple[Array, Array]:
    """Return each response's coefficients and held-out loss, at the penalty that makes it least.

    Rows that share a code in ``groups`` are held out together. One SVD serves every penalty.
    """
    y, spectrum = design.centre(y), Spectrum(design)
    values, projected = spectrum.values, spectrum.project(y)
    if not len(values):
        return np.zeros((design.p, y.shape[1])), (y**2).sum(axis=0)
    # The hat matrix of a penalty is U diag(gains) U', plus the projection on the constants.
    gains = values / (values + PENALTIES[:, None] * values.sum() / design.n)
    fitted = np.einsum("ak,kr->kar", gains, projected).reshape(len(values), -1)
    # An intercept that leaves with its only group cannot be refitted: those rows stay centred.
    constants = design.constants[:, [np.ptp(groups[c > 0]) > 0 for c in design.constants.T]]
    all_gains = np.hstack([gains, np.ones((len(gains), constants.shape[1]))])

    losses = np.zeros((len(PENALTIES), y.shape[1]))
    for batch in _batches(groups, most=BATCH // max(fitted.shape)):
        ordered = np.sort(batch, axis=None)
        U, positions = spectrum.left(ordered), np.searchsorted(ordered, batch)
        errors = y[ordered, None] - multiply(U, fitted).reshape(len(U), len(PENALTIES), -1)
        Z = np.hstack([U, constants[ordered]])
        losses += _held_out_losses(Z[positions], all_gains, errors[positions])
    return spectrum.coef(gains[losses.argmin(axis=0)].T * projected), losses.min(axis=0)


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
