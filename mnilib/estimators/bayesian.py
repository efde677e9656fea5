"""Bayesian transfer as a scikit-learn regressor."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._types import Matrix
from ..methods.bayesian import Posterior, posterior
from ..methods.bayesian_axes import Axes, principal_axes
from .base import Estimate, KernelRegressor, estimator
from .domains import Domains
from .validation import validate_queries


@estimator
class BayesianTransfer(KernelRegressor):
    """Ridge regression that learns how related and how noisy each source is.

    Parameters
    ----------
    {target}
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}
    relatedness_ : Series
        The correlation between each source's coefficients and the target's, by label.
    noise_variance_ : Series
        The noise variance of the target and of each source.
    """

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn how the domains are related, and fit the target's regression function."""
        return self._fit(X, y, domain, groups)

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """Predict new target rows and, if asked, the standard deviations of their responses."""
        check_is_fitted(self, "intercept_")
        X = validate_queries(self, X)
        if not return_std:
            return self._predict(X)
        Z, off = self._axes.locate(X)
        variances = [
            (Z * (fit.covariance @ Z)).sum(axis=0) + fit.outside * off + fit.new_noise
            for fit in self._posteriors
        ]
        sd = np.sqrt(np.transpose(variances))
        return self._predict(X), sd[:, 0] if self._one_response else sd

    def _estimate(self, domains: Domains) -> Estimate:
        pooled = domains.sample(*domains.rows).design.rows
        parts = [domains.sample(label).design.rows for label in domains.rows]
        axes, blocks = principal_axes(pooled, parts, domains.y)
        fits = [posterior(axes.values, blocks, k) for k in range(domains.y.shape[1])]
        coef = axes.coef(np.transpose([fit.mean for fit in fits]))
        design, y = domains.sample(domains.target)
        return Estimate(coef, design.fits_exactly(y, coef), (axes, fits))

    def _record(self, details: tuple[Axes, list[Posterior]], domains: Domains) -> None:
        self._axes, self._posteriors = details
        correlation = np.transpose([fit.correlation[1:] for fit in self._posteriors])
        noise = np.transpose([fit.noise for fit in self._posteriors])
        self.relatedness_ = self._by_label(correlation, domains.sources, "relatedness")
        self.noise_variance_ = self._by_label(noise, list(domains.rows), "noise_variance")
