"""What the Bayesian regressor and classifier share: their arguments, features and reports."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._checks import check_label
from .._types import Array, Index, Matrix
from ..base import KernelModel, estimator
from ..data import TARGET, Data
from ..linalg.kernel import KernelFeatures
from ..linalg.products import cuts, dense
from .blocks import Layout
from .twins import merge_repeats

MOST_KERNEL_ROWS = 10_000
CELLS_AT_ONCE, ROWS_AT_ONCE = 2**18, 512  # In a batch of new rows.


class Report(NamedTuple):
    """What the fit to one response or class says of the sources, and of itself."""

    relatedness: Array  # A mean and a standard deviation for each source.
    source_scales: Array
    trust: float
    exponent: float
    converged: bool


@estimator
class BayesianModel(KernelModel):
    """The linear mixed model, before a likelihood is chosen."""

    _: KW_ONLY
    fixed_effects: Sequence[Any] | None = None

    def _prepare(self, data: Data) -> tuple[Data, Data, Layout]:
        """Return the rows to fit, the same as features of a linear model, and how to read those."""
        data, fixed = _weighted(data, self.kernel), self._fixed_columns()
        if self.kernel != "linear" and len(data.y) > MOST_KERNEL_ROWS:
            raise ValueError(
                f"With a kernel the limit is {MOST_KERNEL_ROWS:,} rows, and there are "
                f"{len(data.y):,}. Subsample the sources, or fit a linear model after Nystroem."
            )
        self._kernel = self._fit_kernel(data)
        self._features = None if self._kernel is None else KernelFeatures(data.X, self._kernel)
        features = data.X if self._features is None else self._features.training
        # The arithmetic is done on numbers near one, which neither overflow nor underflow.
        self._x_unit = unit_of(features)
        return data, replace(data, X=features), Layout(self._x_unit, fixed, self.fit_intercept)

    def _store_features(self, X: Matrix, coef: Array, intercept: Array) -> None:
        self._store(X, coef if self._features is None else self._features.dual(coef), intercept)

    def _in_batches(self, X: Matrix) -> Iterator[tuple[Array, Array]]:
        """Yield new rows as features, and their squared lengths beyond those features."""
        size = min(max(CELLS_AT_ONCE // X.shape[1], 1), ROWS_AT_ONCE)
        for batch in cuts(X.shape[0], size):
            rows, unseen = X[batch], np.zeros(batch.stop - batch.start)
            if self._features is not None:
                rows, unseen = self._features.of(rows)
            unit = self._x_unit
            yield dense(rows).astype(np.float64) / unit, unseen / unit / unit

    def _check_has_coef(self) -> None:
        check_is_fitted(self)
        if self._features is not None:
            raise AttributeError("A kernel fit has no coef_, and so no coef_sd_.")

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

    def _report(self, reports: list[Report], labels: pd.Index) -> None:
        def by_source(name: str, values: list[Array]) -> Any:
            return self._by_label(np.reshape(values, (len(reports), -1)).T, labels[1:], name)

        def by_response(values: list[float]) -> Any:
            series = pd.Series(values, self._response_names, dtype=float)
            return float(series.iloc[0]) if self._one_response else series

        self.relatedness_ = by_source("relatedness", [r.relatedness[:, 0] for r in reports])
        self.relatedness_sd_ = by_source("relatedness_sd", [r.relatedness[:, 1] for r in reports])
        self.source_scale_ = by_source("source_scale", [r.source_scales for r in reports])
        self.transfer_probability_ = by_response([report.trust for report in reports])
        self.exponent_ = by_response([report.exponent for report in reports])
        self.converged_ = all(report.converged for report in reports)
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} has not converged, and holds its last estimate. Look for "
                "gross outliers, and check the fit with compare.",
                ConvergenceWarning,
                stacklevel=3,
            )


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


def unit_of(values: Matrix) -> float:
    """Return a power of two near the largest entry, by which division is exact."""
    largest = max(abs(float(values.max())), abs(float(values.min()))) if min(values.shape) else 0
    return float(np.ldexp(1.0, np.frexp(largest)[1]))
