"""The informative-weighted Transfer MNI."""

from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Fold, Index, Matrix
from ..linalg.rows import EPSILON, as_slice
from ..methods.transfer import fine_tune, fold_losses, source_weights
from .base import Estimate, KernelRegressor, estimator
from .domains import Domains
from .validation import target_folds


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

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}
    cv: Any = 5
    threshold: float = 0.5
    random_state: Any = 0

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Detect the informative sources, and fit the target's regression function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,) or (n, n_responses)
            Their responses. Several are fitted as if one at a time.
        domain : array-like of shape (n,), optional
            The label of each row.
        groups : array-like of shape (n,), optional
            Rows with one label are one physical sample. No fold trains on a twin of its test
            rows, in the target or in a source.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, domain, groups)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if np.isnan(check_scalar(self.threshold, "threshold", Real)):
            raise ValueError("threshold must be a number, not NaN.")

    def _estimate(self, domains: Domains) -> Estimate:
        domains.prepare(domains.rows)
        design, y = domains.sample(domains.target)
        index = domains.rows[domains.target]
        groups = None if domains.groups is None else domains.groups[index]
        if groups is None and isinstance(self.cv, int) and isinstance(self.random_state, int):
            folds = _seeded_folds(self.cv, len(y), self.random_state)
        else:
            X = domains.X[as_slice(index)]
            folds = target_folds(self.cv, y[:, 0], groups, self.random_state, X)

        def starts(without: Index | None = None) -> Array:
            sources = [domains.interpolator(label, without) for label in domains.sources]
            return np.stack([domains.zero_coef(), *sources], axis=1)

        per_fold = None
        if groups is not None:
            folds = [(train[~np.isin(groups[train], groups[test])], test) for train, test in folds]
            if not all(len(train) for train, _ in folds):
                raise ValueError("A fold has no training rows once its twins are left out.")
            per_fold = [starts(without=groups[test]) for _, test in folds]
        full = starts()
        losses = fold_losses(design, y, per_fold or full, folds)
        losses[losses < (64 * EPSILON * abs(y).max(axis=0)) ** 2] = 0  # Rounding ranks no source.
        weights = source_weights(losses, self.threshold)
        # Fine-tuning is affine in its start, so averaging the starts averages the Transfer MNIs.
        coef = fine_tune(design, y, np.einsum("pqr,qr->pr", full[:, 1:], weights))
        return Estimate(coef, design.interpolates(y, coef), (losses, weights))

    def _record(self, details: tuple[Array, Array], domains: Domains) -> None:
        self._losses, self._weights = details
        self._labels = list(domains.rows)
        self.fold_losses_ = self._losses[..., 0] if self._one_response else self._losses

    # These are labelled on demand, as three Series would be a sixth of a small fit's time.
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


@lru_cache(maxsize=1)
def _seeded_folds(n_folds: int, n_rows: int, seed: int) -> list[Fold]:
    """Return the default folds, which a simulation asks for again in every replicate."""
    return target_folds(n_folds, np.zeros(n_rows), None, seed)
