"""Transfer MNI and its weighted ensemble (Kim, Kim and Park, Eq. 3 and Algorithm 1)."""

from collections.abc import Sequence

import numpy as np

from .._types import Array, Fold
from ..linalg import Design

THRESHOLD_FLOOR = 0.01


def fine_tune(target: Design, y: Array, start: Array) -> Array:
    """Return the interpolator of the target's data that lies nearest to ``start`` (Eq. 3)."""
    return start + target.solve(target.residuals(y, start))


def fold_losses(
    target: Design, y: Array, starts: Array | Sequence[Array], folds: Sequence[Fold]
) -> Array:
    """Cross-validate fine-tuning from each of several starts.

    Parameters
    ----------
    target : Design
        The target's rows.
    y : ndarray of shape (n, r)
        Their responses.
    starts : ndarray of shape (p, n_starts, r), or a list with one for each fold
        Pre-trained coefficients. A zero start gives the target-only MNI.
    folds : list of (train, test)
        Positions among the target's rows.

    Returns
    -------
    ndarray of shape (n_folds, n_starts, r)
        The mean squared error on each test fold.
    """

    def unexplained(coef: Array) -> Array:
        copies = np.concatenate([y] * coef.shape[1], axis=1)
        return target.residuals(copies, coef.reshape(len(coef), -1))

    if isinstance(starts, np.ndarray):
        responses = [unexplained(starts)] * len(folds)
    else:
        responses = [unexplained(coef) for coef in starts]
    losses = []
    for response, (train, test) in zip(responses, folds, strict=True):
        residuals = target.held_out_residuals(response, train, test)
        losses.append((residuals**2).sum(axis=0) / len(test))
    return np.reshape(losses, (len(folds), -1, y.shape[1]))


def source_weights(losses: Array, threshold: float) -> Array:
    """Detect the informative sources (Eq. 9), and weight each by its inverse loss.

    Parameters
    ----------
    losses : ndarray of shape (n_folds, 1 + n_sources, r)
        Fold losses of the target-only MNI, then of each Transfer MNI.
    threshold : float
        How far a source's loss may exceed the target-only loss, in standard deviations of the
        target-only fold losses. That deviation is floored at 1% of the target-only loss; the
        paper's floor of 0.01 would depend on the units of y.

    Returns
    -------
    ndarray of shape (n_sources, r)
        Weights that sum to one, or are all zero if no source is informative.
    """
    mean = losses.sum(axis=0) / len(losses)
    alone, transfer = mean[0], mean[1:]
    spread = np.sqrt(((losses[:, 0] - alone) ** 2).sum(axis=0) / max(len(losses) - 1, 1))
    informative = transfer - alone <= threshold * np.maximum(spread, THRESHOLD_FLOOR * alone)
    # A source with no loss at all takes the whole weight, without a division by zero.
    weights = informative / np.maximum(transfer, 1e-300)
    total = weights.sum(axis=0)
    return weights / np.where(total > 0, total, 1)
