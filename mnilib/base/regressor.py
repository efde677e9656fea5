"""What all the regressors share: reading the data, prediction and scoring."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_scalar

from .._types import Array, Matrix, Table
from ..data import TARGET, Data
from ..data.dataset import read_responses
from ..data.tables import column_names
from ..linalg import LinearDesign
from ..linalg.kernel import evaluate
from .estimator import TransferEstimator, estimator
from .kernels import KERNEL_NAMES, FittedKernel, fit_kernel
from .samples import Samples, loan_of


@estimator
class TransferRegressor(MultiOutputMixin, RegressorMixin, TransferEstimator):
    """A regressor for the target domain. A subclass supplies ``_estimate``, or its own ``fit``."""

    target: Hashable | None = None
    _: KW_ONLY
    fit_intercept: bool = True

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the target's regression function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,) or (n, n_responses)
            Their responses. Several are fitted as if one at a time.
        domain : array-like of shape (n,), optional
            The label of each row.
        groups : array-like of shape (n,), optional
            Rows with one label are twins: measurements of one physical sample. An estimator that
            tunes itself keeps them from passing for independent evidence.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._read_data(X, y, domain, groups)
        self._kernel = self._fit_kernel(data)
        samples = Samples(data, self.fit_intercept, self._kernel, loan_of(X))
        coef = self._estimate(samples)
        self._store(data.X, coef, samples.target.design.intercept(samples.target.y, coef))
        return self

    def predict(self, X: Table) -> Array:
        """Predict the responses of new target rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, p)
            The rows. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (m,) or (m, n_responses)
            The predictions.
        """
        return self._predict(self._read_queries(X))

    def score(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> float:
        """Return R squared, on the target's rows alone if ``domain`` labels the rows."""
        truth, predictions, weights = self._scored(X, y, sample_weight, domain)
        return r2_score(truth, predictions, sample_weight=weights)

    def __sklearn_is_fitted__(self) -> bool:
        """Say whether a fit has run to its end."""
        return hasattr(self, "intercept_")

    def _estimate(self, samples: Samples) -> Array:
        """Return coefficients of shape (p, r), and set any other fitted attributes."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_scalar(self.fit_intercept, "fit_intercept", (bool, np.bool_))

    def _fit_kernel(self, data: Data) -> FittedKernel | None:
        return None

    def _read_data(self, X: Table, y: Any, domain: Any, groups: Any, weights: Any = None) -> Data:
        X, responses = self._read_training(X), read_responses(y)
        self._check_parameters()
        self._response_names, self._one_response = column_names(y), responses.ndim == 1
        data = Data.of(
            X, responses.reshape(len(responses), -1), domain, self.target, groups, weights
        )
        return data

    def _store(self, X: Matrix, coef: Array, intercept: Array) -> None:
        shaped = coef[:, 0] if self._one_response else coef.T
        if self._kernel is None:
            self.coef_ = shaped
        else:
            self.dual_coef_, self.X_fit_, self.gamma_ = shaped, X.copy(), self._kernel.gamma
        self.intercept_ = float(intercept[0]) if self._one_response else intercept

    def _predict(self, X: Matrix) -> Array:
        if self._kernel is None:
            values = LinearDesign(X).dot(np.atleast_2d(self.coef_).T)
        else:
            values = evaluate(self._kernel, X, self.X_fit_, np.atleast_2d(self.dual_coef_).T)
        return (values[:, 0] if self._one_response else values) + self.intercept_

    def _by_label(self, values: Array, labels: pd.Index, name: str) -> Any:
        """Label an array of shape (n_labels, r): a Series for one response, or a DataFrame."""
        index = labels.rename("domain")
        if self._one_response:
            return pd.Series(values[:, 0], index=index, name=name)
        return pd.DataFrame(values, index=index, columns=self._response_names)


@estimator
class KernelRegressor(TransferRegressor):
    """A regressor that takes scikit-learn's kernel arguments."""

    _: KW_ONLY
    kernel: str | Callable[..., Any] = "linear"
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not callable(self.kernel) and str(self.kernel) not in KERNEL_NAMES:
            raise ValueError(
                f"Unknown kernel {self.kernel!r}: pass a callable or one of {sorted(KERNEL_NAMES)}."
                " A precomputed matrix cannot serve, as each domain needs its own rows."
            )
        if self.gamma is not None:
            check_scalar(self.gamma, "gamma", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.degree, "degree", Real, min_val=0)
        check_scalar(self.coef0, "coef0", Real, min_val=0 if self.kernel == "ntk" else None)
        if self.kernel_params is not None and not isinstance(self.kernel_params, dict):
            raise TypeError(f"kernel_params must be a dict, not {self.kernel_params!r}.")

    def _fit_kernel(self, data: Data) -> FittedKernel | None:
        if self.kernel == "linear":
            return None
        settings = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        return fit_kernel(
            data.X, data.rows(TARGET), self.kernel, settings, self.kernel_params or {}
        )
