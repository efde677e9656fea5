"""Bayesian transfer as a scikit-learn regressor."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Matrix
from ..linalg.products import multiply
from ..methods.bayesian import Posterior, posterior
from ..methods.bayesian_axes import Axes, tall_blocks, whole_blocks
from ..methods.bayesian_twins import without_twins
from .base import Estimate, KernelRegressor, estimator
from .domains import Domains
from .validation import validate_queries


@estimator
class BayesianTransfer(KernelRegressor):
    """Ridge regression that learns how related and how noisy each source is, with no tuning.

    Each domain's coefficients are a multiple of a shared vector, plus a part of its own. The
    multiples, the sizes of the parts and the noise variances are learnt from the marginal
    likelihood, under weak priors. The target's posterior is then averaged with ridge regression
    on the target alone, according to how well each explains the target's responses.

    The fit factors the Gram matrix of all the rows together, or that of the columns if they
    are fewer. The smaller of those counts must not exceed 20,000.

    Parameters
    ----------
    {target}
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}
    relatedness_ : Series
        The correlation, from -1 to 1, between each source's coefficients and the target's. With
        several responses, this and the next are DataFrames with a column for each.
    noise_variance_ : Series
        The noise variance of the target and of each source, by label.
    transfer_probability_ : float or Series
        The weight of the hierarchical model. The rest is target-only ridge regression's.
    exponent_ : float or Series
        How much more prior variance the weak principal axes get: zero is ridge regression's
        prior, and one lets every axis carry as much signal.

    Examples
    --------
    >>> from mnilib import BayesianTransfer, Covariance, Scenario
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(200), signal=50)
    >>> X, y, domain = scenario.with_source(150, ssr=0).with_source(150, ssr=20).draw(seed=0)
    >>> BayesianTransfer(target=0).fit(X, y, domain=domain).relatedness_.round(1).to_dict()
    {1: 1.0, 2: 0.2}
    """

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn how the domains are related, and fit the target's regression function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,) or (n, n_responses)
            Their responses. Several are fitted as if one at a time.
        domain : array-like of shape (n,), optional
            The label of each row.
        groups : array-like of shape (n,), optional
            Rows with one label and nearly one response are one physical sample, which counts once
            when the noise is estimated. Without labels such twins are recognised only by equal
            responses that are not coarsely rounded.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, domain, groups)

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """Predict the responses of new target rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, p)
            The rows. A DataFrame's columns are matched by name.
        return_std : bool, default=False
            Whether to return the standard deviation of each new response too, noise included.
            For wide data it reads the training rows again. A dense X of more than 4 MB is not
            copied by ``fit``, so overwriting it first is an error.

        Returns
        -------
        mean : ndarray of shape (m,) or (m, n_responses)
            The predictions.
        sd : ndarray of the same shape
            Their standard deviations, only if ``return_std`` is true.
        """
        check_is_fitted(self, "intercept_")
        X = validate_queries(self, X)
        if not return_std:
            return self._predict(X)
        self._axes.check_unchanged()
        batches = gen_batches(X.shape[0], min(max(2**20 // X.shape[1], 1), 512))
        sd = np.sqrt(np.vstack([self._variances(X[batch]) for batch in batches]))
        return self._predict(X), sd[:, 0] if self._one_response else sd

    def _variances(self, X: Matrix) -> Array:
        Z, off_axes = self._axes.locate(X)
        variances = [
            np.maximum(np.einsum("ij,ij->j", Z, multiply(belief.covariance, Z)), 0)
            + belief.outside * off_axes
            + belief.noise * (1 + intercept)
            for belief, intercept in self._beliefs
        ]
        return np.transpose(variances)

    def _estimate(self, domains: Domains) -> Estimate:
        pooled = domains.sample(*domains.rows).design.rows
        pooled.check_size()
        parts = [domains.sample(label).design.rows for label in domains.rows]
        if pooled.wide:
            axes = Axes(pooled, parts[0], domains.spectrum(*domains.rows))
            blocks = whole_blocks(axes, parts, domains.y)
        else:
            spectrum, blocks = tall_blocks(parts, domains.y)
            axes = Axes(pooled, parts[0], spectrum)
        fits, intercepts = [], []
        for k, y in enumerate(domains.y.T):
            own = [block.response(k) for block in blocks]
            counted, distinct = without_twins(axes, parts, own, y, domains.groups)
            fits.append(posterior(axes.values, counted, distinct))
            # The intercept's variance, in noise variances.
            intercepts.append(domains.fit_intercept / (distinct[0].free_rows + 1))
        coef = axes.coef(np.transpose([fit.belief.mean for fit in fits]))
        design, y = domains.sample(domains.target)
        return Estimate(coef, design.fits_exactly(y, coef), (axes, fits, intercepts))

    def _record(self, details: tuple[Axes, list[Posterior], list[float]], domains: Domains) -> None:
        self._axes, fits, intercepts = details
        self._axes.detach()
        beliefs, trust, exponent, relatedness, noise = zip(*fits, strict=True)
        self._beliefs = list(zip(beliefs, intercepts, strict=True))
        related = np.transpose(relatedness)[1:]
        self.relatedness_ = self._by_label(related, domains.sources, "relatedness")
        labels = list(domains.rows)
        self.noise_variance_ = self._by_label(np.transpose(noise), labels, "noise_variance")
        self.transfer_probability_, self.exponent_ = (
            float(values[0]) if self._one_response else pd.Series(values, self._response_names)
            for values in (trust, exponent)
        )
