"""The ridge baselines of ``compare``."""

from typing import ClassVar, Self, cast

from numpy.typing import ArrayLike

from .._types import Matrix
from ..linalg import FeatureRows
from ..methods.ridge import tuned_ridge
from .base import Estimate, TransferRegressor, estimator
from .domains import Domains


@estimator
class TunedRidge(TransferRegressor):
    """Ridge regression on the target's rows or on all rows, tuned by leave-one-out.

    Parameters
    ----------
    {target}
    pooled : bool, default=False
        Whether to fit the sources' rows too.
    {fit_intercept}
    """

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}
    pooled: bool = False

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty, holding out together the rows of each of ``groups``, and fit."""
        return self._fit(X, y, domain, groups)

    def _estimate(self, domains: Domains) -> Estimate:
        labels = list(domains.rows) if self.pooled else [domains.target]
        design, y = domains.sample(*labels)
        groups = None if domains.groups is None else domains.groups[design.rows.index]
        coef = tuned_ridge(cast(FeatureRows, design.rows), domains.spectrum(*labels), y, groups)
        return Estimate(coef, False)
