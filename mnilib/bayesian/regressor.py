"""Bayesian transfer as a scikit-learn regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from .._checks import check_label
from .._types import Array, Index, Matrix, Table
from ..base import KernelRegressor, estimator
from ..data import TARGET, Data
from ..linalg import LinearDesign
from ..linalg.kernel import KernelFeatures
from ..linalg.products import dense
from .blocks import Layout
from .posterior import Posterior, posterior
from .prediction import Predictor
from .rows import Rows
from .twins import by_grouping, counted_once, merge_repeats

CELLS_AT_ONCE, ROWS_AT_ONCE = 2**18, 512  # In a batch of standard deviations.
EXACT = 1e-8  # Residuals below this share of the largest response are zero.
UNSETTLED = 0.05  # The weight of unconverged fits from which the whole is reported as unconverged.


@estimator
class BayesianTransfer(KernelRegressor):
    """A linear mixed model that learns which sources and which features matter, with no tuning.

    Each domain's coefficients are a multiple of a shared vector, plus a part of its own. Either may
    be spread over all the features, or gathered in a few. The multiples, the sizes and the noise
    variances are learnt from the marginal likelihood. The fit is then averaged with the same
    model's fit to the target alone, according to how well each predicts held-out target rows.

    Columns may be in any units. The smaller of the numbers of rows and columns must not exceed
    20,000. A fitted model keeps one copy of a wide X, in double precision, for ``return_std``.

    Parameters
    ----------
    {target}
    {fit_intercept}
    {kernel}
    fixed_effects : list, optional
        The names or positions of columns that are not shrunk, such as sex or treatment. Like the
        intercept, each has a free coefficient in every domain. They keep their place in ``coef_``.

    Attributes
    ----------
    {fitted}
    relatedness_, relatedness_sd_ : Series
        The correlation between each source's coefficients and the target's, and its standard
        deviation. Where the data say nothing, they are 0 and 0.71. With several responses, these
        and the next two are DataFrames with a column for each.
    source_scale_ : Series
        The factor by which each source's responses were multiplied, if they seemed to be in other
        units or reversed. It is one where nothing was changed.
    noise_variance_ : Series
        The noise variance of the target and of each source, with any effect of the sample.
    transfer_probability_ : float or Series
        The weight of the fit that uses the sources.
    exponent_ : float or Series
        How much more prior variance the weak principal axes get: zero is ridge regression's
        prior, and one lets every axis carry as much signal.
    converged_ : bool
        Whether the searches for the variances came to rest. If not, ``fit`` warns.

    Examples
    --------
    >>> from mnilib import BayesianTransfer, Covariance, Scenario
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(200), signal=50)
    >>> X, y, domain = scenario.with_source(150, ssr=0).with_source(150, ssr=20).draw(seed=0)
    >>> BayesianTransfer(target=0).fit(X, y, domain=domain).relatedness_.round(1).to_dict()
    {1: 0.9, 2: 0.2}
    """

    __metadata_request__predict: ClassVar = {"return_std": True}
    _: KW_ONLY
    fixed_effects: Sequence[Any] | None = None

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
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
            Rows with one label are one sample, which has an effect of its own. If they carry
            copies of one laboratory value, it counts once. Without groups, only rows of one domain
            with the same response and nearly the same features are taken for rescans.
        sample_weight : array-like of shape (n,), optional
            A row's noise variance is divided by its weight, and zero drops the row. Only the
            ratios matter: ``return_std`` is for a row of average weight.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = _weighted(self._read_data(X, y, domain, groups, sample_weight), self.kernel)
        fixed = self._fixed_columns()
        self._kernel = self._fit_kernel(data)
        self._features = None if self._kernel is None else KernelFeatures(data.X, self._kernel)
        features = data.X if self._features is None else self._features.training

        # The arithmetic is done on numbers near one, which neither overflow nor underflow.
        self._x_unit, self._y_units = _unit(features), np.array([_unit(y) for y in data.y.T])
        layout = Layout(self._x_unit, fixed, self.fit_intercept)
        linear = replace(data, X=features, y=data.y / self._y_units)
        fitted: dict[int, tuple[Posterior, Predictor]] = {}
        for columns, grouped in by_grouping(linear, find_rescans=groups is None):
            fitted |= zip(columns, _fit_responses(grouped, layout), strict=True)
        fits = [fitted[column][0] for column in sorted(fitted)]
        self._predictors = [fitted[column][1] for column in sorted(fitted)]

        self._report(fits, data.labels)
        coef = np.transpose([p.coef for p in self._predictors]) * (self._y_units / self._x_unit)
        intercept = np.array([p.intercept for p in self._predictors]) * self._y_units
        own = data.rows(TARGET)
        errors = LinearDesign(linear.X, own).dot(coef) + intercept - data.y[own]
        self.interpolates_ = bool((abs(errors) <= EXACT * self._y_units).all())
        if self._features is not None:
            coef = self._features.dual(coef)
        self._store(data.X, coef, intercept)
        return self

    def predict(self, X: Table, return_std: bool = False) -> Any:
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
        batches = gen_batches(X.shape[0], min(max(CELLS_AT_ONCE // X.shape[1], 1), ROWS_AT_ONCE))
        sd = np.sqrt(np.vstack([self._variances(X[batch]) for batch in batches])) * self._y_units
        return self._predict(X), sd[:, 0] if self._one_response else sd

    @cached_property
    def coef_sd_(self) -> Array:
        """The posterior standard deviation of each of ``coef_``, computed when first asked for."""
        check_is_fitted(self)
        if self._features is not None:
            raise AttributeError("A kernel fit has no coef_, and so no coef_sd_.")
        variances = np.array([predictor.coef_variances() for predictor in self._predictors])
        sd = np.sqrt(variances) * (self._y_units / self._x_unit)[:, None]
        return sd[0] if self._one_response else sd

    def _variances(self, X: Matrix) -> Array:
        unseen = np.zeros(X.shape[0])
        if self._features is not None:
            X, unseen = self._features.of(X)
        X, unseen = dense(X).astype(np.float64) / self._x_unit, unseen / self._x_unit / self._x_unit
        return np.transpose([predictor.variances(X, unseen) for predictor in self._predictors])

    def _fixed_columns(self) -> Index:
        """Return the positions of the fixed effects. A DataFrame's names come before positions."""
        given = [] if self.fixed_effects is None else self.fixed_effects
        given = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if given and self.kernel != "linear":
            raise ValueError(
                'fixed_effects are columns with coefficients: they need kernel="linear".'
            )
        names, p, positions = self._columns or [], self.n_features_in_, []
        for column in given:
            if isinstance(column, bool | np.bool_):
                raise TypeError("fixed_effects takes names or positions, not a Boolean mask.")
            if column not in names and isinstance(column, Integral) and -p <= column < p:
                positions.append(int(column) % p)
            else:
                check_label(column, "fixed_effects", names or range(p))
                positions.append(names.index(column))
        return np.unique(np.array(positions, dtype=np.intp))

    def _report(self, fits: list[Posterior], labels: pd.Index) -> None:
        def by_source(name: str, values: list[Array]) -> Any:
            return self._by_label(np.reshape(values, (len(fits), -1)).T, labels[1:], name)

        def by_response(values: list[float]) -> Any:
            series = pd.Series(values, self._response_names, dtype=float)
            return float(series.iloc[0]) if self._one_response else series

        self.relatedness_ = by_source("relatedness", [fit.relatedness[:, 0] for fit in fits])
        self.relatedness_sd_ = by_source("relatedness_sd", [fit.relatedness[:, 1] for fit in fits])
        self.source_scale_ = by_source("source_scale", [fit.source_scales for fit in fits])
        noise = np.transpose([fit.noise for fit in fits]) * self._y_units**2
        self.noise_variance_ = self._by_label(noise, labels, "noise_variance")
        self.transfer_probability_ = by_response([fit.trust for fit in fits])
        self.exponent_ = by_response([fit.exponent for fit in fits])
        unsettled = [fit.weights @ [not b.converged for b in fit.beliefs] for fit in fits]
        self.converged_ = bool(max(unsettled) < UNSETTLED)
        if not self.converged_:
            warnings.warn(
                "BayesianTransfer has not converged, and holds its last estimate. Look for gross "
                "outliers in y, and check the fit with compare.",
                ConvergenceWarning,
                stacklevel=3,
            )


def _fit_responses(data: Data, layout: Layout) -> list[tuple[Posterior, Predictor]]:
    """Fit responses that have the same groups, and so share their work on X."""
    data, once = counted_once(data)
    rows = Rows.of(data, layout)
    unshrunk = rows.blocks[TARGET].unshrunk
    if unshrunk.rank < len(unshrunk.covariance):
        raise ValueError(
            "The target's rows cannot tell apart the fixed_effects and the intercept: one is "
            "constant there, or a sum of others. Leave it out of fixed_effects."
        )
    distinct = rows if once is None else Rows.of(once, layout)
    fits = [posterior(rows, distinct, column) for column in range(data.y.shape[1])]
    return [(fit, Predictor(fit, unshrunk, k, layout)) for k, fit in enumerate(fits)]


def _weighted(data: Data, kernel: Any) -> Data:
    """Drop the rows of no weight, merge exact repeats, and give the weights a mean of one."""
    if data.weights is not None and not data.weights.all():
        data = data.subset(np.flatnonzero(data.weights))
        if not len(data.rows(TARGET)):
            raise ValueError("sample_weight is zero for every row of the target.")
    data = merge_repeats(data, data.X.shape[1] if kernel == "linear" else np.inf)
    if data.weights is None:
        return data
    return replace(data, weights=data.weights / data.weights.mean())


def _unit(values: Matrix) -> float:
    """Return a power of two near the largest entry, by which division is exact."""
    largest = max(abs(float(values.max())), abs(float(values.min()))) if min(values.shape) else 0
    return float(np.ldexp(1.0, np.frexp(largest)[1]))
