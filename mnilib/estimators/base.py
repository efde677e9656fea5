"""What all the regressors share: validation, kernels, prediction and scoring."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, assert_all_finite, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Index, Matrix
from ..linalg.feature_rows import linear_predictions
from ..linalg.kernel_rows import evaluate
from .domains import Domains
from .kernels import KERNEL_NAMES, FittedKernel, fit_kernel
from .validation import encode, split_rows, validate_queries, validate_training

Class = TypeVar("Class")

SHARED_PARAMETERS = {
    "target": """target : hashable, optional
        The target's label in ``domain``. With neither, all rows are the target's.""",
    "fit_intercept": """fit_intercept : bool, default=True
        Whether each domain has its own free intercept, outside the norm.""",
    "kernel": """kernel : str or callable, default="linear"
        A name that scikit-learn's ``pairwise_kernels`` knows; ``"ntk"``, the neural tangent
        kernel of a ReLU network; or a function of two matrices, or of two rows.
    gamma : float, optional
        The kernel's scale. The default follows the units of the target's rows: one over their total
        variance for ``"rbf"``, summed standard deviations for ``"laplacian"``, mean sum for
        ``"chi2"``, and otherwise mean squared length. The value used is ``gamma_``.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant in the polynomial, sigmoid and neural tangent kernels.
    kernel_params : dict, optional
        Further arguments of the kernel, such as ``{"depth": 3}`` hidden layers for ``"ntk"``.""",
    "fitted": """coef_ : ndarray of shape (p,) or (n_responses, p)
        The target's coefficients. Kernel fits have ``dual_coef_``, weights on ``X_fit_``.
    intercept_ : float or ndarray of shape (n_responses,)
        The target's intercept.
    interpolates_ : bool
        Whether the fit passes through the target's rows (all pooled rows, for pooling). Where
        no interpolator exists it is False, and the fit is minimum-norm least squares.""",
}


@dataclass_transform(eq_default=False)
def estimator(cls: type[Class]) -> type[Class]:
    """Write a regressor's ``__init__`` from its fields, and fill in the shared documentation."""
    for name, text in SHARED_PARAMETERS.items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{name}}}", text)
    return dataclass(cls, eq=False, repr=False)


class Estimate(NamedTuple):
    """Coefficients of shape (p, r), whether they interpolate, and what else was learnt."""

    coef: Array
    interpolates: bool
    details: Any = None


@estimator
class TransferRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator, metaclass=ABCMeta):
    """A regressor for the target domain. A subclass supplies ``_estimate``."""

    __metadata_request__fit: ClassVar = {"domain": True}
    __metadata_request__score: ClassVar = {"domain": True}
    target: Hashable | None = None
    _: KW_ONLY
    fit_intercept: bool = True

    def fit(self, X: Matrix, y: ArrayLike, domain: ArrayLike | None = None) -> Self:
        """Fit the target's regression function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,) or (n, n_responses)
            Their responses. Several are fitted as if one at a time.
        domain : array-like of shape (n,), optional
            The label of each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, domain)

    def predict(self, X: Matrix) -> Array:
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
        check_is_fitted(self, "intercept_")
        return self._predict(validate_queries(self, X))

    def score(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> float:
        """Return R squared, on the target's rows alone if ``domain`` labels the rows."""
        truth, predictions = np.asarray(y), self.predict(X)
        if domain is None:
            return r2_score(truth, predictions, sample_weight=sample_weight)
        rows = split_rows(domain, self.target, len(predictions))[self.target]
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return r2_score(truth[rows], predictions[rows], sample_weight=weights)

    def __sklearn_tags__(self) -> Tags:
        """Declare that sparse input is accepted."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _estimate(self, domains: Domains) -> Estimate:
        """Compute the estimate from clean data. The simulator calls this directly."""

    def _record(self, details: Any, domains: Domains) -> None:
        """Turn an estimate's details into fitted attributes."""

    def _check_parameters(self) -> None:
        check_scalar(self.fit_intercept, "fit_intercept", (bool, np.bool_))

    def _fit_kernel(self, X: Matrix, own: Index) -> FittedKernel | None:
        return None

    def _fit(
        self, X: Matrix, y: ArrayLike, domain: ArrayLike | None, groups: ArrayLike | None = None
    ) -> Self:
        self._check_parameters()
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # Neither a failed fit nor a change of kernel leaves old results.
        names = y.columns if isinstance(y, pd.DataFrame) else None
        X, responses = validate_training(self, X, y, multi_output=True)
        responses = np.asarray(responses, dtype=np.float64)
        assert_all_finite(responses, input_name="y")  # None in a list has only now become NaN.
        self._response_names, self._one_response = names, responses.ndim == 1
        n_rows = len(responses)
        rows = split_rows(domain, self.target, n_rows)
        twins = None if groups is None else encode(groups, "groups", n_rows)[0]
        self._kernel = self._fit_kernel(X, rows[self.target])
        domains = Domains(
            X, responses.reshape(n_rows, -1), rows, self.fit_intercept, self._kernel, twins
        )
        coef, self.interpolates_, details = self._estimate(domains)
        self._record(details, domains)

        shaped = coef[:, 0] if self._one_response else coef.T
        if self._kernel is None:
            self.coef_ = shaped
        else:
            self.dual_coef_, self.X_fit_, self.gamma_ = shaped, X.copy(), self._kernel.gamma
        intercept = domains.intercept(coef)
        self.intercept_ = float(intercept[0]) if self._one_response else intercept
        return self

    def _predict(self, X: Matrix) -> Array:
        if self._kernel is None:
            values = linear_predictions(X, np.atleast_2d(self.coef_).T)
        else:
            values = evaluate(self._kernel, X, self.X_fit_, np.atleast_2d(self.dual_coef_).T)
        return (values[:, 0] if self._one_response else values) + self.intercept_

    def _by_label(self, values: Array, labels: list[Hashable], name: str) -> Any:
        """Label an array of shape (n_labels, r): a Series for one response, or a DataFrame."""
        index = pd.Index(labels, name="domain", tupleize_cols=False)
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
            )
        if self.gamma is not None:
            check_scalar(self.gamma, "gamma", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.degree, "degree", Real, min_val=0)
        check_scalar(self.coef0, "coef0", Real, min_val=0 if self.kernel == "ntk" else None)
        if self.kernel_params is not None and not isinstance(self.kernel_params, dict):
            raise TypeError(f"kernel_params must be a dict, not {self.kernel_params!r}.")

    def _fit_kernel(self, X: Matrix, own: Index) -> FittedKernel | None:
        arguments = self.gamma, self.degree, self.coef0, self.kernel_params
        return fit_kernel(X, own, self.kernel, *arguments)
