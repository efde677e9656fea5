"""The conventions of every estimator here, whether it regresses or classifies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._types import Matrix, Table
from ..data import TARGET, Data
from ..data.tables import align, column_names, is_frame, read_numbers, read_table

Class = TypeVar("Class")

SHARED_PARAMETERS = {
    "target": """target : hashable, optional
        The target's label in ``domain``. With neither, all rows are the target's.""",
    "fit_intercept": """fit_intercept : bool, default=True
        Whether each domain has its own free intercept, outside the norm.""",
    "kernel": """kernel : str or callable, default="linear"
        A name in scikit-learn's ``kernel_metrics()``, which leaves out ``"precomputed"``;
        ``"ntk"``, the neural tangent kernel of a ReLU network; or a function of two matrices, or of
        two rows. The fit then has ``dual_coef_``, weights on ``X_fit_``, in place of ``coef_``.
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
    "fixed_effects": """fixed_effects : list, optional
        The names or positions of columns that are not shrunk, such as sex or treatment. Each has
        a free coefficient in every domain, and keeps its place in ``coef_``.""",
    "fitted": """coef_ : ndarray of shape (p,) or (n_responses, p)
        The target's coefficients.
    intercept_ : float or ndarray of shape (n_responses,)
        The target's intercept.
    interpolates_ : bool
        Whether the fit passes through the target's rows (all pooled rows, for pooling). Where
        no interpolator exists it is False, and the fit is minimum-norm least squares.""",
}


@dataclass_transform(eq_default=False)
def estimator(cls: type[Class]) -> type[Class]:
    """Write an estimator's ``__init__`` from its fields, and fill in the shared documentation."""
    for name, text in SHARED_PARAMETERS.items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{name}}}", text)
    return dataclass(cls, eq=False, repr=False)


class Estimator(BaseEstimator):
    """An estimator that takes any table, and matches a DataFrame's columns by name."""

    def __sklearn_tags__(self) -> Tags:
        """Declare that sparse input is accepted."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Table) -> Matrix:
        return read_numbers(X)

    def _read_training(self, X: Table) -> Matrix:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # Neither a failed fit nor a change of kernel leaves old results.
        values = self._read(X)
        # scikit-learn records names only if they are strings, and wavelengths are often numbers.
        self._columns = column_names(X)
        validate_data(self, X if is_frame(X) else values, skip_check_array=True)
        return values

    def _read_queries(self, X: Table) -> Matrix:
        check_is_fitted(self)
        if is_frame(X) and self._columns is not None:
            return self._read(align(X, self._columns, "X"))
        values = self._read(X)
        validate_data(self, X if is_frame(X) else values, reset=False, skip_check_array=True)
        return values


class TransferEstimator(Estimator):
    """An estimator for the target domain, whose ``fit`` takes the rows of all domains."""

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}
    __metadata_request__score: ClassVar = {"domain": True}
    target: Hashable | None

    @property
    def uses_sources(self) -> bool:
        """Whether the sources' rows can change the fit."""
        return True

    def _scored(self, X: Table, y: ArrayLike, weights: Any, domain: Any) -> tuple[Any, Any, Any]:
        """Return the responses, the predictions and the weights of the target's rows."""
        target = None if domain is None else self.target
        data = Data.of(self.predict(X), np.asarray(read_table(y)), domain, target, weights=weights)
        own = data.subset(data.rows(TARGET))
        return own.y, own.X, own.weights


class Entry(NamedTuple):
    """An estimator in the catalogue, and how ``compare`` and ``simulate`` treat it."""

    name: str
    estimator: TransferEstimator
    default_in: Sequence[str] = ()  # The studies that run it unless they are given others.
    each_source: bool = False  # Whether there is one for each source, with the source in its name.
    useful_alone: bool = False  # Whether it adds to the target-only ones if there is no source.
