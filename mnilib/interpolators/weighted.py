"""The informative-weighted Transfer MNI (Kim, Kim and Park, Algorithm 1)."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Fold, Index
from ..base import KernelRegressor, Samples, estimator
from ..base.samples import Sample
from ..data.folds import target_folds
from ..linalg import Design
from ..linalg.design import EPSILON
from .transfer import fine_tune

THRESHOLD_FLOOR = 0.01
ROUNDING = 64 * EPSILON  # A held-out error below this share of y is zero, and ranks no source.


def fold_losses(target: Design, y: Array, starts: Array, folds: Sequence[Fold]) -> Array:
    """Cross-validate fine-tuning from each of several starts.

    Parameters
    ----------
    target : LinearDesign
        The target's rows.
    y : ndarray of shape (n, r)
        Their responses.
    starts : ndarray of shape (p, n_starts, r)
        Pre-trained coefficients. A zero start gives the target-only MNI.
    folds : list of (train, test)
        Positions among the target's rows.

    Returns
    -------
    ndarray of shape (n_folds, n_starts, r)
        The mean squared error on each test fold.
    """
    p, n_starts, r = starts.shape
    unexplained = target.residuals(np.tile(y, n_starts), starts.reshape(p, -1))
    losses = [(target.held_out_residuals(unexplained, *fold) ** 2).mean(axis=0) for fold in folds]
    return np.reshape(losses, (len(folds), n_starts, r))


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
    mean = losses.mean(axis=0)
    alone, transfer = mean[0], mean[1:]
    spread = losses[:, 0].std(axis=0, ddof=1) if len(losses) > 1 else 0
    informative = transfer - alone <= threshold * np.maximum(spread, THRESHOLD_FLOOR * alone)
    # A source with no loss at all takes the whole weight, without a division by zero.
    weights = informative / np.maximum(transfer, 1e-300)
    total = weights.sum(axis=0)
    return weights / np.where(total > 0, total, 1)


@estimator
class WeightedTransferMNI(KernelRegressor):
    """Average the Transfer MNIs of the sources that cross-validation finds informative.

    This is Algorithm 1 of Kim, Kim and Park. Each informative source is weighted by its inverse
    loss. If there is none, the estimate is the target-only MNI.

    Parameters
    ----------
    {target}
    cv : int or splitter, default=5
        The number of shuffled folds of the target's rows, or a splitter for those rows.
    threshold : float, default=0.5
        A source is informative unless its loss exceeds the target-only loss by more than this
        many standard deviations of the target-only fold losses. That deviation is floored at 1%
        of the target-only loss.
    random_state : int or None, default=0
        Seeds the shuffle.
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}
    fold_losses_ : ndarray of shape (n_folds, 1 + n_sources) or (..., n_responses)
        The losses fold by fold, in the order of ``cv_losses_``.

    Notes
    -----
    ``source_weights_``, ``cv_losses_`` and ``cv_loss_errors_`` are Series by label. With several
    responses they are DataFrames, with a column for each.

    Examples
    --------
    >>> from mnilib import Covariance, Scenario, WeightedTransferMNI
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(200), signal=50)
    >>> X, y, domain = scenario.with_source(150, ssr=0).with_source(150, ssr=20).draw(seed=0)
    >>> WeightedTransferMNI(target=0).fit(X, y, domain=domain).source_weights_.to_dict()
    {1: 1.0, 2: 0.0}
    """

    cv: Any = 5
    threshold: float = 0.5
    random_state: Any = 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if np.isnan(check_scalar(self.threshold, "threshold", Real)):
            raise ValueError("threshold must be a number, not NaN.")

    def _estimate(self, samples: Samples) -> Array:
        data = samples.data
        design, y, own = samples.of(data.target)
        sources = [samples.of(label) for label in data.sources]
        folds = target_folds(data, self.cv, self.random_state)

        starts = np.stack([samples.zero_coef(), *(s.design.solve(s.y) for s in sources)], axis=1)
        if data.groups is None:
            losses = fold_losses(design, y, starts, folds)
        else:
            losses = np.concatenate(
                [
                    fold_losses(design, y, _refit(samples, sources, starts, own[fold[1]]), [fold])
                    for fold in folds
                ]
            )
        losses[losses < (ROUNDING * abs(y).max(axis=0)) ** 2] = 0
        weights = source_weights(losses, self.threshold)
        # Fine-tuning is affine in its start, so averaging the starts averages the Transfer MNIs.
        coef = fine_tune(design, y, np.einsum("pqr,qr->pr", starts[:, 1:], weights))

        self._losses, self._weights, self._labels = losses, weights, data.labels
        self.fold_losses_ = losses[..., 0] if self._one_response else losses
        self.interpolates_ = design.interpolates(y, coef)
        return coef

    # These are labelled on demand, as pandas would take much of a small fit's time.
    @property
    def source_weights_(self) -> pd.Series | pd.DataFrame:
        """Each source's weight by label, zero if it was rejected."""
        check_is_fitted(self)
        return self._by_label(self._weights, self._labels[1:], "weight")

    @property
    def cv_losses_(self) -> pd.Series | pd.DataFrame:
        """The loss of each Transfer MNI and, under the target's label, of the target-only MNI."""
        check_is_fitted(self)
        return self._by_label(self._losses.mean(axis=0), self._labels, "cv_loss")

    @property
    def cv_loss_errors_(self) -> pd.Series | pd.DataFrame:
        """The standard errors of those losses, from their spread over the folds."""
        check_is_fitted(self)
        errors = self._losses.std(axis=0) / np.sqrt(max(len(self._losses) - 1, 1))
        return self._by_label(errors, self._labels, "standard_error")


def _refit(samples: Samples, sources: list[Sample], starts: Array, test: Index) -> Array:
    """Return the starts with each source refitted without its twins of the test rows."""
    starts = starts.copy()
    for q, (design, y, rows) in enumerate(sources, start=1):
        kept = np.searchsorted(rows, samples.data.without_twins(rows, test))
        if len(kept) < len(rows):
            starts[:, q] = design.subset(kept).solve(y[kept]) if len(kept) else 0
    return starts
