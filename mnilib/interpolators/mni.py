"""The minimum-norm interpolator, on the target alone or pooled with the sources."""

from collections.abc import Hashable

from .._types import Array
from ..base import KernelRegressor, Samples, estimator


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

    @property
    def uses_sources(self) -> bool:
        """False: only the target's rows are fitted."""
        return False

    def _estimate(self, samples: Samples) -> Array:
        design, y, _ = samples.of(samples.data.target)
        coef = design.solve(y)
        self.interpolates_ = design.interpolates(y, coef)
        return coef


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

    def _estimate(self, samples: Samples) -> Array:
        sources = samples.data.sources if self.source is None else samples.one_source(self.source)
        design, y, _ = samples.of(samples.data.target, *sources)
        coef = design.solve(y)
        self.interpolates_ = design.interpolates(y, coef)
        return coef
