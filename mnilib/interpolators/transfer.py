"""Transfer MNI: fine-tune a source's interpolator on the target's rows."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._types import Array
from ..base import KernelRegressor, Samples, estimator
from ..data.tables import align, read_numbers
from ..linalg import Design


def fine_tune(target: Design, y: Array, start: Array) -> Array:
    """Return the interpolator of the target's data that lies nearest to ``start`` (Eq. 3)."""
    return start + target.solve(target.residuals(y, start))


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

    @property
    def uses_sources(self) -> bool:
        """Whether the start comes from a source's rows, rather than from ``source_coef``."""
        return self.source_coef is None

    def _estimate(self, samples: Samples) -> Array:
        design, y, _ = samples.of(samples.data.target)
        if self.source_coef is not None:
            start = self._given_start(samples)
        elif sources := samples.one_source(self.source):
            source = samples.of(*sources)
            start = source.design.solve(source.y)
        else:
            start = samples.zero_coef()
        coef = fine_tune(design, y, start)
        self.interpolates_ = design.interpolates(y, coef)
        return coef

    def _given_start(self, samples: Samples) -> Array:
        if samples.kernel is not None:
            raise ValueError('source_coef holds linear coefficients, so it needs kernel="linear".')
        if self.source is not None:
            raise ValueError("source and source_coef each say where to start: give only one.")
        given, names = self.source_coef, self._response_names
        if isinstance(given, pd.Series):
            given = given.to_frame().T
        if isinstance(given, pd.DataFrame) and names is not None and set(names) == set(given.index):
            given = given.loc[names]
        given = align(given, self._columns, "source_coef")
        start = read_numbers(given, "source_coef", ndim=(1, 2)).astype(np.float64)
        p, r = samples.zero_coef().shape
        if np.atleast_2d(start).shape != (r, p):
            raise ValueError(
                f"source_coef has shape {start.shape}, but there are {r} response(s) "
                f"and {p} features."
            )
        return np.atleast_2d(start).T
