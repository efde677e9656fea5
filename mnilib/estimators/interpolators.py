"""The minimum-norm interpolator, on the target alone, fine-tuned from a source, or pooled."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._types import Array
from ..methods.transfer import fine_tune
from .base import Estimate, KernelRegressor, estimator
from .domains import Domains
from .validation import align_columns


@estimator
class MinNormInterpolator(KernelRegressor):
    """Minimise ``|b|`` subject to ``X b = y`` on the target's rows (Eq. 2).

    Parameters
    ----------
    {target}
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from mnilib import MinNormInterpolator
    >>> MinNormInterpolator(fit_intercept=False).fit([[1, 2]], [5]).coef_.round(6)
    array([1., 2.])
    """

    def _estimate(self, domains: Domains) -> Estimate:
        design, y = domains.sample(domains.target)
        coef = domains.interpolator(domains.target)
        return Estimate(coef, design.interpolates(y, coef))


@estimator
class TransferMNI(KernelRegressor):
    """Minimise ``|b - source MNI|`` subject to ``X b = y`` on the target's rows (Eq. 3).

    Parameters
    ----------
    {target}
    source : hashable, optional
        The source's label. It may be left out if there is only one.
    source_coef : array-like of shape (p,) or (n_responses, p), optional
        Coefficients to start from, for a source whose rows cannot be shared. Any source rows
        are then ignored. A Series or DataFrame is matched to the columns of X by name.
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    The target's row fixes the first coefficient, and the source supplies the second.

    >>> from mnilib import TransferMNI
    >>> model = TransferMNI(target="new", fit_intercept=False)
    >>> model.fit([[1, 0], [1, 1]], [1, 4], domain=["new", "old"]).coef_.round(6)
    array([1., 2.])
    """

    source: Hashable | None = None
    source_coef: ArrayLike | None = None

    def _estimate(self, domains: Domains) -> Estimate:
        design, y = domains.sample(domains.target)
        if self.source_coef is not None:
            start = self._given_start(domains)
        else:
            sources = domains.one_source(self.source)
            domains.prepare([domains.target, *sources])
            start = domains.interpolator(sources[0]) if sources else domains.zero_coef()
        coef = fine_tune(design, y, start)
        return Estimate(coef, design.interpolates(y, coef))

    def _given_start(self, domains: Domains) -> Array:
        if domains.kernel is not None:
            raise ValueError('source_coef holds linear coefficients, so it needs kernel="linear".')
        if self.source is not None:
            raise ValueError("source and source_coef each say where to start: give only one.")
        given = self.source_coef
        if isinstance(given, pd.Series):
            given = given.to_frame().T
        columns, names = getattr(self, "_columns", None), getattr(self, "_response_names", None)
        if isinstance(given, pd.DataFrame) and names is not None and set(names) == set(given.index):
            given = given.loc[names]
        if isinstance(given, pd.DataFrame) and columns is not None:
            given = align_columns(given, columns, "source_coef")
        start = check_array(given, ensure_2d=False, dtype=np.float64, input_name="source_coef")
        p, r = domains.zero_coef().shape
        if np.atleast_2d(start).shape != (r, p):
            raise ValueError(
                f"source_coef has shape {start.shape}, but there are {r} response(s) "
                f"and {p} features."
            )
        return np.atleast_2d(start).T


@estimator
class PooledMNI(KernelRegressor):
    """Minimise ``|b|`` subject to ``X b = y`` on the rows of the target and the sources together.

    Parameters
    ----------
    {target}
    source : hashable, optional
        The one source to pool with the target. The default pools all of them.
    {fit_intercept}
    {kernel}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from mnilib import PooledMNI
    >>> model = PooledMNI(target="new", fit_intercept=False)
    >>> model.fit([[1, 0], [1, 1]], [1, 4], domain=["new", "old"]).coef_.round(6)
    array([1., 3.])
    """

    source: Hashable | None = None

    def _estimate(self, domains: Domains) -> Estimate:
        sources = domains.sources if self.source is None else domains.one_source(self.source)
        design, y = domains.sample(domains.target, *sources)
        coef = design.solve(y)
        return Estimate(coef, design.interpolates(y, coef))
