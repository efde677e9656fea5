"""The informative-weighted Transfer MNI."""

from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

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
    source_weights_ : Series
        Each source's weight by label, zero if it was rejected. With several responses, this and
        the next two are DataFrames with a column for each.
    cv_losses_ : Series
        The cross-validated loss of each source's Transfer MNI and, under the target's label, of
        the target-only MNI.
    cv_loss_errors_ : Series
        The standard errors of those losses, from their spread over the folds.
    fold_losses_ : ndarray of shape (n_folds, 1 + n_sources) or (..., n_responses)
        The losses fold by fold, in the order of ``cv_losses_``.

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
        domains.check_sizes(domains.rows)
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
        losses, weights = details
        labels = list(domains.rows)
        errors = losses.std(axis=0) / np.sqrt(max(len(losses) - 1, 1))
        self.source_weights_ = self._by_label(weights, domains.sources, "weight")
        self.cv_losses_ = self._by_label(losses.mean(axis=0), labels, "cv_loss")
        self.cv_loss_errors_ = self._by_label(errors, labels, "standard_error")
        self.fold_losses_ = losses[..., 0] if self._one_response else losses


@lru_cache(maxsize=1)
def _seeded_folds(n_folds: int, n_rows: int, seed: int) -> list[Fold]:
    """Return the default folds, which a simulation asks for again in every replicate."""
    return target_folds(n_folds, np.zeros(n_rows), None, seed)
