"""Bayesian transfer as a scikit-learn regressor."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from .._types import Array, Matrix
from ..base import KernelRegressor, Samples, estimator
from ..linalg.products import multiply
from ..linalg.spectrum import centred_eigen
from .axes import Axes, tall_blocks, whole_blocks
from .posterior import posterior
from .twins import without_twins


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

    __metadata_request__predict: ClassVar = {"return_std": True}

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """Predict the responses of new target rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, p)
            The rows. A DataFrame's columns are matched by name.
        return_std : bool, default=False
            Whether to return the standard deviation of each new response too, noise included.

        Returns
        -------
        mean : ndarray of shape (m,) or (m, n_responses)
            The predictions.
        sd : ndarray of the same shape
            Their standard deviations, only if ``return_std`` is true.
        """
        X = self._read_queries(X)
        if not return_std:
            return self._predict(X)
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

    def _estimate(self, samples: Samples) -> Array:
        samples = Samples(samples.data, self.fit_intercept, samples.kernel)  # It indexes X itself.
        data = samples.data
        pooled = samples.of(data.target, *data.sources).design
        parts = [samples.of(label).design for label in data.labels.tolist()]
        if pooled.wide:
            axes = Axes(pooled, parts[0], centred_eigen(pooled))
            blocks = whole_blocks(axes, parts, data.y)
        else:
            spectrum, blocks = tall_blocks(parts, data.y)
            axes = Axes(pooled, parts[0], spectrum)
        fits, self._beliefs = [], []
        for k, y in enumerate(data.y.T):
            own = [block.response(k) for block in blocks]
            counted, distinct = without_twins(axes, parts, own, y, data.groups)
            fits.append(posterior(axes.values, counted, distinct))
            # The intercept's variance, in noise variances.
            intercept = self.fit_intercept / (distinct[0].free_rows + 1)
            self._beliefs.append((fits[-1].belief, intercept))
        coef = axes.coef(np.transpose([fit.belief.mean for fit in fits]))
        self.interpolates_ = parts[0].fits_exactly(samples.target.y, coef)
        axes.detach()
        self._axes = axes

        related = np.transpose([fit.relatedness[1:] for fit in fits])
        self.relatedness_ = self._by_label(related, data.labels[1:], "relatedness")
        noise = np.transpose([fit.noise for fit in fits])
        self.noise_variance_ = self._by_label(noise, data.labels, "noise_variance")
        self.transfer_probability_ = self._by_response([fit.trust for fit in fits])
        self.exponent_ = self._by_response([fit.exponent for fit in fits])
        return coef

    def _by_response(self, values: list[float]) -> Any:
        return float(values[0]) if self._one_response else pd.Series(values, self._response_names)
